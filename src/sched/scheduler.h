/* A scheduler: the executor and the timers, put together. The modes differ only in who turns the
 * wheel and serves the stripes. */
#ifndef SCHED_SCHEDULER_H
#define SCHED_SCHEDULER_H

#include <lanewheel/sched.h>

#include "exec/exec.h"
#include "os/fork.h"
#include "timer/timers.h"
#include "util/in_flight.h"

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
    _Atomic(bool) new_surplus;  /* a pool has come to have memory to give back */

    pthread_mutex_t tuning; /* guards `tuned` */
    lnw_config tuned;

    /* The driver. */
    lnw_ns trim_at, retry_at;
    unsigned trimmed_pools; /* in this round of trimming */
    bool trims_again;
};

/* LNW_OK if a call may go ahead. */
static inline lnw_status sched_check(const lnw_sched *sched)
{
    if (UNLIKELY(!sched))
        return LNW_EINVAL;
    return LIKELY(sched->fork_generation == fork_generation) ? LNW_OK : LNW_EFORKED;
}

/* config.c: fills in the defaults of a new scheduler's config. False if it is invalid. */
bool config_complete(lnw_config *config);

/* upkeep.c: what the driver does now and then. Returns when it next has some. */
lnw_ns upkeep(lnw_sched *sched, lnw_ns now);
void upkeep_note_surplus(void *self);

/* drive.c */
void *timer_thread_main(void *self);

/* What a waiting call waits for. */
struct goal {
    bool (*is_reached)(void *context);
    bool (*needs_time)(void *context); /* optional: whether an awaited job waits to retry */
    void *context;
    struct event *event; /* signalled when a worker may have reached it */
};

/* LNW_OK if the caller may wait or drive; sched_end_wait() must follow. */
lnw_status sched_begin_wait(lnw_sched *sched, lnw_ns timeout);
void sched_end_wait(lnw_sched *sched);

/* Between those two: sleeps, or drives, until the goal is reached. LNW_OK or LNW_ETIMEDOUT. */
lnw_status sched_await(lnw_sched *sched, const struct goal *goal, lnw_ns timeout);

/* groups.c: NULL if the group is another scheduler's. */
struct observer *group_observer(lnw_group *group, const lnw_sched *sched);

#endif
