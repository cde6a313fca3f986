/* A worker's own account of whether its callbacks sleep. It needs neither /proc nor a descriptor.
 * Only long callbacks can have slept, so quick ones cost no system call. */
#ifndef EXEC_SLEEP_METER_H
#define EXEC_SLEEP_METER_H

#include "exec/fair_queue.h"
#include "exec/policy.h"
#include "util/counter.h"

struct sleep_meter {
    /* For the monitor. */
    _Atomic(enum habit) habit;
    _Atomic(uint64_t) sleeps_ended; /* callbacks so far that slept */

    /* Its own thread. */
    pid_t thread;
    uint64_t long_callbacks; /* since the last reading */
    uint64_t sleeps;         /* the thread's, as of that */
    lnw_ns cpu, read_at;
};

/* On a new thread. */
void sleep_meter_start(struct sleep_meter *meter);

/* The thread is about to sleep outside any callback. */
static inline void sleep_meter_skip_sleep(struct sleep_meter *meter)
{
    meter->sleeps++;
}

/* With no lock held, after callbacks that took `time` together and ended at `now`. */
enum turn_usage sleep_meter_note(struct sleep_meter *meter, lnw_ns time, uint64_t callbacks,
                                 lnw_ns now);

static inline enum habit sleep_meter_habit(struct sleep_meter *meter)
{
    return atomic_load_explicit(&meter->habit, memory_order_relaxed);
}

static inline uint64_t sleep_meter_sleeps_ended(struct sleep_meter *meter)
{
    return counter_read(&meter->sleeps_ended);
}

#endif
