/* A stripe as a whole: telling the worker pool about its work, its memory, and its statistics. */
#include "exec/stripe.h"

#include "exec/group.h"
#include "timer/timers.h"

#define MEMORY_PAUSE LNW_MS(5)
/* Between looks at an ingress whose submitter seems to have been preempted. */
#define SUBMITTER_PAUSE LNW_US(500)

enum { MOST_UNRECLAIMED = 1024, MOST_CHECKED = 512 };

bool stripe_init(struct stripe *stripe, struct shared *shared, unsigned index, uint64_t seed)
{
    stripe->shared = shared;
    stripe->mailbox.pool = &shared->worker_pools[index % shared->worker_pool_count];
    stripe->mailbox.stripe = index;
    stripe->lock.rank = RANK_STRIPE;
    atomic_init(&stripe->wake_at, LNW_NEVER);
    stripe->random = hash_of(seed + index);
    /* Each scheduler's tickets start elsewhere, so that one does not honour another's. */
    stripe->tickets = hash_of((uintptr_t)stripe) >> 16;
    list_init(&stripe->urgent);
    list_init(&stripe->interrupts);
    list_init(&stripe->turns);
    list_init(&stripe->flushes.waiting);
    ingress_init(&stripe->ingress);
    fair_queue_init(&stripe->fair);
    lane_table_init(&stripe->lanes, shared->pools[POOL_OF_LANES], shared->pools[POOL_OF_ENTRIES]);
    shared->admission.members[index] = (struct admission_member){
        &stripe->ingress.admission, &stripe->ended, &stripe->ended_unlocked, false};

    /* With one lane, a stripe can always run its next job. */
    void *lane = lnw_pool_get(shared->pools[POOL_OF_LANES]);
    if (!lane)
        return false;
    free_list_put(&stripe->lanes.free_lanes, lane);
    return queue_init(&stripe->ingress.queue, &stripe->jobs, shared->pools[POOL_OF_JOB_SEGMENTS]) &&
           queue_init(&stripe->due_timers_in, &stripe->due_timers,
                      shared->pools[POOL_OF_TIMER_SEGMENTS]);
}

static void free_garbage(struct stripe *stripe, struct garbage *garbage)
{
    lnw_pool **pools = stripe->shared->pools;
    garbage_free(garbage, pools[POOL_OF_EXTRAS], pools[POOL_OF_KEY_ENTRIES]);
}

static void discard_pokes(struct stripe *stripe, struct extras *poked)
{
    for (; poked; poked = poked->next_poked)
        if (extras_are_in_tables(poked))
            ingress_list_ended(&stripe->ingress, poked);
}

void stripe_destroy(struct stripe *stripe)
{
    struct garbage garbage = {NULL, NULL};
    if (!stripe->shared)
        return;
    /* Ended jobs may still refer to their groups, also those whose last poke was never read. */
    discard_pokes(stripe, stripe->poked);
    discard_pokes(stripe, mailbox_take(&stripe->mailbox));
    lock_acquire(&stripe->ingress.admission.lock);
    ingress_reclaim(&stripe->ingress, &garbage);
    lock_release(&stripe->ingress.admission.lock);
    free_garbage(stripe, &garbage);
    ingress_destroy(&stripe->ingress);
    lane_table_destroy(&stripe->lanes);
}

static void unlock_and_announce_ends(struct stripe *stripe)
{
    struct flush_mark *passed = stripe->flushes.passed;
    lnw_group *group = stripe->announced_group;
    struct garbage garbage = {stripe->freed_extras, NULL};
    stripe->flushes.passed = NULL;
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
        pool_wake_all_roles(stripe->mailbox.pool);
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
    struct worker_pool *pool = stripe->mailbox.pool;
    stripe_advertise(stripe);
    stripe->after_unlock |= AFTER_WAKE;
    /* The caller's effect may be seen, and the scheduler destroyed, before the rest is done. */
    in_flight_enter(&stripe->ingress.in_flight);
    stripe_unlock(stripe);
    /* A virtual wait that sleeps may now have a reason to move the clock. */
    if (stripe->shared->is_virtual)
        alarm_ring(pool->alarm);
    in_flight_leave(&stripe->ingress.in_flight);
}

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
lnw_ns stripe_wake_if_due(struct stripe *stripe, lnw_ns now)
{
    struct mailbox *mailbox = &stripe->mailbox;
    lnw_ns when = atomic_load_explicit(&stripe->wake_at, memory_order_seq_cst);
    if (when > now)
        return when;
    atomic_exchange_explicit(&stripe->wake_at, LNW_NEVER, memory_order_seq_cst);
    if (atomic_exchange_explicit(&stripe->lacks_memory, false, memory_order_seq_cst) ||
        atomic_load_explicit(&stripe->owed_jobs, memory_order_seq_cst) > 0)
        pool_mark_ready(mailbox->pool, WORK_TIMERS, mailbox->stripe);
    pool_mark_ready(mailbox->pool, WORK_NEW, mailbox->stripe);
    if (stripe_has_interruptible(stripe))
        event_signal(&stripe->shared->interrupts);
    return LNW_NEVER;
}

