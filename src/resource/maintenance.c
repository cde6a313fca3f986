/* The timers and the jobs. They use only the scheduler's public calls. */
#include "resource/maintenance.h"

#include <lanewheel/job.h>
#include <lanewheel/timer.h>

/* An action whose jobs are slow or stuck gets one more each period, up to this many. */
enum { MOST_JOBS_PER_ACTION = 4 };

static void retain(struct maintenance *maintenance)
{
    atomic_fetch_add_explicit(&maintenance->references, 1, memory_order_relaxed);
}

static void release(struct maintenance *maintenance)
{
    /* Acq_rel: every holder's use comes before the last holder's free. */
    if (atomic_fetch_sub_explicit(&maintenance->references, 1, memory_order_acq_rel) == 1)
        maintenance->on_unused(maintenance);
}

/* The actions. Each is given a held slot, and lets go of it. */

static bool make_spare(struct maintenance *maintenance, struct slot *slot)
{
    hooks_create(maintenance->hooks, slot);
    bool made = hooks_release(maintenance->hooks, slot);
    if (!made)
        plan_pause_creates(maintenance->plan);
    return made;
}

static void check_idle(struct maintenance *maintenance, struct slot *slot)
{
    hooks_check(maintenance->hooks, slot);
    if (!hooks_release(maintenance->hooks, slot))
        maintenance_check_all(maintenance);
}

static void evict(struct maintenance *maintenance, struct slot *slot)
{
    slots_empty(maintenance->slots, slot, DESTROY_EVICTED);
    slots_vacate(maintenance->slots, slot);
}

static void renew(struct maintenance *maintenance, struct slot *slot)
{
    slots_empty(maintenance->slots, slot, DESTROY_EVICTED);
    if (plan_may_create(maintenance->plan) && !slots_are_over_limit(maintenance->slots))
        make_spare(maintenance, slot);
    else
        slots_vacate(maintenance->slots, slot);
}

static void carry_out(struct maintenance *maintenance, enum action action, struct slot *slot)
{
    if (action == ACTION_EVICT)
        evict(maintenance, slot);
    else if (action == ACTION_RENEW)
        renew(maintenance, slot);
    else if (action == ACTION_CHECK)
        check_idle(maintenance, slot);
    else
        make_spare(maintenance, slot);
    plan_finish(maintenance->plan, action);
}

void maintenance_refill(struct maintenance *maintenance)
{
    bool going = true;
    for (size_t left = plan_take_shortfall(maintenance->plan); left > 0; left--) {
        struct slot *slot = going ? slots_take_vacant(maintenance->slots) : NULL;
        going = slot && make_spare(maintenance, slot);
        plan_finish(maintenance->plan, ACTION_CREATE);
    }
}

void maintenance_check_all(struct maintenance *maintenance)
{
    lnw_sched *sched = sched_ref_lock(maintenance->sched);
    if (sched && plan_suspect_all(maintenance->plan, lnw_now(sched)))
        lnw_reset(sched, maintenance->plan_timer, 0);
    sched_ref_unlock(maintenance->sched);
}

/* The jobs. */

static void submit_job(lnw_sched *sched, struct action_jobs *jobs);

static lnw_next run_job(const lnw_call *call, void *arg)
{
    struct action_jobs *jobs = arg;
    struct slot *slot = plan_take(jobs->maintenance->plan, jobs->action);
    if (slot)
        carry_out(jobs->maintenance, jobs->action, slot);
    submit_job(call->sched, jobs);
    return LNW_DONE;
}

static void end_job(const lnw_end *end, void *arg)
{
    (void)end;
    struct action_jobs *jobs = arg;
    atomic_fetch_sub_explicit(&jobs->live, 1, memory_order_relaxed);
    release(jobs->maintenance);
}

/* Urgent, so that a full scheduler still maintains its pools. After a refusal the action stays in
 * the plan, and the next period tries again. */
static void submit_job(lnw_sched *sched, struct action_jobs *jobs)
{
    static const lnw_task task = {
        .name = "resource pool maintenance", .run = run_job, .release = end_job};
    if (!plan_has_pending(jobs->maintenance->plan, jobs->action))
        return;
    retain(jobs->maintenance);
    atomic_fetch_add_explicit(&jobs->live, 1, memory_order_relaxed);
    lnw_job job = {.task = &task, .arg = jobs, .unordered = true, .urgent = true, .no_wait = true};
    if (lnw_submit_job(sched, &job) != LNW_OK)
        end_job(NULL, jobs);
}

/* The timers. They go on while a closed pool has leases out, to name the leak that holds it up. */

static lnw_next run_plan_timer(const lnw_call *call, void *arg)
{
    struct maintenance *maintenance = arg;
    plan_update(maintenance->plan);
    for (unsigned action = ACTION_EVICT; action < ACTION_COUNT; action++) {
        struct action_jobs *jobs = &maintenance->jobs[action];
        if (atomic_load_explicit(&jobs->live, memory_order_relaxed) < MOST_JOBS_PER_ACTION)
            submit_job(call->sched, jobs);
    }
    return LNW_DONE;
}

static lnw_next run_leak_timer(const lnw_call *call, void *arg)
{
    (void)call;
    struct maintenance *maintenance = arg;
    slots_feed_watchdog(maintenance->slots);
    leaks_scan(maintenance->leaks);
    return LNW_DONE;
}

/* The timers end together: at the pool's destroy, or with their scheduler. */
static void end_timer(const lnw_end *end, void *arg)
{
    (void)end;
    struct maintenance *maintenance = arg;
    sched_ref_clear(maintenance->sched);
    release(maintenance);
}

/* Each timer has a key of its own, so a slow on_leak does not hold up the plan. */
static lnw_status arm(struct maintenance *maintenance, const lnw_task *task, lnw_timer *timer)
{
    lnw_ns period = maintenance->config->maintain_every;
    retain(maintenance);
    lnw_status status = lnw_every(maintenance->config->sched, (uintptr_t)timer, task, maintenance,
                                  period, period, timer);
    if (status != LNW_OK)
        release(maintenance);
    return status;
}

lnw_status maintenance_start(struct maintenance *maintenance)
{
    static const lnw_task plan_task = {
        .name = "resource pool plan", .run = run_plan_timer, .release = end_timer};
    static const lnw_task leak_task = {
        .name = "resource pool leak scan", .run = run_leak_timer, .release = end_timer};
    retain(maintenance);
    for (unsigned action = ACTION_EVICT; action < ACTION_COUNT; action++) {
        maintenance->jobs[action].maintenance = maintenance;
        maintenance->jobs[action].action = action;
    }
    /* The plan's timer comes last, so that a pool that fails to start has made no resource. */
    lnw_status status = LNW_OK;
    if (maintenance->config->leak_after)
        status = arm(maintenance, &leak_task, &maintenance->leak_timer);
    if (status == LNW_OK && maintenance->config->sched)
        status = arm(maintenance, &plan_task, &maintenance->plan_timer);
    return status;
}

void maintenance_stop(struct maintenance *maintenance)
{
    lnw_sched *sched = sched_ref_lock(maintenance->sched);
    if (sched) {
        lnw_cancel(sched, maintenance->plan_timer);
        lnw_cancel(sched, maintenance->leak_timer);
    }
    sched_ref_unlock(maintenance->sched);
    release(maintenance);
}
