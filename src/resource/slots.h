/* Who gets a pool's slots: the limit on their number, the backoff, and the queue of borrowers.
 *
 * A closed pool is freed once all its slots are vacant and no call is in flight. So a caller must
 * have a slot, or be between slots_enter() and slots_leave(), or keep the memory alive itself. */
#ifndef RESOURCE_SLOTS_H
#define RESOURCE_SLOTS_H

#include "os/event.h"
#include "os/lock.h"
#include "resource/backoff.h"
#include "resource/table.h"
#include "util/list.h"

/* One borrow that could not be served at once. The lock guards it while it is in the queue. */
struct waiter {
    lnw_ns since, deadline; /* set by the borrower */
    bool idle_only;         /* set by the borrower: it wants no vacant slot */

    struct slot *slot;       /* with LNW_OK: held, with a resource or with leave to create one */
    lnw_timeout_cause cause; /* with LNW_ETIMEDOUT; LNW_TIMEOUT_NONE if the watchdog fired */

    lnw_status status; /* LNW_ETIMEDOUT until it has an answer */
    bool has_queued, has_slept;
    lnw_ns wakes_at;
    struct event wake;
    struct list link;
};

enum create_result { CREATE_OK, CREATE_FAILED, CREATE_INVALID };
enum destroy_reason { DESTROY_INVALID, DESTROY_DISCARDED, DESTROY_EVICTED };

struct slots {
    _Atomic(bool) closed;             /* written under the lock; read without it */
    const lnw_respool_config *config; /* fixed */
    lnw_ns watchdog_interval;         /* fixed */

    alignas(CACHE_LINE) struct mutex lock; /* guards this group */
    size_t size;                           /* slots that are not vacant */
    size_t shedding;                       /* of those, being emptied to meet the limit */
    struct slot *vacant;
    struct list queue; /* of waiters */
    struct backoff backoff;
    lnw_ns watchdog_at;
    lnw_respool_stats stats; /* the limits, and what is not read from the table */
    struct event changed;    /* signalled once closed */

    struct table table;
    _Atomic(uint64_t) in_flight; /* any thread: a count of calls, and the flag HAS_WAITERS */
};

/* `slots` is all zero. If slots_feed_watchdog() is not called for `watchdog_interval`, the first
 * waiter is sent back to its caller. The interval may be LNW_NEVER. */
void slots_init(struct slots *slots, const lnw_respool_config *config, lnw_ns watchdog_interval);
void slots_destroy(struct slots *slots);

static inline struct table *slots_table(struct slots *slots)
{
    return &slots->table;
}

static inline bool slots_are_closed(struct slots *slots)
{
    return atomic_load_explicit(&slots->closed, memory_order_relaxed);
}

/* Calls in flight. slots_try_enter() fails once the pool is closed and empty. None runs a hook. */
void slots_enter(struct slots *slots);
bool slots_try_enter(struct slots *slots);
void slots_leave(struct slots *slots);

/* Waits in the queue, in real time. A waiter that comes back keeps its place. */
lnw_status slots_wait(struct slots *slots, struct waiter *waiter);

void slots_feed_watchdog(struct slots *slots);

/* Holds a vacant slot if the limit and memory allow, whatever the backoff says. */
struct slot *slots_take_vacant(struct slots *slots);

/* Whether the pool was closed, or its limit lowered, under the slots that are out. */
bool slots_are_over_limit(struct slots *slots);

/* Whether the limit and the backoff let a borrower create in a slot that it has emptied. */
bool slots_admit_create(struct slots *slots);

/* Counts a create, and starts or ends the backoff. */
void slots_record_create(struct slots *slots, enum create_result result);

void slots_record_timeout(struct slots *slots, lnw_timeout_cause cause);

/* Destroys a held slot's resource. The slot stays held. */
void slots_empty(struct slots *slots, struct slot *slot, enum destroy_reason reason);

/* Both give up a held slot: one that has a resource, and one that has none. The first takes no lock
 * while nobody waits. */
void slots_put_idle(struct slots *slots, struct slot *slot);
void slots_vacate(struct slots *slots, struct slot *slot);

/* Fills in everything but `demand` and `leaks`. */
void slots_stats(struct slots *slots, lnw_respool_stats *out);

/* Destroys the idle resources beyond `max`. False if the pool is closed. */
bool slots_set_limits(struct slots *slots, size_t min_idle, size_t max);

/* Lowers the limit to 0 for good, and dismisses the waiters. slots_shed() must follow. */
void slots_close(struct slots *slots);

/* Destroys the idle resources beyond the limit. */
void slots_shed(struct slots *slots);

/* Waits until a closed pool is empty and has no call in flight. False at `deadline`. */
bool slots_await_empty(struct slots *slots, lnw_ns deadline);

#endif
