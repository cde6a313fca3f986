/* Choosing the next slice, and serving it in windows between looks at the clock. */
#include "exec/dispatch.h"

#include "exec/backpressure.h"
#include "exec/key_control.h"
#include "exec/serve.h"

#define SLICE LNW_US(250)
#define LEAST_CREDIT LNW_MS(1)
/* A worker that has been busy for this long wakes another for the work that it leaves. */
#define BEHIND_AFTER LNW_US(40)
/* How far a stripe's virtual time may lag, and how far ahead it may get and keep its worker. */
#define STRIPE_LEEWAY LNW_US(500)

/* Untimed callbacks between two looks at the clock. A slice begins with 1, in case they are long.
 * A monitor ends a window whose callbacks turn slow, so with one it may be larger. */
enum { WINDOW_GROWTH = 4, LARGEST_WINDOW = 64, LARGEST_MONITORED_WINDOW = 256 };
/* Without threads, no timer falls due during a slice, so it has no more callbacks than about this.
 */
enum { DRIVEN_SLICE = 128 };

/* Jobs that come closer together than these are worth a batch wait, or a spin. */
#define STREAM_GAP LNW_US(1)
#define SPIN_GAP LNW_US(15)
#define LARGEST_GAP LNW_US(60)
#define BATCH_WAIT LNW_US(50)
#define SPIN LNW_US(30)

void dispatcher_init(struct dispatcher *dispatcher, struct shared *shared, unsigned number,
                     uint64_t seed)
{
    dispatcher->shared = shared;
    dispatcher->pool = &shared->worker_pools[number % shared->worker_pool_count];
    dispatcher->number = number;
    dispatcher->role = ROLE_JOBS;
    dispatcher->arrival_gap = LARGEST_GAP;
    dispatcher->run.tally = &dispatcher->tally;
    dispatcher->run.stripe = shared->stripes;
    dispatcher->run.random = hash_of(~seed + number);
    atomic_init(&dispatcher->slot, ROLE_NONE);
    atomic_init(&dispatcher->searches_for, ROLE_NONE);
}

static bool is_searching(struct dispatcher *dispatcher)
{
    return atomic_load_explicit(&dispatcher->searches_for, memory_order_relaxed) != ROLE_NONE;
}

static void start_searching(struct dispatcher *dispatcher)
{
    if (is_searching(dispatcher))
        return;
    pool_count_searcher(dispatcher->pool, dispatcher->role, 1);
    /* Release: it is counted in before the monitor can count it out. */
    atomic_store_explicit(&dispatcher->searches_for, dispatcher->role, memory_order_release);
}

void dispatcher_stop_searching(struct dispatcher *dispatcher)
{
    if (!is_searching(dispatcher))
        return;
    /* Acquire: pairs with whoever made it a searcher. */
    enum role role =
        atomic_exchange_explicit(&dispatcher->searches_for, ROLE_NONE, memory_order_acquire);
    if (role != ROLE_NONE)
        pool_count_searcher(dispatcher->pool, role, -1);
}

void dispatcher_set_role(struct dispatcher *dispatcher, enum role role)
{
    unsigned slot = atomic_exchange_explicit(&dispatcher->slot, role, memory_order_seq_cst);
    if (slot & SLOT_LOST)
        pool_count_blocked(dispatcher->pool, slot % SLOT_LOST, -1);
}

/* Its own thread, or the monitor. */
static void leave_compute_slot(struct dispatcher *dispatcher)
{
    if (atomic_exchange_explicit(&dispatcher->has_compute_slot, false, memory_order_seq_cst))
        pool_leave_compute_slot(dispatcher->pool);
}

void dispatcher_set_blocked(struct dispatcher *dispatcher, enum role role, bool is_blocked)
{
    unsigned was = is_blocked ? role : role | SLOT_LOST;
    if (atomic_load_explicit(&dispatcher->slot, memory_order_relaxed) != was ||
        !atomic_compare_exchange_strong_explicit(&dispatcher->slot, &was, was ^ SLOT_LOST,
                                                 memory_order_seq_cst, memory_order_relaxed))
        return;
    /* Or it would be replaced twice. */
    if (is_blocked)
        leave_compute_slot(dispatcher);
    pool_count_blocked(dispatcher->pool, role, is_blocked ? 1 : -1);
}

