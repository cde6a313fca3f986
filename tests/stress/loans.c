/* The calls of loans.h. */
#include "loans.h"

#include "dice.h"
#include "require.h"
#include "support/wait.h"

enum { MOST_RESOURCES = 3 };

/* Not atomic, so that a sanitizer sees two holders too. */
struct resource {
    const void *holder;
};

static void *create(void *nodes)
{
    struct resource *resource = lnw_pool_get(nodes);
    if (resource)
        resource->holder = NULL;
    return resource;
}

static void destroy(void *resource, void *nodes)
{
    REQUIRE(!((struct resource *)resource)->holder);
    lnw_pool_put(nodes, resource);
}

void loans_open(struct loans *loans)
{
    REQUIRE_OK(lnw_pool_create(&(lnw_pool_config){.size = sizeof(struct resource)}, &loans->nodes));
    lnw_respool_config config = {
        .create = create, .destroy = destroy, .user = loans->nodes, .max = MOST_RESOURCES};
    REQUIRE_OK(lnw_respool_create(&config, &loans->pool));
}

void loans_close(struct loans *loans)
{
    REQUIRE_OK(lnw_respool_destroy(loans->pool, 0));
    lnw_pool_destroy(loans->nodes);
}

static void borrow_and_end(lnw_respool *pool, struct rng *rng, bool faulty)
{
    lnw_lease lease;
    lnw_ns timeout = one_in(rng, 2) ? 0 : time_below(rng, LNW_US(200));
    answers allowed = ANSWER(LNW_OK) | ANSWER(LNW_ETIMEDOUT) | answer_if(faulty, LNW_ENOMEM);
    if (REQUIRE_ANSWER(lnw_respool_borrow(pool, timeout, &lease), allowed) != LNW_OK)
        return;
    struct resource *resource = lease.resource;
    REQUIRE(!resource->holder);
    resource->holder = &lease;
    sleep_for(time_below(rng, LNW_US(50)));
    REQUIRE(resource->holder == &lease);
    resource->holder = NULL;
    REQUIRE_OK(one_in(rng, 4) ? lnw_respool_discard(pool, lease) : lnw_respool_return(pool, lease));
    REQUIRE_STATUS(lnw_respool_return(pool, lease), LNW_ESTALE);
}

void loans_call(struct loans *loans, struct rng *rng, bool faulty)
{
    if (!one_in(rng, 8)) {
        borrow_and_end(loans->pool, rng, faulty);
        return;
    }
    size_t max = 1 + rng_below(rng, MOST_RESOURCES);
    REQUIRE_OK(lnw_respool_set_limits(loans->pool, rng_below(rng, max + 1), max));
    lnw_respool_stats stats;
    REQUIRE_OK(lnw_respool_stats_get(loans->pool, &stats));
    REQUIRE((stats.idle | stats.borrowed | stats.waiters) <= UINT32_MAX);
    lnw_pool_trim(loans->nodes);
}
