/* The calls of <lanewheel/job.h>: each checks its arguments and goes on to the executor. */
#include "exec/group.h"
#include "exec/key_control.h"
#include "exec/submit.h"
#include "sched/scheduler.h"

FAST_PATH lnw_status submit(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                            bool no_wait)
{
    lnw_status status = LIKELY(task_is_valid(task)) ? sched_check(sched) : LNW_EINVAL;
    return LIKELY(status == LNW_OK) ? submit_keyed(&sched->exec.shared, key, task, arg, no_wait)
                                    : status;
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
    if ((job->group && job->group->sched != sched) || (job->unordered && job->task->unique) ||
        (job->transfer && sched->config.mode != LNW_THREADED))
        return LNW_EINVAL;
    if (job->transfer && run_is_inside(sched))
        return LNW_EDEADLK;
    return submit_job(&sched->exec.shared, job);
}

lnw_status lnw_complete(lnw_sched *sched, lnw_ticket ticket, lnw_next result)
{
    lnw_status status = result != LNW_PENDING ? sched_check(sched) : LNW_EINVAL;
    return status == LNW_OK ? key_complete(&sched->exec.shared, ticket, result) : status;
}

lnw_status lnw_cancel_jobs(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    return status == LNW_OK ? key_cancel_jobs(&sched->exec.shared, key) : status;
}

lnw_status lnw_close_key(lnw_sched *sched, lnw_key key, void (*last)(void *arg), void *arg)
{
    lnw_status status = last ? sched_check(sched) : LNW_EINVAL;
    return status == LNW_OK ? key_close(&sched->exec.shared, key, last, arg) : status;
}

lnw_status lnw_pause(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    return status == LNW_OK ? key_pause(&sched->exec.shared, key) : status;
}

lnw_status lnw_resume(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    if (status == LNW_OK)
        key_resume(&sched->exec.shared, key);
    return status;
}

lnw_status lnw_retry_now(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    if (status == LNW_OK)
        key_retry_now(&sched->exec.shared, key);
    return status;
}

int lnw_stripe_of(lnw_sched *sched, lnw_key key)
{
    lnw_status status = sched_check(sched);
    return status == LNW_OK ? (int)stripe_index_of(&sched->exec.shared, key) : status;
}
