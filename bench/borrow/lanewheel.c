/* Borrowing from lanewheel's resource pool. */
#include <lanewheel/respool.h>

#include "borrow/adapter.h"

static lnw_respool *pool;

static void *create(void *user)
{
    (void)user;
    return resource_make();
}

static void destroy(void *resource, void *user)
{
    (void)resource;
    (void)user;
}

void resources_start(size_t count)
{
    lnw_respool_config config = {
        .create = create, .destroy = destroy, .min_idle = count, .max = count};
    CHECK(lnw_respool_create(&config, &pool) == LNW_OK);
}

void resources_cycle(void)
{
    lnw_lease lease;
    CHECK(lnw_respool_borrow(pool, LNW_NEVER, &lease) == LNW_OK);
    resource_use(lease.resource);
    CHECK(lnw_respool_return(pool, lease) == LNW_OK);
}
