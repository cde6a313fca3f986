/* CLOCK_MONOTONIC, a cheap upper bound on it, and time arithmetic that saturates. */
#ifndef OS_CLOCK_H
#define OS_CLOCK_H

#include <time.h>

#include <lanewheel/base.h>

lnw_ns clock_now(void);

/* Never before clock_now(), at most a few microseconds after it, never going back on one thread. */
lnw_ns clock_upper_bound(void);

/* The CPU time that the whole process has used. */
lnw_ns clock_process_cpu(void);

static inline lnw_ns time_add(lnw_ns time, lnw_ns delay)
{
    lnw_ns sum;
    if (__builtin_add_overflow(time, delay, &sum))
        return delay < 0 ? INT64_MIN : LNW_NEVER;
    return sum;
}

static inline struct timespec time_to_timespec(lnw_ns time)
{
    struct timespec split = {0, 0};
    if (time > 0) {
        split.tv_sec = time / LNW_SEC(1);
        split.tv_nsec = time % LNW_SEC(1);
    }
    return split;
}

#endif
