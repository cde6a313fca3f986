/* The resource pool's parts, put together. */
#ifndef RESOURCE_RESPOOL_H
#define RESOURCE_RESPOOL_H

#include <lanewheel/task.h>

#include "os/fork.h"
#include "pool/local.h"
#include "resource/demand.h"
#include "resource/stock.h"

struct lnw_respool {
    struct local_key last_returned; /* each thread's slot points to an entry, as a hint */
    unsigned fork_generation;
    bool plain;                   /* a loan needs no hook, backtrace or count of demand */
    _Atomic(lnw_ns) oldest_birth; /* maintenance: what was born before it is past its lifetime */
    lnw_respool_config config;
    char name[64];

    struct stock stock;
    struct demand demand;
    _Atomic(ptrdiff_t) planned_spares; /* any refill: those that it has yet to make */

    /* The stock's lock guards these. The memory is freed when neither flag is left. */
    lnw_timer maintenance;
    bool maintained; /* that timer is not yet released, so the scheduler still exists */
    bool owned;      /* lnw_respool_destroy() has not yet succeeded */
};

static inline lnw_status respool_check(const lnw_respool *pool)
{
    if (UNLIKELY(!pool))
        return LNW_EINVAL;
    return LIKELY(pool->fork_generation == fork_generation) ? LNW_OK : LNW_EFORKED;
}

static inline bool respool_has_expired(lnw_respool *pool, struct entry *entry)
{
    return entry_born(entry) < atomic_load_explicit(&pool->oldest_birth, memory_order_relaxed);
}

#endif
