/* A stripe's sleep and wake: work is never left in a stripe that nobody attends. */
#include "exec/stripe.h"

#include "exec/crew.h"

void stripe_summon(struct stripe *stripe)
{
    if (stripe->exec->crew)
        crew_summon(stripe->exec->crew, stripe);
    else
        alarm_ring(stripe->exec->alarm);
}

SLOW_PATH lnw_status stripe_unlock_and_summon(struct stripe *stripe, struct lock *lock)
{
    in_flight_enter(&stripe->in_flight);
    lock_release(lock);
    stripe_summon(stripe);
    in_flight_leave(&stripe->in_flight);
    return LNW_OK;
}

void stripe_leave(struct stripe *stripe)
{
    if (stripe->lane_work + stripe->markers > 0 && stripe_claim_summons(stripe))
        stripe_unlock_and_summon(stripe, &stripe->lock);
    else
        lock_release(&stripe->lock);
}

/* timer thread: publish fired;        exchange `attended` for true
 * worker:       exchange it for false; read fired
 * Both exchanges acquire and release, so whichever comes second sees the other's side: the worker
 * finds the timers, or the timer thread finds the stripe unattended. */
void stripe_announce(struct stripe *stripe)
{
    if (!atomic_exchange_explicit(&stripe->attended, true, memory_order_acq_rel))
        stripe_summon(stripe);
}

void stripe_publish_fired(struct stripe *stripe)
{
    struct queue_writer *fired = &stripe->fired_in;
    if (fired->written == atomic_load_explicit(&fired->published, memory_order_relaxed))
        return;
    queue_publish(fired);
    event_signal(&stripe->nap_end);
    stripe_announce(stripe);
}

uint64_t stripe_backlog(struct stripe *stripe)
{
    if (stripe->put_off.task)
        return 1;
    if (stripe->starved)
        return stripe->lane_work;
    /* Peeks rather than refreshes: a turn of timers must not grow while it lasts. */
    uint64_t fired = atomic_load_explicit(&stripe->fired_in.published, memory_order_relaxed);
    uint64_t jobs = atomic_load_explicit(&stripe->jobs_in.published, memory_order_relaxed);
    return stripe->lane_work + (fired - stripe->fired.taken) + (jobs - stripe->jobs.taken);
}

bool stripe_rest(struct stripe *stripe)
{
    lock_acquire(&stripe->gate.lock);
    rider_reap_all(stripe);
    /* Acq_rel: see stripe_announce(). The gate orders this against submitters. */
    atomic_exchange_explicit(&stripe->attended, false, memory_order_acq_rel);
    race_point();
    bool has_work = stripe_backlog(stripe) > 0 ||
                    atomic_load_explicit(&stripe->retry_starved, memory_order_relaxed);
    /* If the timer thread has sent for another worker meanwhile, the work is that one's. */
    bool stays = has_work && stripe_claim_summons(stripe);
    lock_release(&stripe->gate.lock);
    return !stays;
}

void stripe_starve(struct stripe *stripe)
{
    if (!atomic_exchange_explicit(&stripe->exec->starved, true, memory_order_acq_rel))
        alarm_ring(stripe->exec->alarm);
}

void stripe_update_observed(struct stripe *stripe)
{
    stripe->observed = stripe->room_wanted || !list_is_empty(&stripe->flushes) ||
                       atomic_load_explicit(&stripe->exec->stopping, memory_order_relaxed);
}
