/* A stripe: the queues that a key hashes to, and everything about the keys that it holds.
 *
 * It is made of parts that each belong to a module of their own. Other files hand a part to its
 * module, and touch no other field but `shared`.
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
 * monitor dismisses one that stalls. */
#ifndef EXEC_STRIPE_H
#define EXEC_STRIPE_H

#include "exec/counters.h"
#include "exec/due_timers.h"
#include "exec/flush.h"
#include "exec/ingress.h"
#include "exec/run.h"
#include "exec/run_queue.h"
#include "exec/shared.h"
#include "exec/stuck_keys.h"
#include "exec/timeline.h"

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
    struct due_timers due_timers;

    /* Any thread reads these; the lock's holder writes them unless they say otherwise. */
    alignas(CACHE_LINE) struct mailbox mailbox;
    struct shared *shared;            /* constant */
    _Atomic(lnw_ns) wake_at;          /* the timer thread resets it as it marks the stripe ready */
    _Atomic(bool) lacks_memory;       /* likewise */
    _Atomic(uint64_t) urgent_served;  /* no urgent job before this position waits for a worker */
    _Atomic(uint64_t) interruptible;  /* attempts */
    _Atomic(uint64_t) owed_jobs;      /* lanes whose timers wait for their job */
    _Atomic(uint64_t) waiting[ROLES]; /* work for that many more workers, roughly */
    _Atomic(lnw_ns) virtual_time[BACKLOG_CLASSES]; /* for sharing workers between stripes */

    /* The lock guards the rest. */
    alignas(CACHE_LINE) struct lock lock;
    bool is_out_of_memory; /* so the heads of its queues wait */
    bool is_unsure;        /* a submitter may have missed the last ingress_rearm() */
    unsigned after_unlock;
    struct run *direct;
    struct run *sole_holder; /* no other has changed the queues since this run said so */
    struct run *poller[ROLES];
    lnw_group *announced_group;
    struct extras *freed_extras;
    uint64_t tickets, random;
    struct pace timers_pace;

    struct flush_marks flushes;
    struct list interrupts; /* extras */
    struct counters counters;
    struct run_queue run_queue;
    struct lane_table lanes;
    struct stuck_keys stuck_keys;
    struct calendar deadlines; /* lanes */

    alignas(CACHE_LINE) struct timeline arrivals; /* has its own lock */
};

static inline struct stripe *stripe_of(const struct shared *shared, lnw_key key)
{
    return &shared->stripes[stripe_index_of(shared, key)];
}

static inline unsigned stripe_index(const struct stripe *stripe)
{
    return stripe->mailbox.stripe;
}

static inline struct worker_pool *stripe_pool(const struct stripe *stripe)
{
    return stripe->mailbox.pool;
}

/* `stripe` is zeroed. False if out of memory. */
bool stripe_init(struct stripe *stripe, struct shared *shared, unsigned index, uint64_t seed);
void stripe_destroy(struct stripe *stripe);

/* The lock. */

FAST_PATH void stripe_lock(struct stripe *stripe)
{
    lock_acquire(&stripe->lock);
    stripe->sole_holder = NULL;
}

static inline bool stripe_try_lock(struct stripe *stripe)
{
    if (lock_is_held(&stripe->lock) || !lock_try(&stripe->lock))
        return false;
    stripe->sole_holder = NULL;
    return true;
}

/* What a run has found under the lock still holds after its callbacks, for as long as it stays the
 * sole holder. */

static inline void stripe_set_sole_holder(struct stripe *stripe, struct run *run)
{
    stripe->sole_holder = run;
}

static inline bool stripe_is_sole_holder(const struct stripe *stripe, const struct run *run)
{
    return stripe->sole_holder == run;
}

FAST_PATH void stripe_lock_after_callback(struct stripe *stripe, const struct run *run)
{
    lock_acquire(&stripe->lock);
    if (UNLIKELY(stripe->sole_holder != run))
        stripe->sole_holder = NULL;
}

