/* The worker threads: starting them, their loop, and their retirement. */
#ifndef EXEC_WORKERS_H
#define EXEC_WORKERS_H

#include "exec/dispatch.h"
#include "exec/policy.h"

/* Beyond this, starting a worker fails as it does when the system has no more threads. */
enum { MOST_WORKERS = 1 << 15 };

enum worker_life { WORKER_VACANT, WORKER_LIVE, WORKER_EXITING };

/* Kept until the executor is destroyed, and used again, so others read it without a lock. */
struct worker {
    struct dispatcher dispatcher;
    struct label label;
    struct workers *workers; /* constant */

    alignas(CACHE_LINE) struct idler idler;
    _Atomic(pid_t) id;

    /* The spawn mutex. */
    enum worker_life life;
    pthread_t thread;
    size_t cpu; /* an index into lnw_config.cpus */

    /* The monitor. */
    struct worker_history history;
    uint64_t slices_seen;
    bool is_noted_as_blocked, was_for_timers;

    /* The stall reporter. */
    uint64_t stall_step;
    lnw_ns stall_since;
};

struct worker_settings {
    unsigned base, most, timer_reserve;
    double cpu_low, cpu_high;
};

struct workers {
    /* Constant. */
    struct shared *shared;
    const lnw_config *config;          /* only its fixed fields may be read */
    _Atomic(struct idler *) *by_index; /* from 1 */

    _Atomic(unsigned) count; /* of the records in `by_index` */
    _Atomic(bool) has_stall_sleeper;
    struct event for_monitor, for_stall_reporter;

    /* Written under the mutex. */
    _Atomic(unsigned) live;
    _Atomic(unsigned) base;
    _Atomic(unsigned) excess; /* workers that must retire because a setting fell */
    _Atomic(unsigned) exiting;
    _Atomic(lnw_ns) keep_alive;
    _Atomic(bool) is_halting;

    alignas(CACHE_LINE) struct mutex spawn_mutex; /* guards the rest */
    struct worker_settings settings;
    uint64_t resizes;
};

static inline unsigned workers_count(struct workers *workers)
{
    /* Acquire: sees the records, as published when they were made. */
    return atomic_load_explicit(&workers->count, memory_order_acquire);
}

static inline struct worker *workers_at(struct workers *workers, unsigned number)
{
    return CONTAINER_OF(atomic_load_explicit(&workers->by_index[number + 1], memory_order_relaxed),
                        struct worker, idler);
}

/* ROLE_NONE while it is idle. */
static inline enum role worker_role(struct worker *worker)
{
    return atomic_load_explicit(&worker->dispatcher.slot, memory_order_seq_cst) % SLOT_LOST;
}

/* `workers` is zeroed. False if out of memory. Halt and destroy them even then. */
bool workers_init(struct workers *workers, struct shared *shared, const lnw_config *config);

/* Applies the live settings, and starts the base workers. After a failure the old ones stand. */
lnw_status workers_configure(struct workers *workers, const lnw_config *config);
struct worker_settings workers_settings(struct workers *workers);

/* Starts one more, which looks for work by itself. False at max_workers, or if no thread starts. */
bool workers_spawn(struct workers *workers);

/* Joins the threads that have exited. */
void workers_reap(struct workers *workers);

/* With lnw_config.cpus: moves workers so that those which `counts` are spread evenly. */
void workers_spread(struct workers *workers, bool (*counts)(struct worker *worker));

/* Tells every thread to exit, the monitor and the stall reporter too. */
void workers_begin_halt(struct workers *workers);
/* Waits for the workers. */
void workers_halt(struct workers *workers);
void workers_destroy(struct workers *workers);

void workers_report(struct workers *workers, lnw_stats *stats);

#endif
