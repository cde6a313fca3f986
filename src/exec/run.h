/* One thread's frame for the callbacks that it runs, and the only places that call them. */
#ifndef EXEC_RUN_H
#define EXEC_RUN_H

#include <stdatomic.h>

#include <lanewheel/config.h>
#include <lanewheel/stats.h>

#include "exec/record.h"
#include "os/machine.h"
#include "util/counter.h"

/* What the timers that ran in one frame add to the statistics. Only that frame writes. */
struct timer_tally {
    _Atomic(uint64_t) lateness[LNW_LATENESS_BUCKETS];
    _Atomic(uint64_t) lateness_total, missed, retried;
};

struct run {
    lnw_call call;
    const lnw_hooks *hooks;
    struct run *outer; /* the frame of another scheduler that this thread is inside */
    int64_t budget;    /* the callbacks that it may still make */

    /* Written under the stripe's lock. */
    struct stripe *stripe;
    struct record work;
    bool is_timer, unordered;
    int64_t position;  /* a job's place in its stripe: see struct job */
    struct lane *lane; /* NULL while it runs direct; other threads may give it one */

    _Atomic(uint64_t) step; /* its own thread; odd while `work` is in progress, for the watchers */

    uint32_t attempts; /* that a job has had */
    lnw_why why;       /* if its end is decided already */

    /* Its own thread, during the callback. */
    bool deferred;
    const struct stripe *fed; /* where it last submitted a job; only compared */
    uint64_t random;          /* the state for a timer's jitter */
    struct timer_tally *tally;
    lnw_ns clock; /* the last reading for the tally, and how often this slice may use it again */
    unsigned clock_reuses;
};

extern THREAD_LOCAL struct run *run_innermost;

/* Makes `run` the calling thread's frame, until run_leave(). */
void run_enter(struct run *run, lnw_sched *sched, const lnw_hooks *hooks);
void run_leave(struct run *run);

/* Whether the calling thread is inside a callback or a hook of `sched`. */
static inline bool run_is_inside(const lnw_sched *sched)
{
    const struct run *run = run_innermost;
    while (run && run->call.sched != sched)
        run = run->outer;
    return run != NULL;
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

static inline void context_enter(const lnw_hooks *hooks, void *context)
{
    if (UNLIKELY(hooks->enter))
        hooks->enter(context, hooks->user);
}

static inline void context_leave(const lnw_hooks *hooks, void *context)
{
    if (UNLIKELY(hooks->leave))
        hooks->leave(context, hooks->user);
}

/* A task with its argument and context, ready to be called. */
struct callee {
    const lnw_task *task;
    void *arg;
    bool has_context;
    void *context;
};

/* Makes one more attempt. The caller has filled in the rest of `run->call`. */
FAST_PATH lnw_next run_attempt(struct run *run, struct callee callee, uint32_t *attempts)
{
    *attempts += *attempts < UINT32_MAX;
    run->call.attempt = *attempts;
    run->budget--;
    if (callee.has_context)
        context_enter(run->hooks, callee.context);
    lnw_next result = callee.task->run(&run->call, callee.arg);
    if (callee.has_context)
        context_leave(run->hooks, callee.context);
    return result;
}

/* Calls the release, if there is one. False if the budget puts that off. */
FAST_PATH bool run_release(struct run *run, struct callee callee, lnw_why why, uint32_t attempts)
{
    if (!callee.task->release)
        return true;
    if (UNLIKELY(run->budget <= 0))
        return false;
    run->budget--;
    if (callee.has_context)
        context_enter(run->hooks, callee.context);
    callee.task->release(&(lnw_end){run->call.key, why, attempts}, callee.arg);
    if (callee.has_context)
        context_leave(run->hooks, callee.context);
    return true;
}

void tally_report(struct timer_tally *tally, lnw_stats *stats);

#endif
