/* Reading a thread's sleeps and CPU time, and judging its callbacks by them. */
#include "exec/sleep_meter.h"

#include "exec/pace.h"

/* Between two readings, each of which takes two system calls. */
#define READING_PAUSE LNW_US(200)

void sleep_meter_start(struct sleep_meter *meter)
{
    meter->thread = thread_id();
    meter->long_callbacks = 0;
    meter->sleeps = thread_sleeps();
    meter->cpu = meter->read_at = 0;
    atomic_store_explicit(&meter->habit, HABIT_UNKNOWN, memory_order_relaxed);
}

enum turn_usage sleep_meter_note(struct sleep_meter *meter, lnw_ns time, uint64_t callbacks,
                                 lnw_ns now)
{
    if (time < LONG_CALLBACK * (lnw_ns)callbacks)
        return TURN_COMPUTED;
    meter->long_callbacks += callbacks;
    if (now - meter->read_at < READING_PAUSE)
        return TURN_UNKNOWN;
    uint64_t sleeps = thread_sleeps();
    lnw_ns cpu = thread_cpu_time(meter->thread);
    uint64_t slept = sleeps - MIN_OF(sleeps, meter->sleeps);
    /* The thread may have computed for all the time between the last reading and these callbacks.
     */
    lnw_ns least_cpu = cpu - meter->cpu - (now - time - meter->read_at);
    atomic_store_explicit(&meter->habit, habit_after(sleep_meter_habit(meter), slept > 0),
                          memory_order_relaxed);
    counter_add(&meter->sleeps_ended, MIN_OF(slept, meter->long_callbacks));
    meter->long_callbacks = 0;
    meter->sleeps = sleeps;
    meter->cpu = cpu;
    meter->read_at = now;
    return slept > 0 && least_cpu < time / 2 ? TURN_SLEPT : TURN_COMPUTED;
}