void stripe_starve(struct stripe *stripe)
{
    stripe->is_starved = true;
    atomic_store_explicit(&stripe->lacks_memory, true, memory_order_seq_cst);
    stripe_wake_by(stripe, time_add(timers_now(stripe->shared->timers), MEMORY_PAUSE));
}

static uint64_t unread_jobs(struct stripe *stripe)
{
    /* Each look at `published` takes the submitters' cache line from them. */
    uint64_t known = queue_known(&stripe->jobs);
    return known ? known : counter_read(&stripe->ingress.queue.published) - stripe->jobs.taken;
}

/* A mark that is there already is only read. Whoever removes it takes the lock afterwards. */
static void mark_ready(struct stripe *stripe, enum work_kind kind)
{
    if (!pool_is_ready(stripe->mailbox.pool, kind, stripe->mailbox.stripe))
        pool_mark_ready(stripe->mailbox.pool, kind, stripe->mailbox.stripe);
}

static void publish(_Atomic(uint64_t) *hint, uint64_t value)
{
    if (counter_read(hint) != value)
        atomic_store_explicit(hint, value, memory_order_relaxed);
}

static void advertise_jobs(struct stripe *stripe)
{
    struct mailbox *mailbox = &stripe->mailbox;
    uint64_t unread = stripe->is_starved ? 0 : unread_jobs(stripe);
    bool has_urgent = !list_is_empty(&stripe->urgent);
    bool is_slow = pace_is_slow(&stripe->pace[ROLE_JOBS]);
    bool has_backlog = fair_has_backlog(&stripe->fair);
    bool has_new = unread > 0 || has_urgent || fair_has_new(&stripe->fair) ||
                   (has_backlog && !is_slow) || stripe_has_pokes(stripe) ||
                   !list_is_empty(&stripe->interrupts);
    if (has_new && !stripe->poller[ROLE_JOBS])
        mark_ready(stripe, WORK_NEW);
    if (has_backlog && is_slow)
        mark_ready(stripe, WORK_BACKLOG);
    else if (pool_is_ready(mailbox->pool, WORK_BACKLOG, mailbox->stripe))
        pool_unmark(mailbox->pool, WORK_BACKLOG, mailbox->stripe);
    publish(&stripe->backlog[ROLE_JOBS],
            unread + stripe->fair.count + (stripe->unordered.last ? stripe->in_lines : 0));
    uint64_t urgent_until = counter_read(&stripe->ingress.urgent_until);
    publish(&stripe->urgent_served, has_urgent ? 0 : MIN_OF(stripe->jobs.taken, urgent_until));
}

void stripe_advertise(struct stripe *stripe)
{
    ASSERT_HELD(&stripe->lock);
    bool has_timers = stripe_has_timers(stripe);
    if (has_timers && !stripe->poller[ROLE_TIMERS])
        mark_ready(stripe, WORK_TIMERS);
    publish(&stripe->backlog[ROLE_TIMERS], queue_known(&stripe->due_timers));
    advertise_jobs(stripe);
    if (stripe->deadlines.count > 0)
        stripe_wake_by(stripe, calendar_next(&stripe->deadlines));
}

void stripe_listen(struct stripe *stripe)
{
    struct ingress *ingress = &stripe->ingress;
    if (!stripe->poller[ROLE_JOBS] && unread_jobs(stripe) == 0 &&
        (stripe->is_unsure || atomic_load_explicit(&ingress->notified, memory_order_relaxed))) {
        stripe->is_unsure = !ingress_rearm(ingress);
        /* A virtual clock may never get to a later look. */
        if (stripe->is_unsure && stripe->shared->is_virtual)
            mark_ready(stripe, WORK_NEW);
        else if (stripe->is_unsure && unread_jobs(stripe) == 0)
            stripe_wake_by(stripe, clock_now() + SUBMITTER_PAUSE);
    }
    stripe_advertise(stripe);
}

