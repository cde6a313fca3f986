/* Making the library's allocations fail. Link with --wrap for memory_alloc and memory_free. */
#ifndef TESTS_POOL_SCARCITY_H
#define TESTS_POOL_SCARCITY_H

#include <stdbool.h>
#include <stddef.h>

/* Lets that many allocations succeed and fails all later ones. For one thread. */
void scarcity_begin(size_t allowed);

/* Returns whether any allocation failed. */
bool scarcity_end(void);

/* The bytes allocated and not yet freed. */
size_t scarcity_live_bytes(void);

#endif
