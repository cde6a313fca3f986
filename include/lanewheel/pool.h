/** @file
 *  The node pool: fixed-size nodes, recycled through per-thread caches and a lock-free stack.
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
    size_t size;  /**< In bytes, above 0. */
    size_t align; /**< A power of two up to 4,096. 0: as malloc. */
} lnw_pool_config;

/** Makes a pool. @return ::LNW_OK, ::LNW_EINVAL or ::LNW_ENOMEM. */
LNW_API lnw_status lnw_pool_create(const lnw_pool_config *config, lnw_pool **out);

/** Takes a node, whose contents are unspecified. NULL when memory runs out. */
LNW_API void *lnw_pool_get(lnw_pool *pool);

/** Gives a node back, from any thread. Never fails. */
LNW_API void lnw_pool_put(lnw_pool *pool, void *node);

/** Gives free memory back to the system. @return How many bytes. */
LNW_API size_t lnw_pool_trim(lnw_pool *pool);

/** Frees the pool and all its nodes. Threads that used it may live on. NULL is ignored. */
LNW_API void lnw_pool_destroy(lnw_pool *pool);

#ifdef __cplusplus
}
#endif

#endif
