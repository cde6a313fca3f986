/* The worker's loop: pick under the stripe's lock, perform without it, settle under it again. */
#include "exec/serve.h"

#include "exec/flush.h"

enum {
    JOB_TURNS = 8,      /* between two turns of timers, so that neither starves the other */
    LANE_TURNS = 2,     /* for each of the queue's, so that a lane shrinks under a steady stream */
    URGENT_STREAK = 64, /* then one ordinary job goes */
    MOST_CHORES = 256,  /* records moved aside in one hold of the lock */
    TIMER_PREFETCH = 6
};

FAST_PATH void go_direct(struct stripe *stripe, struct run *run)
{
    stripe->direct = run;
    run->lane = NULL;
}

FAST_PATH void load_direct_job(struct stripe *stripe, struct run *run, const struct job *job)
{
    run_load_job(run, job, 0, stripe->discarding ? LNW_END_SHUTDOWN : WHY_UNDECIDED);
    go_direct(stripe, run);
}

/* The record stays at the head of its queue. Lanes still run, and free what it needs. */
static SLOW_PATH bool starve(struct stripe *stripe)
{
    stripe->starved = true;
    stripe_starve(stripe);
    return false;
}

static void wake_lane(struct stripe *stripe, void *wakeup)
{
    const struct timekeeper *keeper = &stripe->exec->timekeeper;
    struct lane *lane = keeper->take_wakeup(keeper->self, wakeup);
    if (lane) {
        hold_end_retry(stripe, lane);
        lane_review(stripe, lane);
    }
}

static void pop_fired(struct stripe *stripe)
{
    const struct record *ahead = queue_peek_ahead(&stripe->fired, sizeof *ahead, TIMER_PREFETCH);
    if (ahead)
        prefetch_to_write(ahead->arg);
    queue_pop(&stripe->fired, sizeof *ahead);
    if (queue_known(&stripe->fired) == 0)
        stripe->job_turns = JOB_TURNS;
}

static bool pick_timer(struct stripe *stripe, struct run *run)
{
    if (!list_is_empty(&stripe->timed)) {
        lane_take(stripe, &stripe->timed, run);
        return true;
    }
    if (queue_known(&stripe->fired) == 0)
        queue_refresh(&stripe->fired);
    /* No bound on the chores: a timer further on must not wait for jobs meanwhile. */
    while (queue_known(&stripe->fired) > 0) {
        const struct record *timer = queue_peek(&stripe->fired);
        struct lane *lane = timer->task ? lane_find(stripe, timer->key, false) : NULL;
        if (!timer->task) {
            wake_lane(stripe, timer->arg);
        } else if (lane && lane->running) {
            if (!lane_add_timer(stripe, lane, timer))
                return starve(stripe);
        } else {
            if (lane)
                lane_occupy(stripe, lane, run);
            else if (!stripe
                          ->direct) /* even with no spare, or wake-ups behind it could free none */
                go_direct(stripe, run);
            else
                return starve(stripe);
            run_load_timer(run, timer);
            pop_fired(stripe);
            return true;
        }
        pop_fired(stripe);
    }
    return false;
}

/* Takes the head of the queue into its key's lane, or disposes of a marker. */
static SLOW_PATH bool set_aside(struct stripe *stripe, struct lane *lane, const struct job *job)
{
    bool is_marker = !job->record.task;
    if (!is_marker && !(lane && lane_add_job(stripe, lane, job)))
        return starve(stripe);
    queue_pop(&stripe->jobs, sizeof job->record);
    if (is_marker) {
        stripe->markers--;
        lane_review(stripe, lane);
    }
    return true;
}

FAST_PATH struct job peek_job(struct stripe *stripe)
{
    const struct record *record = queue_peek(&stripe->jobs);
    return (struct job){*record, (int64_t)stripe->jobs.taken};
}

