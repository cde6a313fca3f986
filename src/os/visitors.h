/* Counts calls that still use an object after their effect can be seen, so that its destruction
 * waits for them. A call enters before its effect shows, or under a lock that the destroyer passes.
 */
#ifndef OS_VISITORS_H
#define OS_VISITORS_H

#include "os/lock.h"

struct visitors {
    _Atomic(unsigned) count;
};

static inline void visitors_enter(struct visitors *visitors)
{
    atomic_fetch_add_explicit(&visitors->count, 1, memory_order_relaxed);
}

static inline void visitors_leave(struct visitors *visitors)
{
    race_point();
    /* Release: the visit precedes the acquire in visitors_await(), and so the free. */
    atomic_fetch_sub_explicit(&visitors->count, 1, memory_order_release);
}

static inline void visitors_await(struct visitors *visitors)
{
    unsigned round = 0;
    while (atomic_load_explicit(&visitors->count, memory_order_acquire) > 0)
        back_off(&round);
}

#endif
