/* Real source: os/event.[ch].
 * No waiter sleeps through the last signal. One that is woken sees what came before the signal, and
 * may free the event at once. */
#include "os/event.h"

enum { SIGNALLERS = 2 };

struct count {
    struct event event;
    _Atomic(unsigned) arrived;
};

struct parcel {
    struct event event;
    bool is_filled;
};

static void *arrive(void *self)
{
    struct count *count = self;
    atomic_fetch_add_explicit(&count->arrived, 1, memory_order_relaxed);
    event_signal(&count->event);
    return NULL;
}

static void *await_all(void *self)
{
    struct count *count = self;
    for (;;) {
        uint32_t seen = event_read(&count->event);
        if (atomic_load_explicit(&count->arrived, memory_order_relaxed) == SIGNALLERS)
            return NULL;
        event_wait(&count->event, seen, LNW_NEVER);
    }
}

static void *fill(void *self)
{
    struct parcel *parcel = self;
    parcel->is_filled = true;
    event_signal(&parcel->event);
    return NULL;
}

void check(void)
{
    struct count *count = model_alloc(sizeof *count);
    for (int i = 0; i < SIGNALLERS; i++)
        model_spawn(arrive, count);
    model_spawn(await_all, count);
    await_all(count);

    struct parcel *parcel = model_alloc(sizeof *parcel);
    model_spawn(fill, parcel);
    REQUIRE(event_wait(&parcel->event, 0, LNW_NEVER));
    REQUIRE(parcel->is_filled);
    model_free(parcel, sizeof *parcel);
}
