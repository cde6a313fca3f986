/* Queueing flows, and charging them for their turns. */
#include "exec/fair_queue.h"

#include <string.h>

#include "os/machine.h"

#define LONGEST_BATCH LNW_MS(1)
/* A kind's share of that. A turn in progress counts as all of it, since it may never end. */
#define KIND_SHARE ((int32_t)LNW_US(500))

enum { OVERFLOWS_PER_TAKE = 256 };

/* How far a flow may get ahead of the others, and so how long it can be made to wait for them. */
#define LARGEST_DEBT LNW_SEC(1)
#define SHARED_TURN_DEPOSIT LNW_MS(100)

void fair_queue_init(struct fair_queue *queue)
{
    list_init(&queue->arrivals);
    list_init(&queue->batch);
    list_init(&queue->catching_up);
    for (int i = 0; i <= FLOW_KINDS; i++)
        list_init(&queue->overflows[i]);
}

static void append(struct fair_queue *queue, struct list *list, struct flow *flow)
{
    list_append(list, &flow->node.link);
    queue->count++;
}

static void overflow(struct fair_queue *queue, unsigned index, struct flow *flow)
{
    append(queue, &queue->overflows[index], flow);
    queue->overflowing |= UINT64_C(1) << index;
}

static void schedule(struct fair_queue *queue, struct flow *flow, lnw_ns earliest)
{
    calendar_insert(&queue->calendar, &flow->node, MAX_OF(flow->node.time, earliest));
    flow->in_calendar = true;
    queue->count++;
}

/* A flow that comes back goes behind the present round, or a stream of them would stop the clock.
 */
void fair_add(struct fair_queue *queue, struct flow *flow)
{
    if (flow->node.time == 0)
        fair_add_as_new(queue, flow);
    else
        schedule(queue, flow, queue->calendar.cursor + FAIR_QUANTUM);
}

/* A flow of short jobs falls behind while another worker starts a long one, and may catch up. */
void fair_add_again(struct fair_queue *queue, struct flow *flow)
{
    lnw_ns behind = flow->node.time ? MAX_OF(queue->calendar.cursor - flow->node.time, 0) : 0;
    flow->credit = (uint8_t)MIN_OF(flow->credit + behind / FAIR_QUANTUM, UINT8_MAX);
    flow->node.time += behind;
    /* In the calendar it would wait for another long turn, and never catch up. */
    if (flow->credit > 1)
        append(queue, &queue->catching_up, flow);
    else
        schedule(queue, flow, 0);
}

void fair_add_as_new(struct fair_queue *queue, struct flow *flow)
{
    append(queue, &queue->arrivals, flow);
}

void fair_add_untimed(struct fair_queue *queue, struct flow *flow)
{
    overflow(queue, FLOW_KINDS, flow);
}

void fair_remove(struct fair_queue *queue, struct flow *flow)
{
    if (flow->in_calendar)
        calendar_remove(&queue->calendar, &flow->node);
    else
        list_remove(&flow->node.link);
    flow->in_calendar = false;
    if (--queue->count == 0)
        queue->overflowing = 0;
}

static struct flow *take_first(struct fair_queue *queue, struct list *list)
{
    if (list_is_empty(list))
        return NULL;
    struct flow *flow = CONTAINER_OF(list->next, struct flow, node.link);
    fair_remove(queue, flow);
    __builtin_prefetch(list->next->next);
    return flow;
}

static void begin_batch(struct fair_queue *queue, lnw_ns now)
{
    list_splice(&queue->batch, &queue->arrivals);
    queue->batch_began = now;
    queue->batch_number = (uint8_t)(queue->batch_number % UINT8_MAX + 1);
    memset(queue->batch_time, 0, sizeof queue->batch_time);
}

static void add_batch_time(struct fair_queue *queue, const struct flow *flow, lnw_ns time)
{
    int32_t *total = &queue->batch_time[flow->kind];
    *total = (int32_t)MIN_OF(*total + time, INT32_MAX);
}

struct flow *fair_take_new(struct fair_queue *queue, lnw_ns now)
{
    for (int i = 0; i < OVERFLOWS_PER_TAKE && fair_has_new(queue); i++) {
        if (list_is_empty(&queue->batch))
            begin_batch(queue, now);
        struct flow *flow = take_first(queue, &queue->batch);
        if (now - queue->batch_began <= LONGEST_BATCH ||
            queue->batch_time[flow->kind] < KIND_SHARE) {
            flow->batch = queue->batch_number;
            add_batch_time(queue, flow, KIND_SHARE);
            return flow;
        }
        overflow(queue, flow->kind, flow);
    }
    return NULL;
}

static struct flow *take_overflowed(struct fair_queue *queue)
{
    uint64_t later = queue->overflowing & (UINT64_MAX << queue->next_overflow);
    unsigned index = (unsigned)__builtin_ctzll(later ? later : queue->overflowing);
    queue->next_overflow = index + 1;
    struct flow *flow = take_first(queue, &queue->overflows[index]);
    if (list_is_empty(&queue->overflows[index]))
        queue->overflowing &= ~(UINT64_C(1) << index);
    return flow;
}

struct flow *fair_take_backlogged(struct fair_queue *queue)
{
    if (!list_is_empty(&queue->catching_up))
        return take_first(queue, &queue->catching_up);
    queue->overflow_is_next = !queue->overflow_is_next;
    if (queue->overflowing && (queue->overflow_is_next || queue->calendar.count == 0))
        return take_overflowed(queue);
    struct calendar_node *node = calendar_take(&queue->calendar, CALENDAR_NEVER);
    if (!node)
        return NULL;
    struct flow *flow = CONTAINER_OF(node, struct flow, node);
    flow->in_calendar = false;
    queue->count--;
    return flow;
}

void fair_charge(struct fair_queue *queue, struct flow *flow, lnw_ns time)
{
    if (flow->batch && flow->batch == queue->batch_number)
        add_batch_time(queue, flow, time - KIND_SHARE);
    flow->batch = 0;
    lnw_ns now = queue->calendar.cursor;
    if (time > 0) {
        lnw_ns quanta = MIN_OF((time + FAIR_QUANTUM - 1) / FAIR_QUANTUM, flow->credit);
        flow->credit = (uint8_t)(flow->credit - quanta);
        time = MAX_OF(time - quanta * FAIR_QUANTUM, 0);
    }
    lnw_ns charged = (flow->node.time ? flow->node.time : now) + time;
    flow->node.time = MAX_OF(MIN_OF(charged, now + LARGEST_DEBT), 1);
}

void fair_begin_shared_turn(struct fair_queue *queue, struct flow *flow)
{
    fair_charge(queue, flow, SHARED_TURN_DEPOSIT);
    fair_add_again(queue, flow);
}

void fair_end_shared_turn(struct fair_queue *queue, struct flow *flow, lnw_ns time)
{
    if (!flow->in_calendar)
        return;
    fair_remove(queue, flow);
    fair_charge(queue, flow, time - SHARED_TURN_DEPOSIT);
    fair_add(queue, flow);
}
