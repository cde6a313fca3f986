/* Moving timers and jobs from a stripe's queues to their lanes, and to a run. */
#include "exec/pick.h"

static bool lack_nodes(struct pick *pick)
{
    pick->lacked_nodes = true;
    return false;
}

/* Timers. */

static void load_timer(struct run *run, const struct record *timer, struct lane *lane)
{
    run_load(run, (struct job){{timer->key, timer->task, timer->arg, NULL}, SHOWS_TIMER},
             PROGRESS_NONE);
    if (lane)
        run_set_lane(run, lane);
    else
        stripe_set_direct(run->stripe, run);
}

void pick_lane_timer(struct run *run, struct lane *lane)
{
    struct job timer = line_take(&run->stripe->lanes, &lane->timers);
    load_timer(run, &timer.record, lane);
}

static bool pick_listed_timer(struct stripe *stripe, struct run *run)
{
    for (struct lane *lane; (lane = due_timers_take_lane(&stripe->due_timers));) {
        if (lane->timers.last && !lane->is_running && !lane->owes_job) {
            pick_lane_timer(run, lane);
            return true;
        }
        key_review(stripe, lane);
    }
    return false;
}

bool pick_timer(struct pick *pick)
{
    struct run *run = pick->run;
    struct stripe *stripe = run->stripe;
    struct due_timers *timers = &stripe->due_timers;
    stripe_vacate_direct(stripe);
    const struct record *put_off = due_timers_peek_put_off(timers);
    if (UNLIKELY(put_off)) {
        load_timer(run, put_off, lane_find(&stripe->lanes, put_off->key, false));
        due_timers_pop_put_off(timers);
        return true;
    }
    if (UNLIKELY(due_timers_has_lanes(timers)) && pick_listed_timer(stripe, run))
        return true;
    for (int moves = 0; moves < MOVES_PER_HOLD && due_timers_known(timers) > 0; moves++) {
        const struct record *timer = due_timers_peek(timers);
        struct lane *lane = lane_find(&stripe->lanes, timer->key, false);
        bool must_wait = lane && (lane->is_running || lane->timers.last);
        /* A timer needs no free lane, since it never holds its key beyond its callback. */
        if (must_wait ? !key_add_timer(stripe, lane, timer) : !lane && stripe_direct(stripe))
            return lack_nodes(pick);
        if (!must_wait)
            load_timer(run, timer, lane);
        due_timers_pop(timers);
        if (!must_wait)
            return true;
    }
    return false;
}

bool pick_sort_timers(struct stripe *stripe)
{
    while (due_timers_known(&stripe->due_timers) > 0) {
        const struct record *timer = due_timers_peek(&stripe->due_timers);
        struct lane *lane = stripe_open_lane(stripe, timer->key, false);
        if (!lane || !key_add_timer(stripe, lane, timer))
            return false;
        due_timers_pop(&stripe->due_timers);
    }
    return true;
}

/* Dealing. */

static struct job peek_job(struct run_queue *queue)
{
    struct job job = {*run_queue_peek(queue), (int64_t)run_queue_position(queue)};
    const struct record *ahead = run_queue_peek_ahead(queue);
    /* Not the shared extras, which this would take out of every other core's cache. */
    if (ahead && ahead->extras && ahead->extras != &extras_of_unordered)
        lnw_prefetch_to_write(ahead->extras);
    return job;
}

/* Takes the head of the ingress into its key's lane, or disposes of a marker. */
static bool move_to_lane(struct stripe *stripe, struct lane *lane, const struct job *job)
{
    bool is_marker = !job->record.task;
    if (!lane || (!is_marker && !key_add_job(stripe, lane, job)))
        return false;
    run_queue_pop(&stripe->run_queue);
    if (is_marker) {
        run_queue_count_marker(&stripe->run_queue, -1);
        key_review(stripe, lane);
    }
    return true;
}

static bool deal_one(struct stripe *stripe)
{
    struct job job = peek_job(&stripe->run_queue);
    bool is_unordered = record_is_unordered(&job.record);
    if (!is_unordered || record_is_urgent(&job.record))
        return move_to_lane(stripe, stripe_open_lane(stripe, job.record.key, is_unordered), &job);
    if (!run_queue_add_unordered(&stripe->run_queue, &stripe->lanes, &job))
        return false;
    run_queue_pop(&stripe->run_queue);
    return true;
}

