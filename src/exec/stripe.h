/* A stripe: the queues that a key hashes to, and everything about the keys that it holds.
 *
 * Submitters work at its ingress and workers under its lock, so the two sides share no cache line
 * between batches. A worker lets go of the lock for each callback, and any number may serve one
 * stripe. Whatever a section finds that needs a system call waits for stripe_unlock().
 *
 * One callback runs "direct", with no record of its key. Whoever starts another first gives that
 * key a lane, so a key is in use exactly if it is direct or its lane says so.
 *
 * The invariant: work that can run is marked ready in the worker pool, unless a worker polls for it
 * or a submitter is about to mark it. A worker polls only while callbacks are quick, and the
 * monitor dismisses one that gets stuck. */
#ifndef EXEC_STRIPE_H
#define EXEC_STRIPE_H

#include "exec/flush.h"
#include "exec/ingress.h"
#include "exec/run.h"
#include "exec/shared.h"
#include "exec/timeline.h"
#include "util/result.h"

/* What must be done after unlocking. */
enum {
    AFTER_WAKE = 1,
    AFTER_WAKE_TIMER = 2,
    AFTER_INTERRUPT = 4,
    AFTER_POKES = 8,
    AFTER_LIMIT_RESIZE = 16,
    AFTER_ENDS = 32 /* tell flushes and a group, and free extras */
};

struct stripe {
    struct ingress ingress;

    /* The timer thread. */
    alignas(CACHE_LINE) struct queue_writer due_timers_in;

    /* Any thread reads these; the lock's holder writes them unless they say otherwise. */
    alignas(CACHE_LINE) struct mailbox mailbox;
    struct shared *shared;
    _Atomic(lnw_ns) wake_at;          /* the timer thread resets it as it marks the stripe ready */
    _Atomic(bool) lacks_memory;       /* likewise */
    _Atomic(uint64_t) urgent_served;  /* no urgent job before this position waits for a worker */
    _Atomic(uint64_t) interruptible;  /* attempts */
    _Atomic(uint64_t) owed_jobs;      /* lanes whose timers wait for their job */
    _Atomic(uint64_t) backlog[ROLES]; /* roughly, as last marked */
    _Atomic(lnw_ns) virtual_time;     /* its flows' service, for sharing workers between stripes */

    /* Jobs that ended between two holds of some stripe's lock, by the workers that count here. */
    alignas(CACHE_LINE) _Atomic(uint64_t) ended_unlocked;

    /* The lock guards the rest. */
    alignas(CACHE_LINE) struct lock lock;
    bool is_starved; /* the heads of its queues wait for memory */
    bool is_unsure;  /* a submitter may have missed the last ingress_rearm() */
    unsigned after_unlock;
    struct run *direct;
    struct run *poller[ROLES];
    _Atomic(uint64_t) ended;          /* under the lock */
    _Atomic(uint64_t) ended_in_turns; /* and those that some `ended_unlocked` has too */
    struct queue_reader jobs, due_timers;
    uint64_t deal_until; /* the latest urgent job that is known, plus 1 */
    int64_t deal_credit; /* records that may be dealt before a callback must have a turn */
    uint64_t dealt_for_urgent;
    unsigned lane_turns, urgent_streak;
    struct pace pace[ROLES];

    struct list urgent; /* lanes that can run */
    struct lane *first_with_timers, *last_with_timers;
    struct record put_off_timer; /* its release is to come, as the poll's budget ran out */
    struct list interrupts;      /* extras */
    struct extras *poked;        /* taken from the mailbox */
    struct list turns;           /* workers that run a lane's jobs without the lock */
    struct flush_marks flushes;
    lnw_group *announced_group;
    struct extras *freed_extras;

    /* The unordered jobs that have been dealt. Any number of workers take from it at once. */
    struct flow unordered_flow;
    struct line unordered;

    uint64_t markers;                      /* records in `jobs` that are no job */
    uint64_t in_lines;                     /* jobs that have been dealt and have not started */
    uint64_t retried, ended_as[WHY_COUNT]; /* but those done are not counted */
    uint64_t tickets, random;

    struct lane_table lanes;
    struct fair_queue fair;
    struct calendar deadlines; /* lanes */

    alignas(CACHE_LINE) struct timeline arrivals; /* has its own lock */
};

/* A worker's run of one lane's plain jobs. */
struct turn {
    struct list link;
    _Atomic(uint64_t) ended; /* so far; the entries are still in the lane */
};

static inline struct stripe *stripe_of(const struct shared *shared, lnw_key key)
{
    return &shared->stripes[stripe_index_of(shared, key)];
}

