/* Looking at the workers, and acting on what the policy decides. */
#include "exec/monitor.h"

#include "os/clock.h"

#define RESCUE_PAUSE LNW_MS(1)
#define REAP_PAUSE LNW_MS(10)
#define DATING_PAUSE LNW_MS(10)
/* While the only active workers are in very long computations. */
#define HOG_PAUSE LNW_MS(100)

/* So that a look at the timers' workers is never far off. */
enum { SPAWNS_PER_LOOK = 32 };
enum { MOST_LOOKS_IN_VAIN = 8 };

static struct demand demand_for(struct monitor *monitor, enum role role)
{
    struct worker_pool *pool = monitor->pool;
    struct shared *shared = monitor->workers->shared;
    struct demand demand = {.has_work = pool_has_work_for(pool, role),
                            .has_computing_backlog =
                                role == ROLE_JOBS && pool_has(pool, WORK_COMPUTING),
                            .has_no_idle_worker = !pool_has_idle_worker(pool)};
    for (unsigned i = 0; role == ROLE_JOBS && demand.has_work && i < shared->stripe_count; i++)
        demand.is_urgent |= stripe_has_urgent_work(&shared->stripes[i]);
    return demand;
}

/* Roughly how many more workers the role's ready work could use. */
static uint64_t waiting_for(struct monitor *monitor, enum role role)
{
    struct shared *shared = monitor->workers->shared;
    uint64_t waiting = 0;
    for (unsigned i = 0; i < shared->stripe_count; i++) {
        bool is_ready = false;
        for (enum work_kind kind = 0; kind < WORK_KINDS; kind++)
            is_ready |= role_for(kind) == role && pool_is_ready(monitor->pool, kind, i);
        uint64_t own = stripe_waiting(&shared->stripes[i], role);
        waiting += is_ready ? MAX_OF(own, 1) : 0;
    }
    return waiting;
}

/* A worker that has been in one slice since the last look is no searcher, and must not go on hiding
 * its stripe's work. */
static void rescue_stripes(struct monitor *monitor)
{
    for (unsigned i = 0; i < workers_count(monitor->workers); i++) {
        struct worker *worker = workers_at(monitor->workers, i);
        struct dispatcher *dispatcher = &worker->dispatcher;
        uint64_t slices = counter_read(&dispatcher->slices);
        bool is_stalled = slices == worker->slices_seen &&
                          atomic_load_explicit(&dispatcher->serving, memory_order_relaxed);
        worker->slices_seen = slices;
        if (is_stalled)
            dispatcher_stop_searching(dispatcher);
        if (is_stalled && atomic_load_explicit(&dispatcher->may_be_polling, memory_order_relaxed))
            dispatch_rescue(dispatcher);
    }
}

/* A flood can fill the scheduler before a sleeper counts as blocked, so then sleep is enough. */
static bool is_filling(struct shared *shared)
{
    int64_t reserve = admission_reserve(&shared->admission);
    return admission_room(&shared->admission) < 3 * reserve;
}

static void observe(struct monitor *monitor, struct worker *worker, enum role role,
                    struct demand demand, lnw_ns now)
{
    struct dispatcher *dispatcher = &worker->dispatcher;
    struct worker_history *history = &worker->history;
    pid_t id = atomic_load_explicit(&worker->id, memory_order_relaxed);
    struct worker_sample sample = {.step = counter_read(&dispatcher->run.step),
                                   .sleeps_ended = sleep_meter_sleeps_ended(&dispatcher->meter),
                                   .habit = sleep_meter_habit(&dispatcher->meter),
                                   .has_compute_slot = atomic_load_explicit(
                                       &dispatcher->has_compute_slot, memory_order_relaxed)};
    if (policy_wants_cpu(history, &sample, demand, now))
        sample.cpu = thread_cpu_time(id);
    if (policy_wants_state(history, &sample, now))
        sample.state = thread_state(id);
    /* One that has moved on meanwhile may be asleep for want of work. */
    if (sample.state == THREAD_ASLEEP && counter_read(&dispatcher->run.step) != sample.step)
        sample.state = THREAD_UNKNOWN;
    bool was_blocked = history->blocked;
    policy_observe(&monitor->policies[role], history, &sample, now);
    dispatcher_set_blocked(dispatcher, role, history->blocked);
    if (policy_is_in_long_callback(history))
        dispatch_note_long_job(dispatcher);
    if (!history->asleep || history->blocked != was_blocked)
        worker->is_noted_as_blocked = false;
    if (history->asleep && !worker->is_noted_as_blocked &&
        (history->blocked || is_filling(dispatcher->shared)))
        worker->is_noted_as_blocked = dispatch_note_blocked(dispatcher, sample.step);
}

/* One idle worker is enough, since it wakes the next. New ones all look for work by themselves. */
static void fill_slots(struct monitor *monitor, enum role role, bool is_takeover)
{
    struct workers *workers = monitor->workers;
    int free_slots = pool_free_slots(monitor->pool, role);
    if (free_slots <= 0)
        return;
    bool has_sent = pool_wake_idle(monitor->pool, role);
    int coming = (int)atomic_load_explicit(&workers->live, memory_order_relaxed) -
                 pool_all_active(monitor->pool);
    /* A worker whose waker has been preempted may be long in coming. */
    if (role == ROLE_TIMERS && !has_sent && ++monitor->looks_in_vain % MOST_LOOKS_IN_VAIN == 0)
        coming = 0;
    uint64_t waiting = waiting_for(monitor, role);
    /* Read after the workers, so that one which takes a slot meanwhile is not missed by both. */
    free_slots = pool_free_slots(monitor->pool, role);
    int wanted = (int)MIN_OF((uint64_t)MAX_OF(free_slots, 0), waiting) - MAX_OF(coming, 0);
    for (int i = 0; i < MIN_OF(wanted, SPAWNS_PER_LOOK) && workers_spawn(workers); i++)
        has_sent = true;
    counter_add(&monitor->takeovers, has_sent && is_takeover);
}

