/* CLOCK_MONOTONIC, a cheap upper bound on it, and time arithmetic that saturates. */
#ifndef OS_CLOCK_H
#define OS_CLOCK_H

#include <stdatomic.h>
#include <time.h>

#include <lanewheel/base.h>

#include "os/machine.h"

/* 0 if there is no such clock. */
lnw_ns clock_read(clockid_t clock);

lnw_ns clock_now(void);

/* A thread's last look at the clock. clock.c says why `bound` holds. */
struct clock_anchor {
    uint64_t cycles; /* the cycle counter, no later than that look */
    uint64_t span;   /* for how many cycles more `bound` holds; 0: ask the clock */
    lnw_ns bound;
    lnw_ns time;           /* what the clock said */
    uint64_t cycles_after; /* the cycle counter, no earlier than that look */
};

extern __attribute__((visibility("hidden"))) THREAD_LOCAL struct clock_anchor clock_anchor;

/* Call it before clock_upper_bound(), which may then be used under a spin lock. It reads a file. */
void clock_init(void);

lnw_ns clock_reanchor(void);

#define CLOCK_LEAD LNW_US(5)

/* Never before clock_now(), at most CLOCK_LEAD after it, never going back on one thread. Calls that
 * are close together may give the same time. */
FAST_PATH lnw_ns clock_upper_bound(void)
{
#if defined(__x86_64__)
    /* A counter that went back wraps to a huge difference. */
    if (LIKELY(clock_anchor.span &&
               __builtin_ia32_rdtsc() - clock_anchor.cycles < clock_anchor.span))
        return clock_anchor.bound;
#endif
    return clock_reanchor();
}

static inline lnw_ns time_add(lnw_ns base, lnw_ns delay)
{
    lnw_ns sum;
    if (__builtin_add_overflow(base, delay, &sum))
        return delay < 0 ? INT64_MIN : LNW_NEVER;
    return sum;
}

/* An atomic minimum, seq_cst. False, after one load, if `time` is no later already. */
static inline bool time_lower(_Atomic(lnw_ns) *time, lnw_ns to)
{
    lnw_ns old = atomic_load_explicit(time, memory_order_seq_cst);
    while (to < old)
        if (atomic_compare_exchange_weak_explicit(time, &old, to, memory_order_seq_cst,
                                                  memory_order_seq_cst))
            return true;
    return false;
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