/* Deals the queue into lanes as far as the latest urgent job, whose lane then goes first. */
static SLOW_PATH bool deal(struct stripe *stripe)
{
    for (unsigned chores = 0; chores < MOST_CHORES; chores++) {
        if (stripe->jobs.taken >= stripe->deal_until)
            return true;
        struct job job = peek_job(stripe);
        if (!set_aside(stripe, lane_open(stripe, job.record.key, record_is_unordered(&job.record)),
                       &job)) {
            stripe->deal_until = 0;
            return true;
        }
    }
    return false;
}

FAST_PATH bool pick_queued_job(struct stripe *stripe, struct run *run)
{
    for (unsigned chores = 0; chores < MOST_CHORES && queue_known(&stripe->jobs) > 0; chores++) {
        struct job job = peek_job(stripe);
        struct lane *lane = NULL;
        if (stripe->lanes.count > 0 && !record_is_unordered(&job.record))
            lane = lane_find(stripe, job.record.key, false);
        if (LIKELY(!lane && stripe->spare && !stripe->direct)) {
            queue_pop(&stripe->jobs, sizeof job.record);
            load_direct_job(stripe, run, &job);
            return true;
        }
        /* Past a lane that could run, filling it further would only keep it from retiring. */
        bool lane_can_run = lane && list_is_linked(&lane->link);
        if (!set_aside(stripe, lane, &job) || lane_can_run)
            break;
    }
    return false;
}

/* Urgent lanes first; then ready lanes, which take turns with the queue. */
static SLOW_PATH bool pick_lane_job(struct stripe *stripe, struct run *run)
{
    if (!list_is_empty(&stripe->urgent) && stripe->urgent_streak++ < URGENT_STREAK) {
        lane_take(stripe, &stripe->urgent, run);
        return true;
    }
    stripe->urgent_streak = 0;
    if (stripe->lane_turns == 0 || list_is_empty(&stripe->ready)) {
        stripe->lane_turns = LANE_TURNS;
        if (pick_queued_job(stripe, run))
            return true;
    }
    stripe->lane_turns--;
    struct list *list = list_is_empty(&stripe->ready) ? &stripe->urgent : &stripe->ready;
    if (list_is_empty(list))
        return false;
    lane_take(stripe, list, run);
    return true;
}

FAST_PATH bool pick_job(struct stripe *stripe, struct run *run)
{
    if (UNLIKELY(stripe->jobs.taken < stripe->deal_until) && !deal(stripe))
        return false;
    return UNLIKELY(stripe->lane_work > 0) ? pick_lane_job(stripe, run)
                                           : pick_queued_job(stripe, run);
}

FAST_PATH bool timers_may_wait(const struct stripe *stripe)
{
    return !list_is_empty(&stripe->timed) ||
           atomic_load_explicit(&stripe->fired_in.published, memory_order_relaxed) !=
               stripe->fired.taken;
}

FAST_PATH bool pick(struct stripe *stripe, struct run *run)
{
    lane_prepare_direct(stripe);
    if (stripe->job_turns > 0)
        stripe->job_turns--;
    else if (timers_may_wait(stripe) && pick_timer(stripe, run))
        return true;
    if (LIKELY(pick_job(stripe, run)))
        return true;
    stripe->job_turns = 0;
    return pick_timer(stripe, run);
}

FAST_PATH void perform_job(struct stripe *stripe, struct run *run)
{
    struct rider *rider = run->work.rider;
    void *context = NULL;
    if (UNLIKELY(rider)) {
        lnw_why fate = rider_taken(stripe, rider);
        if (run->why == WHY_UNDECIDED)
            run->why = fate;
        context = rider->context;
    }
    if (LIKELY(run->why == WHY_UNDECIDED)) {
        run->result = run_attempt(run, &run->attempts, run->work.arg, context);
        /* Any other outcome involves the key's lane, and so needs the lock. */
        if (UNLIKELY(run->result != LNW_DONE || run->deferred))
            return;
        run->why = LNW_END_DONE;
    }
    if (UNLIKELY(rider))
        rider_decided(stripe, rider);
    run->released = run_release(run, run->why, run->attempts, run->work.arg, context);
    if (UNLIKELY(rider) && run->released)
        rider_released(stripe, rider);
}

