/* The worker's loop: pick under the stripe's lock, perform without it, settle under it again. */
#include "exec/serve.h"

#include "exec/flush.h"
#include "exec/pick.h"
#include "exec/run_timer.h"

/* How a job's turn went. */
struct turn {
    uint32_t attempts;
    lnw_why why;
    lnw_next result;
};

FAST_PATH void mark_step(struct run *run)
{
    /* Release: a watcher that reads an odd step also sees which stripe it was taken on. */
    atomic_store_explicit(&run->step, atomic_load_explicit(&run->step, memory_order_relaxed) + 1,
                          memory_order_release);
}

FAST_PATH void step_out(struct stripe *stripe, struct run *run, lnw_key key)
{
    run->call.key = key;
    stripe->started++;
    mark_step(run);
    lock_release(&stripe->lock);
}

/* The step comes first, or a wait for the lock would look like a blocked callback. */
FAST_PATH void step_in(struct stripe *stripe, struct run *run)
{
    mark_step(run);
    lock_acquire(&stripe->lock);
}

FAST_PATH void free_key(struct stripe *stripe, struct run *run)
{
    if (LIKELY(!run->lane)) {
        stripe->direct = NULL;
    } else {
        run->lane->running = false;
        lane_review(stripe, run->lane);
    }
}

/* Makes the job's attempt and its release, as far as they need no lock. True once it is released.
 */
FAST_PATH bool perform(struct stripe *stripe, struct run *run, struct record job, struct turn *turn)
{
    struct callee callee = {job.task, job.arg, job.rider != NULL,
                            job.rider ? job.rider->context : NULL};
    lnw_why fate = job.rider ? rider_taken(stripe, job.rider) : WHY_UNDECIDED;
    if (turn->why == WHY_UNDECIDED)
        turn->why = fate;
    if (turn->why == WHY_UNDECIDED) {
        turn->result = run_attempt(run, callee, &turn->attempts);
        if (UNLIKELY(turn->result != LNW_DONE || run->deferred))
            return false;
        turn->why = LNW_END_DONE;
    }
    if (job.rider)
        rider_decided(job.rider);
    bool released = run_release(run, callee, turn->why, turn->attempts);
    if (job.rider && released)
        context_drop(run->hooks, callee.context);
    return released;
}

/* Lets go of the lock to wake them, or a woken thread would spin on it. */
static SLOW_PATH void tell_observers(struct stripe *stripe, int64_t position)
{
    struct exec *exec = stripe->exec;
    bool room_wanted = stripe->room_wanted;
    bool progress = flush_note_end(stripe, position);
    if (atomic_load_explicit(&exec->stopping, memory_order_relaxed)) {
        lock_acquire(&stripe->gate.lock);
        progress |= counter_read(&stripe->gate.admitted) ==
                    atomic_load_explicit(&stripe->ended, memory_order_relaxed);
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

FAST_PATH void serve_job(struct stripe *stripe, struct run *run, struct record job,
                         struct turn turn)
{
    step_out(stripe, run, record_is_unordered(&job) ? 0 : job.key);
    bool released = perform(stripe, run, job, &turn);
    step_in(stripe, run);
    if (UNLIKELY(!released))
        hold_job(run, turn.attempts, turn.why, turn.result);
    free_key(stripe, run);
    if (UNLIKELY(!released))
        return;
    if (turn.why != LNW_END_DONE)
        stripe->ended_as[turn.why]++;
    if (job.rider)
        rider_finish(stripe, job.rider, &(lnw_end){run->call.key, turn.why, turn.attempts},
                     job.arg);
    else
        admission_count_end(&stripe->ended);
    if (UNLIKELY(stripe->observed))
        tell_observers(stripe, run->position);
}

static void serve_timer(struct stripe *stripe, struct run *run)
{
    step_out(stripe, run, run->work.key);
    bool is_over = run_timer(run, stripe->exec->timers, run->work.arg);
    step_in(stripe, run);
    if (!is_over)
        stripe->put_off = run->work;
    free_key(stripe, run);
}

static SLOW_PATH void serve_picked(struct stripe *stripe, struct run *run)
{
    if (run->is_timer)
        serve_timer(stripe, run);
    else
        serve_job(stripe, run, run->work, (struct turn){run->attempts, run->why, LNW_DONE});
}

FAST_PATH bool serve_next(struct stripe *stripe, struct run *run)
{
    const struct record *head = pick_uncontested(stripe);
    if (LIKELY(head)) {
        /* Spelt out, so that the compiler drops what only other jobs need. */
        struct record job = {head->key, head->task, head->arg, NULL};
        pick_head(stripe, run, &job);
        serve_job(stripe, run, job, (struct turn){0, WHY_UNDECIDED, LNW_DONE});
        return true;
    }
    if (!pick(stripe, run))
        return false;
    serve_picked(stripe, run);
    return true;
}

static void refresh(struct stripe *stripe, unsigned most)
{
    while (stripe->lanes.resize_due)
        keymap_resize_relocking(&stripe->lanes, &stripe->lock);
    queue_free_surplus(&stripe->jobs_in, queue_take_surplus(&stripe->jobs));
    queue_free_surplus(&stripe->fired_in, queue_take_surplus(&stripe->fired));
    stripe->starved = false;
    if (UNLIKELY(atomic_load_explicit(&stripe->retry_starved, memory_order_relaxed))) {
        atomic_store_explicit(&stripe->retry_starved, false, memory_order_relaxed);
        if (stripe->retrying > 0)
            lane_review_all(stripe);
    }
    uint64_t urgent_until = atomic_load_explicit(&stripe->urgent_until, memory_order_relaxed);
    /* Each refresh takes the submitters' cache line from them. */
    if (queue_known(&stripe->jobs) < most || urgent_until > stripe->jobs.known)
        queue_refresh(&stripe->jobs);
    /* It was written before its job was published, so that job may still be unknown. */
    stripe->deal_until = MIN_OF(urgent_until, stripe->jobs.known);
}

unsigned serve_slice(struct run *run, unsigned most)
{
    struct stripe *stripe = run->stripe;
    uint64_t looks = stripe->looks;
    unsigned served = 0;
    run->clock_reuses = 0;
    refresh(stripe, most);
    if (stripe->put_off.task && run->budget > 0) {
        run_load_timer(run, &stripe->put_off);
        stripe->put_off.task = NULL;
        pick_direct(stripe, run);
        serve_timer(stripe, run);
        served++;
    }
    while (served < most && run->budget > 0 && stripe->looks == looks && serve_next(stripe, run))
        served++;
    return served;
}

bool serve_is_free(struct stripe *stripe, lnw_key key, bool unordered)
{
    lane_prepare_direct(stripe);
    return stripe->spare && (unordered || !lane_find(stripe, key, false));
}

void serve_on_caller(struct run *run, const struct job *job)
{
    run_load_job(run, &job->record, job->position);
    pick_direct(run->stripe, run);
    pick_note_fresh(run->stripe, run);
    serve_picked(run->stripe, run);
}
