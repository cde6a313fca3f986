/* A stripe as a whole: telling the worker pool about its work, its memory, and its statistics. */
#include "exec/stripe.h"

#include "exec/group.h"
#include "timer/timers.h"

#define MEMORY_PAUSE LNW_MS(5)
/* Between looks at an ingress whose submitter seems to have been preempted. */
#define SUBMITTER_PAUSE LNW_US(500)

enum { MOST_CHECKED = 512 };

bool stripe_init(struct stripe *stripe, struct shared *shared, unsigned index, uint64_t seed)
{
    stripe->shared = shared;
    stripe->mailbox = (struct mailbox){
        .pool = &shared->worker_pools[index % shared->worker_pool_count], .stripe = index};
    stripe->lock.rank = RANK_STRIPE;
    atomic_init(&stripe->wake_at, LNW_NEVER);
    stripe->random = hash_of(seed + index);
    /* Each scheduler's tickets start elsewhere, so that one does not honour another's. */
    stripe->tickets = hash_of((uintptr_t)stripe) >> 16;
    list_init(&stripe->interrupts);
    flush_marks_init(&stripe->flushes);
    run_queue_init(&stripe->run_queue, &shared->unordered_flows);
    admission_set_member(&shared->admission, index,
                         counters_init(&stripe->counters, ingress_shard(&stripe->ingress)));
    lnw_pool **pools = shared->pools;
    return ingress_init(&stripe->ingress, run_queue_reader(&stripe->run_queue),
                        pools[POOL_OF_JOB_SEGMENTS]) &&
           due_timers_init(&stripe->due_timers, pools[POOL_OF_TIMER_SEGMENTS]) &&
           stuck_keys_init(&stripe->stuck_keys) &&
           lane_table_init(&stripe->lanes, pools[POOL_OF_LANES], pools[POOL_OF_ENTRIES]);
}

static void free_garbage(struct stripe *stripe, struct garbage *garbage)
{
    lnw_pool **pools = stripe->shared->pools;
    garbage_free(garbage, pools[POOL_OF_EXTRAS], pools[POOL_OF_KEY_ENTRIES]);
}

void stripe_destroy(struct stripe *stripe)
{
    struct garbage garbage = {NULL, NULL};
    if (!stripe->shared)
        return;
    /* Ended jobs may still refer to their groups, also those whose last poke was never read. */
    while (mailbox_has_pokes(&stripe->mailbox)) {
        mailbox_take(&stripe->mailbox);
        struct extras *poked = mailbox_next(&stripe->mailbox);
        if (extras_are_in_tables(poked))
            ingress_list_ended(&stripe->ingress, poked);
    }
    ingress_lock(&stripe->ingress);
    ingress_reclaim(&stripe->ingress, &garbage);
    ingress_unlock(&stripe->ingress);
    free_garbage(stripe, &garbage);
    ingress_destroy(&stripe->ingress);
    stuck_keys_destroy(&stripe->stuck_keys);
    lane_table_destroy(&stripe->lanes);
}

/* The lock, and what follows it. */

void stripe_free_extras(struct stripe *stripe, struct extras *extras)
{
    if (extras_are_in_tables(extras)) {
        ingress_list_ended(&stripe->ingress, extras);
        return;
    }
    extras->group = NULL; /* it has no reference to give up */
    extras->next_ended = stripe->freed_extras;
    stripe->freed_extras = extras;
    stripe->after_unlock |= AFTER_ENDS;
}

void stripe_announce_group(struct stripe *stripe, lnw_group *group)
{
    ASSERT(!stripe->announced_group);
    stripe->announced_group = group;
    stripe->after_unlock |= AFTER_ENDS;
}

static void unlock_and_announce_ends(struct stripe *stripe)
{
    struct flush_mark *passed = flush_take_passed(&stripe->flushes);
    lnw_group *group = stripe->announced_group;
    struct garbage garbage = {stripe->freed_extras, NULL};
    stripe->announced_group = NULL;
    stripe->freed_extras = NULL;
    lock_release(&stripe->lock);
    if (garbage.extras)
        free_garbage(stripe, &garbage);
    if (group)
        group_announce(group);
    if (passed)
        flush_announce(passed);
}

