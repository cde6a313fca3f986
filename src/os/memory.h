/* The backing allocator. Every allocation in the library goes through here. */
#ifndef OS_MEMORY_H
#define OS_MEMORY_H

#include <stddef.h>

/* Zeroed, aligned to at least a cache line, or NULL. Large blocks cost nothing until touched. */
void *memory_alloc(size_t size);

/* `size` is what was asked for. A large block's pages go back to the system. NULL is ignored. */
void memory_free(void *block, size_t size);

/* The bytes that jemalloc has handed out, or 0 on libc. */
size_t memory_allocated(void);

#endif
