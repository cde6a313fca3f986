/* Choosing a stripe's next piece of work, under its lock.
 *
 * The timers that have fired go first, then a few jobs, and so on. Among jobs, urgent lanes go
 * first, and ready lanes take turns with the queue. A record whose key has a lane moves there. */
#ifndef EXEC_PICK_H
#define EXEC_PICK_H

#include "exec/lane.h"

/* Puts the next work in `run`, with its key marked as in use. False if none is known, or after a
 * spell of filling lanes. */
bool pick(struct stripe *stripe, struct run *run);

/* The head of the queue, if nothing competes with it and it is a plain job; else NULL. */
FAST_PATH const struct record *pick_uncontested(struct stripe *stripe)
{
    struct queue_reader *jobs = &stripe->jobs;
    if (UNLIKELY(stripe->direct || !stripe->spare || stripe->lane_work > 0 || stripe->discarding ||
                 queue_known(jobs) == 0 || jobs->taken < stripe->deal_until ||
                 atomic_load_explicit(&stripe->fired_in.published, memory_order_relaxed) !=
                     stripe->fired.taken))
        return NULL;
    const struct record *head = (const struct record *)queue_peek(jobs);
    bool is_plain =
        !head->rider && (LIKELY(stripe->lanes.count == 0) || !lane_find(stripe, head->key, false));
    return LIKELY(is_plain) ? head : NULL;
}

FAST_PATH void pick_direct(struct stripe *stripe, struct run *run)
{
    stripe->direct = run;
    run->lane = NULL;
}

/* Takes the head of the queue, to run direct. */
FAST_PATH void pick_head(struct stripe *stripe, struct run *run, const struct record *head)
{
    run_load_job(run, head, (int64_t)stripe->jobs.taken);
    queue_pop(&stripe->jobs, sizeof *head);
    pick_direct(stripe, run);
}

/* For a job that runs direct, other than an uncontested one: it has had no attempt yet. */
static inline void pick_note_fresh(const struct stripe *stripe, struct run *run)
{
    run->attempts = 0;
    run->why = stripe->discarding ? LNW_END_SHUTDOWN : WHY_UNDECIDED;
}

#endif
