/* A pool's work on its scheduler: one timer updates the plan, another scans for leaks, and jobs
 * carry out the plan. Only the jobs call a resource's hooks, so a hook that hangs delays no timer.
 *
 * Their releases may come long after the pool's destroy, which cannot wait for them: the scheduler
 * may have no threads, or be the caller. So each holds a reference to the pool's memory. */
#ifndef RESOURCE_MAINTENANCE_H
#define RESOURCE_MAINTENANCE_H

#include "resource/hooks.h"
#include "resource/leaks.h"
#include "resource/plan.h"

/* The jobs of one action. Each does one step and submits the next, so none holds a worker long. */
struct action_jobs {
    struct maintenance *maintenance; /* fixed */
    enum action action;              /* fixed */
    _Atomic(unsigned) live;          /* any thread */
};

struct maintenance {
    /* Set by the pool before maintenance_start(), and then fixed. */
    const lnw_respool_config *config;
    struct slots *slots;
    const struct hooks *hooks;
    struct plan *plan;
    struct leaks *leaks;
    struct sched_ref *sched;
    void (*on_unused)(struct maintenance *maintenance); /* the last reference has gone */

    lnw_timer plan_timer, leak_timer; /* fixed by maintenance_start() */
    struct action_jobs jobs[ACTION_COUNT];
    _Atomic(size_t) references; /* any thread: the pool's owner, the timers and the jobs */
};

/* Arms the timers, if the pool has a scheduler. Even after a failure, call maintenance_stop(). */
lnw_status maintenance_start(struct maintenance *maintenance);

/* Cancels the timers and drops the owner's reference, which may free the pool. */
void maintenance_stop(struct maintenance *maintenance);

/* Makes the missing spares on the calling thread, until one fails. Needs slots_enter(). */
void maintenance_refill(struct maintenance *maintenance);

/* An idle resource has failed its check. The others may have died with it, so have them checked. */
void maintenance_check_all(struct maintenance *maintenance);

#endif
