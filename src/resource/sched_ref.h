/* A weak reference to a scheduler, which may be destroyed before the pool. The release of a timer
 * clears it, and a scheduler outlives its releases: so it exists while the reference is locked. */
#ifndef RESOURCE_SCHED_REF_H
#define RESOURCE_SCHED_REF_H

#include <lanewheel/sched.h>

#include "os/lock.h"

struct sched_ref {
    struct mutex lock;
    lnw_sched *sched; /* the lock */
};

static inline void sched_ref_init(struct sched_ref *ref, lnw_sched *sched)
{
    mutex_init(&ref->lock, RANK_RESPOOL_SCHED);
    ref->sched = sched;
}

/* The scheduler, or NULL. Unlock in either case. */
static inline lnw_sched *sched_ref_lock(struct sched_ref *ref)
{
    mutex_lock(&ref->lock);
    return ref->sched;
}

static inline void sched_ref_unlock(struct sched_ref *ref)
{
    mutex_unlock(&ref->lock);
}

static inline void sched_ref_clear(struct sched_ref *ref)
{
    sched_ref_lock(ref);
    ref->sched = NULL;
    sched_ref_unlock(ref);
}

/* The scheduler's time, or LNW_NEVER without one. */
static inline lnw_ns sched_ref_now(struct sched_ref *ref)
{
    lnw_sched *sched = sched_ref_lock(ref);
    lnw_ns now = sched ? lnw_now(sched) : LNW_NEVER;
    sched_ref_unlock(ref);
    return now;
}

#endif