static void free_segments_relocking(struct stripe *stripe, struct queue_reader *reader)
{
    struct segment *surplus = queue_take_surplus(reader);
    if (!surplus)
        return;
    lock_release(&stripe->lock);
    queue_free_surplus(reader->writer, surplus);
    lock_acquire(&stripe->lock);
}

bool stripe_maintain_relocking(struct stripe *stripe)
{
    struct lane_table *lanes = &stripe->lanes;
    if (LIKELY(free_list_is_balanced(&lanes->free_lanes) &&
               free_list_is_balanced(&lanes->free_entries) && !lanes->by_key.resize_due &&
               !stripe->jobs.surplus && !stripe->due_timers.surplus))
        return true;
    if (stripe->after_unlock)
        stripe_relock(stripe);
    free_segments_relocking(stripe, &stripe->jobs);
    free_segments_relocking(stripe, &stripe->due_timers);
    if (lanes->by_key.resize_due)
        keymap_resize_relocking(&lanes->by_key, &stripe->lock);
    bool has_entries = free_list_balance_relocking(&lanes->free_entries, &stripe->lock);
    return free_list_balance_relocking(&lanes->free_lanes, &stripe->lock) && has_entries;
}

void stripe_reclaim_relocking(struct stripe *stripe)
{
    struct ingress *ingress = &stripe->ingress;
    struct garbage garbage = {NULL, NULL};
    if (ingress->ended_count == 0)
        return;
    bool is_idle = unread_jobs(stripe) == 0 && stripe->fair.count == 0;
    if (!is_idle && ingress->ended_count < MOST_UNRECLAIMED)
        return;
    ingress->ended_count = 0;
    stripe_unlock(stripe);
    if (lock_try(&ingress->admission.lock)) {
        ingress_reclaim(ingress, &garbage);
        while (is_idle && ingress_resize_relocking(ingress) && stripe_may_finish_resize(stripe))
            continue;
        lock_release(&ingress->admission.lock);
        free_garbage(stripe, &garbage);
    }
    lock_acquire(&stripe->lock);
}