/* One slice of one stripe. */
struct slice {
    struct dispatcher *dispatcher;
    struct stripe *stripe;
    enum work_kind kind;
    enum role role; /* that of the work */
    bool is_owed;   /* more pressing work does not end it early */
    struct service service;
    lnw_ns charged;
};

static void set_polling(struct dispatcher *dispatcher, struct stripe *stripe, enum role role,
                        bool polls)
{
    if (!polls && stripe_poller(stripe, role) != &dispatcher->run)
        return;
    stripe_set_poller(stripe, role, polls ? &dispatcher->run : NULL);
    atomic_store_explicit(&dispatcher->may_be_polling, polls, memory_order_relaxed);
}

/* Wake by load: a worker with quick callbacks stays the only searcher until it falls behind. */
static void plan_wakes(struct slice *slice)
{
    struct dispatcher *dispatcher = slice->dispatcher;
    struct worker_pool *pool = dispatcher->pool;
    if (!dispatcher->shared->has_threads)
        return;
    if (is_searching(dispatcher) && !pace_is_long(stripe_pace(slice->stripe, slice->role)) &&
        (dispatcher->now - dispatcher->busy_since < BEHIND_AFTER || !pool_has_any_work(pool) ||
         pool_all_holders(pool) >= dispatcher->shared->cpus))
        return;
    dispatcher_stop_searching(dispatcher);
    stripe_after_unlock(slice->stripe, AFTER_WAKE);
}

static bool is_fair(const struct slice *slice)
{
    struct run_queue *queue = &slice->stripe->run_queue;
    return run_queue_is_slow(queue) &&
           (run_queue_has_backlog(queue, BACKLOG_COMMON) ||
            run_queue_has_backlog(queue, BACKLOG_COMPUTING) ||
            pace_is_congested(run_queue_pace(queue), run_queue_known(queue)) ||
            pool_has_backlog(slice->dispatcher->pool));
}

static bool pick_one(struct slice *slice, bool has_memory, bool *is_shared)
{
    struct stripe *stripe = slice->stripe;
    struct pick *pick = &slice->service.pick;
    bool is_picked;
    if (slice->kind == WORK_TIMERS) {
        is_picked = pick_timer(pick);
        *is_shared = pace_is_worth_sharing(stripe_pace(stripe, ROLE_TIMERS),
                                           due_timers_known(&stripe->due_timers));
    } else if (work_is_backlog(slice->kind)) {
        is_picked = pick_backlogged(pick, class_of_work(slice->kind));
        *is_shared = true;
    } else {
        is_picked = has_memory && is_fair(slice) ? pick_new(pick) : pick_in_order(pick);
        *is_shared = pace_is_worth_sharing(stripe_pace(stripe, ROLE_JOBS),
                                           run_queue_known(&stripe->run_queue) +
                                               run_queue_flows(&stripe->run_queue)) ||
                     (slice->service.pick.run->lane && slice->service.pick.run->lane->jobs.last);
    }
    return is_picked;
}

/* One timer, job or lane's turn. If it may be long, the rest of the stripe is offered to others. */
static void serve_timed_window(struct slice *slice, bool has_memory)
{
    struct stripe *stripe = slice->stripe;
    struct service *service = &slice->service;
    bool is_shared;
    if (!pick_one(slice, has_memory, &is_shared))
        return;
    if (is_shared)
        set_polling(slice->dispatcher, stripe, slice->role, false);
    if (slice->kind == WORK_TIMERS)
        stripe_advertise(stripe);
    else
        stripe_listen(stripe);
    plan_wakes(slice);
    service->is_timed = true;
    if (slice->kind == WORK_TIMERS)
        serve_timer(service);
    else
        serve_job(service);
    pace_note(stripe_pace(stripe, slice->role), service->time, service->callbacks);
    slice->charged += service->time;
}

