/* What maintenance should do to each slot, decided once a period.
 *
 * Deciding calls no hook and holds no slot, so it keeps time whatever the hooks do. A slot is held
 * only when a job takes its action: until then any borrower may have it, and that cancels the
 * action. So a pool whose jobs never run still serves its borrowers. */
#ifndef RESOURCE_PLAN_H
#define RESOURCE_PLAN_H

#include "resource/demand.h"
#include "resource/hints.h"
#include "resource/slots.h"

enum action {
    ACTION_NONE,
    ACTION_EVICT,  /* destroy an idle resource */
    ACTION_RENEW,  /* destroy an expired spare, and make another in its slot */
    ACTION_CHECK,  /* check an idle resource */
    ACTION_CREATE, /* make a spare in a vacant slot */
    ACTION_COUNT
};

struct plan {
    _Atomic(lnw_ns) time; /* written under the lock: the scheduler's, at the latest update */

    const lnw_respool_config *config; /* fixed */
    struct slots *slots;              /* fixed */
    struct demand *demand;            /* fixed */
    struct hints *hints;              /* fixed */

    alignas(CACHE_LINE) struct mutex lock; /* guards the rest */
    size_t pending[ACTION_COUNT];
    uint32_t cursor[ACTION_COUNT]; /* the slot that was last looked at for each */
    size_t preparing;              /* spares that are being made or checked */
    uint32_t updates;
    bool suspect;        /* a check has failed since the last update */
    lnw_ns paused_until; /* a spare could not be made, and none is tried before then */
    lnw_ns hurry_after;  /* no update is brought forward before then */
};

/* `plan` is all zero. */
void plan_init(struct plan *plan, const lnw_respool_config *config, struct slots *slots,
               struct demand *demand, struct hints *hints);

static inline bool plan_has_expired(struct plan *plan, struct slot *slot)
{
    return atomic_load_explicit(&slot->expires, memory_order_relaxed) <=
           atomic_load_explicit(&plan->time, memory_order_relaxed);
}

/* Looks at every slot. For a callback of the pool's scheduler, whose clock it reads. */
void plan_update(struct plan *plan);

/* Has the next update check every idle resource. True if that update should come at once. */
bool plan_suspect_all(struct plan *plan, lnw_ns now);

bool plan_has_pending(struct plan *plan, enum action action);

/* Holds a slot for `action`, or returns NULL. */
struct slot *plan_take(struct plan *plan, enum action action);

/* Takes on every spare that is missing now, as that many of ACTION_CREATE without their slots. */
size_t plan_take_shortfall(struct plan *plan);

/* Follows each action that was taken, once its slot is let go. */
void plan_finish(struct plan *plan, enum action action);

/* A spare could not be made: try no more until an update that is a backoff later. */
void plan_pause_creates(struct plan *plan);
bool plan_may_create(struct plan *plan);

#endif
