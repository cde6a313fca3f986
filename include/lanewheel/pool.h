/** @file
 *  The node pool: fixed-size nodes, recycled through per-thread caches and a lock-free stack.
 *
 *  Get and put are lock-free, except when the pool has to grow, which it also does after a trim: a
 *  get for nodes, a put for room to list them. Each thread caches at most 1 MiB of nodes, or two
 *  nodes, and they flow back when it exits. Under AddressSanitizer and valgrind, a use after a put
 *  and a second put are reported. A forked child makes its own pools.
 */
#ifndef LANEWHEEL_POOL_H
#define LANEWHEEL_POOL_H

#include <lanewheel/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A pool of nodes of one size. Any thread may use it. */
typedef struct lnw_pool lnw_pool;

/** The shape of a pool's nodes. */
typedef struct {
    size_t size;  /**< In bytes, from 1 to 2^40. */
    size_t align; /**< A power of two up to 4,096. 0: as malloc. */
} lnw_pool_config;

/** Makes a pool. @return ::LNW_OK, ::LNW_EINVAL or ::LNW_ENOMEM. */
LNW_API lnw_status lnw_pool_create(const lnw_pool_config *config, lnw_pool **out);

/** Takes a node, whose contents are unspecified. NULL when memory runs out. */
LNW_API void *lnw_pool_get(lnw_pool *pool);

/** Gives a node back, from any thread. Never fails. NULL is ignored. */
LNW_API void lnw_pool_put(lnw_pool *pool, void *node);

/** Gives the system the pages that hold only free nodes, beyond the pool's first few. Nodes in
 *  other threads' caches count as in use. @return How many bytes. */
LNW_API size_t lnw_pool_trim(lnw_pool *pool);

/** Frees the pool and all its nodes. Threads that used it may live on. NULL is ignored. */
LNW_API void lnw_pool_destroy(lnw_pool *pool);

/** @cond PRIVATE
 *  The rest puts the common case of get and put into the caller. It is part of the ABI, not of the
 *  API. `(lnw_pool_get)(pool)` and `&lnw_pool_get` still name the exported function. */

/* A get prefetches the node that is this many gets away. As many entries precede `floor`. */
#define LNW_POOL_LOOKAHEAD 14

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

LNW_API extern __thread lnw_pool_table lnw_pool_caches __attribute__((tls_model("initial-exec")));

/* Cold, so that the caller's loop keeps its values in registers. */
LNW_API void *lnw_pool_get_slow(lnw_pool *pool) __attribute__((cold));
LNW_API void lnw_pool_put_slow(lnw_pool *pool, void *node);

#ifdef __cplusplus
#define LNW_POINTER_CAST(type, pointer) reinterpret_cast<type>(pointer)
#else
#define LNW_POINTER_CAST(type, pointer) ((type)(void *)(pointer))
#endif

#define LNW_INLINE static inline __attribute__((always_inline))

LNW_INLINE void lnw_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    /* Compilers emit this only under -mprfchw, though every x86-64 processor accepts it. */
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

LNW_INLINE size_t lnw_pool_offset(lnw_pool *pool)
{
    return *LNW_POINTER_CAST(size_t *, pool);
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

LNW_INLINE void *lnw_pool_get_inline(lnw_pool *pool)
{
    if (__builtin_expect(pool && lnw_pool_offset(pool) < lnw_pool_caches.size, 1)) {
        lnw_pool_cache *cache = lnw_pool_cache_at(lnw_pool_offset(pool));
        if (__builtin_expect(cache->top != cache->floor, 1))
            return lnw_pool_cache_pop(cache);
    }
    return lnw_pool_get_slow(pool);
}

LNW_INLINE void lnw_pool_put_inline(lnw_pool *pool, void *node)
{
    if (__builtin_expect(pool && node && lnw_pool_offset(pool) < lnw_pool_caches.size, 1)) {
        lnw_pool_cache *cache = lnw_pool_cache_at(lnw_pool_offset(pool));
        if (__builtin_expect(cache->top != cache->ceiling, 1)) {
            lnw_pool_cache_push(cache, node);
            return;
        }
    }
    lnw_pool_put_slow(pool, node);
}

#define lnw_pool_get(pool) lnw_pool_get_inline(pool)
#define lnw_pool_put(pool, node) lnw_pool_put_inline(pool, node)

/** @endcond */

#ifdef __cplusplus
}
#endif

#endif
