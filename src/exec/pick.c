/* The order in which a stripe's timers, lanes and queue take turns. */
#include "exec/pick.h"

enum {
    JOB_TURNS = 8,      /* between two turns of timers, so that neither starves the other */
    LANE_TURNS = 2,     /* for each of the queue's, so that a lane shrinks under a steady stream */
    URGENT_STREAK = 64, /* then one ordinary job goes */
    MOST_CHORES = 256,  /* records moved aside in one hold of the lock */
    PREFETCH_DISTANCE = 16 /* records */
};

/* The record stays at the head of its queue. Lanes still run, and free what it needs. */
static bool starve(struct stripe *stripe)
{
    stripe->starved = true;
    stripe_starve(stripe);
    return false;
}

static void pop_fired(struct stripe *stripe)
{
    const struct record *ahead = queue_peek_ahead(&stripe->fired, sizeof *ahead, PREFETCH_DISTANCE);
    if (ahead)
        lnw_prefetch_to_write(ahead->arg);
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
        struct lane *lane = lane_find(stripe, timer->key, false);
        if (lane && lane->running) {
            if (!lane_add_timer(stripe, lane, timer))
                return starve(stripe);
        } else {
            if (lane)
                lane_occupy(stripe, lane, run);
            else if (!stripe
                          ->direct) /* even with no spare, or wake-ups behind it could free none */
                pick_direct(stripe, run);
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
static bool set_aside(struct stripe *stripe, struct lane *lane, const struct job *job)
{
    bool is_marker = !job->record.task;
    if (!lane || (!is_marker && !lane_add_job(stripe, lane, job)))
        return starve(stripe);
    queue_pop(&stripe->jobs, sizeof job->record);
    if (is_marker) {
        stripe->markers--;
        lane_review(stripe, lane);
    }
    return true;
}

static struct job peek_job(struct stripe *stripe)
{
    struct job job = {*(const struct record *)queue_peek(&stripe->jobs),
                      (int64_t)stripe->jobs.taken};
    const struct record *ahead = queue_peek_ahead(&stripe->jobs, sizeof *ahead, PREFETCH_DISTANCE);
    /* Not the shared rider, which this would take out of every other core's cache. */
    if (ahead && ahead->rider && ahead->rider != &rider_of_unordered)
        lnw_prefetch_to_write(ahead->rider);
    return job;
}

/* Deals the queue into lanes as far as the latest urgent job, whose lane then goes first. */
static bool deal(struct stripe *stripe)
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

static bool pick_queued_job(struct stripe *stripe, struct run *run)
{
    for (unsigned chores = 0; chores < MOST_CHORES && queue_known(&stripe->jobs) > 0; chores++) {
        struct job job = peek_job(stripe);
        struct lane *lane = NULL;
        if (stripe->lanes.count > 0 && !record_is_unordered(&job.record))
            lane = lane_find(stripe, job.record.key, false);
        if (LIKELY(!lane && stripe->spare && !stripe->direct)) {
            pick_head(stripe, run, &job.record);
            pick_note_fresh(stripe, run);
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
static bool pick_lane_job(struct stripe *stripe, struct run *run)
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

static bool pick_job(struct stripe *stripe, struct run *run)
{
    if (UNLIKELY(stripe->jobs.taken < stripe->deal_until) && !deal(stripe))
        return false;
    return UNLIKELY(stripe->lane_work > 0) ? pick_lane_job(stripe, run)
                                           : pick_queued_job(stripe, run);
}

static bool timers_may_wait(const struct stripe *stripe)
{
    return !list_is_empty(&stripe->timed) ||
           atomic_load_explicit(&stripe->fired_in.published, memory_order_relaxed) !=
               stripe->fired.taken;
}

bool pick(struct stripe *stripe, struct run *run)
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
