/* One thread's frame for the callbacks that it runs, and the only places that call them. */
#ifndef EXEC_RUN_H
#define EXEC_RUN_H

#include <setjmp.h>

#include <lanewheel/stats.h>

#include "exec/lane.h"
#include "exec/task_tally.h"
#include "os/fork.h"
#include "util/counter.h"

/* What the timers that ran in one frame add to the statistics. Only that frame writes. */
struct timer_tally {
    _Atomic(uint64_t) lateness[LNW_LATENESS_BUCKETS];
    _Atomic(uint64_t) lateness_total, missed, retried;
};

enum { LABEL_SIZE = 256 };

/* What a worker is running, for the stall reporter. It is a copy, as a release may free the task.
 */
struct label {
    struct lock lock; /* guards the rest */
    uint64_t step;
    lnw_key key;
    char task[LABEL_SIZE];
};

/* What a frame is running, for those who read the statistics. */
struct shown_work {
    _Atomic(int64_t) position; /* of a job, or SHOWS_TIMER */
    _Atomic(lnw_ns) due;       /* of a timer */
    _Atomic(uint32_t) attempt;
};

#define SHOWS_TIMER INT64_MIN

enum run_kind { RUNS_NOTHING, RUNS_JOB, RUNS_TIMER };

struct run {
    lnw_call call;
    const lnw_hooks *hooks;
    struct run *outer; /* the frame of another scheduler that this thread is inside */
    int64_t budget;    /* the callbacks that it may still make */
    unsigned fork_generation;
    jmp_buf *after_fork; /* where a child goes that returns from the callback that forked it */
    struct label *label; /* NULL without a stall hook */
    uint16_t number;     /* a worker's or the driver's, from 1 */

    /* Written under the stripe's lock. */
    struct stripe *stripe;
    struct lane *lane; /* NULL while it runs direct; other threads may give it one */

    /* Its own thread. Others may read `step`, which is odd during a callback. */
    _Atomic(uint64_t) step;
    enum run_kind kind;
    struct job job; /* or timer. While it runs direct, the lock's holder may read it too */
    struct progress progress;
    lnw_ticket ticket; /* zero unless this attempt was deferred */
    lnw_ns timeout_at;
    bool has_submitted;
    bool has_room_key; /* `room_key` has room again, and the hook is to hear of it */
    lnw_key room_key;

    /* Its own thread, for timers. */
    uint64_t random;
    struct timer_tally *tally;
    lnw_ns clock; /* the last reading for the tally, and how often this slice may use it again */
    unsigned clock_reuses;

    /* Its own thread, for the statistics. */
    struct shown_work shown;
    struct task_tally tasks;
};

extern THREAD_LOCAL struct run *run_innermost;

/* Makes `run` the calling thread's frame, until run_leave() or a jump to `after_fork`. */
void run_enter(struct run *run, lnw_sched *sched, const lnw_hooks *hooks, jmp_buf *after_fork);
void run_leave(struct run *run);

/* The calling thread's innermost frame of `sched`, or NULL if it is in no callback or hook of it.
 */
static inline struct run *run_of_sched(const lnw_sched *sched)
{
    struct run *run = run_innermost;
    while (run && run->call.sched != sched)
        run = run->outer;
    return run;
}

static inline bool run_is_inside(const lnw_sched *sched)
{
    return run_of_sched(sched) != NULL;
}

/* How many follow-ups deep into a drain its job is. 0 for NULL, or if it runs no job. */
static inline uint8_t run_drain_depth(const struct run *run)
{
    const struct extras *extras = run && run->kind == RUNS_JOB ? run->job.record.extras : NULL;
    return extras ? extras->drain_depth : 0;
}

/* Gives it a job or a timer. It runs direct until it has a lane. */
FAST_PATH void run_load(struct run *run, struct job job, struct progress progress)
{
    ASSERT(!run->lane);
    run->job = job;
    run->progress = progress;
    run->call.key = record_user_key(&job.record);
}

/* Its key is in use from now on, by the lane's account. */
static inline void run_set_lane(struct run *run, struct lane *lane)
{
    run->lane = lane;
    lane_start_running(lane, run->number);
}

/* Returns the lane that it had. */
static inline struct lane *run_take_lane(struct run *run)
{
    struct lane *lane = run->lane;
    run->lane = NULL;
    return lane;
}

/* Called as a callback begins, and again as it ends. */
FAST_PATH void run_step(struct run *run)
{
    counter_add(&run->step, 1);
}

/* A job that runs direct is on its first attempt, and is shown only when someone else needs it. */
static inline void run_show(struct run *run, uint32_t attempt)
{
    atomic_store_explicit(&run->shown.position, run->job.position, memory_order_relaxed);
    if (run->job.position != SHOWS_TIMER)
        atomic_store_explicit(&run->shown.attempt, attempt, memory_order_relaxed);
}

void run_write_label(struct run *run, const lnw_task *task);

__attribute__((noreturn)) void run_leave_in_child(struct run *run);

/* After user code. A child has only a copy of its parent's work, and of locks that may be held. */
FAST_PATH void run_check_fork(struct run *run)
{
    if (UNLIKELY(run->fork_generation != fork_generation))
        run_leave_in_child(run);
}

static inline void *context_capture(const lnw_hooks *hooks)
{
    return hooks->capture ? hooks->capture(hooks->user) : NULL;
}

static inline void context_drop(const lnw_hooks *hooks, void *context)
{
    if (hooks->drop)
        hooks->drop(context, hooks->user);
}

/* A task with its argument and context, ready to be called. */
struct callee {
    const lnw_task *task;
    void *arg;
    bool has_context;
    void *context;
};

FAST_PATH void run_before_call(struct run *run, struct callee callee)
{
    ASSERT_NO_LOCKS();
    run->budget--;
    if (callee.has_context && UNLIKELY(run->hooks->enter))
        run->hooks->enter(callee.context, run->hooks->user);
}

FAST_PATH void run_after_call(struct run *run, struct callee callee)
{
    if (callee.has_context && UNLIKELY(run->hooks->leave))
        run->hooks->leave(callee.context, run->hooks->user);
    run_check_fork(run);
}

/* Makes one more attempt. The caller has filled in the rest of `run->call`. */
FAST_PATH lnw_next run_attempt(struct run *run, struct callee callee, uint32_t *attempts)
{
    *attempts += *attempts < UINT32_MAX;
    run->call.attempt = *attempts;
    run_before_call(run, callee);
    lnw_next result = callee.task->run(&run->call, callee.arg);
    run_after_call(run, callee);
    return result;
}

/* Calls the release, if there is one. False if the budget puts that off. */
FAST_PATH bool run_release(struct run *run, struct callee callee, lnw_why why, uint32_t attempts)
{
    if (!callee.task->release)
        return true;
    if (UNLIKELY(run->budget <= 0))
        return false;
    run_before_call(run, callee);
    callee.task->release(&(lnw_end){run->call.key, why, attempts, run->call.sched}, callee.arg);
    run_after_call(run, callee);
    return true;
}

static inline void run_interrupt(struct run *run, struct callee callee)
{
    run_before_call(run, callee);
    callee.task->interrupt(callee.arg);
    run_after_call(run, callee);
}

void tally_report(struct timer_tally *tally, lnw_stats *stats);

#endif