static void serve_untimed_window(struct slice *slice, unsigned most)
{
    struct stripe *stripe = slice->stripe;
    struct service *service = &slice->service;
    struct run *run = service->pick.run;
    uint64_t first_step = counter_read(&run->step);
    plan_wakes(slice);
    service->is_timed = false;
    if (slice->kind == WORK_TIMERS) {
        for (; most > 0 && run->budget > 0 && stripe_poller(stripe, ROLE_TIMERS) == run &&
               pick_timer(&service->pick);
             most--)
            serve_timer(service);
    } else {
        serve_in_order(service, most);
    }
    service->callbacks = (counter_read(&run->step) - first_step) / 2;
}

static bool has_more(const struct slice *slice)
{
    return stripe_has_more(slice->stripe, slice->kind) ||
           (slice->kind == WORK_NEW && slice->dispatcher->run.has_submitted);
}

static bool must_give_way(const struct slice *slice)
{
    struct worker_pool *pool = slice->dispatcher->pool;
    if (slice->kind == WORK_TIMERS || slice->is_owed)
        return false;
    return due_timers_has_lanes(&slice->stripe->due_timers) || pool_has(pool, WORK_TIMERS) ||
           (work_is_backlog(slice->kind) && pool_has(pool, WORK_NEW));
}

/* Learns of new work, and acts on events. True if some of those are left. */
static bool catch_up(struct slice *slice, bool is_first)
{
    struct stripe *stripe = slice->stripe;
    struct run *run = slice->service.pick.run;
    if (slice->kind == WORK_TIMERS) {
        if (is_first)
            due_timers_refresh(&stripe->due_timers);
        if (LIKELY(!stripe_owes_jobs(stripe)))
            return false;
    } else if (slice->kind == WORK_NEW) {
        /* Each refresh takes the submitters' cache line from them. */
        uint64_t known = run_queue_known(&stripe->run_queue);
        uint64_t known_until = run_queue_position(&stripe->run_queue) + known;
        if (is_first || ingress_urgent_until(&stripe->ingress) > known_until ||
            (run->has_submitted && known == 0))
            slice->dispatcher->arrivals += stripe_refresh(stripe);
    }
    slice->dispatcher->has_fed_itself |= run->has_submitted;
    run->has_submitted = false;
    bool has_more_events = key_handle_events(run);
    serve_room_hook(run);
    return has_more_events;
}

/* False if the slice cannot go on. */
static bool serve_window(struct slice *slice, unsigned most)
{
    struct dispatcher *dispatcher = slice->dispatcher;
    struct stripe *stripe = slice->stripe;
    struct run *run = &dispatcher->run;
    struct pace *pace = stripe_pace(stripe, slice->role);
    bool has_memory = stripe_maintain_relocking(stripe);
    if (!work_is_backlog(slice->kind)) {
        struct run *poller = stripe_poller(stripe, slice->role);
        if (poller && poller != run)
            return false;
        set_polling(dispatcher, stripe, slice->role, true);
    }
    bool has_more_events = catch_up(slice, most == 1);
    if (!has_memory)
        run_queue_forget_urgent(&stripe->run_queue);
    stripe_set_out_of_memory(stripe, false);
    slice->service.pick.lacked_nodes = false;
    slice->service.pick.now = dispatcher->now;
    run->clock_reuses = 0;
    atomic_store_explicit(&dispatcher->expects_quick_jobs,
                          slice->role == ROLE_JOBS && !pace_is_slow(pace), memory_order_relaxed);

    bool is_timed = slice->kind == WORK_TIMERS
                        ? pace_is_worth_sharing(pace, due_timers_known(&stripe->due_timers))
                        : work_is_backlog(slice->kind) || pace_needs_timing(pace);
    bool is_untimed = false;
    if (run->budget <= 0 || (slice->kind != WORK_TIMERS && serve_interrupt(run))) {
        /* A poll that has spent its budget only finds out whether work is left. */
    } else if (is_timed) {
        serve_timed_window(slice, has_memory);
    } else {
        serve_untimed_window(slice, most);
        is_untimed = true;
    }
    if (slice->service.pick.lacked_nodes && !has_memory)
        stripe_set_out_of_memory(stripe, true);

    lnw_ns began = dispatcher->now;
    dispatcher->now = service_clock(run);
    /* A rescue has counted the window already. */
    if (is_untimed && stripe_poller(stripe, slice->role) == run)
        pace_note_untimed(pace, dispatcher->now - began, slice->service.callbacks);
    return run->budget > 0 && (has_more_events || has_more(slice));
}

