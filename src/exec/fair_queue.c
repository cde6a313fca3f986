/* Queueing flows, and charging them for their turns. */
#include "exec/fair_queue.h"

#include <string.h>

#include "os/machine.h"

#define LONGEST_BATCH LNW_MS(1)
/* A kind's share of that. A turn in progress counts as all of it, since it may never end. */
#define KIND_SHARE ((int32_t)LNW_US(500))

enum { OVERFLOWS_PER_TAKE = 256 };
/* In a row, before a flow is common again. One may be a moment on a lock. */
enum { SLEEPS_TO_LEAVE = 2 };

/* How far a flow may get ahead of the others, and so how long it can be made to wait for them. */
#define LARGEST_DEBT LNW_SEC(1)
/* Charged as a turn begins, since it may never end. */
#define LEAST_OVERFLOW_CHARGE LNW_US(20)
#define SHARED_TURN_DEPOSIT LNW_MS(100)

void fair_queue_init(struct fair_queue *queue)
{
    list_init(&queue->arrivals);
    list_init(&queue->batch);
    for (int i = 0; i < BACKLOG_CLASSES; i++)
        list_init(&queue->backlogs[i].catching_up);
    for (int i = 0; i <= FLOW_KINDS; i++)
        list_init(&queue->overflows[i]);
}

static struct backlog *backlog_of(struct fair_queue *queue, const struct flow *flow)
{
    return &queue->backlogs[flow->computes ? BACKLOG_COMPUTING : BACKLOG_COMMON];
}

/* The virtual time that the flow's class has come to. */
static lnw_ns present_for(struct fair_queue *queue, const struct flow *flow)
{
    return backlog_of(queue, flow)->calendar.cursor;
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
    calendar_insert(&backlog_of(queue, flow)->calendar, &flow->node,
                    MAX_OF(flow->node.time, earliest));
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
        schedule(queue, flow, present_for(queue, flow) + FAIR_QUANTUM);
}

