/* Telling AddressSanitizer and valgrind which nodes are free. Without either, these do nothing. */
#ifndef POOL_CHECKER_H
#define POOL_CHECKER_H

#include <stdbool.h>
#include <stddef.h>

enum { CHECKER_GRAIN = 8 }; /* nodes must not share an aligned group of this many bytes */

/* Whether the process runs under one, whichever way the library was built. */
bool checker_present(void);

/* From now on a use of this memory is reported. False, after a report, if that was so already. */
bool checker_forbid(void *memory, size_t size);

void checker_allow(void *memory, size_t size);

#endif