/* As lock_await_release(). */
static inline void stripe_await_unlock(struct stripe *stripe)
{
    lock_await_release(&stripe->lock);
}

/* `steps` are AFTER_ flags. */
static inline void stripe_after_unlock(struct stripe *stripe, unsigned steps)
{
    ASSERT_HELD(&stripe->lock);
    stripe->after_unlock |= steps;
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
    stripe_lock(stripe);
}

/* Unlocks for a caller that is not serving the stripe, and sees that a worker comes if need be. */
void stripe_leave(struct stripe *stripe);

/* These are called without the lock. */

/* A wake of the worker pool must follow. */
static inline void stripe_mark_ready(struct stripe *stripe, enum work_kind kind)
{
    pool_mark_ready(stripe_pool(stripe), kind, stripe_index(stripe));
}

/* The timer thread: marks the stripes ready whose time has come. Returns when the next's will. */
lnw_ns stripes_wake_if_due(struct shared *shared, lnw_ns now);

/* `mark` has its flush. */
void stripe_add_flush_mark(struct stripe *stripe, struct flush_mark *mark);
/* Afterwards no other thread touches the mark or its flush. */
void stripe_remove_flush_mark(struct stripe *stripe, struct flush_mark *mark);

/* worker: count an attempt;      read the job's reason, and `wake_at`
 * other:  write one of those;    read the count
 * If both read old values the interrupt would never come, so all of these are seq_cst. The same
 * holds for `owed_jobs` and `lacks_memory` against `wake_at`. */
static inline bool stripe_has_interruptible(struct stripe *stripe)
{
    return atomic_load_explicit(&stripe->interruptible, memory_order_seq_cst) > 0;
}

/* Under the ingress's lock. If it is, its recovery is reported in `shared->key_has_recovered`. */
static inline bool stripe_key_is_stuck(struct stripe *stripe, lnw_key key)
{
    return stuck_keys_await(&stripe->stuck_keys, key, &stripe->lock);
}

/* Hints. */

static inline bool stripe_has_urgent_work(struct stripe *stripe)
{
    return ingress_urgent_until(&stripe->ingress) > counter_read(&stripe->urgent_served);
}

static inline uint64_t stripe_waiting(struct stripe *stripe, enum role role)
{
    return counter_read(&stripe->waiting[role]);
}

static inline lnw_ns stripe_virtual_time(struct stripe *stripe, enum backlog_class class)
{
    return atomic_load_explicit(&stripe->virtual_time[class], memory_order_relaxed);
}

static inline bool stripe_lacks_memory(struct stripe *stripe)
{
    return atomic_load_explicit(&stripe->lacks_memory, memory_order_relaxed);
}

/* Exact when the stripe is quiet. */
uint64_t stripe_live_jobs(struct stripe *stripe);
uint64_t stripe_depth(struct stripe *stripe);
void stripe_report(struct stripe *stripe, lnw_stats *stats);

/* Dates the jobs of every stripe that nobody has seen yet. */
void stripes_date_jobs(struct shared *shared);

/* The rest are called under the lock. */

/* Restores the invariant. A wake of the worker pool must follow, or a search. */
void stripe_advertise(struct stripe *stripe);

/* As that, but for a worker that has read the ingress, which it asks to be told about again. */
void stripe_listen(struct stripe *stripe);

/* Learns of new jobs in the ingress. Returns how many. */
uint64_t stripe_refresh(struct stripe *stripe);

/* Whether a worker would find more of this kind to do, with no refresh. */
bool stripe_has_more(struct stripe *stripe, enum work_kind kind);

static inline struct pace *stripe_pace(struct stripe *stripe, enum role role)
{
    return role == ROLE_TIMERS ? &stripe->timers_pace : run_queue_pace(&stripe->run_queue);
}

/* NULL if no worker polls for the role's work. */
static inline struct run *stripe_poller(const struct stripe *stripe, enum role role)
{
    return stripe->poller[role];
}