static void after_jobs(struct run *run)
{
    struct shared *shared = run->stripe->shared;
    unsigned wanted = atomic_load_explicit(&shared->room_wanted, memory_order_seq_cst);
    if (UNLIKELY(wanted)) {
        run_step(run);
        backpressure_tell(shared);
        if (wanted & (ROOM_FOR_STUCK_WAITERS | ROOM_FOR_STUCK_HOOK))
            backpressure_tell_stuck(shared);
        run_check_fork(run);
        run_step(run);
    }
    if (UNLIKELY(phase_of(shared) != PHASE_RUNNING))
        keys_check_finished(shared);
}

static struct service service_for(struct dispatcher *dispatcher)
{
    struct shared *shared = dispatcher->shared;
    struct stripe *home = &shared->stripes[dispatcher->number % shared->stripe_count];
    return (struct service){.pick.run = &dispatcher->run,
                            .own_counters = &home->counters,
                            .slot = &dispatcher->slot,
                            .meter =
                                pool_has_monitor(dispatcher->pool) ? &dispatcher->meter : NULL};
}

static void serve_slice(struct dispatcher *dispatcher, struct stripe *stripe, enum work_kind kind,
                        bool is_owed)
{
    struct run *run = &dispatcher->run;
    struct slice slice = {
        dispatcher, stripe, kind, role_for(kind), is_owed, service_for(dispatcher), 0};
    lnw_ns until = dispatcher->now + SLICE;
    int64_t least_budget = dispatcher->shared->has_threads ? 0 : run->budget - DRIVEN_SLICE;
    counter_add(&dispatcher->slices, 1);
    pool_watch(dispatcher->pool);
    stripe_lock(stripe);
    atomic_store_explicit(&dispatcher->serving, stripe, memory_order_relaxed);
    run->stripe = stripe;
    unsigned largest =
        pool_has_monitor(dispatcher->pool) ? LARGEST_MONITORED_WINDOW : LARGEST_WINDOW;
    bool goes_on = true;
    for (unsigned most = 1; goes_on; most = MIN_OF(most * WINDOW_GROWTH, largest)) {
        if (work_is_backlog(slice.kind) && !run_queue_is_slow(&stripe->run_queue))
            slice.kind = WORK_NEW;
        goes_on = serve_window(&slice, most);
        if (goes_on &&
            (dispatcher->now >= until || run->budget < least_budget || must_give_way(&slice))) {
            dispatcher->is_behind = true;
            goes_on = false;
        }
        /* A window that ran nothing has not let others at the lock. */
        if (goes_on && slice.service.callbacks == 0)
            stripe_relock(stripe);
        slice.service.callbacks = 0;
    }
    if (work_is_backlog(kind))
        stripe_charge(stripe, class_of_work(kind), slice.charged,
                      pool_virtual_time(dispatcher->pool, class_of_work(kind)) - STRIPE_LEEWAY);
    if (kind != WORK_TIMERS)
        stripe_reclaim_relocking(stripe);
    set_polling(dispatcher, stripe, slice.role, false);
    if (kind == WORK_TIMERS)
        stripe_advertise(stripe);
    else
        stripe_listen(stripe);
    stripe_check(stripe);
    atomic_store_explicit(&dispatcher->serving, NULL, memory_order_relaxed);
    stripe_unlock(stripe);
    if (kind != WORK_TIMERS)
        after_jobs(run);
}

