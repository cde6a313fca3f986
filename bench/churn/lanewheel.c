/* Node churn on lanewheel's node pool. */
#include <lanewheel/pool.h>

#include "churn/adapter.h"

struct source source_open(size_t size)
{
    lnw_pool *pool;
    CHECK(lnw_pool_create(&(lnw_pool_config){.size = size}, &pool) == LNW_OK);
    return (struct source){.pool = pool};
}

void *node_get(struct source source)
{
    return lnw_pool_get(source.pool);
}

void node_put(struct source source, void *node)
{
    lnw_pool_put(source.pool, node);
}
