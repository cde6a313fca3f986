/* A stripe: the queue that a key hashes to, and everything about the keys that it holds.
 *
 * Submitters work at its gate and workers under its lock, so the two sides share no cache line
 * between batches. A worker lets go of the lock for each callback. Taking over from a blocked
 * worker is therefore nothing special: a second worker comes, takes the lock and carries on.
 *
 * One callback runs "direct", with no record of its key. Whoever starts another first gives that
 * key a lane, so a key is in use exactly if it is direct or its lane says so. */
#ifndef EXEC_STRIPE_H
#define EXEC_STRIPE_H

#include "exec/exec.h"
#include "util/in_flight.h"
#include "util/queue.h"
#include "util/result.h"

struct stripe {
    /* Submitters, under gate.lock. */
    alignas(CACHE_LINE) struct admission_shard gate;
    bool registering; /* every job needs a rider */
    /* A worker is here or on its way. Cleared under both locks, set by whoever then summons one. */
    _Atomic(bool) attended;
    struct queue_writer jobs_in;
    struct registry registry;
    uint64_t caller_runs;           /* under both locks */
    _Atomic(uint64_t) urgent_until; /* one past the latest urgent job's position */
    _Atomic(int64_t) unqueued;      /* jobs admitted, less records published */
    _Atomic(uint64_t) skipped, refused;
    struct in_flight in_flight;

    /* The timer thread. */
    alignas(CACHE_LINE) struct queue_writer fired_in;
    struct event nap_end; /* signalled for fired timers, and by whoever waits for the jobs */
    _Atomic(bool) retry_starved, wants_wake;

    /* Constant. */
    alignas(CACHE_LINE) struct exec *exec;
    unsigned index;

    /* Workers, under `lock`. */
    alignas(CACHE_LINE) struct lock lock;
    bool discarding;
    bool observed; /* someone wants to hear of jobs' ends: `flushes`, `room_wanted` or a join */
    bool room_wanted;
    bool starved;        /* the queues wait for memory */
    unsigned job_turns;  /* jobs that may go before timers are looked at again */
    unsigned lane_turns; /* ready lanes that may go before the queue does */
    unsigned urgent_streak;
    struct record put_off; /* a timer whose release the budget put off */
    struct run *direct;
    struct lane *spare;  /* kept while a job runs direct, so that holding its key cannot fail */
    uint64_t started;    /* callbacks so far */
    uint64_t looks;      /* by the watcher; each one ends the workers' slices */
    uint64_t deal_until; /* `urgent_until` at the last refresh */
    _Atomic(uint64_t) ended;
    struct queue_reader jobs, fired;
    struct keymap lanes;
    struct list timed, urgent, ready; /* lanes that can run: with a timer, an urgent job, any job */
    struct list flushes;
    unsigned present, departures, surplus; /* workers: here, ever gone, and asked to go */
    uint64_t markers;                      /* records in `jobs` that are no job */
    uint64_t in_lanes;                     /* jobs that wait in lanes and have not started */
    uint64_t lane_jobs;                    /* jobs ever taken from lanes */
    uint64_t lane_work;                    /* lanes in the three lists */
    uint64_t retrying, unarmed; /* lanes that wait to retry, and those of them with no wake-up */
    uint64_t retried, ended_as[WHY_COUNT]; /* but those done are not counted */
    uint64_t tickets, random;

    /* The crew's mutex. */
    struct list in_station;

    alignas(CACHE_LINE) struct spent spent;
};

static inline struct stripe *stripe_of(const struct exec *exec, lnw_key key)
{
    return &exec->stripes[exec_stripe_index(exec, key)];
}

static inline bool stripe_reserve_job(struct stripe *stripe)
{
    struct queue_writer *jobs = &stripe->jobs_in;
    return queue_reserve(jobs) || (queue_refill(jobs) && queue_reserve(jobs));
}

/* Sends for a worker, or for the caller that drives. No lock of the stripe may be held. */
void stripe_summon(struct stripe *stripe);

/* After adding work under either lock: whether the caller must summon. */
static inline bool stripe_claim_summons(struct stripe *stripe)
{
    return UNLIKELY(!atomic_load_explicit(&stripe->attended, memory_order_relaxed)) &&
           !atomic_exchange_explicit(&stripe->attended, true, memory_order_relaxed);
}

/* Lets go of one of the stripe's locks, then summons. Always LNW_OK, for a submit to return. */
lnw_status stripe_unlock_and_summon(struct stripe *stripe, struct lock *lock);

/* Lets go of the gate after adding a record, and sees that a worker comes. Always LNW_OK. */
static inline lnw_status stripe_leave_gate(struct stripe *stripe)
{
    if (stripe_claim_summons(stripe))
        return stripe_unlock_and_summon(stripe, &stripe->gate.lock);
    lock_release(&stripe->gate.lock);
    return LNW_OK;
}

/* Lets go of the lock after changing lanes from outside, and sees that a worker comes if needed. */
void stripe_leave(struct stripe *stripe);

/* The timer thread: queues a fired timer, unseen until stripe_publish_fired(). False if out of
 * memory. It takes none of the stripe's locks. */
static inline bool stripe_fire(struct stripe *stripe, lnw_key key, const lnw_task *task,
                               void *timer)
{
    if (!queue_reserve(&stripe->fired_in))
        return false;
    struct record *record = queue_push(&stripe->fired_in, sizeof *record);
    *record = (struct record){key, task, timer, NULL};
    return true;
}

void stripe_publish_fired(struct stripe *stripe);

/* The timer thread, after adding work without a lock: sees that a worker comes. */
void stripe_announce(struct stripe *stripe);

/* The rest are called under the lock. */

/* How many callbacks could be started, at most. */
uint64_t stripe_backlog(struct stripe *stripe);

/* Marks a stripe with no backlog as unattended. False if work has come and the caller must stay. */
bool stripe_rest(struct stripe *stripe);

/* Notes that memory ran out, and asks to be woken to try again. */
void stripe_starve(struct stripe *stripe);

void stripe_update_observed(struct stripe *stripe);

#endif
