/* The order in which a stripe's timers, lanes and ingress take turns. */
#include "exec/pick.h"

#include "timer/timers.h"

enum {
    LANE_TURNS = 2, /* for each of the ingress's, so that a lane shrinks under a steady stream */
    URGENT_STREAK = 64, /* then one ordinary job goes */
    MOVES_PER_HOLD = 256,
    /* While callbacks are quick, dealing for an urgent job costs more than the jobs that it passes.
     * So after this many records, only one in URGENT_SHARE may be dealt. */
    URGENT_CREDIT = 1 << 20,
    URGENT_SHARE = 16
};

static bool lack_nodes(struct pick *pick)
{
    pick->lacked_nodes = true;
    return false;
}

/* Timers. */

static void load_timer(struct run *run, const struct record *timer, struct lane *lane)
{
    run->job.record = *timer;
    run->key = timer->key;
    run->is_unordered = false;
    run->lane = lane;
    if (lane)
        lane->is_running = true;
    else
        run->stripe->direct = run;
}

void pick_lane_timer(struct run *run, struct lane *lane)
{
    struct job timer = line_take(&run->stripe->lanes, &lane->timers);
    load_timer(run, &timer.record, lane);
}

static void pop_timer(struct stripe *stripe)
{
    const struct record *ahead =
        queue_peek_ahead(&stripe->due_timers, sizeof *ahead, PREFETCH_DISTANCE);
    if (ahead)
        lnw_prefetch_to_write(ahead->arg);
    queue_pop(&stripe->due_timers, sizeof *ahead);
}

