/* The calls that change a key's lane from outside. */
#include "exec/key_control.h"

#include "exec/key_state.h"
#include "timer/timers.h"

/* A ticket's id: a serial number, whether the job is unordered, and its stripe. */
enum { TICKET_UNORDERED = LNW_WORKERS_MAX, TICKET_SERIAL = 2 * TICKET_UNORDERED };

lnw_ticket key_defer(struct run *run)
{
    struct stripe *stripe = run->stripe;
    if (run->ticket.id)
        return run->ticket;
    lock_acquire(&stripe->lock);
    struct lane *lane = stripe_lane_of_run(run);
    lane->wait = WAIT_DEFERRED;
    lane->ticket = ++stripe->tickets * TICKET_SERIAL + (run->is_unordered ? TICKET_UNORDERED : 0) +
                   stripe->mailbox.stripe;
    run->ticket = (lnw_ticket){run->key, lane->ticket};
    stripe_unlock(stripe);
    return run->ticket;
}

bool key_is_interrupted(struct run *run)
{
    struct stripe *stripe = run->stripe;
    lock_acquire(&stripe->lock);
    lnw_why why = key_abort_reason(stripe, run->lane, &run->job);
    stripe_unlock(stripe);
    if (why == WHY_UNDECIDED && phase_of(stripe->shared) != PHASE_RUNNING)
        why = LNW_END_SHUTDOWN;
    if (run->progress.told == WHY_UNDECIDED)
        run->progress.told = (uint8_t)why;
    return why != WHY_UNDECIDED ||
           (run->job.record.task->timeout && timers_now(stripe->shared->timers) >= run->timeout_at);
}

lnw_status key_complete(struct shared *shared, lnw_ticket ticket, lnw_next result)
{
    unsigned index = ticket.id % TICKET_UNORDERED;
    if (index >= shared->stripe_count)
        return LNW_ESTALE;
    struct stripe *stripe = &shared->stripes[index];
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_find(&stripe->lanes, ticket.key, ticket.id & TICKET_UNORDERED);
    bool is_valid = lane && (lane->wait == WAIT_DEFERRED || lane->wait == WAIT_PENDING) &&
                    lane->ticket == ticket.id;
    if (is_valid && lane->wait == WAIT_DEFERRED) {
        lane->wait = WAIT_COMPLETED;
        lane->completion = result;
    } else if (is_valid) {
        key_conclude(stripe, lane, result);
        key_review(stripe, lane);
    }
    stripe_leave(stripe);
    return is_valid ? LNW_OK : LNW_ESTALE;
}

/* Returns the key's lane with the stripe locked, or NULL if out of memory. */
static struct lane *lock_lane(struct stripe *stripe, lnw_key key)
{
    lock_acquire(&stripe->lock);
    for (;;) {
        bool has_memory = stripe_maintain_relocking(stripe);
        struct lane *lane = stripe_open_lane(stripe, key, false);
        if (lane)
            return lane;
        if (!has_memory) {
            stripe_leave(stripe);
            return NULL;
        }
    }
}

/* As lock_lane(), but the ingress is locked too, with a slot reserved. */
static struct lane *lock_lane_and_ingress(struct stripe *stripe, lnw_key key)
{
    struct ingress *ingress = &stripe->ingress;
    for (;;) {
        lock_acquire(&stripe->lock);
        bool has_memory = stripe_maintain_relocking(stripe);
        stripe_unlock(stripe);
        lock_acquire(&ingress->admission.lock);
        if (!queue_reserve(&ingress->queue)) {
            lock_release(&ingress->admission.lock);
            if (!queue_refill(&ingress->queue))
                return NULL;
            continue;
        }
        lock_acquire(&stripe->lock);
        struct lane *lane = stripe_open_lane(stripe, key, false);
        if (lane)
            return lane;
        lock_release(&ingress->admission.lock);
        stripe_unlock(stripe);
        if (!has_memory)
            return NULL;
    }
}

/* The key's queued jobs are not searched for. They meet the lane as they come up, and the record
 * behind them lets it go. This lets go of both locks. */
static void cancel_up_to(struct stripe *stripe, struct lane *lane, struct record record)
{
    struct ingress *ingress = &stripe->ingress;
    ingress_note_cancel(ingress, record.key);
    *(struct record *)queue_push(&ingress->queue, sizeof record) = record;
    queue_publish(&ingress->queue);
    lane->cancelled_until = ingress->queue.written;
    lock_release(&ingress->admission.lock);
    key_end_turn(lane);
    key_review(stripe, lane);
    stripe_leave(stripe);
}

lnw_status key_cancel_jobs(struct shared *shared, lnw_key key)
{
    struct stripe *stripe = stripe_of(shared, key);
    struct lane *lane = lock_lane_and_ingress(stripe, key);
    if (!lane)
        return LNW_ENOMEM;
    stripe->markers++;
    cancel_up_to(stripe, lane, (struct record){.key = key});
    return LNW_OK;
}

/* A close is a job that is only released, once a barrier has come through behind the timers. */

