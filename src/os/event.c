/* The event count's sleep and wake. */
#include "os/event.h"

#include "os/futex.h"
#include "os/machine.h"

enum { SLEEPER = 1 };

bool event_wait(struct event *event, uint32_t seen, lnw_ns deadline)
{
    for (;;) {
        uint32_t word = seen;
        /* Acquire: as in event_read(). A signal either fails this or finds the sleeper bit. */
        if (!atomic_compare_exchange_strong_explicit(&event->word, &word, seen | SLEEPER,
                                                     memory_order_acquire, memory_order_acquire) &&
            word != (seen | SLEEPER))
            return true;
        race_point();
        if (!futex_wait(&event->word, seen | SLEEPER, deadline))
            return false;
    }
}

/* Returns whether someone may be asleep. */
static bool advance(struct event *event)
{
    uint32_t word = atomic_load_explicit(&event->word, memory_order_relaxed);
    /* Release: publishes the waiter's condition to event_read() and event_wait(). */
    while (!atomic_compare_exchange_weak_explicit(&event->word, &word, (word | SLEEPER) + 1,
                                                  memory_order_release, memory_order_relaxed))
        cpu_relax();
    return word & SLEEPER;
}

void event_signal(struct event *event)
{
    if (advance(event))
        futex_wake_all(&event->word);
}

void event_signal_always(struct event *event)
{
    advance(event);
    futex_wake_all(&event->word);
}
