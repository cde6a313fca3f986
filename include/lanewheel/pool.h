/** @file
 *  The node pool: fixed-size nodes, recycled through per-thread caches and a lock-free stack.
 *
 *  Get and put are lock-free, except for a thread's first and when the pool has to grow, which it
 *  also does after a trim: a get for nodes, a put for room to list them. Each thread caches at most
 *  1 MiB of nodes, or two nodes, and they flow back when it exits. Under AddressSanitizer and
 *  valgrind, a use after a put and a second put are reported. A forked child makes its own pools.
 */
#ifndef LANEWHEEL_POOL_H
#define LANEWHEEL_POOL_H

#include <lanewheel/base.h>
#include <lanewheel/pool_cache.h>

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

/* Cold, so that the caller's loop keeps its values in registers. */
LNW_API void *lnw_pool_get_slow(lnw_pool *pool) __attribute__((cold));
LNW_API void lnw_pool_put_slow(lnw_pool *pool, void *node);

LNW_INLINE size_t lnw_pool_offset(lnw_pool *pool)
{
    return *LNW_POINTER_CAST(size_t *, pool);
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

/* Variadic, since the preprocessor splits an argument at a comma between angle brackets. */
#define lnw_pool_get(...) lnw_pool_get_inline(__VA_ARGS__)
#define lnw_pool_put(...) lnw_pool_put_inline(__VA_ARGS__)

/** @endcond */

#ifdef __cplusplus
}
#endif

#endif
