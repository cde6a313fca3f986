/** @file
 *  A thread's caches of free nodes, for the inline part of <lanewheel/pool.h>. This is part of the
 *  ABI, not of the API.
 */
#ifndef LANEWHEEL_POOL_CACHE_H
#define LANEWHEEL_POOL_CACHE_H

#include <lanewheel/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** @cond PRIVATE */

/* A get prefetches the node that is this many gets away. As many entries precede `floor`. */
#define LNW_POOL_LOOKAHEAD 30

/* Not `void *`, which may alias anything: a compiler can then keep a cache in registers from a put
 * to the next get. */
typedef struct lnw_pool_node *lnw_pool_slot;

/* One thread's free nodes of one pool, in [floor, top). All zero is both empty and full. */
typedef struct {
    lnw_pool_slot *top, *floor, *ceiling;
    void *spare;
} lnw_pool_cache;

/* The calling thread's caches. A pool begins with the offset of its own, in bytes. */
typedef struct {
    char *base;
    size_t size;
} lnw_pool_table;

LNW_API extern __thread lnw_pool_table lnw_pool_caches LNW_TLS_MODEL;

#ifdef __cplusplus
#define LNW_POINTER_CAST(type, pointer) reinterpret_cast<type>(pointer)
#else
#define LNW_POINTER_CAST(type, pointer) ((type)(void *)(pointer))
#endif

#define LNW_INLINE static inline __attribute__((always_inline))

LNW_INLINE void lnw_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    /* Compilers emit this only under -mprfchw, though every x86-64 processor accepts it. The
     * second form is for -masm=intel. */
    __asm__("prefetchw {(%0)|[%0]}" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

LNW_INLINE lnw_pool_cache *lnw_pool_cache_at(size_t offset)
{
    return LNW_POINTER_CAST(lnw_pool_cache *, lnw_pool_caches.base + offset);
}

LNW_INLINE void *lnw_pool_cache_pop(lnw_pool_cache *cache)
{
    lnw_pool_slot *top = --cache->top;
    lnw_prefetch_to_write(top[-LNW_POOL_LOOKAHEAD]);
    return *top;
}

LNW_INLINE void lnw_pool_cache_push(lnw_pool_cache *cache, void *node)
{
    lnw_pool_slot *top = cache->top;
    *top = LNW_POINTER_CAST(lnw_pool_slot, node);
    cache->top = top + 1;
}

/** @endcond */

#ifdef __cplusplus
}
#endif

#endif
