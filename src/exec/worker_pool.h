/* A worker pool: the stripes that have work, the slots for workers to run in, and the idle list.
 * There is one for the whole executor, or one for each stripe when it is pinned.
 *
 * A worker runs in one of two roles, each with its own slots, so timers never wait for a slot that
 * jobs hold. The invariant: if work is ready and its role has a free slot, then a worker is
 * searching for it, or none is idle. Nothing here takes a lock.
 *
 *   notifier: mark a stripe ready;           read `searching`, `active` and `idle_count`
 *   worker:   join the idle list; leave;     read the ready sets
 * If both read old values the work would wait for ever, so all of these are seq_cst. */
#ifndef EXEC_WORKER_POOL_H
#define EXEC_WORKER_POOL_H

#include <lanewheel/config.h>

#include "exec/fair_queue.h"
#include "os/alarm.h"
#include "pool/stack.h"

struct timers;

/* What a stripe may have ready, the most pressing first. */
enum work_kind {
    WORK_TIMERS,
    WORK_NEW,       /* jobs that nobody has looked at, those of idle keys, and any that are quick */
    WORK_BACKLOG,   /* keys that take turns by time */
    WORK_COMPUTING, /* those of them that are known to compute */
    WORK_KINDS
};

/* A worker for jobs also runs timers between them. One for timers runs nothing else. */
enum role { ROLE_TIMERS, ROLE_JOBS, ROLES, ROLE_NONE = ROLES };

/* Beside a worker's role: it has been blocked for so long that another has its slot. */
enum { SLOT_LOST = 4 };

enum { READY_WORDS = LNW_WORKERS_MAX / 64, NO_STRIPE = LNW_WORKERS_MAX };

struct slots {
    /* Workers and notifiers. */
    alignas(CACHE_LINE) _Atomic(int) active; /* workers in this role */
    _Atomic(int) blocked;                    /* of those, the ones that have lost their slot */
    _Atomic(int) searching;                  /* will look at the ready sets within microseconds */

    /* The monitor. */
    _Atomic(int) count;
    _Atomic(int) spare; /* further slots, for any work but a backlog */
    _Atomic(int) most;  /* a hard cap on `active` */
};

enum { IDLE_WAITING = ROLE_NONE, IDLE_RETIRED, IDLE_UNLISTED };

/* A worker's place in the idle list. One that retires stays listed until it is popped. */
struct idler {
    struct stack_link link;
    uint32_t index;          /* in worker_pool.idlers, from 1 */
    _Atomic(unsigned) state; /* one of the above, or the role that it was woken for */
    struct event wake;
};

struct worker_pool {
    /* Constant. */
    _Atomic(struct idler *) *idlers; /* by index */
    struct alarm *alarm;             /* without threads: rung in place of a wake */
    struct timers *timers;           /* NULL if there is no monitor */
    unsigned words;                  /* of a ready set that are in use */

    _Atomic(bool) is_driven; /* without threads: the driver will look before it leaves */
    _Atomic(bool) watched;   /* the monitor is awake, or the timer thread will look soon */
    _Atomic(lnw_ns) look_at;

    alignas(CACHE_LINE) _Atomic(uint64_t) ready[READY_WORDS][WORK_KINDS];
    alignas(CACHE_LINE) _Atomic(lnw_ns) virtual_time[BACKLOG_CLASSES]; /* of the stripes */

    /* While callbacks sleep, WORK_COMPUTING runs only in these further slots for jobs. */
    alignas(CACHE_LINE) _Atomic(int) compute_slots; /* the monitor; else 0 */
    _Atomic(bool) separates_computing; /* it can have workers for every CPU, and for sleepers */
    _Atomic(int) computing;            /* the workers in them */

    alignas(CACHE_LINE) struct stack idle; /* the latest on top, so that a surplus ages */
    _Atomic(int) idle_count;
    struct event batch_wait; /* signalled to end the workers' waits for a batch to build up */

    struct slots slots[ROLES];
};

static inline enum role role_for(enum work_kind kind)
{
    return kind == WORK_TIMERS ? ROLE_TIMERS : ROLE_JOBS;
}

static inline bool work_is_backlog(enum work_kind kind)
{
    return kind >= WORK_BACKLOG;
}

static inline enum backlog_class class_of_work(enum work_kind kind)
{
    return kind == WORK_COMPUTING ? BACKLOG_COMPUTING : BACKLOG_COMMON;
}

static inline bool pool_has_monitor(const struct worker_pool *pool)
{
    return pool->timers != NULL;
}

static inline uint64_t pool_ready_word(struct worker_pool *pool, enum work_kind kind, unsigned word)
{
    return atomic_load_explicit(&pool->ready[word][kind], memory_order_seq_cst);
}

static inline bool pool_is_ready(struct worker_pool *pool, enum work_kind kind, unsigned stripe)
{
    return pool_ready_word(pool, kind, stripe / 64) >> stripe % 64 & 1;
}

/* pool_wake() must follow, unless the caller is a worker that will search. */
static inline void pool_mark_ready(struct worker_pool *pool, enum work_kind kind, unsigned stripe)
{
    atomic_fetch_or_explicit(&pool->ready[stripe / 64][kind], UINT64_C(1) << stripe % 64,
                             memory_order_seq_cst);
}

/* Whether it was marked. If so, the caller sees what was written before each marking. */
static inline bool pool_unmark(struct worker_pool *pool, enum work_kind kind, unsigned stripe)
{
    uint64_t bit = UINT64_C(1) << stripe % 64;
    return atomic_fetch_and_explicit(&pool->ready[stripe / 64][kind], ~bit, memory_order_seq_cst) &
           bit;
}