/* The stripe whose backlog has had least time; the one that it is on, unless that is well ahead. */
static unsigned neediest_stripe(struct dispatcher *dispatcher, enum work_kind kind)
{
    struct worker_pool *pool = dispatcher->pool;
    unsigned first = pool_next_ready(pool, kind, 0);
    unsigned best = NO_STRIPE;
    lnw_ns best_time = LNW_NEVER;
    lnw_ns least = LNW_NEVER;
    for (unsigned index = first; index != NO_STRIPE;) {
        struct stripe *stripe = &dispatcher->shared->stripes[index];
        lnw_ns time = stripe_virtual_time(stripe, class_of_work(kind));
        least = MIN_OF(least, time);
        time -= stripe == dispatcher->run.stripe ? STRIPE_LEEWAY / 8 : 0;
        if (time < best_time) {
            best = index;
            best_time = time;
        }
        unsigned next = pool_next_ready(pool, kind, index + 1);
        index = next > index ? next : NO_STRIPE;
    }
    if (best != NO_STRIPE)
        pool_advance_virtual_time(pool, class_of_work(kind), least);
    return best;
}

/* Notes that it has been round all the stripes. Returns whether jobs come as a stream. */
static bool note_round(struct dispatcher *dispatcher)
{
    uint64_t arrivals = dispatcher->arrivals;
    bool has_caught_up = !dispatcher->is_behind;
    /* If its callbacks submit, the next jobs may well be theirs, or the replies to them. */
    bool may_wait = has_caught_up && arrivals > 1 && !dispatcher->has_fed_itself;
    if (arrivals > 0) {
        lnw_ns gap = (dispatcher->now - dispatcher->caught_up_at) / (lnw_ns)arrivals;
        dispatcher->arrival_gap = (dispatcher->arrival_gap + MIN_OF(gap, LARGEST_GAP)) / 2;
        dispatcher->caught_up_at = dispatcher->now;
    }
    dispatcher->arrivals = 0;
    dispatcher->is_behind = dispatcher->has_fed_itself = false;
    return may_wait && dispatcher->arrival_gap < STREAM_GAP && dispatcher->shared->has_threads;
}

/* A worker that chased each job would keep taking the submitters' cache lines, and one that slept
 * would cost them a wake. So it stays a searcher, and a batch builds up while its CPU is free. */
static void await_batch(struct dispatcher *dispatcher)
{
    struct worker_pool *pool = dispatcher->pool;
    uint32_t seen = event_read(&pool->batch_wait);
    if (pool_has(pool, WORK_TIMERS) || pool_has_backlog(pool) ||
        backpressure_is_asked(dispatcher->shared))
        return;
    start_searching(dispatcher);
    sleep_meter_skip_sleep(&dispatcher->meter);
    event_wait(&pool->batch_wait, seen, dispatcher->now + BATCH_WAIT);
    dispatcher->now = dispatcher->busy_since = clock_now();
}

static unsigned claim_stripe(struct dispatcher *dispatcher, enum work_kind kind)
{
    struct worker_pool *pool = dispatcher->pool;
    if (work_is_backlog(kind))
        return neediest_stripe(dispatcher, kind);
    unsigned from = dispatcher->next_stripe[kind];
    unsigned index = pool_next_ready(pool, kind, from);
    if (kind == WORK_NEW && index < from && note_round(dispatcher))
        await_batch(dispatcher);
    if (index == NO_STRIPE || !pool_unmark(pool, kind, index))
        return NO_STRIPE;
    dispatcher->next_stripe[kind] = index + 1;
    return index;
}

