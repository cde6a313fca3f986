/* Many nodes, got and put together. Each carries the address of its place in the herd, so two
 * owners would show. */
#ifndef TESTS_POOL_HERD_H
#define TESTS_POOL_HERD_H

#include "pool/pool.h"

struct herd {
    lnw_pool *pool;
    size_t count;
    size_t **nodes;
};

/* These two use CMocka's assertions, so only the main thread may call them. */
lnw_pool *make_pool(size_t size);
lnw_pool *make_pool_with(struct pool_options options);

/* Any thread may call these. They abort on a missing or overwritten node. */
struct herd herd_get(lnw_pool *pool, size_t count);
void herd_put(struct herd herd);

/* Makes the herd go back in random order. */
void herd_shuffle(struct herd herd);

/* Runs one look of decay to its answer. */
enum pool_decay decay_once(lnw_pool *pool);

#endif
