/** @file
 *  Jobs: work that runs now, in order per key.
 *
 *  If one submit returned before another began, on any threads, that is their order. A job that
 *  retries or finishes elsewhere stays first in its key's line and holds no worker.
 */
#ifndef LANEWHEEL_JOB_H
#define LANEWHEEL_JOB_H

#include <lanewheel/group.h>
#include <lanewheel/task.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Puts a job at the back of its key's line. At lnw_config.max_jobs it follows
 *  lnw_config.when_full, and so by default waits for room. That limit never refuses a job's first
 *  follow-up from its callbacks, which takes over the job's own room.
 *  @return ::LNW_OK, ::LNW_EFULL, ::LNW_ETIMEDOUT, ::LNW_EKEYFULL, ::LNW_EEXIST, ::LNW_ESTOPPED or
 *  ::LNW_ENOMEM. */
LNW_API lnw_status lnw_submit(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg);

/** As lnw_submit(), but answers ::LNW_EFULL at once when there is no room. */
LNW_API lnw_status lnw_try_submit(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg);

/** A job in full. The options combine freely. */
typedef struct {
    lnw_key key;          /**< Ignored if `unordered`. */
    const lnw_task *task; /**< What to run. */
    void *arg;            /**< For its callbacks. */
    /** No key: it may run beside any other job. Its task must not be unique. */
    bool unordered;
    /** May use lnw_config.urgent_reserve, goes ahead of other keys' backlog together with its own
     *  key's earlier jobs, and gets a temporary worker if none is free. */
    bool urgent;
    /** The submit returns only when a worker has taken the job, to run it or to hand it back.
     *  ::LNW_EDEADLK from a callback, ::LNW_EINVAL without threads. */
    bool transfer;
    bool no_wait;     /**< Refuse when there is no room, as lnw_try_submit() does. */
    lnw_group *group; /**< Optional. A group of the same scheduler, which the job joins. */
} lnw_job;

/** As lnw_submit(), with options. */
LNW_API lnw_status lnw_submit_job(lnw_sched *sched, const lnw_job *job);

/** A copyable handle on one attempt of one job. All zero is "no ticket". */
typedef struct {
    uint64_t key; /**< Private. */
    uint64_t id;  /**< Private. */
} lnw_ticket;

/** Takes a ticket during a job's run, which then returns ::LNW_PENDING: the line waits and the
 *  worker is free. A run that returns anything else voids its ticket. A pending job is not released
 *  before it is completed, even at shutdown. A timer gets the zero ticket. Needs no memory. */
LNW_API lnw_ticket lnw_defer(const lnw_call *call);

/** Gives a deferred attempt its result, even before its run has returned. Needs no memory.
 *  @return ::LNW_OK, ::LNW_ESTALE for a used, void or zero ticket, ::LNW_EINVAL for ::LNW_PENDING.
 */
LNW_API lnw_status lnw_complete(lnw_sched *sched, lnw_ticket ticket, lnw_next result);

/** Ends every job that the key has now as cancelled, in order, through release. An attempt in
 *  progress or pending comes first, and its result stands unless it asks for a retry. Timers and
 *  later jobs are not touched. Never waits. @return ::LNW_OK or ::LNW_ENOMEM. */
LNW_API lnw_status lnw_cancel_jobs(lnw_sched *sched, lnw_key key);

/** Ends a key, such as a connection, with no reference count. It cancels the key's jobs as
 *  lnw_cancel_jobs() does and lifts its pause. Then `last` is called as a callback of the key,
 *  after the release of those jobs and of each of the key's timers whose end was decided before
 *  this call: so cancel those first. Jobs submitted afterwards run after it. No limit, stop or
 *  later cancel refuses or skips it. Never waits. @return ::LNW_OK or ::LNW_ENOMEM. */
LNW_API lnw_status lnw_close_key(lnw_sched *sched, lnw_key key, void (*last)(void *arg), void *arg);

/** Starts no further attempt of the key's jobs until lnw_resume(). Its timers still fire, and
 *  cancelled jobs are still handed back. Pauses do not nest. A drain hands a paused key's jobs
 *  back, also if the pause comes during the drain.
 *  @return ::LNW_OK, ::LNW_ENOMEM, or ::LNW_ESTOPPED once no job can run any more. */
LNW_API lnw_status lnw_pause(lnw_sched *sched, lnw_key key);

/** Lets a paused key go on. ::LNW_OK also if it was not paused. */
LNW_API lnw_status lnw_resume(lnw_sched *sched, lnw_key key);

/** Ends the wait of the key's job that is to retry, so that its next attempt starts now. ::LNW_OK
 *  also if there is none. */
LNW_API lnw_status lnw_retry_now(lnw_sched *sched, lnw_key key);

/** The stripe that a key maps to, from 0 and fixed for the scheduler's life, or a negative status.
 */
LNW_API int lnw_stripe_of(lnw_sched *sched, lnw_key key);

#ifdef __cplusplus
}
#endif

#endif
