/* Acting on a key from outside its queue: tickets, cancelling its jobs, pause and resume. */
#include "exec/lane.h"

/* A ticket's id: a serial number, whether the job is unordered, and its stripe. */
enum { TICKET_UNORDERED = LNW_WORKERS_MAX, TICKET_SERIAL = 2 * TICKET_UNORDERED };

lnw_ticket exec_defer(struct run *run)
{
    struct stripe *stripe = run->stripe;
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_of_run(run);
    if (!run->deferred) {
        lane->hold = HOLD_DEFERRED;
        lane->ticket = ++stripe->tickets * TICKET_SERIAL + (run->unordered ? TICKET_UNORDERED : 0) +
                       stripe->index;
        run->deferred = true;
    }
    lnw_ticket ticket = {run->work.key, lane->ticket};
    lock_release(&stripe->lock);
    return ticket;
}

lnw_status exec_complete(struct exec *exec, lnw_ticket ticket, lnw_next result)
{
    unsigned index = ticket.id % TICKET_UNORDERED;
    if (index >= exec->stripe_count)
        return LNW_ESTALE;
    struct stripe *stripe = &exec->stripes[index];
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_find(stripe, ticket.key, ticket.id & TICKET_UNORDERED);
    bool valid = lane && (lane->hold == HOLD_DEFERRED || lane->hold == HOLD_PENDING) &&
                 lane->ticket == ticket.id;
    if (valid && lane->hold == HOLD_DEFERRED) {
        lane->hold = HOLD_COMPLETED;
        lane->completion = result;
    } else if (valid) {
        hold_conclude(stripe, lane, result);
        lane_review(stripe, lane);
    }
    stripe_leave(stripe);
    return valid ? LNW_OK : LNW_ESTALE;
}

/* The key's queued jobs are not searched for. They meet the lane as they come up, and a marker
 * behind them lets it retire. */
static bool mark_cancelled(struct stripe *stripe, struct lane *lane)
{
    lock_acquire(&stripe->gate.lock);
    bool marked = stripe_reserve_job(stripe);
    if (marked) {
        struct record *marker = queue_push(&stripe->jobs_in, sizeof *marker);
        *marker = (struct record){.key = lane->node.key};
        queue_publish(&stripe->jobs_in);
        lane->cancel_until = stripe->jobs_in.written;
        stripe->markers++;
        atomic_fetch_sub_explicit(&stripe->unqueued, 1, memory_order_relaxed);
        rider_unclaim_key(stripe, lane->node.key);
    }
    lock_release(&stripe->gate.lock);
    return marked;
}

lnw_status exec_cancel_jobs(struct exec *exec, lnw_key key)
{
    struct stripe *stripe = stripe_of(exec, key);
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_open(stripe, key, false);
    bool marked = lane && mark_cancelled(stripe, lane);
    if (lane)
        lane_review(stripe, lane);
    stripe_leave(stripe);
    return marked ? LNW_OK : LNW_ENOMEM;
}

lnw_status exec_pause(struct exec *exec, lnw_key key)
{
    if (atomic_load_explicit(&exec->stopping, memory_order_relaxed))
        return LNW_ESTOPPED;
    struct stripe *stripe = stripe_of(exec, key);
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_open(stripe, key, false);
    if (lane) {
        lane->paused = true;
        lane_review(stripe, lane);
    }
    stripe_leave(stripe);
    return lane ? LNW_OK : LNW_ENOMEM;
}

void exec_resume(struct exec *exec, lnw_key key)
{
    struct stripe *stripe = stripe_of(exec, key);
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_find(stripe, key, false);
    if (lane) {
        lane->paused = false;
        lane_review(stripe, lane);
    }
    stripe_leave(stripe);
}

void exec_review_key(struct stripe *stripe, lnw_key key)
{
    lock_acquire(&stripe->lock);
    struct lane *lane = lane_find(stripe, key, false);
    if (lane)
        lane_review(stripe, lane);
    stripe_leave(stripe);
}

bool exec_key_retries(struct exec *exec, lnw_key key, bool unordered)
{
    lock_acquire(&exec->stripes->lock);
    const struct lane *lane = lane_find(exec->stripes, key, unordered);
    bool retries = lane && lane_retries(lane);
    lock_release(&exec->stripes->lock);
    return retries;
}

bool exec_job_is_doomed(struct run *run)
{
    lock_acquire(&run->stripe->lock);
    lnw_why fate = lane_fate(run->stripe, run->lane, &(struct job){run->work, run->position});
    lock_release(&run->stripe->lock);
    return fate != WHY_UNDECIDED;
}

uint64_t exec_draw(struct run *run)
{
    lock_acquire(&run->stripe->lock);
    uint64_t draw = random_next(&run->stripe->random);
    lock_release(&run->stripe->lock);
    return draw;
}