/* Returns the pause until the next look. */
static lnw_ns decide(struct monitor *monitor, enum role role, struct demand demand, lnw_ns now)
{
    struct worker_settings settings = workers_settings(monitor->workers);
    struct policy_settings limits = {(int)settings.base, pool_most(monitor->pool, role),
                                     monitor->workers->shared->cpus, settings.cpu_low,
                                     settings.cpu_high};
    struct decision decision = policy_decide(&monitor->policies[role], &limits, demand, now);
    pool_set_slots(monitor->pool, role, decision.slots, decision.spare);
    if (role == ROLE_JOBS)
        pool_set_compute_slots(monitor->pool, decision.compute_slots);
    else if (!demand.has_work)
        monitor->looks_in_vain = 0;
    if (decision.wants_workers)
        fill_slots(monitor, role, decision.is_takeover);
    return decision.pause;
}

static bool uses_cpu(struct worker *worker)
{
    return worker_role(worker) == ROLE_JOBS && !worker->history.asleep;
}

static bool is_any_worker(struct worker *worker)
{
    return worker != NULL;
}

/* Every worker may be blocked, and see no job arrive. */
static void date_jobs(struct monitor *monitor, lnw_ns now)
{
    if (now - monitor->dated_at < DATING_PAUSE)
        return;
    monitor->dated_at = now;
    stripes_date_jobs(monitor->workers->shared);
}

static lnw_ns look(struct monitor *monitor)
{
    struct workers *workers = monitor->workers;
    lnw_ns pause = LNW_NEVER;
    rescue_stripes(monitor);
    lnw_ns now = clock_now();
    date_jobs(monitor, now);
    struct demand demands[ROLES] = {demand_for(monitor, ROLE_TIMERS),
                                    demand_for(monitor, ROLE_JOBS)};
    for (unsigned i = 0; i < workers_count(workers); i++) {
        struct worker *worker = workers_at(workers, i);
        enum role role = worker_role(worker);
        if (role != ROLE_NONE) {
            worker->was_for_timers = role == ROLE_TIMERS;
            observe(monitor, worker, role, demands[role], now);
        } else {
            policy_observe_idle(
                &monitor->policies[worker->was_for_timers ? ROLE_TIMERS : ROLE_JOBS],
                &worker->history, sleep_meter_sleeps_ended(&worker->dispatcher.meter));
        }
        /* Nothing asks for a look at a blocked worker, so it must be known to hide no work. */
        if (worker->history.blocked && !worker->is_noted_as_blocked)
            pause = RESCUE_PAUSE;
    }
    lnw_ns for_timers = decide(monitor, ROLE_TIMERS, demands[ROLE_TIMERS], now);
    lnw_ns for_jobs = decide(monitor, ROLE_JOBS, demands[ROLE_JOBS], now);
    if (workers->config->cpu_count > 1)
        workers_spread(workers, for_jobs == LNW_NEVER ? is_any_worker : uses_cpu);
    pause = MIN_OF(pause, for_timers);
    return MIN_OF(pause, for_jobs);
}

lnw_ns monitor_check(struct monitor *monitor, lnw_ns now)
{
    struct worker_pool *pool = monitor->pool;
    if (!pool || !pool_is_watched(pool) ||
        atomic_load_explicit(&monitor->is_awake, memory_order_seq_cst))
        return LNW_NEVER;
    lnw_ns look_at = pool_look_at(pool);
    if (now < look_at)
        return look_at;
    if (pool_all_holders(pool) > 0 || pool_has_any_work(pool))
        event_signal(&monitor->workers->for_monitor);
    else
        pool_stop_watching(pool, 0);
    return LNW_NEVER;
}

static void *monitor_main(void *self)
{
    struct monitor *monitor = self;
    struct workers *workers = monitor->workers;
    thread_sharpen_sleeps();
    for (;;) {
        uint32_t seen = event_read(&workers->for_monitor);
        if (atomic_load_explicit(&workers->is_halting, memory_order_relaxed))
            return NULL;
        atomic_store_explicit(&monitor->is_awake, true, memory_order_seq_cst);
        pool_start_watching(monitor->pool);
        if (atomic_load_explicit(&workers->exiting, memory_order_relaxed) > 0)
            workers_reap(workers);
        lnw_ns pause = look(monitor);
        if (pause == LNW_NEVER) {
            int hogs = monitor->policies[ROLE_TIMERS].hogs + monitor->policies[ROLE_JOBS].hogs;
            atomic_store_explicit(&monitor->is_awake, false, memory_order_seq_cst);
            pool_stop_watching(monitor->pool, hogs);
            pause = hogs > 0 ? HOG_PAUSE : LNW_NEVER;
        }
        if (atomic_load_explicit(&workers->exiting, memory_order_relaxed) > 0)
            pause = MIN_OF(pause, REAP_PAUSE);
        event_wait(&workers->for_monitor, seen, time_add(clock_now(), pause));
    }
}

lnw_status monitor_start(struct monitor *monitor, struct workers *workers)
{
    monitor->workers = workers;
    monitor->pool = workers->shared->worker_pools;
    struct thread_options options = {.prefix = workers->config->name, .role = "watch"};
    lnw_status status = thread_start(&monitor->thread, &options, monitor_main, monitor);
    monitor->has_thread = status == LNW_OK;
    return status;
}

void monitor_halt(struct monitor *monitor)
{
    if (monitor->has_thread)
        thread_join(monitor->thread);
}