static void settle_credits(struct dispatcher *dispatcher, enum work_kind kind,
                           const bool is_ready[], lnw_ns time)
{
    bool others_wait = false;
    for (enum work_kind other = WORK_BACKLOG; other-- > 0;) {
        others_wait |= is_ready[other + 1];
        if (other == kind && others_wait)
            dispatcher->credit[other] -= time;
        else if (other <= kind)
            dispatcher->credit[other] = other < kind ? MAX_OF(time, LEAST_CREDIT) : LEAST_CREDIT;
    }
}

/* Returns how long it took. */
static lnw_ns serve_some_stripe(struct dispatcher *dispatcher, enum work_kind kind, bool is_owed)
{
    dispatcher->now = service_clock(&dispatcher->run);
    unsigned index = claim_stripe(dispatcher, kind);
    lnw_ns began = dispatcher->now;
    if (index != NO_STRIPE)
        serve_slice(dispatcher, &dispatcher->shared->stripes[index], kind, is_owed);
    return dispatcher->now - began;
}

static lnw_ns serve_backlog(struct dispatcher *dispatcher, enum work_kind kind, bool is_owed)
{
    bool needs_slot = kind == WORK_COMPUTING && pool_has_compute_slots(dispatcher->pool);
    if (needs_slot && !pool_take_compute_slot(dispatcher->pool))
        return 0;
    /* Release: the slot is counted before the monitor can count it out. */
    if (needs_slot)
        atomic_store_explicit(&dispatcher->has_compute_slot, true, memory_order_release);
    lnw_ns time = serve_some_stripe(dispatcher, kind, is_owed);
    if (needs_slot)
        leave_compute_slot(dispatcher);
    dispatcher->computing_streak = kind == WORK_COMPUTING ? dispatcher->computing_streak + time : 0;
    return time;
}

bool dispatch(struct dispatcher *dispatcher)
{
    struct worker_pool *pool = dispatcher->pool;
    bool takes_jobs = dispatcher->role == ROLE_JOBS;
    enum work_kind backlog =
        takes_jobs ? pool_choose_backlog(pool, dispatcher->computing_streak) : WORK_KINDS;
    const bool is_ready[] = {pool_has(pool, WORK_TIMERS), takes_jobs && pool_has(pool, WORK_NEW),
                             backlog != WORK_KINDS};
    enum work_kind kind = WORK_KINDS;
    bool is_owed = false;
    for (enum work_kind next = 0; next <= WORK_BACKLOG; next++) {
        if (is_ready[next] && (kind == WORK_KINDS || dispatcher->credit[kind] < 0)) {
            is_owed = kind != WORK_KINDS;
            kind = next;
        }
    }
    if (kind == WORK_KINDS)
        return false;
    lnw_ns time = kind == WORK_BACKLOG ? serve_backlog(dispatcher, backlog, is_owed)
                                       : serve_some_stripe(dispatcher, kind, is_owed);
    settle_credits(dispatcher, kind, is_ready, time);
    return true;
}

bool dispatch_await_more(struct dispatcher *dispatcher)
{
    struct worker_pool *pool = dispatcher->pool;
    if (dispatcher->role != ROLE_JOBS)
        return false;
    bool has_had_jobs = dispatcher->arrivals > 0;
    if (note_round(dispatcher)) {
        await_batch(dispatcher);
    } else if (has_had_jobs && dispatcher->arrival_gap < SPIN_GAP && dispatcher->shared->cpus > 1) {
        start_searching(dispatcher);
        lnw_ns until = dispatcher->now + SPIN;
        /* One spinner is enough. */
        while (dispatcher->now < until && !pool_has(pool, WORK_NEW) &&
               !pool_has(pool, WORK_TIMERS) && pool_searchers(pool, ROLE_JOBS) == 1) {
            cpu_relax();
            dispatcher->now = dispatcher->busy_since = clock_now();
        }
    }
    dispatcher->next_stripe[WORK_NEW] = 0;
    return pool_has(pool, WORK_NEW) || pool_has(pool, WORK_TIMERS);
}

