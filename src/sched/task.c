/* What a run may ask about itself. */
#include "exec/key_control.h"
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
    return run && run->kind == RUNS_JOB ? key_defer(run) : (lnw_ticket){0, 0};
}

lnw_ns lnw_backoff(const lnw_call *call, const lnw_retry *retry, uint32_t attempt)
{
    if (!retry || !retry_is_valid(retry))
        return 0;
    struct run *run = run_of(call);
    return retry_backoff(retry, attempt, run ? random_next(&run->random) : 0);
}

bool lnw_interrupted(const lnw_call *call)
{
    struct run *run = run_of(call);
    if (!run)
        return false;
    if (run->kind == RUNS_TIMER)
        return run_timer_is_interrupted(run, &call->sched->timers, run->job.record.arg);
    return run->kind == RUNS_JOB && key_is_interrupted(run);
}
