/* Queueing lanes and unordered jobs, and the turns that they take with each other and the ingress.
 */
#include "exec/run_queue.h"

enum {
    LANE_TURNS = 2, /* for each of the ingress's, so that a lane shrinks under a steady stream */
    URGENT_STREAK = 64, /* then one ordinary job goes */
    /* While callbacks are quick, dealing for an urgent job costs more than the jobs that it passes.
     * So after this many records, only one in URGENT_SHARE may be dealt. */
    URGENT_CREDIT = 1 << 20,
    URGENT_SHARE = 16
};

void run_queue_init(struct run_queue *queue, _Atomic(int) *unordered_flows)
{
    queue->unordered_flows = unordered_flows;
    list_init(&queue->urgent);
    fair_queue_init(&queue->fair);
}

void run_queue_refresh(struct run_queue *queue, uint64_t urgent_until)
{
    uint64_t taken = queue->ingress.taken;
    queue_refresh(&queue->ingress);
    /* It was written before its job was published, so that job may still be unknown. */
    urgent_until = MIN_OF(urgent_until, queue->ingress.known);
    uint64_t dealt_until = MAX_OF(taken, queue->deal_until);
    if (urgent_until <= dealt_until)
        return;
    uint64_t dealt = queue->dealt_for_urgent + (urgent_until - dealt_until);
    if (run_queue_is_slow(queue)) {
        queue->deal_until = urgent_until;
    } else if (dealt <= URGENT_CREDIT + taken / URGENT_SHARE) {
        queue->dealt_for_urgent = MAX_OF(dealt, taken / URGENT_SHARE);
        queue->deal_until = urgent_until;
    }
}

/* Lanes. */

void run_queue_add_lane(struct run_queue *queue, struct lane *lane, enum queueing why)
{
    struct flow *flow = &lane->flow;
    lane->is_urgent = lane->urgent_jobs > 0;
    if (lane->is_urgent)
        list_append(&queue->urgent, &flow->node.link);
    else if (why != QUEUE_FIRST && !run_queue_is_slow(queue))
        fair_add_untimed(&queue->fair, flow);
    else if (why == QUEUE_AGAIN)
        fair_add_again(&queue->fair, flow);
    else if (why == QUEUE_READY)
        fair_add(&queue->fair, flow);
    else
        fair_add_as_new(&queue->fair, flow);
}

void run_queue_remove_lane(struct run_queue *queue, struct lane *lane)
{
    if (lane->is_urgent)
        list_remove(&lane->flow.node.link);
    else
        fair_remove(&queue->fair, &lane->flow);
    lane->is_urgent = false;
}

void run_queue_charge(struct run_queue *queue, struct lane *lane, lnw_ns time,
                      enum turn_usage usage)
{
    fair_charge(&queue->fair, &lane->flow, time, usage);
}

/* Unordered jobs. */

bool run_queue_add_unordered(struct run_queue *queue, struct lane_table *lanes,
                             const struct job *job)
{
    if (!line_append(lanes, &queue->unordered, job))
        return false;
    queue->unordered_jobs++;
    if (!flow_is_queued(&queue->unordered_flow)) {
        queue->unordered_flow = (struct flow){0};
        fair_add(&queue->fair, &queue->unordered_flow);
        atomic_fetch_add_explicit(queue->unordered_flows, 1, memory_order_relaxed);
    }
    return true;
}

struct job run_queue_take_unordered(struct run_queue *queue, struct lane_table *lanes)
{
    queue->unordered_jobs--;
    return line_take(lanes, &queue->unordered);
}

bool run_queue_return_unordered(struct run_queue *queue)
{
    if (!queue->unordered.last) {
        atomic_fetch_sub_explicit(queue->unordered_flows, 1, memory_order_relaxed);
        return false;
    }
    if (!run_queue_is_slow(queue)) {
        fair_add_untimed(&queue->fair, &queue->unordered_flow);
        return false;
    }
    fair_begin_shared_turn(&queue->fair, &queue->unordered_flow);
    return true;
}

/* The unordered jobs of all stripes count as one key, so each stripe's pay for all. */
void run_queue_charge_unordered(struct run_queue *queue, lnw_ns time, enum turn_usage usage)
{
    int flows = atomic_load_explicit(queue->unordered_flows, memory_order_relaxed);
    fair_end_shared_turn(&queue->fair, &queue->unordered_flow, time * MAX_OF(flows, 1), usage);
}

/* Turns. */

struct flow *run_queue_take_urgent(struct run_queue *queue)
{
    if (LIKELY(!run_queue_has_urgent(queue)))
        return NULL;
    queue->urgent_streak = (queue->urgent_streak + 1) % (URGENT_STREAK + 1);
    if (queue->urgent_streak == 0 && (queue->fair.count > 0 || run_queue_known(queue) > 0))
        return NULL;
    struct lane *lane = CONTAINER_OF(queue->urgent.next, struct lane, flow.node.link);
    run_queue_remove_lane(queue, lane);
    return &lane->flow;
}

bool run_queue_ingress_goes_next(struct run_queue *queue)
{
    if (queue->lane_turns > 0 && queue->fair.count > 0)
        return false;
    queue->lane_turns = LANE_TURNS;
    return true;
}

struct flow *run_queue_take_any(struct run_queue *queue, lnw_ns now)
{
    if (queue->fair.count == 0)
        return NULL;
    queue->lane_turns--;
    if (fair_has_new(&queue->fair))
        return fair_take_new(&queue->fair, now, true);
    /* These are left over from a slower time, and are common once they have had a turn. */
    bool has_computing = fair_has_backlog(&queue->fair, BACKLOG_COMPUTING);
    return fair_take_backlogged(&queue->fair, has_computing ? BACKLOG_COMPUTING : BACKLOG_COMMON);
}

/* Dealing comes first, as an idle key's job may be anywhere in the ingress. But it gives way to a
 * callback once it has taken a few times as long as one. */
bool run_queue_dealing_goes_next(const struct run_queue *queue)
{
    return queue->ingress.taken < queue->deal_pause ||
           !(fair_has_new(&queue->fair) || run_queue_has_urgent(queue));
}

struct flow *run_queue_take_new(struct run_queue *queue, lnw_ns now, bool takes_slow_kinds)
{
    queue->deal_pause = queue->ingress.taken + MOVES_PER_HOLD + (uint64_t)queue->pace.cost;
    struct flow *urgent = run_queue_take_urgent(queue);
    return urgent ? urgent : fair_take_new(&queue->fair, now, takes_slow_kinds);
}

struct flow *run_queue_take_backlogged(struct run_queue *queue, enum backlog_class class)
{
    struct flow *urgent = run_queue_take_urgent(queue);
    return urgent ? urgent : fair_take_backlogged(&queue->fair, class);
}

void run_queue_check(const struct run_queue *queue, size_t lanes)
{
    ASSERT(line_check(&queue->unordered).jobs == queue->unordered_jobs);
    ASSERT(flow_is_queued(&queue->unordered_flow) == (queue->unordered_jobs > 0));
    ASSERT(queue->fair.count == lanes + flow_is_queued(&queue->unordered_flow));
}
