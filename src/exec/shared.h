/* What all the stripes and threads of one executor share. */
#ifndef EXEC_SHARED_H
#define EXEC_SHARED_H

#include "exec/limit.h"
#include "exec/task_tally.h"
#include "util/admission.h"

/* Submitters, the timer thread and workers each get nodes from pools of their own, so that none
 * waits for a pool that another was preempted in. */
enum exec_pool {
    POOL_OF_JOB_SEGMENTS,
    POOL_OF_EXTRAS,
    POOL_OF_KEY_ENTRIES,
    POOL_OF_TIMER_SEGMENTS,
    POOL_OF_LANES,
    POOL_OF_ENTRIES,
    EXEC_POOL_COUNT
};

enum phase { PHASE_RUNNING, PHASE_DRAINING, PHASE_DISCARDING };

/* Who wants to hear that there is room. */
enum {
    ROOM_FOR_WAITER = 1,
    ROOM_FOR_HOOK = 2,
    ROOM_FOR_STUCK_WAITERS = 4, /* these two want more than the reserve, or their key to recover */
    ROOM_FOR_STUCK_HOOK = 8
};

struct shared {
    /* Constant. */
    struct stripe *stripes;
    unsigned stripe_count;
    unsigned worker_pool_count;
    struct worker_pool *worker_pools;
    struct timers *timers;
    struct backpressure *backpressure;
    struct interrupter *interrupter; /* NULL without threads */
    lnw_sched *sched;
    lnw_hooks hooks;
    lnw_pool *pools[EXEC_POOL_COUNT];
    int cpus;

    /* Without threads the driver serves within a budget. It neither polls nor waits for a batch, a
     * submit never waits for room, and tables are resized only in step with work. */
    bool has_threads;
    /* So that runs repeat exactly and the clock can move, only this differs in virtual time:
     * - Every callback counts as a microsecond, and is a sample of the statistics.
     * - A retry or a rerun waits for a tick at least, also to catch up.
     * - All flows are of one kind, since a kind depends on an address.
     * - A limit has no slack, a call from outside rings the alarm, and a submit in progress is
     *   looked for again at once. */
    bool is_virtual;

    /* Rarely written. */
    _Atomic(enum phase) phase;
    _Atomic(lnw_placement) placement;
    _Atomic(bool) jobs_are_finished;
    _Atomic(bool) counts_keys;       /* a hint: the ingresses do */
    _Atomic(bool) is_trimming;       /* the pools are giving memory back */
    _Atomic(lnw_ns) last_retry_time; /* a drain hands back the keys whose retry is later */
    _Atomic(unsigned) room_wanted;
    _Atomic(bool) key_has_recovered; /* one that was refused as stuck */

    /* Written on slow paths only. */
    alignas(CACHE_LINE) struct admission admission;
    struct event progress;       /* a join may be over */
    struct event interrupts;     /* some attempt may need one */
    _Atomic(bool) has_deadlines; /* some stripe may have asked to be woken */
    _Atomic(unsigned) finish_checks;
    _Atomic(size_t) closes;       /* of keys, which no limit counts */
    _Atomic(int) unordered_flows; /* stripes that have unordered jobs in their fair queue */
    struct limits limits;
    alignas(CACHE_LINE) struct task_names task_names;
};

static inline unsigned stripe_index_of(const struct shared *shared, lnw_key key)
{
    return (unsigned)hash_scale(hash_of(key), shared->stripe_count);
}

static inline enum phase phase_of(const struct shared *shared)
{
    return atomic_load_explicit(&shared->phase, memory_order_relaxed);
}

/* After an end, and before a look at the totals: of two threads that make some room or end the last
 * jobs between them, the second sees both ends. */
static inline void order_ends(struct shared *shared)
{
    atomic_fetch_add_explicit(&shared->finish_checks, 1, memory_order_acq_rel);
}

/* A key that was refused as stuck has recovered. A worker passes that on at the end of a slice. */
static inline void note_key_recovery(struct shared *shared)
{
    atomic_store_explicit(&shared->key_has_recovered, true, memory_order_seq_cst);
}

static inline bool take_key_recovery(struct shared *shared)
{
    return atomic_exchange_explicit(&shared->key_has_recovered, false, memory_order_seq_cst);
}

/* After pokes, which may have gone to any stripe. No lock may be held. */
static inline void wake_worker_pools(struct shared *shared)
{
    for (unsigned i = 0; i < shared->worker_pool_count; i++)
        pool_wake_all_roles(&shared->worker_pools[i]);
}

/* Before sleeping until jobs have ended: the workers need not wait for more from this thread. */
static inline void end_batch_waits(struct shared *shared)
{
    for (unsigned i = 0; i < shared->worker_pool_count; i++)
        event_signal(&shared->worker_pools[i].batch_wait);
}

static inline void apply_limit_effects(struct shared *shared, struct limit_effects effects)
{
    if (effects.poked)
        wake_worker_pools(shared);
    if (effects.resize_due)
        limits_resize(&shared->limits);
}

#endif