static inline void stripe_set_poller(struct stripe *stripe, enum role role, struct run *run)
{
    stripe->poller[role] = run;
}

/* Adds the time that a backlog has had to its virtual time, or to `least` if that is later. */
void stripe_charge(struct stripe *stripe, enum backlog_class class, lnw_ns time, lnw_ns least);

static inline bool stripe_has_deadlines(const struct stripe *stripe)
{
    return stripe->deadlines.count > 0;
}

/* Has the timer thread mark the stripe ready by then. */
void stripe_wake_by(struct stripe *stripe, lnw_ns when);

/* Seq_cst: see stripe_has_interruptible(). */

static inline void stripe_count_interruptible(struct stripe *stripe, int change)
{
    atomic_fetch_add_explicit(&stripe->interruptible, (uint64_t)change, memory_order_seq_cst);
}

static inline void stripe_count_owed_job(struct stripe *stripe, int change)
{
    atomic_fetch_add_explicit(&stripe->owed_jobs, (uint64_t)change, memory_order_seq_cst);
}

static inline bool stripe_owes_jobs(struct stripe *stripe)
{
    return counter_read(&stripe->owed_jobs) > 0;
}

static inline uint64_t stripe_next_ticket(struct stripe *stripe)
{
    return ++stripe->tickets;
}

static inline uint64_t stripe_random(struct stripe *stripe)
{
    return random_next(&stripe->random);
}

/* Ends. */

/* Tells the flushes of jobs that the same marks cover, one of them at `position`. */
FAST_PATH void stripe_note_ends(struct stripe *stripe, int64_t position, uint64_t count)
{
    if (UNLIKELY(flush_is_awaited(&stripe->flushes)) &&
        flush_note_ends(&stripe->flushes, position, count))
        stripe_after_unlock(stripe, AFTER_ENDS);
}

/* Gives up the extras of a job that has ended and cannot be poked. */
void stripe_free_extras(struct stripe *stripe, struct extras *extras);

/* Has the unlock call group_announce(). */
void stripe_announce_group(struct stripe *stripe, lnw_group *group);

/* Memory. */

/* Trades nodes with the pools, and resizes the tables, as far as that is due. False if out of
 * memory. */
bool stripe_maintain_relocking(struct stripe *stripe);

/* Reclaims ended jobs' extras if no submitter seems about to. */
void stripe_reclaim_relocking(struct stripe *stripe);

/* While it is, the heads of its queues wait for a later look. Lanes still run, and free some. */
void stripe_set_out_of_memory(struct stripe *stripe, bool is_out_of_memory);

/* The direct run. */

/* NULL if there is none. */
static inline struct run *stripe_direct(const struct stripe *stripe)
{
    return stripe->direct;
}

static inline void stripe_set_direct(struct stripe *stripe, struct run *run)
{
    stripe->direct = run;
}

/* The run's lane. If it ran direct, it gets the one that was kept free for that. */
struct lane *stripe_lane_of_run(struct run *run);

/* Gives the direct run a lane, if there is one to give. */
static inline void stripe_vacate_direct(struct stripe *stripe)
{
    if (UNLIKELY(stripe->direct) && lane_table_spares(&stripe->lanes) > 0)
        stripe_lane_of_run(stripe->direct);
}

/* Whether a job may run direct. A lane stays free meanwhile, so that holding its key cannot fail.
 */
static inline bool stripe_can_run_direct(const struct stripe *stripe)
{
    return !stripe->direct && lane_table_spares(&stripe->lanes) > 0;
}

/* Finds or makes the lane of a key. NULL if there is none to spare. */
struct lane *stripe_open_lane(struct stripe *stripe, lnw_key key, bool unordered);

/* Aborts unless the stripe and its lanes are in order. It does nothing in a build without checks.
 */
void stripe_check(struct stripe *stripe);

#endif
