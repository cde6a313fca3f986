/* The backing allocator. Every allocation in the library goes through here. */
#ifndef OS_MEMORY_H
#define OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed, aligned to at least a cache line, or NULL. Large blocks cost nothing until touched. */
void *memory_alloc(size_t size);

/* `size` is what was asked for. A large block's pages go back to the system. NULL is ignored. */
void memory_free(void *block, size_t size);

/* The bytes that jemalloc has handed out, or 0 on libc. */
size_t memory_allocated(void);

size_t memory_page_size(void);

/* Gives whole pages of a block back to the system. They stay mapped and read as zero. False if the
 * system keeps them, as it does locked ones. */
bool memory_discard(void *pages, size_t size);

/* Hints for whole pages of a block. A huge page is faster, but one touched byte costs all of it. */
void memory_prefer_huge_pages(void *pages, size_t size);
void memory_avoid_huge_pages(void *pages, size_t size);

#endif
