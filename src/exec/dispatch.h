/* Where a worker, or the caller that drives, goes next: which stripe, for which kind of work, and
 * for how long. It serves in slices of about a quarter of a millisecond, or one callback.
 *
 * Due timers come first, then new jobs, then the backlog of whichever stripe has had least time for
 * each of its keys. After a millisecond, a kind that has been kept waiting gets a slice. */
#ifndef EXEC_DISPATCH_H
#define EXEC_DISPATCH_H

#include "exec/sleep_meter.h"
#include "exec/stripe.h"

struct dispatcher {
    struct run run;
    struct timer_tally tally;

    /* Constant. */
    struct shared *shared;
    struct worker_pool *pool;
    unsigned number;

    /* Its own thread. */
    enum role role;
    unsigned next_stripe[WORK_KINDS];
    lnw_ns credit[WORK_BACKLOG]; /* how long each kind may still keep the next ones waiting */
    lnw_ns computing_streak;     /* in WORK_COMPUTING, since it last served WORK_BACKLOG */
    lnw_ns now, busy_since;

    /* The mean time between jobs as they come, which tells a stream from a trickle. */
    lnw_ns arrival_gap, caught_up_at;
    uint64_t arrivals;
    bool is_behind, has_fed_itself;

    /* For the monitor. */
    _Atomic(unsigned) slot; /* its role, or ROLE_NONE; and SLOT_LOST, which the monitor sets */
    _Atomic(struct stripe *) serving; /* written under that stripe's lock */
    _Atomic(enum role) searches_for;  /* or ROLE_NONE; the monitor clears it if the worker stalls */
    _Atomic(bool) may_be_polling, expects_quick_jobs, has_compute_slot;
    _Atomic(uint64_t) slices;
    struct sleep_meter meter;

    alignas(CACHE_LINE) struct task_row task_rows[TASK_NUMBERS];
};

/* `dispatcher` is zeroed. */
void dispatcher_init(struct dispatcher *dispatcher, struct shared *shared, unsigned number,
                     uint64_t seed);

/* For one that will run jobs and timers. */
static inline void dispatcher_keep_tally(struct dispatcher *dispatcher)
{
    dispatcher->run.number = (uint16_t)(dispatcher->number + 1);
    dispatcher->run.tasks.names = &dispatcher->shared->task_names;
    dispatcher->run.tasks.rows = dispatcher->task_rows;
}

/* Serves one slice. False if there was nothing for its role. */
bool dispatch(struct dispatcher *dispatcher);

/* A worker that has nothing to do waits a moment, if more is likely to come. True if it has. */
bool dispatch_await_more(struct dispatcher *dispatcher);

/* Its own thread, or the monitor. A wake of the worker pool must follow. */
void dispatcher_stop_searching(struct dispatcher *dispatcher);

/* Its own thread: shows the role whose slot it holds, and takes back a slot that it had lost. */
void dispatcher_set_role(struct dispatcher *dispatcher, enum role role);

/* The monitor: gives its slot to others, or back to it, if it still has that role. */
void dispatcher_set_blocked(struct dispatcher *dispatcher, enum role role, bool is_blocked);

/* Acts on a stripe's deadlines and pokes, and calls the interrupts that are due. */
void dispatch_interrupts(struct dispatcher *dispatcher, struct stripe *stripe);

/* Without threads: runs the due timers of one key, and nothing else. False if out of memory. */
bool dispatch_timers_of(struct dispatcher *dispatcher, lnw_key key);

/* The monitor: takes a stripe from a worker that has stalled in a callback while it polls there, so
 * that others can serve it. */
void dispatch_rescue(struct dispatcher *dispatcher);

/* The monitor: tells a stripe that its jobs are slow, without waiting for one of them to end. */
void dispatch_note_long_job(struct dispatcher *dispatcher);

/* The monitor: has the key of the job that a worker is blocked in count as stuck, and rescues its
 * stripe. False if it must be tried again, or the worker has moved on. */
bool dispatch_note_blocked(struct dispatcher *dispatcher, uint64_t step);

#endif