static bool pick_listed_timer(struct stripe *stripe, struct run *run)
{
    for (struct lane *lane; (lane = stripe->first_with_timers);) {
        stripe->first_with_timers = lane->next_with_timers;
        lane->has_listed_timers = false;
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
    stripe_vacate_direct(stripe);
    if (UNLIKELY(stripe->put_off_timer.task)) {
        struct record *timer = &stripe->put_off_timer;
        load_timer(run, timer, lane_find(&stripe->lanes, timer->key, false));
        timer->task = NULL;
        return true;
    }
    if (UNLIKELY(stripe->first_with_timers) && pick_listed_timer(stripe, run))
        return true;
    for (int moves = 0; moves < MOVES_PER_HOLD && queue_known(&stripe->due_timers) > 0; moves++) {
        const struct record *timer = queue_peek(&stripe->due_timers);
        struct lane *lane = lane_find(&stripe->lanes, timer->key, false);
        bool must_wait = lane && (lane->is_running || lane->timers.last);
        /* A timer needs no free lane, since it never holds its key beyond its callback. */
        if (must_wait ? !key_add_timer(stripe, lane, timer) : !lane && stripe->direct)
            return lack_nodes(pick);
        if (!must_wait)
            load_timer(run, timer, lane);
        pop_timer(stripe);
        if (!must_wait)
            return true;
    }
    return false;
}

bool pick_sort_timers(struct stripe *stripe)
{
    while (queue_known(&stripe->due_timers) > 0) {
        const struct record *timer = queue_peek(&stripe->due_timers);
        struct lane *lane = stripe_open_lane(stripe, timer->key, false);
        if (!lane || !key_add_timer(stripe, lane, timer))
            return false;
        pop_timer(stripe);
    }
    return true;
}

/* Dealing. */

static void date_known_jobs(struct stripe *stripe)
{
    bool holds_none = !stripe->direct && stripe->lanes.by_key.count == 0 && stripe->in_lines == 0;
    timeline_note(&stripe->arrivals, holds_none ? stripe->jobs.taken : 0, stripe->jobs.known,
                  timers_now_or_later(stripe->shared->timers));
}

void pick_refresh(struct stripe *stripe)
{
    uint64_t taken = stripe->jobs.taken;
    uint64_t urgent_until = counter_read(&stripe->ingress.urgent_until);
    if (queue_refresh(&stripe->jobs) > 0 && HAS_STATS)
        date_known_jobs(stripe);
    /* It was written before its job was published, so that job may still be unknown. */
    urgent_until = MIN_OF(urgent_until, stripe->jobs.known);
    uint64_t dealt_until = MAX_OF(taken, stripe->deal_until);
    if (urgent_until <= dealt_until)
        return;
    uint64_t dealt = stripe->dealt_for_urgent + (urgent_until - dealt_until);
    if (pace_is_slow(&stripe->pace[ROLE_JOBS])) {
        stripe->deal_until = urgent_until;
    } else if (dealt <= URGENT_CREDIT + taken / URGENT_SHARE) {
        stripe->dealt_for_urgent = MAX_OF(dealt, taken / URGENT_SHARE);
        stripe->deal_until = urgent_until;
    }
}

static struct job peek_job(struct stripe *stripe)
{
    struct job job = {*(const struct record *)queue_peek(&stripe->jobs),
                      (int64_t)stripe->jobs.taken};
    const struct record *ahead = queue_peek_ahead(&stripe->jobs, sizeof *ahead, PREFETCH_DISTANCE);
    /* Not the shared extras, which this would take out of every other core's cache. */
    if (ahead && ahead->extras && ahead->extras != &extras_of_unordered)
        lnw_prefetch_to_write(ahead->extras);
    return job;
}

static void count_unordered_flow(struct stripe *stripe, int change)
{
    atomic_fetch_add_explicit(&stripe->shared->unordered_flows, change, memory_order_relaxed);
}

static bool add_unordered(struct stripe *stripe, const struct job *job)
{
    if (!line_append(&stripe->lanes, &stripe->unordered, job))
        return false;
    stripe->in_lines++;
    if (!flow_is_queued(&stripe->unordered_flow)) {
        stripe->unordered_flow = (struct flow){0};
        fair_add(&stripe->fair, &stripe->unordered_flow);
        count_unordered_flow(stripe, 1);
    }
    return true;
}

/* Takes the head of the ingress into its key's lane, or disposes of a marker. */
static bool move_to_lane(struct stripe *stripe, struct lane *lane, const struct job *job)
{
    bool is_marker = !job->record.task;
    if (!lane || (!is_marker && !key_add_job(stripe, lane, job)))
        return false;
    queue_pop(&stripe->jobs, sizeof job->record);
    if (is_marker) {
        stripe->markers--;
        key_review(stripe, lane);
    }
    return true;
}

static bool deal_one(struct stripe *stripe)
{
    struct job job = peek_job(stripe);
    bool is_unordered = record_is_unordered(&job.record);
    if (!is_unordered || record_is_urgent(&job.record))
        return move_to_lane(stripe, stripe_open_lane(stripe, job.record.key, is_unordered), &job);
    if (!add_unordered(stripe, &job))
        return false;
    queue_pop(&stripe->jobs, sizeof job.record);
    return true;
}

static void deal_up_to(struct pick *pick, uint64_t position)
{
    struct stripe *stripe = pick->run->stripe;
    for (int moves = 0; moves < MOVES_PER_HOLD && stripe->jobs.taken < position; moves++) {
        if (!deal_one(stripe)) {
            lack_nodes(pick);
            return;
        }
        stripe->deal_credit--;
    }
}

void pick_deal(struct pick *pick)
{
    deal_up_to(pick, pick->run->stripe->jobs.known);
}

/* Lanes. */

/* The flow stays queued for other workers, which run it side by side if they have nothing else. */
static void queue_unordered_again(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    struct flow *flow = &stripe->unordered_flow;
    if (!pace_is_slow(&stripe->pace[ROLE_JOBS])) {
        fair_add_untimed(&stripe->fair, flow);
        return;
    }
    pick->deposit = UNORDERED_DEPOSIT;
    fair_charge(&stripe->fair, flow, pick->deposit);
    fair_add_again(&stripe->fair, flow);
}

static bool take_unordered(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    stripe_vacate_direct(stripe);
    bool can_run = stripe_can_run_direct(stripe);
    if (can_run) {
        pick_direct(stripe, pick->run, line_take(&stripe->lanes, &stripe->unordered));
        stripe->in_lines--;
    }
    if (stripe->unordered.last)
        queue_unordered_again(pick);
    else
        count_unordered_flow(stripe, -1);
    bool begins = can_run ? key_begin_attempt(pick->run) : lack_nodes(pick);
    if (!begins && pick->deposit)
        pick_settle_unordered(pick, 0);
    return begins;
}

/* The unordered jobs of all stripes count as one key, so each stripe's pay for all. */
void pick_settle_unordered(struct pick *pick, lnw_ns time)
{
    struct stripe *stripe = pick->run->stripe;
    struct flow *flow = &stripe->unordered_flow;
    int flows = atomic_load_explicit(&stripe->shared->unordered_flows, memory_order_relaxed);
    lnw_ns due = time * MAX_OF(flows, 1) - pick->deposit;
    pick->deposit = 0;
    if (!flow->in_calendar)
        return;
    fair_remove(&stripe->fair, flow);
    fair_charge(&stripe->fair, flow, due);
    fair_add(&stripe->fair, flow);
}

static bool take_flow(struct pick *pick, struct flow *flow)
{
    if (!flow)
        return false;
    if (flow == &pick->run->stripe->unordered_flow)
        return take_unordered(pick);
    return key_take_job(pick->run, CONTAINER_OF(flow, struct lane, flow)) &&
           key_begin_attempt(pick->run);
}

static bool take_urgent(struct pick *pick)
{
    struct list *first = pick->run->stripe->urgent.next;
    list_remove(first);
    return take_flow(pick, CONTAINER_OF(first, struct flow, node.link));
}

static bool urgent_goes_next(struct stripe *stripe)
{
    if (list_is_empty(&stripe->urgent))
        return false;
    bool others_wait = stripe->fair.count > 0 || queue_known(&stripe->jobs) > 0;
    stripe->urgent_streak = (stripe->urgent_streak + 1) % (URGENT_STREAK + 1);
    return stripe->urgent_streak > 0 || !others_wait;
}

static bool pick_from_ingress(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    stripe_vacate_direct(stripe);
    for (int moves = 0; moves < MOVES_PER_HOLD && queue_known(&stripe->jobs) > 0; moves++) {
        struct job job = peek_job(stripe);
        struct lane *lane = NULL;
        if (stripe->lanes.by_key.count > 0 && !record_is_unordered(&job.record))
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

/* False while an urgent job is still in the ingress, since nothing may run ahead of it. */
static bool deal_for_urgent(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    if (LIKELY(stripe->jobs.taken >= stripe->deal_until))
        return true;
    deal_up_to(pick, stripe->deal_until);
    return stripe->jobs.taken >= stripe->deal_until;
}

bool pick_in_order(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    if (!deal_for_urgent(pick))
        return false;
    if (UNLIKELY(urgent_goes_next(stripe)))
        return take_urgent(pick);
    if (stripe->lane_turns == 0 || stripe->fair.count == 0) {
        stripe->lane_turns = LANE_TURNS;
        if (pick_from_ingress(pick))
            return true;
    }
    if (stripe->fair.count == 0)
        return false;
    stripe->lane_turns--;
    return take_flow(pick, fair_has_new(&stripe->fair) ? fair_take_new(&stripe->fair, pick->now)
                                                       : fair_take_backlogged(&stripe->fair));
}

/* Dealing comes first, as an idle key's job may be anywhere in the ingress. But it gives way to a
 * callback once it has taken a few times as long as one. */
bool pick_new(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    if (!deal_for_urgent(pick))
        return false;
    bool has_lane = fair_has_new(&stripe->fair) || !list_is_empty(&stripe->urgent);
    if (stripe->deal_credit > 0 || !has_lane) {
        pick_deal(pick);
        if (queue_known(&stripe->jobs) > 0)
            return false;
    }
    stripe->deal_credit = MOVES_PER_HOLD + stripe->pace[ROLE_JOBS].cost;
    if (urgent_goes_next(stripe))
        return take_urgent(pick);
    return take_flow(pick, fair_take_new(&stripe->fair, pick->now));
}

bool pick_backlogged(struct pick *pick)
{
    struct stripe *stripe = pick->run->stripe;
    if (!deal_for_urgent(pick))
        return false;
    if (urgent_goes_next(stripe))
        return take_urgent(pick);
    return take_flow(pick, fair_take_backlogged(&stripe->fair));
}
