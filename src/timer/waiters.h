/* The threads that wait for timers to end, by node, so that an end wakes only its own waiters. */
#ifndef TIMER_WAITERS_H
#define TIMER_WAITERS_H

#include "os/event.h"
#include "timer/node.h"

enum { WAITER_BUCKETS = 256 };

/* On its thread's stack. */
struct timer_waiter {
    struct event ended; /* signalled once */
    lnw_key key;        /* the timer's, unless it had ended already */
    const struct timer *timer;
    struct timer_waiter *next;
};

/* All zero is empty. */
struct timer_waiters {
    struct waiter_bucket {
        struct lock lock;
        struct timer_waiter *first;
    } buckets[WAITER_BUCKETS];
};

/* With the timer locked, before it is marked as TIMER_AWAITED. */
void waiters_add(struct timer_waiters *waiters, struct timer_waiter *waiter,
                 const struct timer *timer);

/* After the timer's end, and before its node is used again. The caller holds no lock. */
void waiters_wake(struct timer_waiters *waiters, const struct timer *timer);

static inline bool waiter_is_woken(struct timer_waiter *waiter)
{
    return event_read(&waiter->ended) != 0;
}

#endif
