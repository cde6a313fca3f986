/* A job that keeps its place: what becomes of it between an attempt and the next, or its release.
 */
#include "exec/flush.h"
#include "exec/lane.h"
#include "os/clock.h"

static void begin_retry(struct stripe *stripe, struct lane *lane, lnw_ns delay)
{
    struct timers *timers = stripe->exec->timers;
    stripe->retried++;
    /* Virtual time must move, or a job that always retries would never let it. */
    if (delay == 0 && !stripe->exec->virtual_time)
        return;
    lnw_ns when = time_add(timers_now(timers), MAX_OF(delay, 1));
    if (when == LNW_NEVER) {
        lane->hold = HOLD_NO_DEADLINE;
        return;
    }
    stripe->retrying++;
    flush_note_retry(stripe, lane->first.position, 1);
    lane->hold = HOLD_RETRY;
    lane->retry_at = timers_round_up(timers, when);
    /* A virtual wait that sleeps on this job must now move the clock. */
    if (stripe->exec->virtual_time)
        alarm_ring(stripe->exec->alarm);
}

void hold_end_retry(struct stripe *stripe, struct lane *lane)
{
    lane->hold = HOLD_NOTHING;
    stripe->retrying--;
    flush_note_retry(stripe, lane->first.position, -1);
}

void hold_review_retry(struct stripe *stripe, struct lane *lane)
{
    struct timers *timers = stripe->exec->timers;
    bool doomed = lane_fate(stripe, lane, &lane->first) != WHY_UNDECIDED;
    if (lane->hold == HOLD_NO_DEADLINE) {
        lane->hold = doomed ? HOLD_NOTHING : HOLD_NO_DEADLINE;
    } else if (doomed || timers_now(timers) >= lane->retry_at) {
        hold_end_retry(stripe, lane);
    } else {
        atomic_store_explicit(&stripe->wants_wake, true, memory_order_seq_cst);
        timers_wake_by(timers, lane->retry_at);
    }
}

void hold_conclude(struct stripe *stripe, struct lane *lane, lnw_next result)
{
    const struct record *job = &lane->first.record;
    struct next_step next =
        result_interpret(result, &job->task->retry, lane->attempts, random_next(&stripe->random));
    lane->hold = HOLD_NOTHING;
    if (next.why == WHY_UNDECIDED)
        next.why = lane_fate(stripe, lane, &lane->first);
    lane->why = (uint8_t)next.why;
    if (lane->why == WHY_UNDECIDED)
        begin_retry(stripe, lane, next.delay);
    else if (job->rider)
        rider_decided(job->rider);
}

SLOW_PATH void hold_job(struct run *run, uint32_t attempts, lnw_why why, lnw_next result)
{
    struct lane *lane = lane_of_run(run);
    lane->first = (struct job){run->work, run->position};
    lane->attempts = attempts;
    lane->why = (uint8_t)why;
    lane->urgent_jobs += record_is_urgent(&run->work);
    run->deferred = false;
    if (why != WHY_UNDECIDED)
        return;
    if (result == LNW_PENDING && lane->hold == HOLD_DEFERRED)
        lane->hold = HOLD_PENDING;
    else if (result == LNW_PENDING && lane->hold == HOLD_COMPLETED)
        hold_conclude(run->stripe, lane, lane->completion);
    else
        hold_conclude(run->stripe, lane, result);
}