static void call_last(const lnw_end *end, void *close)
{
    const struct extras *extras = close;
    (void)end;
    extras->last(extras->last_arg);
}

/* Whichever of the barrier and a close that failed comes second frees the extras. */
static void settle_barrier(struct extras *extras, enum barrier outcome)
{
    lnw_pool *pool = extras->own_pool;
    /* Acq_rel: the other's last use comes before the free. */
    if (atomic_exchange_explicit(&extras->barrier, (uint8_t)outcome, memory_order_acq_rel) !=
        BARRIER_AHEAD)
        lnw_pool_put(pool, extras);
}

/* The key's lane is reviewed after this, as after any of its callbacks. */
static void pass_barrier(const lnw_end *end, void *extras)
{
    (void)end;
    settle_barrier(extras, BARRIER_PASSED);
}

static const lnw_task close_task = {.name = "closing a key", .release = call_last};
static const lnw_task barrier_task = {.name = "closing a key", .release = pass_barrier};

lnw_status key_close(struct shared *shared, lnw_key key, void (*last)(void *), void *arg)
{
    struct stripe *stripe = stripe_of(shared, key);
    struct extras *extras = lnw_pool_get(shared->pools[POOL_OF_EXTRAS]);
    if (!extras)
        return LNW_ENOMEM;
    extras_init(extras);
    extras->closes_key = true;
    /* Or a job could keep a drain alive by submitting itself from its close. */
    extras->drain_depth = run_drain_depth(run_of_sched(shared->sched));
    extras->allowance = &shared->closes;
    extras->last = last;
    extras->last_arg = arg;
    extras->own_pool = shared->pools[POOL_OF_EXTRAS];
    if (timers_arm_barrier(shared->timers, key, &barrier_task, extras) != LNW_OK) {
        lnw_pool_put(shared->pools[POOL_OF_EXTRAS], extras);
        return LNW_ENOMEM;
    }
    struct lane *lane = lock_lane_and_ingress(stripe, key);
    if (!lane) {
        settle_barrier(extras, BARRIER_UNWANTED);
        return LNW_ENOMEM;
    }
    atomic_fetch_add_explicit(&shared->closes, 1, memory_order_relaxed);
    stripe->ingress.closes++;
    stripe->ingress.admission.allowed++;
    admission_take_credit(&stripe->ingress.admission);
    lane->is_paused = false;
    key_recover(stripe, lane);
    cancel_up_to(stripe, lane, (struct record){key, &close_task, extras, extras});
    return LNW_OK;
}

lnw_status key_pause(struct shared *shared, lnw_key key)
{
    /* During a drain it still counts, so that a job that fails then is not overtaken. */
    if (phase_of(shared) == PHASE_DISCARDING ||
        atomic_load_explicit(&shared->jobs_are_finished, memory_order_relaxed))
        return LNW_ESTOPPED;
    struct stripe *stripe = stripe_of(shared, key);
    struct lane *lane = lock_lane(stripe, key);
    if (!lane)
        return LNW_ENOMEM;
    lane->is_paused = true;
    lane_set_stuck(&stripe->lanes, lane, true);
    key_end_turn(lane);
    key_review(stripe, lane);
    stripe_leave(stripe);
    return LNW_OK;
}

void key_resume(struct shared *shared, lnw_key key)
{
    struct stripe *stripe = stripe_of(shared, key);
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_find(&stripe->lanes, key, false);
    if (lane && lane->is_paused) {
        lane->is_paused = false;
        if (lane->wait == WAIT_NOTHING)
            key_recover(stripe, lane);
        key_review(stripe, lane);
    }
    stripe_leave(stripe);
}

void key_retry_now(struct shared *shared, lnw_key key)
{
    struct stripe *stripe = stripe_of(shared, key);
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_find(&stripe->lanes, key, false);
    if (lane && lane->wait == WAIT_RETRY) {
        lane->wait = WAIT_NOTHING;
        key_review(stripe, lane);
    }
    stripe_leave(stripe);
}

bool key_is_stuck(struct stripe *stripe, lnw_key key)
{
    if (!lane_may_be_stuck(&stripe->lanes, key))
        return false;
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_find(&stripe->lanes, key, false);
    bool is_stuck = lane && lane->is_stuck;
    if (is_stuck)
        lane->wants_room = true;
    lock_release(&stripe->lock);
    return is_stuck;
}

void keys_review(struct shared *shared)
{
    for (unsigned i = 0; i < shared->stripe_count; i++) {
        struct stripe *stripe = &shared->stripes[i];
        lock_acquire(&stripe->lock);
        key_review_all_relocking(stripe);
        stripe_leave(stripe);
    }
}

void keys_check_finished(struct shared *shared)
{
    /* Acq_rel: of two threads that end the last jobs at once, the second sees both ends. */
    atomic_fetch_add_explicit(&shared->finish_checks, 1, memory_order_acq_rel);
    if (!admission_is_finished(&shared->admission))
        return;
    if (!atomic_exchange_explicit(&shared->jobs_are_finished, true, memory_order_relaxed)) {
        keys_review(shared);
        timers_stop(shared->timers);
    }
    event_signal(&shared->progress);
}