SLOW_PATH void stripe_unlock_and_follow_up(struct stripe *stripe)
{
    struct shared *shared = stripe->shared;
    unsigned after = stripe->after_unlock;
    stripe->after_unlock = 0;
    if (after & AFTER_ENDS)
        unlock_and_announce_ends(stripe);
    else
        lock_release(&stripe->lock);
    if (after & AFTER_WAKE)
        pool_wake_all_roles(stripe_pool(stripe));
    if (after & AFTER_WAKE_TIMER) {
        if (!atomic_load_explicit(&shared->has_deadlines, memory_order_seq_cst))
            atomic_store_explicit(&shared->has_deadlines, true, memory_order_seq_cst);
        timers_wake_by(shared->timers,
                       atomic_load_explicit(&stripe->wake_at, memory_order_seq_cst));
    }
    if (after & AFTER_INTERRUPT)
        event_signal(&shared->interrupts);
    apply_limit_effects(shared,
                        (struct limit_effects){after & AFTER_POKES, after & AFTER_LIMIT_RESIZE});
}

void stripe_leave(struct stripe *stripe)
{
    struct worker_pool *pool = stripe_pool(stripe);
    stripe_advertise(stripe);
    stripe->after_unlock |= AFTER_WAKE;
    /* The caller's effect may be seen, and the scheduler destroyed, before the rest is done. */
    in_flight_enter(ingress_in_flight(&stripe->ingress));
    stripe_unlock(stripe);
    /* A virtual wait that sleeps may now have a reason to move the clock. */
    if (stripe->shared->is_virtual)
        alarm_ring(pool->alarm);
    in_flight_leave(ingress_in_flight(&stripe->ingress));
}

/* Telling the worker pool about its work. */

void stripe_wake_by(struct stripe *stripe, lnw_ns when)
{
    /* Seq_cst: see stripe_has_interruptible(). */
    if (when >= atomic_load_explicit(&stripe->wake_at, memory_order_seq_cst))
        return;
    /* Seq_cst: the timer thread sees it, though timers_wake_by() may find a request standing. */
    atomic_store_explicit(&stripe->wake_at, when, memory_order_seq_cst);
    stripe->after_unlock |= AFTER_WAKE_TIMER;
}

/* A time that is stored meanwhile may be overwritten. The worker that comes stores it again. */
static lnw_ns stripe_wake_if_due(struct stripe *stripe, lnw_ns now)
{
    lnw_ns when = atomic_load_explicit(&stripe->wake_at, memory_order_seq_cst);
    if (when > now)
        return when;
    atomic_exchange_explicit(&stripe->wake_at, LNW_NEVER, memory_order_seq_cst);
    if (atomic_exchange_explicit(&stripe->lacks_memory, false, memory_order_seq_cst) ||
        atomic_load_explicit(&stripe->owed_jobs, memory_order_seq_cst) > 0)
        stripe_mark_ready(stripe, WORK_TIMERS);
    stripe_mark_ready(stripe, WORK_NEW);
    if (stripe_has_interruptible(stripe))
        event_signal(&stripe->shared->interrupts);
    return LNW_NEVER;
}

lnw_ns stripes_wake_if_due(struct shared *shared, lnw_ns now)
{
    /* Seq_cst: a stripe that asks for a time after this also makes a request of its own. */
    if (!atomic_exchange_explicit(&shared->has_deadlines, false, memory_order_seq_cst))
        return LNW_NEVER;
    lnw_ns earliest = LNW_NEVER;
    for (unsigned i = 0; i < shared->stripe_count; i++)
        earliest = MIN_OF(earliest, stripe_wake_if_due(&shared->stripes[i], now));
    if (earliest != LNW_NEVER)
        atomic_store_explicit(&shared->has_deadlines, true, memory_order_seq_cst);
    wake_worker_pools(shared);
    return earliest;
}

/* It looks at the submitters' cache line only if it knows of none. */
static uint64_t some_unread(const struct stripe *stripe)
{
    uint64_t known = run_queue_known(&stripe->run_queue);
    return known ? known : run_queue_unread(&stripe->run_queue);
}

static bool has_events_or_new_flows(struct stripe *stripe)
{
    return run_queue_has_new(&stripe->run_queue) || mailbox_has_pokes(&stripe->mailbox) ||
           !list_is_empty(&stripe->interrupts);
}

/* A poll must not grow with the tables, so it takes only the steps that come with its work. */
static bool may_finish_resize(const struct stripe *stripe)
{
    return stripe->shared->has_threads;
}