/* True if it has dealt them all. */
static bool deal(struct pick *pick, uint64_t count)
{
    for (uint64_t dealt = 0; dealt < count; dealt++) {
        if (dealt == MOVES_PER_HOLD)
            return false;
        if (!deal_one(pick->run->stripe))
            return lack_nodes(pick);
    }
    return true;
}

bool pick_deal(struct pick *pick)
{
    return deal(pick, run_queue_known(&pick->run->stripe->run_queue));
}

/* False while an urgent job is still in the ingress, since nothing may run ahead of it. */
static bool deal_for_urgent(struct pick *pick)
{
    return deal(pick, run_queue_before_urgent(&pick->run->stripe->run_queue));
}

/* Jobs. */

void pick_charge(struct pick *pick, lnw_ns time, enum turn_usage usage)
{
    struct run *run = pick->run;
    if (run->lane)
        run_queue_charge(&run->stripe->run_queue, run->lane, time, usage);
    if (pick->is_shared_turn)
        run_queue_charge_unordered(&run->stripe->run_queue, time, usage);
    pick->is_shared_turn = false;
}

/* The flow stays queued for other workers, which run it side by side if they have nothing else. */
static bool take_unordered(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    stripe_vacate_direct(stripe);
    bool can_run = stripe_can_run_direct(stripe);
    if (can_run)
        pick_direct(stripe, pick->run,
                    run_queue_take_unordered(&stripe->run_queue, &stripe->lanes));
    pick->is_shared_turn = run_queue_return_unordered(&stripe->run_queue);
    bool begins = can_run ? key_begin_attempt(pick->run) : lack_nodes(pick);
    if (!begins)
        pick_charge(pick, 0, TURN_UNKNOWN);
    return begins;
}

static bool take_flow(struct pick *pick, struct flow *flow)
{
    if (!flow)
        return false;
    struct lane *lane = run_queue_lane_of(&pick->run->stripe->run_queue, flow);
    if (!lane)
        return take_unordered(pick);
    return key_take_job(pick->run, lane) && key_begin_attempt(pick->run);
}

static bool pick_from_ingress(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    struct run_queue *queue = &stripe->run_queue;
    stripe_vacate_direct(stripe);
    for (int moves = 0; moves < MOVES_PER_HOLD && run_queue_known(queue) > 0; moves++) {
        struct job job = peek_job(queue);
        struct lane *lane = NULL;
        if (lane_table_count(&stripe->lanes) > 0 && !record_is_unordered(&job.record))
            lane = lane_find(&stripe->lanes, job.record.key, false);
        if (LIKELY(!lane && stripe_can_run_direct(stripe))) {
            pick_head(stripe, pick->run, job.record);
            return key_begin_attempt(pick->run);
        }
        /* Past a lane that could run, filling it further would only keep it from going. */
        bool lane_can_run = lane && flow_is_queued(&lane->flow);
        if (!move_to_lane(stripe, lane, &job))
            return lack_nodes(pick);
        if (lane_can_run)
            break;
    }
    return false;
}

bool pick_in_order(struct pick *pick)
{
    struct run_queue *queue = &pick->run->stripe->run_queue;
    if (!deal_for_urgent(pick))
        return false;
    struct flow *urgent = run_queue_take_urgent(queue);
    if (UNLIKELY(urgent))
        return take_flow(pick, urgent);
    return (run_queue_ingress_goes_next(queue) && pick_from_ingress(pick)) ||
           take_flow(pick, run_queue_take_any(queue, pick->now));
}

/* A worker that leaves a compute slot for a slow job is replaced at once. If it took those too, a
 * stream of new keys would get a thread each. */
bool pick_new(struct pick *pick)
{
    struct run_queue *queue = &pick->run->stripe->run_queue;
    return deal_for_urgent(pick) && (!run_queue_dealing_goes_next(queue) || pick_deal(pick)) &&
           take_flow(pick, run_queue_take_new(
                               queue, pick->now,
                               !pool_is_only_for_computing(stripe_pool(pick->run->stripe))));
}

bool pick_backlogged(struct pick *pick, enum backlog_class class)
{
    return deal_for_urgent(pick) &&
           take_flow(pick, run_queue_take_backlogged(&pick->run->stripe->run_queue, class));
}
