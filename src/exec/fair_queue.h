/* The order in which a stripe's keys take turns. It follows fq_codel, and knows no clock, lock or
 * thread.
 *
 * A flow is a key that has a job to run. One that has had no turn yet goes first. The others go in
 * the order of their virtual time, which grows by the time that their callbacks take.
 *
 * Beside callbacks that sleep, equal time would leave the CPUs idle. So the flows that are known
 * to compute form a backlog of their own, for which the worker pool then keeps slots. */
#ifndef EXEC_FAIR_QUEUE_H
#define EXEC_FAIR_QUEUE_H

#include <lanewheel/base.h>

#include "util/calendar.h"

/* How long a flow's turn lasts, if it has that many jobs. */
#define FAIR_QUANTUM LNW_US(200)

enum { FLOW_KINDS = 32 };

enum backlog_class { BACKLOG_COMMON, BACKLOG_COMPUTING, BACKLOG_CLASSES };

/* What a turn did for most of its time. */
enum turn_usage { TURN_UNKNOWN, TURN_SLEPT, TURN_COMPUTED };

/* All zero is a new flow. */
struct flow {
    struct calendar_node node; /* its time is the flow's virtual time */
    bool in_calendar : 1;
    unsigned computes : 2; /* the turns that it may still sleep in before it is common again */
    uint8_t kind;   /* its owner sets it below FLOW_KINDS; flows of a kind take about as long */
    uint8_t batch;  /* the one that its turn in progress came from, or 0 */
    uint8_t credit; /* quanta by which it was behind the calendar, which has no past */
    uint32_t jobs;  /* its owner's, in room that would be padding */
};

/* The flows of one class that have had a turn. Its overflows together take turns with them. */
struct backlog {
    unsigned next_overflow;
    bool overflow_is_next;
    lnw_ns overflow_credit;  /* the time by which the calendar's turns have been longer */
    struct list catching_up; /* flows with credit, which go before both */
    struct calendar calendar;
};

struct fair_queue {
    size_t count;

    /* New flows are served a batch at a time. Once a batch has taken too long, the kinds that made
     * it so overflow, and a burst of new keys holds up neither other kinds nor later arrivals. */
    struct list arrivals, batch;
    lnw_ns batch_began;
    uint8_t batch_number;
    int32_t batch_time[FLOW_KINDS]; /* in nanoseconds */

    /* One for each kind, and the last for untimed flows. They take turns. */
    struct list overflows[FLOW_KINDS + 1];
    uint64_t overflowing;                 /* a bit for each that may have a flow */
    uint64_t computing_kinds, slow_kinds; /* as the latest new flow of each did */

    struct backlog backlogs[BACKLOG_CLASSES];
};

/* The queue is zeroed. */
void fair_queue_init(struct fair_queue *queue);

/* Adds a new flow, or one that comes back from a wait. */
void fair_add(struct fair_queue *queue, struct flow *flow);
/* Adds a flow whose turn has just ended. */
void fair_add_again(struct fair_queue *queue, struct flow *flow);
/* Adds any flow among the new ones. */
void fair_add_as_new(struct fair_queue *queue, struct flow *flow);
/* Adds a flow in order of arrival, for a stripe that does not time its callbacks. */
void fair_add_untimed(struct fair_queue *queue, struct flow *flow);

void fair_remove(struct fair_queue *queue, struct flow *flow);

/* Either may return NULL though it has a flow: look again. Slow kinds that the worker does not take
 * overflow. */
struct flow *fair_take_new(struct fair_queue *queue, lnw_ns now, bool takes_slow_kinds);
struct flow *fair_take_backlogged(struct fair_queue *queue, enum backlog_class class);

/* For a flow whose turn has just ended. */
void fair_charge(struct fair_queue *queue, struct flow *flow, lnw_ns time, enum turn_usage usage);

/* Unordered jobs are one flow with many turns at once. A turn may take any time, so the flow is
 * queued again behind every key that has a backlog, and moves up when the time is known. */
void fair_begin_shared_turn(struct fair_queue *queue, struct flow *flow);
void fair_end_shared_turn(struct fair_queue *queue, struct flow *flow, lnw_ns time,
                          enum turn_usage usage);

static inline bool fair_has_new(const struct fair_queue *queue)
{
    return !list_is_empty(&queue->batch) || !list_is_empty(&queue->arrivals);
}

/* A bit for each of the class's overflows that may have a flow. */
static inline uint64_t fair_overflows(const struct fair_queue *queue, enum backlog_class class)
{
    return queue->overflowing &
           (class == BACKLOG_COMPUTING ? queue->computing_kinds : ~queue->computing_kinds);
}

static inline bool fair_has_backlog(const struct fair_queue *queue, enum backlog_class class)
{
    const struct backlog *backlog = &queue->backlogs[class];
    return backlog->calendar.count > 0 || fair_overflows(queue, class) ||
           !list_is_empty(&backlog->catching_up);
}

/* Roughly how many flows share the class's time. */
static inline size_t fair_count(const struct fair_queue *queue, enum backlog_class class)
{
    size_t computing = queue->backlogs[BACKLOG_COMPUTING].calendar.count;
    return class == BACKLOG_COMPUTING ? computing : queue->count - computing;
}

static inline bool flow_is_queued(const struct flow *flow)
{
    return list_is_linked(&flow->node.link);
}

#endif