/* Lets go of the lock to wake them, or a woken thread would spin on it. */
static SLOW_PATH void tell_observers(struct stripe *stripe, int64_t position)
{
    struct exec *exec = stripe->exec;
    bool room_wanted = stripe->room_wanted;
    bool progress = flush_note_end(stripe, position);
    if (atomic_load_explicit(&exec->stopping, memory_order_relaxed)) {
        lock_acquire(&stripe->gate.lock);
        progress |=
            stripe->gate.admitted == atomic_load_explicit(&stripe->ended, memory_order_relaxed);
        lock_release(&stripe->gate.lock);
    }
    if (!room_wanted && !progress)
        return;
    stripe->room_wanted = false;
    stripe_update_observed(stripe);
    lock_release(&stripe->lock);
    if (room_wanted)
        event_signal(&exec->room.freed);
    if (progress)
        event_signal(&exec->progress);
    lock_acquire(&stripe->lock);
}

FAST_PATH void count_end(struct stripe *stripe, struct run *run)
{
    quota_count_end(&stripe->ended);
    if (UNLIKELY(run->why != LNW_END_DONE))
        stripe->ended_as[run->why]++;
    if (UNLIKELY(run->work.rider))
        rider_finish(stripe, run->work.rider, &(lnw_end){run->call.key, run->why, run->attempts},
                     run->work.arg);
    if (UNLIKELY(stripe->observed))
        tell_observers(stripe, run->position);
}

FAST_PATH void settle(struct stripe *stripe, struct run *run)
{
    if (UNLIKELY(!run->is_timer && !run->released))
        hold_job(run);
    if (LIKELY(!run->lane)) {
        stripe->direct = NULL;
    } else {
        run->lane->running = false;
        lane_review(stripe, run->lane);
    }
    if (!run->is_timer && LIKELY(run->released))
        count_end(stripe, run);
}

FAST_PATH void mark_step(struct run *run)
{
    /* Release: a watcher that reads an odd step also sees which stripe it was taken on. */
    atomic_store_explicit(&run->step, atomic_load_explicit(&run->step, memory_order_relaxed) + 1,
                          memory_order_release);
}

FAST_PATH void serve_picked(struct stripe *stripe, struct run *run)
{
    stripe->started++;
    mark_step(run);
    lock_release(&stripe->lock);
    run->call.key = run->unordered ? 0 : run->work.key;
    if (run->is_timer)
        stripe->exec->timekeeper.run(stripe->exec->timekeeper.self, run);
    else
        perform_job(stripe, run);
    lock_acquire(&stripe->lock);
    mark_step(run);
    settle(stripe, run);
}

static void refresh(struct stripe *stripe)
{
    stripe->starved = false;
    if (UNLIKELY(atomic_load_explicit(&stripe->retry_starved, memory_order_relaxed))) {
        atomic_store_explicit(&stripe->retry_starved, false, memory_order_relaxed);
        if (stripe->unarmed > 0)
            lane_review_all(stripe);
    }
    queue_refresh(&stripe->jobs);
    /* Written before its job was published, so the job may be one that is not known yet. */
    uint64_t urgent_until = atomic_load_explicit(&stripe->urgent_until, memory_order_relaxed);
    stripe->deal_until = MIN_OF(urgent_until, stripe->jobs.known);
}

unsigned serve_slice(struct run *run, unsigned most)
{
    struct stripe *stripe = run->stripe;
    uint64_t looks = stripe->looks;
    unsigned served = 0;
    refresh(stripe);
    while (served < most && run->budget > 0 && stripe->looks == looks && pick(stripe, run)) {
        serve_picked(stripe, run);
        served++;
    }
    return served;
}

bool serve_is_free(struct stripe *stripe, lnw_key key, bool unordered)
{
    lane_prepare_direct(stripe);
    return stripe->spare && (unordered || !lane_find(stripe, key, false));
}

void serve_on_caller(struct run *run, const struct job *job)
{
    load_direct_job(run->stripe, run, job);
    serve_picked(run->stripe, run);
}
