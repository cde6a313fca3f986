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
    stripe_lock(stripe);
    uint64_t id = stripe_next_ticket(stripe) * TICKET_SERIAL +
                  (record_is_unordered(&run->job.record) ? TICKET_UNORDERED : 0) +
                  stripe_index(stripe);
    key_set_deferred(stripe_lane_of_run(run), id);
    run->ticket = (lnw_ticket){run->job.record.key, id};
    stripe_unlock(stripe);
    return run->ticket;
}

bool key_is_interrupted(struct run *run)
{
    struct stripe *stripe = run->stripe;
    stripe_lock(stripe);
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
    stripe_lock(stripe);
    struct lane *lane = lane_find(&stripe->lanes, ticket.key, ticket.id & TICKET_UNORDERED);
    bool is_valid = lane && key_set_completed(stripe, lane, ticket.id, result);
    stripe_leave(stripe);
    return is_valid ? LNW_OK : LNW_ESTALE;
}

/* Returns the key's lane with the stripe locked, or NULL if out of memory. */
static struct lane *lock_lane(struct stripe *stripe, lnw_key key)
{
    stripe_lock(stripe);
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
        stripe_lock(stripe);
        bool has_memory = stripe_maintain_relocking(stripe);
        stripe_unlock(stripe);
        ingress_lock(ingress);
        if (!ingress_reserve(ingress)) {
            ingress_unlock(ingress);
            if (!ingress_refill(ingress))
                return NULL;
            continue;
        }
        stripe_lock(stripe);
        struct lane *lane = stripe_open_lane(stripe, key, false);
        if (lane)
            return lane;
        ingress_unlock(ingress);
        stripe_unlock(stripe);
        if (!has_memory)
            return NULL;
    }
}

/* The key's queued jobs are not searched for. They meet the lane as they come up, and the record
 * behind them lets it go. This lets go of the ingress, and returns the position after the record.
 */
static uint64_t push_cancel_and_unlock(struct ingress *ingress, struct record record)
{
    ingress_note_cancel(ingress, record.key);
    ingress_push(ingress, record);
    uint64_t position = ingress_position(ingress);
    ingress_unlock(ingress);
    return position;
}

lnw_status key_cancel_jobs(struct shared *shared, lnw_key key)
{
    struct stripe *stripe = stripe_of(shared, key);
    struct lane *lane = lock_lane_and_ingress(stripe, key);
    if (!lane)
        return LNW_ENOMEM;
    run_queue_count_marker(&stripe->run_queue, 1);
    key_set_cancelled(stripe, lane,
                      push_cancel_and_unlock(&stripe->ingress, (struct record){.key = key}));
    stripe_leave(stripe);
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
    ingress_admit_close(&stripe->ingress);
    struct record close = {key, &close_task, extras, extras};
    key_set_closed(stripe, lane, push_cancel_and_unlock(&stripe->ingress, close));
    stripe_leave(stripe);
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
    key_set_paused(stripe, lane);
    stripe_leave(stripe);
    return LNW_OK;
}

static void change_lane_if_any(struct shared *shared, lnw_key key,
                               void (*change)(struct stripe *stripe, struct lane *lane))
{
    struct stripe *stripe = stripe_of(shared, key);
    stripe_lock(stripe);
    struct lane *lane = lane_find(&stripe->lanes, key, false);
    if (lane)
        change(stripe, lane);
    stripe_leave(stripe);
}

void key_resume(struct shared *shared, lnw_key key)
{
    change_lane_if_any(shared, key, key_end_pause);
}

void key_retry_now(struct shared *shared, lnw_key key)
{
    change_lane_if_any(shared, key, key_end_backoff);
}

void keys_review(struct shared *shared)
{
    for (unsigned i = 0; i < shared->stripe_count; i++) {
        struct stripe *stripe = &shared->stripes[i];
        stripe_lock(stripe);
        key_review_all_relocking(stripe);
        stripe_leave(stripe);
    }
}

void keys_check_finished(struct shared *shared)
{
    order_ends(shared);
    if (!admission_is_finished(&shared->admission))
        return;
    if (!atomic_exchange_explicit(&shared->jobs_are_finished, true, memory_order_relaxed)) {
        keys_review(shared);
        timers_stop(shared->timers);
    }
    event_signal(&shared->progress);
}