bool stripe_has_more(struct stripe *stripe, enum work_kind kind)
{
    if (work_is_backlog(kind))
        return run_queue_has_backlog(&stripe->run_queue, class_of_work(kind));
    if (kind == WORK_TIMERS)
        return due_timers_has_lanes(&stripe->due_timers) ||
               (!stripe->is_out_of_memory && due_timers_known(&stripe->due_timers) > 0);
    return (!stripe->is_out_of_memory && run_queue_known(&stripe->run_queue) > 0) ||
           has_events_or_new_flows(stripe) ||
           ((lane_table_is_resizing(&stripe->lanes) ||
             stuck_keys_is_resizing(&stripe->stuck_keys)) &&
            may_finish_resize(stripe));
}

/* A mark that is there already is only read. Whoever removes it takes the lock afterwards. */
static void mark_ready(struct stripe *stripe, enum work_kind kind)
{
    if (!pool_is_ready(stripe_pool(stripe), kind, stripe_index(stripe)))
        stripe_mark_ready(stripe, kind);
}

static void publish(_Atomic(uint64_t) *hint, uint64_t value)
{
    if (counter_read(hint) != value)
        atomic_store_explicit(hint, value, memory_order_relaxed);
}

static void advertise_timers(struct stripe *stripe)
{
    struct due_timers *timers = &stripe->due_timers;
    bool has_any = due_timers_has_lanes(timers) || due_timers_peek_put_off(timers) ||
                   (!stripe->is_out_of_memory && due_timers_has_unread(timers));
    if (has_any && !stripe->poller[ROLE_TIMERS])
        mark_ready(stripe, WORK_TIMERS);
    publish(&stripe->waiting[ROLE_TIMERS], due_timers_known(timers));
}

static void advertise_jobs(struct stripe *stripe)
{
    struct run_queue *queue = &stripe->run_queue;
    uint64_t unread = stripe->is_out_of_memory ? 0 : some_unread(stripe);
    if ((unread > 0 || has_events_or_new_flows(stripe)) && !stripe->poller[ROLE_JOBS])
        mark_ready(stripe, WORK_NEW);
    for (enum work_kind kind = WORK_BACKLOG; kind < WORK_KINDS; kind++) {
        if (stripe_has_more(stripe, kind))
            mark_ready(stripe, kind);
        else if (pool_is_ready(stripe_pool(stripe), kind, stripe_index(stripe)))
            pool_unmark(stripe_pool(stripe), kind, stripe_index(stripe));
    }
    publish(&stripe->waiting[ROLE_JOBS],
            unread + run_queue_flows(queue) + run_queue_unordered_jobs(queue));
    uint64_t served = MIN_OF(run_queue_position(queue), ingress_urgent_until(&stripe->ingress));
    publish(&stripe->urgent_served, run_queue_has_urgent(queue) ? 0 : served);
}

void stripe_advertise(struct stripe *stripe)
{
    ASSERT_HELD(&stripe->lock);
    advertise_timers(stripe);
    advertise_jobs(stripe);
    if (stripe_has_deadlines(stripe))
        stripe_wake_by(stripe, calendar_next(&stripe->deadlines));
}

void stripe_listen(struct stripe *stripe)
{
    struct ingress *ingress = &stripe->ingress;
    if (!stripe->poller[ROLE_JOBS] && some_unread(stripe) == 0 &&
        (stripe->is_unsure || ingress_is_notified(ingress))) {
        stripe->is_unsure = !ingress_rearm(ingress);
        /* A virtual clock may never get to a later look. */
        if (stripe->is_unsure && stripe->shared->is_virtual)
            mark_ready(stripe, WORK_NEW);
        else if (stripe->is_unsure && some_unread(stripe) == 0)
            stripe_wake_by(stripe, clock_now() + SUBMITTER_PAUSE);
    }
    stripe_advertise(stripe);
}

/* The time is divided by its flows, so that each key has the same share wherever it is. */
void stripe_charge(struct stripe *stripe, enum backlog_class class, lnw_ns time, lnw_ns least)
{
    size_t flows = run_queue_flows_in(&stripe->run_queue, class);
    lnw_ns charged =
        MAX_OF(stripe_virtual_time(stripe, class), least) + time / (lnw_ns)MAX_OF(flows, 1);
    atomic_store_explicit(&stripe->virtual_time[class], charged, memory_order_relaxed);
}

