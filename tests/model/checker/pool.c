/* A model of the node pool. It mirrors pool/pool.c, and orders no more than a pool must: a node's
 * put before its next get. A stable pool recycles at once; any other frees, so that a use after a
 * put is reported. */
#include "pool/pool.h"

#include <stdatomic.h>

#include "os/machine.h"

enum { MOST_NODES = 128 };

struct slot {
    void *node;
    bool is_free;
    _Atomic(unsigned) puts;
};

struct lnw_pool {
    size_t cache_offset; /* beyond every cache, so that gets and puts come here */
    struct pool_options options;
    size_t count;
    struct slot slots[MOST_NODES];
};

__thread lnw_pool_table lnw_pool_caches;

static unsigned doubtful_gets;

void model_make_nodes_scarce(unsigned gets)
{
    doubtful_gets = gets;
}

lnw_status pool_create(const struct pool_options *options, lnw_pool **out)
{
    *out = model_alloc(sizeof **out);
    (*out)->options = *options;
    return LNW_OK;
}

void *lnw_pool_get_slow(lnw_pool *pool)
{
    if (doubtful_gets > 0) {
        doubtful_gets--;
        if (model_choose(2))
            return NULL;
    }
    for (struct slot *slot = pool->slots; slot < pool->slots + pool->count; slot++) {
        if (!slot->is_free)
            continue;
        slot->is_free = false;
        if (pool->options.stable)
            atomic_exchange_explicit(&slot->puts, 0, memory_order_acquire);
        else
            slot->node = model_alloc(pool->options.size);
        return slot->node;
    }
    REQUIRE(pool->count < MOST_NODES);
    return pool->slots[pool->count++].node = model_alloc(pool->options.size);
}

void lnw_pool_put_slow(lnw_pool *pool, void *node)
{
    if (!node)
        return;
    struct slot *slot = pool->slots;
    while (slot < pool->slots + pool->count && slot->node != node)
        slot++;
    REQUIRE(slot->node == node && !slot->is_free);
    if (pool->options.stable)
        atomic_fetch_add_explicit(&slot->puts, 1, memory_order_release);
    else
        model_free(node, pool->options.size);
    slot->is_free = true;
}

void lnw_pool_destroy(lnw_pool *pool)
{
    for (size_t i = 0; pool && i < pool->count; i++)
        if (pool->options.stable || !pool->slots[i].is_free)
            model_free(pool->slots[i].node, pool->options.size);
}

size_t pool_scan(lnw_pool *pool, size_t *cursor, void **nodes, size_t capacity)
{
    size_t count = MIN_OF(capacity, pool->count - *cursor);
    for (size_t i = 0; i < count; i++)
        nodes[i] = pool->slots[(*cursor)++].node;
    return count;
}

/* It has no caches. */
void pool_flush(lnw_pool *pool)
{
    (void)pool;
}

enum pool_decay pool_decay(lnw_pool *pool)
{
    (void)pool;
    return POOL_SETTLED;
}

size_t pool_bytes(lnw_pool *pool)
{
    return pool->count * pool->options.size;
}