struct lane *stripe_lane_of_run(struct run *run)
{
    struct stripe *stripe = run->stripe;
    ASSERT_HELD(&stripe->lock);
    if (!run->lane) {
        run->lane = lane_create(&stripe->lanes, run->key, run->is_unordered);
        run->lane->is_running = true;
        run->lane->runner = run->number;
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
    if (lane || stripe->lanes.free_lanes.count < 2)
        return lane;
    return lane_create(&stripe->lanes, key, unordered);
}

void stripe_add_flush_mark(struct stripe *stripe, struct flush_mark *mark)
{
    struct ingress *ingress = &stripe->ingress;
    lock_acquire(&ingress->admission.lock);
    lock_acquire(&stripe->lock);
    mark->lowest = -(int64_t)ingress->caller_runs;
    mark->highest = (int64_t)ingress->queue.written - 1;
    flush_add(&stripe->flushes, mark, stripe_live_jobs(stripe));
    lock_release(&ingress->admission.lock);
    stripe->after_unlock |= AFTER_ENDS;
    stripe_unlock(stripe);
}

void stripe_remove_flush_mark(struct stripe *stripe, struct flush_mark *mark)
{
    /* Acquire: pairs with flush_announce(). */
    for (unsigned round = 0; !atomic_load_explicit(&mark->is_free, memory_order_acquire);
         back_off(&round)) {
        lock_acquire(&stripe->lock);
        bool is_removed = flush_remove(&stripe->flushes, mark);
        stripe_unlock(stripe);
        if (is_removed)
            return;
    }
}

uint64_t stripe_live_jobs(struct stripe *stripe)
{
    uint64_t ended = counter_read(&stripe->ended) + counter_read(&stripe->ended_in_turns);
    uint64_t admitted = counter_read(&stripe->ingress.admission.admitted);
    return admitted - MIN_OF(ended, admitted);
}

void stripes_date_jobs(struct shared *shared)
{
    for (struct stripe *stripe = shared->stripes; stripe < shared->stripes + shared->stripe_count;
         stripe++) {
        uint64_t published = counter_read(&stripe->ingress.queue.published);
        timeline_note(&stripe->arrivals, 0, published, timers_now(shared->timers));
    }
}

static uint64_t ended_in_open_turns(struct stripe *stripe)
{
    uint64_t ended = 0;
    for (struct list *link = stripe->turns.next; link != &stripe->turns; link = link->next)
        ended += counter_read(&CONTAINER_OF(link, struct turn, link)->ended);
    return ended;
}

static uint64_t depth_of(struct stripe *stripe)
{
    uint64_t unread = counter_read(&stripe->ingress.queue.published) - stripe->jobs.taken;
    return unread - stripe->markers + stripe->in_lines - ended_in_open_turns(stripe);
}

uint64_t stripe_depth(struct stripe *stripe)
{
    lock_acquire(&stripe->lock);
    uint64_t depth = depth_of(stripe);
    lock_release(&stripe->lock);
    return depth;
}

void stripe_report(struct stripe *stripe, lnw_stats *stats)
{
    struct ingress *ingress = &stripe->ingress;
    lock_acquire(&ingress->admission.lock);
    lock_acquire(&stripe->lock);
    uint64_t admitted = counter_read(&ingress->admission.admitted) - ingress->closes;
    /* The ends of lnw_close_key() calls, which are no jobs to the user, count as undecided. */
    uint64_t ended = counter_read(&stripe->ended) + counter_read(&stripe->ended_in_turns) +
                     ended_in_open_turns(stripe) - stripe->ended_as[WHY_UNDECIDED];
    stats->accepted += admitted;
    stats->jobs += admitted - ended;
    uint64_t depth = depth_of(stripe);
    stats->queued += MIN_OF(depth, admitted - ended);
    stats->lanes += stripe->lanes.by_key.count;
    stats->retried += stripe->retried;
    stats->caller_runs += ingress->caller_runs;
    stats->skipped += counter_read(&ingress->skipped);
    stats->refused += counter_read(&ingress->refused);
    ends_report(ended, stripe->ended_as, stats);
    lock_release(&stripe->lock);
    lock_release(&ingress->admission.lock);
}

static uint64_t line_length(const struct line *line, uint32_t *urgent)
{
    uint64_t length = 0;
    for (const struct entry *entry = line_first(line); entry;
         entry = line_after(line, entry), length++) {
        ASSERT(entry == line->last || entry->job.position < entry->next->job.position);
        *urgent += record_is_urgent(&entry->job.record);
    }
    return length;
}

/* Returns the jobs in its line. */
static uint64_t check_lane(struct stripe *stripe, struct lane *lane)
{
    bool has_first = lane->first.record.task != NULL;
    bool is_in_run = lane->wait == WAIT_DEFERRED || lane->wait == WAIT_COMPLETED;
    uint32_t urgent = has_first && record_is_urgent(&lane->first.record);
    uint64_t length = line_length(&lane->jobs, &urgent);
    ASSERT(lane_find(&stripe->lanes, lane->node.key, lane->is_unordered) == lane);
    ASSERT(urgent == lane->urgent_jobs && length == lane->flow.backlog);
    ASSERT(is_in_run ? lane->is_running : has_first || lane->wait == WAIT_NOTHING);
    ASSERT(has_first || lane->interrupt == INTERRUPT_NONE);
    ASSERT(!flow_is_queued(&lane->flow) || (lane_head(lane) && lane->wait == WAIT_NOTHING));
    ASSERT(!lane->timers.last || lane->is_running || lane->has_listed_timers || lane->owes_job);
    ASSERT(lane->wait != WAIT_RETRY || lane->retry_at == LNW_NEVER ||
           (list_is_linked(&lane->deadline.link) && lane->deadline.time <= lane->retry_at));
    ASSERT(lane_head(lane) || lane->timers.last || lane->is_running || lane->is_paused ||
           lane->is_handed_back || lane->has_listed_timers ||
           stripe->jobs.taken < lane->cancelled_until);
    return length;
}

void stripe_check(struct stripe *stripe)
{
    /* A walk of a large stripe after each slice would take quadratic time. */
    if (!CHECKING || stripe->lanes.by_key.count + stripe->in_lines > MOST_CHECKED)
        return;
    ASSERT_HELD(&stripe->lock);
    uint32_t urgent = 0;
    uint64_t in_lines = line_length(&stripe->unordered, &urgent);
    size_t lanes = 0;
    size_t flows = flow_is_queued(&stripe->unordered_flow);
    size_t deadlines = 0;
    for (struct list *link = stripe->lanes.all.next; link != &stripe->lanes.all;
         link = link->next) {
        struct lane *lane = CONTAINER_OF(link, struct lane, all);
        in_lines += check_lane(stripe, lane);
        lanes++;
        flows += flow_is_queued(&lane->flow) && !lane->is_urgent;
        deadlines += list_is_linked(&lane->deadline.link);
    }
    ASSERT(lanes == stripe->lanes.by_key.count && in_lines == stripe->in_lines);
    ASSERT(flows == stripe->fair.count && deadlines == stripe->deadlines.count);
    ASSERT(stripe->lanes.free_lanes.count > 0 || lanes > 0);
}
