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
    for (unsigned i = 0; i < POOL_COUNT; i++)
        out->pool_bytes += pool_bytes(sched_pool(sched, i));
    return LNW_OK;
}

lnw_status lnw_stripe_depth(lnw_sched *sched, unsigned stripe, uint64_t *out)
{
    lnw_status status = sched_check(sched);
    if (status != LNW_OK)
        return status;
    if (!out || stripe >= sched->exec.shared.stripe_count)
        return LNW_EINVAL;
    *out = stripe_depth(&sched->exec.shared.stripes[stripe]);
    return LNW_OK;
}
