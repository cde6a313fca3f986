/* Running the work that was picked: its callbacks without the stripe's lock, and the books under it
 * again. Every call here is made, and returns, with the lock held. */
#ifndef EXEC_SERVE_H
#define EXEC_SERVE_H

#include "exec/pick.h"
#include "exec/sleep_meter.h"
#include "os/clock.h"

/* How one piece of work, or one lane's turn, is to be run, and what it took. */
struct service {
    struct pick pick;
    bool is_timed;                 /* each callback is */
    struct counters *own_counters; /* for the ends within its turns */
    _Atomic(unsigned) *slot;       /* says whether the worker has been replaced */
    struct sleep_meter *meter;     /* NULL without a monitor */
    lnw_ns time;                   /* in callbacks, if they are timed */
    uint64_t callbacks;
};

/* The clock that callbacks are timed on. */
static inline lnw_ns service_clock(const struct run *run)
{
    if (UNLIKELY(run->stripe->shared->is_virtual))
        return LNW_US(counter_read(&run->step) / 2);
    return clock_now();
}

void serve_job(struct service *service);
void serve_timer(struct service *service);

/* Runs up to `most` jobs in the order that they came, while the run is the stripe's poller. */
void serve_in_order(struct service *service, unsigned most);

/* Calls one of the interrupts that are due. False if there is none. */
bool serve_interrupt(struct run *run);

/* Calls the room hook for the key that the run has found to have room, if any. */
void serve_room_hook(struct run *run);

#endif