/* Memory. */

void stripe_set_out_of_memory(struct stripe *stripe, bool is_out_of_memory)
{
    stripe->is_out_of_memory = is_out_of_memory;
    if (LIKELY(!is_out_of_memory))
        return;
    atomic_store_explicit(&stripe->lacks_memory, true, memory_order_seq_cst);
    stripe_wake_by(stripe, time_add(timers_now(stripe->shared->timers), MEMORY_PAUSE));
}

static void free_segments_relocking(struct stripe *stripe, struct queue_reader *reader)
{
    struct segment *surplus = queue_take_surplus(reader);
    if (!surplus)
        return;
    lock_release(&stripe->lock);
    queue_free_surplus(reader->writer, surplus);
    stripe_lock(stripe);
}

bool stripe_maintain_relocking(struct stripe *stripe)
{
    struct queue_reader *jobs = run_queue_reader(&stripe->run_queue);
    struct queue_reader *timers = due_timers_reader(&stripe->due_timers);
    if (LIKELY(!lane_table_needs_maintenance(&stripe->lanes) &&
               !stuck_keys_need_maintenance(&stripe->stuck_keys) && !jobs->surplus &&
               !timers->surplus))
        return true;
    if (stripe->after_unlock)
        stripe_relock(stripe);
    /* These take the lock back by themselves, and change nothing that a sole holder relies on. */
    free_segments_relocking(stripe, jobs);
    free_segments_relocking(stripe, timers);
    if (stuck_keys_need_maintenance(&stripe->stuck_keys))
        stuck_keys_maintain_relocking(&stripe->stuck_keys, &stripe->lock,
                                      &ingress_shard(&stripe->ingress)->lock);
    bool has_memory = lane_table_maintain_relocking(&stripe->lanes, &stripe->lock);
    stripe->sole_holder = NULL;
    return has_memory;
}

void stripe_reclaim_relocking(struct stripe *stripe)
{
    struct ingress *ingress = &stripe->ingress;
    struct garbage garbage = {NULL, NULL};
    if (!ingress_has_ended_jobs(ingress))
        return;
    bool is_idle = some_unread(stripe) == 0 && run_queue_flows(&stripe->run_queue) == 0;
    if (!ingress_takes_reclaim(ingress, is_idle))
        return;
    stripe_unlock(stripe);
    bool is_locked = ingress_try_lock(ingress);
    if (is_locked)
        ingress_reclaim(ingress, &garbage);
    for (bool may_resize = is_idle; is_locked && may_resize && ingress_is_resizing(ingress);
         may_resize = may_finish_resize(stripe))
        is_locked = ingress_resize_relocking(ingress, lock_try) && ingress_try_relock(ingress);
    if (is_locked)
        ingress_unlock(ingress);
    free_garbage(stripe, &garbage);
    stripe_lock(stripe);
}

/* Lanes for runs. */

struct lane *stripe_lane_of_run(struct run *run)
{
    struct stripe *stripe = run->stripe;
    ASSERT_HELD(&stripe->lock);
    if (!run->lane) {
        const struct record *job = &run->job.record;
        run_set_lane(run, lane_create(&stripe->lanes, job->key, record_is_unordered(job)));
        run_show(run, 1);
        stripe->direct = NULL;
    }
    return run->lane;
}

struct lane *stripe_open_lane(struct stripe *stripe, lnw_key key, bool unordered)
{
    stripe_vacate_direct(stripe);
    struct lane *lane = lane_find(&stripe->lanes, key, unordered);
    /* Such a lane may last long, so it must not be the last that the stripe has to run on. */
    if (lane || lane_table_spares(&stripe->lanes) < 2)
        return lane;
    return lane_create(&stripe->lanes, key, unordered);
}

/* Flushes and statistics. */

void stripe_add_flush_mark(struct stripe *stripe, struct flush_mark *mark)
{
    struct ingress *ingress = &stripe->ingress;
    ingress_lock(ingress);
    stripe_lock(stripe);
    flush_add(&stripe->flushes, mark, ingress_lowest_position(ingress),
              (int64_t)ingress_position(ingress) - 1, stripe_live_jobs(stripe));
    ingress_unlock(ingress);
    stripe->after_unlock |= AFTER_ENDS;
    stripe_unlock(stripe);
}