void dispatch_interrupts(struct dispatcher *dispatcher, struct stripe *stripe)
{
    struct run *run = &dispatcher->run;
    stripe_lock(stripe);
    run->stripe = stripe;
    for (bool has_more_events = true; has_more_events;) {
        has_more_events = key_handle_events(run);
        serve_room_hook(run);
        while (serve_interrupt(run))
            continue;
        stripe_advertise(stripe);
        stripe_after_unlock(stripe, AFTER_WAKE);
        stripe_relock(stripe);
    }
    stripe_unlock(stripe);
}

bool dispatch_timers_of(struct dispatcher *dispatcher, lnw_key key)
{
    struct run *run = &dispatcher->run;
    struct stripe *stripe = run->stripe = stripe_of(dispatcher->shared, key);
    struct service service = service_for(dispatcher);
    bool has_memory = true;
    stripe_lock(stripe);
    due_timers_refresh(&stripe->due_timers);
    while (!pick_sort_timers(stripe) && has_memory)
        has_memory = stripe_maintain_relocking(stripe);
    const struct record *put_off = due_timers_peek_put_off(&stripe->due_timers);
    if (put_off && put_off->key == key && pick_timer(&service.pick))
        serve_timer(&service);
    for (struct lane *lane; (lane = lane_find(&stripe->lanes, key, false)) && lane->timers.last;) {
        pick_lane_timer(run, lane);
        serve_timer(&service);
    }
    bool is_sorted = due_timers_known(&stripe->due_timers) == 0;
    stripe_advertise(stripe);
    stripe_unlock(stripe);
    return is_sorted;
}

/* The monitor waits for no lock: one that stays held has a holder that is running, or preempted. */
static struct stripe *try_lock_served(struct dispatcher *dispatcher)
{
    enum { TRIES = 64 };
    struct stripe *stripe = atomic_load_explicit(&dispatcher->serving, memory_order_relaxed);
    for (int tries = 0; stripe && tries < TRIES; tries++, cpu_relax()) {
        if (!stripe_try_lock(stripe))
            continue;
        if (atomic_load_explicit(&dispatcher->serving, memory_order_relaxed) == stripe)
            return stripe;
        stripe_unlock(stripe);
        break;
    }
    return NULL;
}

static void dismiss_poller(struct dispatcher *dispatcher, struct stripe *stripe)
{
    for (enum role role = 0; role < ROLES; role++) {
        if (stripe_poller(stripe, role) != &dispatcher->run)
            continue;
        set_polling(dispatcher, stripe, role, false);
        pace_note_untimed(stripe_pace(stripe, role), LNW_MS(1), 1);
    }
    stripe_listen(stripe);
}

void dispatch_rescue(struct dispatcher *dispatcher)
{
    struct stripe *stripe = try_lock_served(dispatcher);
    if (!stripe)
        return;
    dismiss_poller(dispatcher, stripe);
    stripe_unlock(stripe);
}

void dispatch_note_long_job(struct dispatcher *dispatcher)
{
    if (!atomic_load_explicit(&dispatcher->expects_quick_jobs, memory_order_relaxed))
        return;
    struct stripe *stripe = try_lock_served(dispatcher);
    if (!stripe)
        return;
    pace_note_long(stripe_pace(stripe, ROLE_JOBS));
    atomic_store_explicit(&dispatcher->expects_quick_jobs, false, memory_order_relaxed);
    stripe_advertise(stripe);
    stripe_unlock(stripe);
}

bool dispatch_note_blocked(struct dispatcher *dispatcher, uint64_t step)
{
    struct stripe *stripe = try_lock_served(dispatcher);
    struct run *run = &dispatcher->run;
    if (!stripe)
        return false;
    bool is_same = counter_read(&run->step) == step;
    if (is_same &&
        (run->lane || (stripe_direct(stripe) == run && lane_table_spares(&stripe->lanes) > 0)))
        key_set_blocked(stripe, stripe_lane_of_run(run));
    dismiss_poller(dispatcher, stripe);
    stripe_unlock(stripe);
    return is_same;
}