/* `stripe` is zeroed. False if out of memory. */
bool stripe_init(struct stripe *stripe, struct shared *shared, unsigned index, uint64_t seed);
void stripe_destroy(struct stripe *stripe);

/* A poll must not grow with the tables, so it takes only the steps that come with its work. */
static inline bool stripe_may_finish_resize(const struct stripe *stripe)
{
    return stripe->shared->has_threads;
}

void stripe_unlock_and_follow_up(struct stripe *stripe);

FAST_PATH void stripe_unlock(struct stripe *stripe)
{
    if (UNLIKELY(stripe->after_unlock))
        stripe_unlock_and_follow_up(stripe);
    else
        lock_release(&stripe->lock);
}

/* Lets others at the lock. */
static inline void stripe_relock(struct stripe *stripe)
{
    stripe_unlock(stripe);
    lock_acquire(&stripe->lock);
}

/* Unlocks for a caller that is not serving the stripe, and sees that a worker comes if need be. */
void stripe_leave(struct stripe *stripe);

/* The timer thread: marks the stripe ready if its time has come. Returns when it next will. */
lnw_ns stripe_wake_if_due(struct stripe *stripe, lnw_ns now);

/* `mark` has its flush. */
void stripe_add_flush_mark(struct stripe *stripe, struct flush_mark *mark);
/* Afterwards no other thread touches the mark or its flush. */
void stripe_remove_flush_mark(struct stripe *stripe, struct flush_mark *mark);

/* A hint, which needs no lock. */
static inline bool stripe_has_urgent_work(struct stripe *stripe)
{
    return counter_read(&stripe->ingress.urgent_until) > counter_read(&stripe->urgent_served);
}

/* worker: count an attempt;      read the job's reason, and `wake_at`
 * other:  write one of those;    read the count
 * If both read old values the interrupt would never come, so all of these are seq_cst. The same
 * holds for `owed_jobs` and `lacks_memory` against `wake_at`. */
static inline bool stripe_has_interruptible(struct stripe *stripe)
{
    return atomic_load_explicit(&stripe->interruptible, memory_order_seq_cst) > 0;
}

/* Needs no lock; exact when the stripe is quiet. */
uint64_t stripe_live_jobs(struct stripe *stripe);
uint64_t stripe_depth(struct stripe *stripe);
void stripe_report(struct stripe *stripe, lnw_stats *stats);

/* Dates the jobs of every stripe that nobody has seen yet. Needs no lock. */
void stripes_date_jobs(struct shared *shared);

/* The rest are called under the lock. */

static inline bool stripe_has_timers(struct stripe *stripe)
{
    return stripe->first_with_timers || stripe->put_off_timer.task ||
           (!stripe->is_starved &&
            counter_read(&stripe->due_timers_in.published) != stripe->due_timers.taken);
}

static inline bool stripe_has_pokes(struct stripe *stripe)
{
    return stripe->poked || atomic_load_explicit(&stripe->mailbox.pokes, memory_order_relaxed);
}

/* Restores the invariant. A wake of the worker pool must follow, or a search. */
void stripe_advertise(struct stripe *stripe);

/* As that, but for a worker that has read the ingress, which it asks to be told about again. */
void stripe_listen(struct stripe *stripe);

/* Has the timer thread mark the stripe ready by then. */
void stripe_wake_by(struct stripe *stripe, lnw_ns when);

/* Trades nodes with the pools, and resizes the table, as far as that is due. False if out of
 * memory.
 */
bool stripe_maintain_relocking(struct stripe *stripe);

/* Reclaims ended jobs' extras if no submitter seems about to. */
void stripe_reclaim_relocking(struct stripe *stripe);

/* The head of a queue must wait for memory. Lanes still run, and free some. */
void stripe_starve(struct stripe *stripe);

/* The run's lane. If it ran direct, it gets the one that was kept free for that. */
struct lane *stripe_lane_of_run(struct run *run);

/* Gives the direct run a lane, if there is one to give. */
static inline void stripe_vacate_direct(struct stripe *stripe)
{
    if (UNLIKELY(stripe->direct) && stripe->lanes.free_lanes.count > 0)
        stripe_lane_of_run(stripe->direct);
}

/* Whether a job may run direct. A lane stays free meanwhile, so that holding its key cannot fail.
 */
static inline bool stripe_can_run_direct(const struct stripe *stripe)
{
    return !stripe->direct && stripe->lanes.free_lanes.count > 0;
}

/* Finds or makes the lane of a key. NULL if there is none to spare. */
struct lane *stripe_open_lane(struct stripe *stripe, lnw_key key, bool unordered);

/* Aborts unless the stripe and its lanes are in order. It does nothing in a build without checks.
 */
void stripe_check(struct stripe *stripe);

#endif
