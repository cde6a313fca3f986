/* What a run may ask about itself. */
#include "exec/run_timer.h"
#include "sched/scheduler.h"

/* NULL for a call that did not come from a scheduler of this process. */
static struct run *run_of(const lnw_call *call)
{
    return call && sched_check(call->sched) == LNW_OK ? call->internal : NULL;
}

lnw_ticket lnw_defer(const lnw_call *call)
{
    struct run *run = run_of(call);
    return run && !run->is_timer ? exec_defer(run) : (lnw_ticket){0, 0};
}

lnw_ns lnw_backoff(const lnw_call *call, const lnw_retry *retry, uint32_t attempt)
{
    if (!retry || !retry_is_valid(retry))
        return 0;
    struct run *run = run_of(call);
    return retry_backoff(retry, attempt, run ? exec_draw(run) : 0);
}

bool lnw_interrupted(const lnw_call *call)
{
    struct run *run = run_of(call);
    if (!run)
        return false;
    struct timers *timers = &call->sched->timers;
    if (run->is_timer)
        return run_timer_is_interrupted(run, timers, run->work.arg);
    return timers_are_stopped(timers) || exec_job_is_doomed(run);
}
