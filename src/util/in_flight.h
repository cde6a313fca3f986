/* Counts calls that still use an object after their effect can be seen, so that its destruction
 * waits for them. A call enters before its effect shows, or under a lock that the destroyer waits
 * to see free. */
#ifndef UTIL_IN_FLIGHT_H
#define UTIL_IN_FLIGHT_H

#include "os/lock.h"

struct in_flight {
    _Atomic(unsigned) count;
};

static inline void in_flight_enter(struct in_flight *in_flight)
{
    atomic_fetch_add_explicit(&in_flight->count, 1, memory_order_relaxed);
}

static inline void in_flight_leave(struct in_flight *in_flight)
{
    race_point();
    /* Release: the call's accesses precede the acquire in in_flight_await(), and so the free. */
    atomic_fetch_sub_explicit(&in_flight->count, 1, memory_order_release);
}

static inline void in_flight_await(struct in_flight *in_flight)
{
    unsigned round = 0;
    while (atomic_load_explicit(&in_flight->count, memory_order_acquire) > 0)
        back_off(&round);
}

#endif
