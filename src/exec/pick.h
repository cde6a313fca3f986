/* Choosing a stripe's next piece of work, under its lock.
 *
 * While callbacks are quick, jobs run straight from the ingress, first come, first served, and take
 * turns with the few lanes that there are. Once they are slow and a backlog builds, every job is
 * dealt into its key's lane, and the fair queue decides. Urgent lanes go first either way.
 *
 * Each call puts the work in `run`, with its key marked as in use. It returns false if there is
 * none, or after a bounded amount of moving records. */
#ifndef EXEC_PICK_H
#define EXEC_PICK_H

#include "exec/key_state.h"

struct pick {
    struct run *run;
    lnw_ns now;
    bool lacked_nodes;   /* a record stays at the head of its queue for want of them */
    bool is_shared_turn; /* the job is unordered, and its flow is still to be charged */
};

bool pick_timer(struct pick *pick);
bool pick_in_order(struct pick *pick);
bool pick_new(struct pick *pick);
bool pick_backlogged(struct pick *pick, enum backlog_class class);

/* Charges the flow of the job that was picked, now that its time is known. */
void pick_charge(struct pick *pick, lnw_ns time, enum turn_usage usage);

/* Deals a few jobs into their lanes. False if some are left. */
bool pick_deal(struct pick *pick);

/* Moves every due timer into its key's lane, as far as there are nodes. False if some are left. */
bool pick_sort_timers(struct stripe *stripe);

/* Takes the first timer of a lane that no callback is using. */
void pick_lane_timer(struct run *run, struct lane *lane);

/* Whether nothing competes with the ingress, so that its plain jobs can run one after another. */
FAST_PATH bool pick_is_uncontested(struct stripe *stripe)
{
    return stripe_can_run_direct(stripe) && run_queue_is_uncontested(&stripe->run_queue) &&
           phase_of(stripe->shared) != PHASE_DISCARDING;
}

/* The head of the ingress, if it has no extras and its key has no lane; else NULL. */
FAST_PATH const struct record *pick_peek_plain(struct stripe *stripe)
{
    const struct record *head = run_queue_peek(&stripe->run_queue);
    bool is_plain = !head->extras && (LIKELY(lane_table_count(&stripe->lanes) == 0) ||
                                      !lane_find(&stripe->lanes, head->key, false));
    return LIKELY(is_plain) ? head : NULL;
}

/* Gives `run` a job that has had no attempt, to run direct. */
FAST_PATH void pick_direct(struct stripe *stripe, struct run *run, struct job job)
{
    run_load(run, job, PROGRESS_NONE);
    stripe_set_direct(stripe, run);
}

/* Takes the head of the ingress, to run direct. */
FAST_PATH void pick_head(struct stripe *stripe, struct run *run, struct record head)
{
    struct run_queue *queue = &stripe->run_queue;
    pick_direct(stripe, run, (struct job){head, (int64_t)run_queue_position(queue)});
    /* A job with a release owns its argument, so it is likely to have one of its own to fetch. */
    const struct record *ahead = head.task->release ? run_queue_peek_ahead(queue) : NULL;
    if (ahead)
        lnw_prefetch_to_write(ahead->arg);
    run_queue_pop(queue);
}

#endif
