/* A scheduler: the timers and the executor, put together. */
#ifndef SCHED_SCHEDULER_H
#define SCHED_SCHEDULER_H

#include <lanewheel/sched.h>

#include "exec/exec.h"
#include "os/fork.h"
#include "util/in_flight.h"

/* The settings in force. Some behave otherwise while they are at their defaults, and stay so when a
 * program passes back what lnw_config_get() filled in. */
struct settings {
    lnw_config config;
    bool has_default_max_jobs, has_default_max_workers, has_default_timer_reserve;
};

/* The driver's: giving idle memory back, a pool at a time. */
struct trim {
    _Atomic(bool) is_wanted; /* any thread: a pool has come to have a surplus */
    lnw_ns at;
    unsigned pool;
    bool goes_again;
};

enum { POOL_COUNT = EXEC_POOL_COUNT + TIMER_POOL_COUNT };

struct lnw_sched {
    struct exec exec;
    struct timers timers;

    /* Constant. */
    alignas(CACHE_LINE) unsigned fork_generation;
    lnw_config config; /* as created; its pointers lead to the scheduler's own copies */

    pthread_t timer_thread;
    bool has_timer_thread;

    alignas(CACHE_LINE) struct alarm alarm;
    struct in_flight in_flight; /* the calls that tune, stop or wait */
    _Atomic(bool) halting;      /* the timer thread must exit */
    _Atomic(bool) driven;       /* without threads: a caller is driving */
    struct trim trim;

    struct mutex tuning; /* guards `settings` */
    struct settings settings;
};

/* LNW_OK if a call may go ahead. */
static inline lnw_status sched_check(const lnw_sched *sched)
{
    if (UNLIKELY(!sched))
        return LNW_EINVAL;
    return LIKELY(sched->fork_generation == fork_generation) ? LNW_OK : LNW_EFORKED;
}

static inline lnw_pool *sched_pool(const lnw_sched *sched, unsigned index)
{
    return index < EXEC_POOL_COUNT ? sched->exec.shared.pools[index]
                                   : sched->timers.pools[index - EXEC_POOL_COUNT];
}

#endif
