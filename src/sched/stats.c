/* Gathering the statistics from the parts. */
#include "sched/stats.h"

#include "exec/survey.h"
#include "os/memory.h"
#include "sched/scheduler.h"

lnw_status lnw_stats_get(lnw_sched *sched, lnw_stats *out)
{
    lnw_config config;
    lnw_status status = out ? lnw_config_get(sched, &config) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    *out = (lnw_stats){.max_jobs = config.max_jobs,
                       .max_workers = sched->exec.shared.has_threads ? config.max_workers : 0,
                       .allocator_bytes = memory_allocated()};
    exec_report(&sched->exec, out);
    timers_report(&sched->timers, out);
    survey_report(&sched->exec, out);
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

lnw_status lnw_troubled_keys(lnw_sched *sched, lnw_troubled_key *keys, size_t capacity,
                             size_t *count)
{
    if (count)
        *count = 0;
    lnw_status status = count && (keys || capacity == 0) ? sched_check(sched) : LNW_EINVAL;
    if (status == LNW_OK)
        *count = survey_list(&sched->exec, keys, capacity);
    return status;
}

const char *lnw_key_state_name(lnw_key_state state)
{
    static const char *const names[] = {
        [LNW_KEY_RETRYING] = "retrying", [LNW_KEY_PENDING] = "pending", [LNW_KEY_PAUSED] = "paused",
        [LNW_KEY_LIMITED] = "limited",   [LNW_KEY_BLOCKED] = "blocked", [LNW_KEY_BUSY] = "busy"};
    return (unsigned)state <= LNW_KEY_BUSY ? names[state] : "unknown";
}

void sched_sum_tasks(lnw_sched *sched, struct task_totals *totals)
{
    survey_sum_tasks(&sched->exec, totals);
}