/* A flow of short jobs falls behind while another worker starts a long one, and may catch up. */
void fair_add_again(struct fair_queue *queue, struct flow *flow)
{
    lnw_ns behind = flow->node.time ? MAX_OF(present_for(queue, flow) - flow->node.time, 0) : 0;
    flow->credit = (uint8_t)MIN_OF(flow->credit + behind / FAIR_QUANTUM, UINT8_MAX);
    flow->node.time += behind;
    /* In the calendar it would wait for another long turn, and never catch up. */
    if (flow->credit > 1)
        append(queue, &backlog_of(queue, flow)->catching_up, flow);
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
        calendar_remove(&backlog_of(queue, flow)->calendar, &flow->node);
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

struct flow *fair_take_new(struct fair_queue *queue, lnw_ns now, bool takes_slow_kinds)
{
    for (int i = 0; i < OVERFLOWS_PER_TAKE && fair_has_new(queue); i++) {
        if (list_is_empty(&queue->batch))
            begin_batch(queue, now);
        struct flow *flow = take_first(queue, &queue->batch);
        bool has_time =
            now - queue->batch_began <= LONGEST_BATCH || queue->batch_time[flow->kind] < KIND_SHARE;
        if (has_time && (takes_slow_kinds || !(queue->slow_kinds >> flow->kind & 1))) {
            flow->batch = queue->batch_number;
            add_batch_time(queue, flow, KIND_SHARE);
            return flow;
        }
        overflow(queue, flow->kind, flow);
    }
    return NULL;
}

static struct flow *take_overflowed(struct fair_queue *queue, struct backlog *backlog,
                                    uint64_t overflows)
{
    uint64_t later = overflows & (UINT64_MAX << backlog->next_overflow);
    unsigned index = (unsigned)__builtin_ctzll(later ? later : overflows);
    backlog->next_overflow = index + 1;
    struct flow *flow = take_first(queue, &queue->overflows[index]);
    if (list_is_empty(&queue->overflows[index]))
        queue->overflowing &= ~(UINT64_C(1) << index);
    return flow;
}

struct flow *fair_take_backlogged(struct fair_queue *queue, enum backlog_class class)
{
    struct backlog *backlog = &queue->backlogs[class];
    if (!list_is_empty(&backlog->catching_up))
        return take_first(queue, &backlog->catching_up);
    uint64_t overflows = fair_overflows(queue, class);
    backlog->overflow_is_next = !backlog->overflow_is_next;
    backlog->overflow_credit =
        overflows ? MAX_OF(backlog->overflow_credit - LEAST_OVERFLOW_CHARGE, 0) : 0;
    if (overflows &&
        (backlog->overflow_is_next || backlog->overflow_credit > 0 || backlog->calendar.count == 0))
        return take_overflowed(queue, backlog, overflows);
    struct calendar_node *node = calendar_take(&backlog->calendar, CALENDAR_NEVER);
    if (!node)
        return NULL;
    struct flow *flow = CONTAINER_OF(node, struct flow, node);
    flow->in_calendar = false;
    queue->count--;
    return flow;
}

/* `time` may be negative, to correct an estimate. */
static void add_time(struct fair_queue *queue, struct flow *flow, lnw_ns time)
{
    if (flow->batch && flow->batch == queue->batch_number)
        add_batch_time(queue, flow, time - KIND_SHARE);
    flow->batch = 0;
    lnw_ns now = present_for(queue, flow);
    if (time > 0) {
        lnw_ns quanta = MIN_OF((time + FAIR_QUANTUM - 1) / FAIR_QUANTUM, flow->credit);
        flow->credit = (uint8_t)(flow->credit - quanta);
        time = MAX_OF(time - quanta * FAIR_QUANTUM, 0);
    }
    lnw_ns charged = (flow->node.time ? flow->node.time : now) + time;
    flow->node.time = MAX_OF(MIN_OF(charged, now + LARGEST_DEBT), 1);
}

/* A flow that changes its class takes its debt along. */
static void classify(struct fair_queue *queue, struct flow *flow, enum turn_usage usage)
{
    lnw_ns debt = flow->node.time - present_for(queue, flow);
    if (usage == TURN_COMPUTED)
        flow->computes = SLEEPS_TO_LEAVE;
    else if (usage == TURN_SLEPT && flow->computes)
        flow->computes--;
    flow->node.time = MAX_OF(present_for(queue, flow) + debt, 1);
}

/* After a long turn the overflows get as much time, so that many quick jobs can pass at once. */
static void credit_overflows(struct fair_queue *queue, const struct flow *flow, lnw_ns time)
{
    bool has_overflowed = flow->node.time == 0 && !flow->batch;
    bool is_computing = has_overflowed ? queue->computing_kinds >> flow->kind & 1 : flow->computes;
    lnw_ns *credit =
        &queue->backlogs[is_computing ? BACKLOG_COMPUTING : BACKLOG_COMMON].overflow_credit;
    if (has_overflowed)
        *credit -= time;
    else if (flow->node.time)
        *credit = MAX_OF(*credit, time);
}

void fair_charge(struct fair_queue *queue, struct flow *flow, lnw_ns time, enum turn_usage usage)
{
    credit_overflows(queue, flow, time);
    if (flow->node.time == 0 && usage != TURN_UNKNOWN) {
        uint64_t kind = UINT64_C(1) << flow->kind;
        bool is_slow = usage == TURN_SLEPT || time >= KIND_SHARE;
        queue->computing_kinds =
            (queue->computing_kinds & ~kind) | (usage == TURN_COMPUTED ? kind : 0);
        queue->slow_kinds = (queue->slow_kinds & ~kind) | (is_slow ? kind : 0);
    }
    add_time(queue, flow, time);
    classify(queue, flow, usage);
}

void fair_begin_shared_turn(struct fair_queue *queue, struct flow *flow)
{
    add_time(queue, flow, SHARED_TURN_DEPOSIT);
    fair_add_again(queue, flow);
}

void fair_end_shared_turn(struct fair_queue *queue, struct flow *flow, lnw_ns time,
                          enum turn_usage usage)
{
    if (!flow->in_calendar)
        return;
    fair_remove(queue, flow);
    credit_overflows(queue, flow, time);
    add_time(queue, flow, time - SHARED_TURN_DEPOSIT);
    classify(queue, flow, usage);
    fair_add(queue, flow);
}
