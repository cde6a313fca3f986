/* Gathering the statistics from the parts. */
#include "os/memory.h"
#include "sched/scheduler.h"

lnw_status lnw_stats_get(lnw_sched *sched, lnw_stats *out)
{
    lnw_status status = out ? sched_check(sched) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    *out = (lnw_stats){.allocator_bytes = memory_allocated()};
    exec_report(&sched->exec, out);
    timers_report(&sched->timers, out);
    for (int i = 0; i < POOL_COUNT; i++)
        out->pool_bytes += pool_bytes(sched->exec.pools[i]);
    return LNW_OK;
}

lnw_status lnw_stripe_depth(lnw_sched *sched, unsigned stripe, uint64_t *out)
{
    lnw_status status = sched_check(sched);
    if (status != LNW_OK)
        return status;
    if (!out || stripe >= sched->exec.stripe_count)
        return LNW_EINVAL;
    *out = exec_stripe_depth(&sched->exec, stripe);
    return LNW_OK;
}
