/* The backing allocator, and advice to the kernel on its pages. Only this file calls jemalloc. */
#include "os/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/check.h"
#include "os/machine.h"

enum { LARGE_BLOCK = 16 * 1024 };

#if defined(LANEWHEEL_ALLOCATOR_LIBC)

/* Only calloc() zeroes without touching, and it cannot align: so a large block starts a little way
 * into its allocation, whose address is kept just before it. */
static void *allocate_large(size_t size)
{
    char *start = calloc(1, size + CACHE_LINE);
    if (!start)
        return NULL;
    void **block = (void *)(start + CACHE_LINE - (uintptr_t)start % CACHE_LINE);
    block[-1] = start;
    return block;
}

static void *allocate(size_t size)
{
    if (size >= LARGE_BLOCK)
        return allocate_large(size);
    void *block;
    return posix_memalign(&block, CACHE_LINE, size) == 0 ? memset(block, 0, size) : NULL;
}

static void deallocate(void *block, size_t size)
{
    free(size >= LARGE_BLOCK ? ((void **)block)[-1] : block);
}

size_t memory_allocated(void)
{
    return 0;
}

#else

#if defined(LANEWHEEL_ALLOCATOR_PRIVATE)
#define mallocx lnw_je_mallocx
#define sdallocx lnw_je_sdallocx
#define mallctl lnw_je_mallctl

/* jemalloc 5.3 crashes if memory runs out while it makes a thread's cache or arena. */
__attribute__((used)) const char *lnw_je_malloc_conf = "tcache:false,narenas:1";

/* MALLOC_CONF and /etc/malloc.conf are meant for the host's jemalloc. They could make this one
 * start threads, print or abort, so it finds neither. */
char *lnw_je_secure_getenv(const char *name);
ssize_t lnw_je_readlink(const char *path, void *target, size_t size);

__attribute__((used)) char *lnw_je_secure_getenv(const char *name)
{
    (void)name;
    return NULL;
}

__attribute__((used)) ssize_t lnw_je_readlink(const char *path, void *target, size_t size)
{
    (void)path;
    (void)target;
    (void)size;
    return -1;
}
#endif
#include <jemalloc/jemalloc.h>

/* The node pools are the thread caches. One of jemalloc's would only cost each thread memory. */
#define BLOCK_FLAGS (MALLOCX_ALIGN(CACHE_LINE) | MALLOCX_TCACHE_NONE)

static void *allocate(size_t size)
{
    return mallocx(size, BLOCK_FLAGS | MALLOCX_ZERO);
}

static void deallocate(void *block, size_t size)
{
    sdallocx(block, size, BLOCK_FLAGS);
}

size_t memory_allocated(void)
{
    uint64_t epoch = 1;
    size_t allocated = 0;
    size_t length = sizeof allocated;
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch); /* refreshes the statistics */
    mallctl("stats.allocated", &allocated, &length, NULL, 0);
    return allocated;
}

#endif

void *memory_alloc(size_t size)
{
    ASSERT_MAY_BLOCK();
    return size < PTRDIFF_MAX / 2 ? allocate(MAX_OF(size, 1)) : NULL;
}

/* An allocator keeps freed pages until it next has work to do, which may be never. */
static void discard_inner_pages(char *block, size_t size)
{
    size_t page = memory_page_size();
    size_t lead = -(uintptr_t)block % page;
    if (size >= lead + page)
        memory_discard(block + lead, (size - lead) / page * page);
}

void memory_free(void *block, size_t size)
{
    ASSERT_MAY_BLOCK();
    if (!block)
        return;
    if (size >= LARGE_BLOCK)
        discard_inner_pages(block, size);
    deallocate(block, MAX_OF(size, 1));
}

size_t memory_page_size(void)
{
    return (size_t)getpagesize();
}

bool memory_discard(void *pages, size_t size)
{
    ASSERT_MAY_BLOCK();
    return madvise(pages, size, MADV_DONTNEED) == 0;
}

void memory_prefer_huge_pages(void *pages, size_t size)
{
    madvise(pages, size, MADV_HUGEPAGE);
}

void memory_avoid_huge_pages(void *pages, size_t size)
{
    madvise(pages, size, MADV_NOHUGEPAGE);
}