static inline bool pool_has(struct worker_pool *pool, enum work_kind kind)
{
    for (unsigned word = 0; word < pool->words; word++)
        if (pool_ready_word(pool, kind, word))
            return true;
    return false;
}

static inline bool pool_has_backlog(struct worker_pool *pool)
{
    return pool_has(pool, WORK_BACKLOG) || pool_has(pool, WORK_COMPUTING);
}

static inline lnw_ns pool_virtual_time(struct worker_pool *pool, enum backlog_class class)
{
    return atomic_load_explicit(&pool->virtual_time[class], memory_order_relaxed);
}

static inline void pool_advance_virtual_time(struct worker_pool *pool, enum backlog_class class,
                                             lnw_ns time)
{
    if (time > pool_virtual_time(pool, class))
        atomic_store_explicit(&pool->virtual_time[class], time, memory_order_relaxed);
}

static inline bool pool_separates_computing(struct worker_pool *pool)
{
    return atomic_load_explicit(&pool->separates_computing, memory_order_relaxed);
}

/* The first ready stripe from `from` on, going round; or NO_STRIPE. */
unsigned pool_next_ready(struct worker_pool *pool, enum work_kind kind, unsigned from);

bool pool_has_work_for(struct worker_pool *pool, enum role role);

/* The workers that hold a slot. */
int pool_holders(struct worker_pool *pool, enum role role);

/* The slots that the role's ready work could take. Negative if there are too many workers. */
int pool_free_slots(struct worker_pool *pool, enum role role);

/* Whether a worker for jobs is there only for the sake of a compute slot. */
bool pool_is_only_for_computing(struct worker_pool *pool);

/* The backlog that a worker for jobs may serve next, or WORK_KINDS. `computing_streak` is its time
 * in WORK_COMPUTING since it served the other. */
enum work_kind pool_choose_backlog(struct worker_pool *pool, lnw_ns computing_streak);

static inline bool pool_has_compute_slots(struct worker_pool *pool)
{
    return atomic_load_explicit(&pool->compute_slots, memory_order_seq_cst) > 0;
}

/* WORK_COMPUTING needs one if there are any. A search or a wake must follow the leaving. */
bool pool_take_compute_slot(struct worker_pool *pool);
void pool_leave_compute_slot(struct worker_pool *pool);

/* The settings. */
void pool_configure(struct worker_pool *pool, int base, int most, int timer_reserve);

/* The monitor's decision. */
void pool_set_slots(struct worker_pool *pool, enum role role, int count, int spare);
/* None, unless the pool separates the keys that compute. */
void pool_set_compute_slots(struct worker_pool *pool, int count);

/* Restores the invariant. It may make a system call. */
void pool_wake(struct worker_pool *pool, enum role role);
void pool_wake_all_roles(struct worker_pool *pool);

/* Wakes an idle worker as a searcher, needed or not. False if there is none. */
bool pool_wake_idle(struct worker_pool *pool, enum role role);

/* Sees that the monitor comes if the workers are still busy in a moment. */
void pool_watch(struct worker_pool *pool);

/* The monitor's side of that, and the timer thread's. */

static inline bool pool_is_watched(struct worker_pool *pool)
{
    return atomic_load_explicit(&pool->watched, memory_order_seq_cst);
}

static inline lnw_ns pool_look_at(struct worker_pool *pool)
{
    return atomic_load_explicit(&pool->look_at, memory_order_seq_cst);
}

void pool_start_watching(struct worker_pool *pool);
/* It watches again if there is work, or if more workers than these hold a slot. */
void pool_stop_watching(struct worker_pool *pool, int known_holders);

void pool_count_blocked(struct worker_pool *pool, enum role role, int change);

static inline void pool_begin_drive(struct worker_pool *pool)
{
    atomic_store_explicit(&pool->is_driven, true, memory_order_relaxed);
}

static inline void pool_end_drive(struct worker_pool *pool)
{
    /* Seq_cst: the driver takes the place of a searching worker. */
    atomic_store_explicit(&pool->is_driven, false, memory_order_seq_cst);
}

/* A worker's steps. After one that leaves, it must call pool_wake_all_roles(). */

void pool_join_idle(struct worker_pool *pool, struct idler *idler);
bool pool_take_slot(struct worker_pool *pool, enum role role);
void pool_leave_slot(struct worker_pool *pool, enum role role);
void pool_count_searcher(struct worker_pool *pool, enum role role, int change);

static inline bool pool_has_any_work(struct worker_pool *pool)
{
    return pool_has_work_for(pool, ROLE_TIMERS) || pool_has_work_for(pool, ROLE_JOBS);
}

static inline int pool_all_holders(struct worker_pool *pool)
{
    return pool_holders(pool, ROLE_TIMERS) + pool_holders(pool, ROLE_JOBS);
}

static inline int pool_all_active(struct worker_pool *pool)
{
    return atomic_load_explicit(&pool->slots[ROLE_TIMERS].active, memory_order_seq_cst) +
           atomic_load_explicit(&pool->slots[ROLE_JOBS].active, memory_order_seq_cst);
}

/* Hints. */

static inline bool pool_has_idle_worker(struct worker_pool *pool)
{
    return atomic_load_explicit(&pool->idle_count, memory_order_relaxed) > 0;
}

static inline int pool_searchers(struct worker_pool *pool, enum role role)
{
    return atomic_load_explicit(&pool->slots[role].searching, memory_order_relaxed);
}

static inline int pool_most(struct worker_pool *pool, enum role role)
{
    return atomic_load_explicit(&pool->slots[role].most, memory_order_relaxed);
}

#endif
