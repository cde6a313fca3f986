/* Herds of marked nodes. */
#include "herd.h"

#include <assert.h>
#include <stdlib.h>

#include "support/rng.h"
#include "support/testing.h"

lnw_pool *make_pool_with(struct pool_options options)
{
    lnw_pool *pool;
    assert_int_equal(pool_create(&options, &pool), LNW_OK);
    return pool;
}

lnw_pool *make_pool(size_t size)
{
    return make_pool_with((struct pool_options){.size = size});
}

struct herd herd_get(lnw_pool *pool, size_t count)
{
    struct herd herd = {pool, count, calloc(count, sizeof(size_t *))};
    for (size_t i = 0; i < count; i++) {
        herd.nodes[i] = lnw_pool_get(pool);
        assert(herd.nodes[i]);
        *herd.nodes[i] = (uintptr_t)&herd.nodes[i];
    }
    return herd;
}

void herd_put(struct herd herd)
{
    for (size_t i = 0; i < herd.count; i++) {
        assert(*herd.nodes[i] == (uintptr_t)&herd.nodes[i]);
        lnw_pool_put(herd.pool, herd.nodes[i]);
    }
    free(herd.nodes);
}

void herd_shuffle(struct herd herd)
{
    struct rng rng = rng_seeded();
    for (size_t i = herd.count; i-- > 0;) {
        size_t other = rng_below(&rng, i + 1);
        size_t *node = herd.nodes[other];
        herd.nodes[other] = herd.nodes[i];
        herd.nodes[i] = node;
        *node = (uintptr_t)&herd.nodes[i];
    }
}

enum pool_decay decay_once(lnw_pool *pool)
{
    enum pool_decay answer;
    do
        answer = pool_decay(pool);
    while (answer == POOL_GO_ON);
    return answer;
}
