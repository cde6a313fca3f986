/* A shared library with its own copy of lanewheel, and one pool that it keeps. */
#include <lanewheel/lanewheel.h>

void *TAKE_NODE(size_t size)
{
    static lnw_pool *pool;
    if (!pool)
        lnw_pool_create(&(lnw_pool_config){.size = size}, &pool);
    return lnw_pool_get(pool);
}
