/* An event count on a futex: sleep until something may have changed.
 *
 *   waiter:   seen = event_read(); if (!condition) event_wait(seen);
 *   notifier: condition = true;    event_signal();
 *
 * Either the waiter's read follows the signal and so it sees the condition, or the count has moved
 * on from `seen` and the wait returns. All zero is a valid event. */
#ifndef OS_EVENT_H
#define OS_EVENT_H

#include <stdatomic.h>

#include <lanewheel/base.h>

struct event {
    _Atomic(uint32_t) word; /* twice the signals so far, plus 1 while someone may be asleep */
};

static inline uint32_t event_read(struct event *event)
{
    /* Acquire: sees what was written before the release in event_signal(). */
    return atomic_load_explicit(&event->word, memory_order_acquire) & ~1U;
}

/* Sleeps until a signal after `seen`, or until the monotonic `deadline`: then it returns false. */
bool event_wait(struct event *event, uint32_t seen, lnw_ns deadline);

/* Wakes every waiter. It makes a system call only if one sleeps, and touches no memory after the
 * signal can be seen, so a waiter may free the event at once. */
void event_signal(struct event *event);

/* As that, but it does not rely on an earlier signal's system call, which may be still to come. */
void event_signal_always(struct event *event);

#endif
