/* A job as the executor holds it: a record, and extras if it uses a feature. A plain job has no
 * extras and pays for none of them.
 *
 * Threads that do not hold the stripe's lock tell it about a job by a poke: the extras go on a
 * lock-free stack, and a worker reviews the job's lane. Only a job that its stripe watches, because
 * it waits or can be interrupted, needs that. Any other is looked at as it comes up. */
#ifndef EXEC_JOB_H
#define EXEC_JOB_H

#include <lanewheel/job.h>
#include <lanewheel/pool.h>

#include "exec/worker_pool.h"
#include "util/keymap.h"
#include "util/list.h"
#include "util/result.h"

/* What travels through a stripe's queues. In the ingress it is a job or, with no task, the marker
 * of an lnw_cancel_jobs(). Among the due timers, `arg` is the timer. */
struct record {
    lnw_key key; /* an unordered job has a number of its own here, apart from the real keys */
    const lnw_task *task;
    void *arg;
    struct extras *extras;
};

enum { RECORD_PREFETCH_DISTANCE = 16 };

/* A job that has left the ingress. */
struct job {
    struct record record;
    int64_t position; /* its index in the ingress; for the nth job run on its caller, -n */
};

/* How other threads reach a stripe. */
struct mailbox {
    struct worker_pool *pool; /* constant */
    unsigned stripe;          /* constant */
    _Atomic(struct extras *) pokes;
    struct extras *taken; /* the stripe's lock: pokes still to be read, the earliest first */
};

enum { EXTRAS_REASON = 7, EXTRAS_WATCHED = 8, EXTRAS_POKED = 16 };

/* The first to take a job out of DROP_ALLOWED, a worker or a submitter, has it. */
enum drop_state { DROP_NEVER, DROP_ALLOWED, DROP_CHOSEN };

/* An lnw_close_key() waits for a barrier to come through behind its key's timers. */
enum barrier { BARRIER_AHEAD, BARRIER_PASSED, BARRIER_UNWANTED };

/* A job's standing with its limits. Whoever has the job writes it, under the limits' locks; the
 * limit that it waits for writes `grants`. */
struct permit {
    bool is_sought : 1, is_held : 1;
    bool uses_task_limit : 1; /* it waits for that, or has its grant or permit */
    uint8_t refusals;
    uint8_t grants; /* a bit for each limit */
};

struct extras {
    /* Constant once admitted. */
    bool unordered : 1, urgent : 1, unique : 1, merges : 1, droppable : 1, closes_key : 1;
    bool has_preconditions : 1; /* a group, a limit, an expiry or a timeout */
    uint8_t drain_depth;        /* how many follow-ups deep into a drain it is */

    /* Any thread. */
    _Atomic(uint8_t) state; /* the lnw_why that another thread has given it, and the flags above */
    _Atomic(uint8_t) drop_state;
    _Atomic(bool) claim_is_lifted; /* it keeps no twin out any more */
    _Atomic(uint8_t) barrier;

    /* Whoever has the job. */
    bool is_watched, has_ended;
    struct permit permit;

    /* Constant once admitted, but as they say. */
    struct key_entry *key_entry;
    lnw_group *group;
    size_t group_index;
    _Atomic(size_t) *allowance; /* what it counts against in place of max_jobs; a drop sets it */
    union {
        void *context;
        struct extras *next_ended; /* once it has ended */
    };
    union {
        struct event *taken;        /* a transfer's submitter; the first worker clears it */
        struct extras *ended_ahead; /* once it has ended: to prefetch */
    };

    /* The ingress's lock; filled in for a job that is unique, droppable or has preconditions. */
    alignas(CACHE_LINE) struct keymap_node claim; /* its key is always the record's */
    union {
        struct {
            const lnw_task *task;
            lnw_ns accepted_at;
            uint64_t position;
            struct list age;
            bool is_claimed;
        };
        struct { /* if it closes a key */
            void (*last)(void *arg);
            void *last_arg;
            lnw_pool *own_pool;
        };
    };

