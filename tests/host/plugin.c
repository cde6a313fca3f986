/* A plug-in that uses the library, and leaves the calling thread with exit hooks. */
#include <lanewheel/lanewheel.h>

static lnw_next stop_scheduler(const lnw_call *call, void *arg)
{
    *(bool *)arg = lnw_stop(call->sched, LNW_DRAIN) == LNW_OK;
    return LNW_DONE;
}

static bool fire_a_timer(void)
{
    static const lnw_task task = {.run = stop_scheduler};
    bool fired = false;
    lnw_sched *sched;
    return lnw_create(NULL, &sched) == LNW_OK &&
           lnw_after(sched, 1, &task, &fired, LNW_MS(1), NULL) == LNW_OK &&
           lnw_join(sched, LNW_SEC(30)) == LNW_OK && lnw_destroy(sched) == LNW_OK && fired;
}

static bool use_a_pool(void)
{
    lnw_pool *pool;
    if (lnw_pool_create(&(lnw_pool_config){.size = 64}, &pool) != LNW_OK)
        return false;
    void *node = lnw_pool_get(pool);
    lnw_pool_put(pool, node);
    lnw_pool_destroy(pool);
    return node != NULL;
}

int plugin_run(void)
{
    return fire_a_timer() && use_a_pool() ? RELEASE : 0;
}