void stripe_remove_flush_mark(struct stripe *stripe, struct flush_mark *mark)
{
    /* Acquire: pairs with flush_announce(). */
    for (unsigned round = 0; !atomic_load_explicit(&mark->is_free, memory_order_acquire);
         back_off(&round)) {
        stripe_lock(stripe);
        bool is_removed = flush_remove(&stripe->flushes, mark);
        stripe_unlock(stripe);
        if (is_removed)
            return;
    }
}

uint64_t stripe_live_jobs(struct stripe *stripe)
{
    uint64_t ended = counters_ended(&stripe->counters);
    uint64_t admitted = ingress_admitted(&stripe->ingress);
    return admitted - MIN_OF(ended, admitted);
}

uint64_t stripe_refresh(struct stripe *stripe)
{
    struct run_queue *queue = &stripe->run_queue;
    uint64_t known = run_queue_known(queue);
    run_queue_refresh(queue, ingress_urgent_until(&stripe->ingress));
    if (HAS_STATS && run_queue_known(queue) > 0) {
        uint64_t head = run_queue_position(queue);
        bool holds_none = !stripe->direct && lane_table_count(&stripe->lanes) == 0 &&
                          run_queue_unordered_jobs(queue) == 0;
        timeline_note(&stripe->arrivals, holds_none ? head : 0, head + run_queue_known(queue),
                      timers_now_or_later(stripe->shared->timers));
    }
    return run_queue_known(queue) - known;
}

void stripes_date_jobs(struct shared *shared)
{
    for (struct stripe *stripe = shared->stripes; stripe < shared->stripes + shared->stripe_count;
         stripe++) {
        uint64_t published = counter_read(&stripe->ingress.queue.published);
        timeline_note(&stripe->arrivals, 0, published, timers_now(shared->timers));
    }
}

static uint64_t depth_of(struct stripe *stripe)
{
    return run_queue_unread_jobs(&stripe->run_queue) +
           run_queue_unordered_jobs(&stripe->run_queue) + lane_table_jobs(&stripe->lanes) -
           counters_ended_in_open_turns(&stripe->counters);
}

uint64_t stripe_depth(struct stripe *stripe)
{
    stripe_lock(stripe);
    uint64_t depth = depth_of(stripe);
    stripe_unlock(stripe);
    return depth;
}

void stripe_report(struct stripe *stripe, lnw_stats *stats)
{
    ingress_lock(&stripe->ingress);
    stripe_lock(stripe);
    uint64_t admitted = ingress_report(&stripe->ingress, stats);
    ingress_unlock(&stripe->ingress);
    uint64_t live = admitted - counters_report(&stripe->counters, stats);
    stats->jobs += live;
    stats->queued += MIN_OF(depth_of(stripe), live);
    stats->lanes += lane_table_count(&stripe->lanes);
    stripe_unlock(stripe);
}

/* A walk of a large stripe after each slice would take quadratic time. */
static bool is_small(const struct stripe *stripe)
{
    uint64_t dealt = lane_table_jobs(&stripe->lanes) + run_queue_unordered_jobs(&stripe->run_queue);
    return lane_table_count(&stripe->lanes) + dealt <= MOST_CHECKED;
}

void stripe_check(struct stripe *stripe)
{
    if (!CHECKING || !is_small(stripe))
        return;
    ASSERT_HELD(&stripe->lock);
    struct lane_table *table = &stripe->lanes;
    size_t lanes = 0;
    size_t jobs = 0;
    size_t flows = 0;
    size_t deadlines = 0;
    size_t stuck = 0;
    struct lane_cursor cursor;
    lane_cursor_open(table, &cursor);
    for (struct lane *lane; (lane = lane_cursor_next(table, &cursor)); lanes++) {
        lane_check(table, lane, run_queue_position(&stripe->run_queue));
        jobs += lane->flow.jobs;
        flows += flow_is_queued(&lane->flow) && !lane->is_urgent;
        stuck += lane->is_stuck;
        deadlines += list_is_linked(&lane->deadline.link);
    }
    lane_cursor_close(&cursor);
    run_queue_check(&stripe->run_queue, flows);
    ASSERT(lanes == lane_table_count(table) && jobs == lane_table_jobs(table));
    ASSERT(deadlines == stripe->deadlines.count && stuck == stripe->stuck_keys.count);
    ASSERT(lane_table_spares(table) > 0 || lanes > 0);
}
