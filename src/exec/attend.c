/* How long a worker stays on a stripe: when it waits for more, and when it leaves. */
#include "exec/crew.h"
#include "exec/serve.h"
#include "os/clock.h"

/* Callbacks between two thoughts about leaving. */
enum { SLICE = 128 };
/* So many jobs without a pause mean that more are coming, unlike a request and its reply. */
enum { STREAM = 2 };

#define GLANCE LNW_US(2)
#define NAP LNW_US(50)

static void spin_for(lnw_ns duration)
{
    for (lnw_ns until = clock_now() + duration; clock_now() < until;)
        cpu_relax();
}

/* A worker that chased each job would keep taking the submitter's cache line, and one that slept at
 * once would cost it a wake. So it stays away a moment, and behind a stream it naps: the stripe is
 * still attended, and a batch builds up while the CPU is free. But if its callbacks submit jobs,
 * the next ones may well be theirs, or the replies to them. */
static void wait_for_more(struct run *run, uint64_t jobs_since_pause)
{
    struct stripe *stripe = run->stripe;
    const struct stripe *fed = run->fed;
    run->fed = NULL;
    if (fed == stripe)
        return;
    uint32_t seen = event_read(&stripe->nap_end);
    bool has_timers = atomic_load_explicit(&stripe->fired_in.published, memory_order_relaxed) !=
                      stripe->fired.taken;
    lock_release(&stripe->lock);
    if (jobs_since_pause >= STREAM && !has_timers && !fed)
        event_wait(&stripe->nap_end, seen, clock_now() + NAP);
    else
        spin_for(GLANCE);
    lock_acquire(&stripe->lock);
}

/* Whether another worker is enough here. Callbacks so short that a slice fits between two of the
 * watcher's looks run faster on one worker than on two that fight for the lock. */
static bool is_redundant(struct stripe *stripe, unsigned served, uint64_t started_by_all)
{
    if (stripe->surplus > 0) {
        stripe->surplus--;
        return true;
    }
    return served == SLICE && started_by_all > served;
}

static bool has_known_work(const struct stripe *stripe)
{
    return stripe->lane_work > 0 ||
           (!stripe->starved && queue_known(&stripe->jobs) + queue_known(&stripe->fired) > 0);
}

/* A round of the stripes that wait for a worker takes one slice, so their timers wait little. */
static unsigned slice_for(struct crew *crew)
{
    if (!atomic_load_explicit(&crew->workers_wanted, memory_order_relaxed))
        return SLICE;
    return MAX_OF(SLICE / atomic_load_explicit(&crew->stripes_each, memory_order_relaxed), 1);
}

/* True if it leaves work behind that needs another worker. */
static bool serve_until_done(struct worker *worker, struct stripe *stripe)
{
    uint64_t paused_at = stripe->jobs.taken;
    for (;;) {
        uint64_t started = stripe->started;
        unsigned departures = stripe->departures;
        unsigned served = serve_slice(&worker->run, slice_for(worker->crew));
        /* If someone has just left, that may have been the other worker that this one saw. */
        if (stripe->present > 1 && stripe->departures == departures &&
            is_redundant(stripe, served, stripe->started - started))
            return false;
        if (atomic_load_explicit(&worker->crew->workers_wanted, memory_order_relaxed))
            return !stripe_rest(stripe);
        if (served == 0 && !has_known_work(stripe) && stripe_rest(stripe))
            return false;
        if (served > 0 && !has_known_work(stripe)) {
            uint64_t jobs_since_pause = stripe->present == 1 ? stripe->jobs.taken - paused_at : 0;
            paused_at = stripe->jobs.taken;
            wait_for_more(&worker->run, jobs_since_pause);
        } else if (served == 0) {
            /* It only filled lanes: let others at the lock. */
            lock_release(&stripe->lock);
            lock_acquire(&stripe->lock);
        }
    }
}

void worker_attend(struct worker *worker, struct stripe *stripe)
{
    lock_acquire(&stripe->lock);
    worker->run.stripe = stripe;
    stripe->present++;
    bool leaves_work = serve_until_done(worker, stripe);
    stripe->present--;
    stripe->departures++;
    lock_release(&stripe->lock);
    /* Timers do not tell a join of each end; the last of them is followed by this. */
    if (atomic_load_explicit(&stripe->exec->stopping, memory_order_relaxed))
        event_signal(&stripe->exec->progress);
    if (leaves_work) {
        crew_summon(worker->crew, stripe);
        return;
    }
    /* A sleeper's cached nodes would each keep a page from going back to the system. */
    if (atomic_load_explicit(&stripe->exec->has_surplus, memory_order_relaxed))
        for (int i = 0; i < POOL_COUNT; i++)
            pool_flush(stripe->exec->pools[i]);
}
