/* The calls of <lanewheel/job.h>: each checks its arguments and goes on to the executor. */
#include "exec/submit.h"
#include "sched/scheduler.h"

FAST_PATH lnw_status submit(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                            bool no_wait)
{
    lnw_status status = LIKELY(task_is_valid(task)) ? sched_check(sched) : LNW_EINVAL;
    return LIKELY(status == LNW_OK) ? submit_keyed(&sched->exec, key, task, arg, no_wait) : status;
}

lnw_status lnw_submit(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg)
{
    return submit(sched, key, task, arg, false);
}

lnw_status lnw_try_submit(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg)
{
    return submit(sched, key, task, arg, true);
}

lnw_status lnw_submit_job(lnw_sched *sched, const lnw_job *job)
{
    lnw_status status = job && task_is_valid(job->task) ? sched_check(sched) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    struct observer *observer = job->group ? group_observer(job->group, sched) : NULL;
    if ((job->group && !observer) || (job->unordered && job->task->unique) ||
        (job->transfer && sched->config.mode != LNW_THREADED))
        return LNW_EINVAL;
    if (job->transfer && run_is_inside(sched))
        return LNW_EDEADLK;
    return submit_job(&sched->exec, job, observer);
}

lnw_status lnw_complete(lnw_sched *sched, lnw_ticket ticket, lnw_next result)
{
    lnw_status status = result != LNW_PENDING ? sched_check(sched) : LNW_EINVAL;
    return status == LNW_OK ? exec_complete(&sched->exec, ticket, result) : status;
}

lnw_status lnw_cancel_jobs(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    return status == LNW_OK ? exec_cancel_jobs(&sched->exec, key) : status;
}

lnw_status lnw_pause(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    return status == LNW_OK ? exec_pause(&sched->exec, key) : status;
}

lnw_status lnw_resume(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    if (status == LNW_OK)
        exec_resume(&sched->exec, key);
    return status;
}

int lnw_stripe_of(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    return status == LNW_OK ? (int)exec_stripe_index(&sched->exec, key) : status;
}