    /* Filled in when the stripe begins to watch it. */
    alignas(CACHE_LINE) struct mailbox *mailbox;
    struct extras *next_poked;
    struct list group_link;   /* the group's lock */
    struct list waiting_link; /* among a limit's waiters, or the stripe's interrupts */
    uint64_t waiting_since;   /* a serial number */
    struct limit *task_limit;
};

/* Shared by every unordered job that uses no other feature, and never written. */
extern struct extras extras_of_unordered;

static inline bool record_is_unordered(const struct record *job)
{
    return job->extras && job->extras->unordered;
}

static inline lnw_key record_user_key(const struct record *job)
{
    return record_is_unordered(job) ? 0 : job->key;
}

static inline bool record_is_urgent(const struct record *job)
{
    return job->extras && job->extras->urgent;
}

/* A job's record, as it is if it needs no extras of its own. `serial` is unique in the stripe. */
static inline struct record record_of(const lnw_job *job, uint64_t serial)
{
    if (job->unordered)
        return (struct record){serial, job->task, job->arg, &extras_of_unordered};
    return (struct record){job->key, job->task, job->arg, NULL};
}

static inline bool limit_is_set(const lnw_limit *limit)
{
    return limit->running || limit->burst || limit->per_second != 0;
}

/* Every submit asks, so it takes one branch. */
static inline bool task_has_preconditions(const lnw_task *task)
{
    return ((uint64_t)(task->timeout | task->expire_after) | (uintptr_t)task->interrupt |
            (task->limit.running | task->limit.burst) | bits_of_double(task->limit.per_second)) !=
           0;
}

/* Field by field: an initialiser would clear three cache lines, with a slow string instruction. */
static inline void extras_init(struct extras *extras)
{
    extras->unordered = extras->urgent = extras->unique = extras->merges = false;
    extras->droppable = extras->closes_key = extras->has_preconditions = false;
    extras->drain_depth = 0;
    atomic_init(&extras->state, 0);
    atomic_init(&extras->drop_state, DROP_NEVER);
    atomic_init(&extras->claim_is_lifted, false);
    atomic_init(&extras->barrier, BARRIER_AHEAD);
    extras->is_watched = extras->has_ended = false;
    extras->permit = (struct permit){0};
    extras->key_entry = NULL;
    extras->group = NULL;
    extras->allowance = NULL;
    extras->context = NULL;
    extras->taken = NULL;
}

/* The reason that another thread has given it to end, or LNW_END_DONE if there is none. */
static inline lnw_why extras_reason(struct extras *extras)
{
    /* Seq_cst: see stripe_has_interruptible(). */
    return (lnw_why)(atomic_load_explicit(&extras->state, memory_order_seq_cst) & EXTRAS_REASON);
}

static inline void extras_lift_claim(struct extras *extras)
{
    /* Release: the twin that is let in after this job sees what it did. */
    if (extras->unique)
        atomic_store_explicit(&extras->claim_is_lifted, true, memory_order_release);
}

/* The caller holds a lock that keeps the extras from being freed. A wake of the stripe's pool must
 * follow. */
void extras_poke(struct extras *extras);

/* As a poke, but first the job is given a reason to end, unless it has one. */
void extras_abort(struct extras *extras, lnw_why why);

/* The rest are called under the stripe's lock. */

/* From now on it can be poked. Look for a reason to end it afterwards. */
void extras_watch(struct extras *extras, struct mailbox *mailbox);

/* False if a poke is on its way: the extras must last until mailbox_next() has returned them. */
bool extras_unwatch(struct extras *extras);

static inline bool mailbox_has_taken(const struct mailbox *mailbox)
{
    return mailbox->taken != NULL;
}

static inline bool mailbox_has_pokes(struct mailbox *mailbox)
{
    return mailbox->taken || atomic_load_explicit(&mailbox->pokes, memory_order_relaxed);
}

/* Takes the pokes so far, unless some that it took before are left. */
void mailbox_take(struct mailbox *mailbox);

/* The next of those, or NULL. The job may be poked again. */
struct extras *mailbox_next(struct mailbox *mailbox);

/* With no lock held, as a worker takes the job. False if it has been dropped instead. */
bool extras_begin(struct extras *extras);

#endif
