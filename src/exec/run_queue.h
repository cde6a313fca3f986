/* A stripe's jobs that wait for a worker, and whose turn it is.
 *
 * They are still in the ingress, whose reading end is here, or have been dealt: into the lane of
 * their key, or into the one line of unordered jobs. A lane that can run is urgent, or is a flow of
 * the fair queue. The stripe's lock guards everything here. */
#ifndef EXEC_RUN_QUEUE_H
#define EXEC_RUN_QUEUE_H

#include "exec/lane.h"
#include "exec/pace.h"
#include "util/counter.h"
#include "util/queue.h"

/* Records that are dealt in one hold of the lock. */
enum { MOVES_PER_HOLD = 256 };

struct run_queue {
    struct queue_reader ingress;
    uint64_t markers; /* records in it that are no job */
    struct pace pace;

    uint64_t deal_until; /* the latest urgent job that is known, plus 1 */
    uint64_t dealt_for_urgent;
    uint64_t deal_pause; /* where dealing gives way to a callback */
    unsigned lane_turns, urgent_streak;
    struct list urgent;

    /* Any number of workers take from this line at once. */
    struct line unordered;
    uint64_t unordered_jobs;
    struct flow unordered_flow;
    _Atomic(int) *unordered_flows; /* the executor's count of stripes that have one queued */

    struct fair_queue fair;
};

/* Why a lane is added, which decides its place. An urgent lane goes before all of these. */
enum queueing {
    QUEUE_FIRST,    /* among the new keys, whatever the pace */
    QUEUE_PRESSING, /* the same, if turns go by time */
    QUEUE_READY,    /* it is new, or back from a wait */
    QUEUE_AGAIN     /* its turn has just ended */
};

/* `queue` is zeroed. Its reader is still to be joined to the ingress. */
void run_queue_init(struct run_queue *queue, _Atomic(int) *unordered_flows);

static inline struct pace *run_queue_pace(struct run_queue *queue)
{
    return &queue->pace;
}

/* Whether its lanes take turns by time. */
static inline bool run_queue_is_slow(const struct run_queue *queue)
{
    return pace_is_slow(&queue->pace);
}

/* The ingress. */

static inline struct queue_reader *run_queue_reader(struct run_queue *queue)
{
    return &queue->ingress;
}

/* The position of its head. */
static inline uint64_t run_queue_position(const struct run_queue *queue)
{
    return queue->ingress.taken;
}

/* Its records as of the last refresh. */
static inline uint64_t run_queue_known(const struct run_queue *queue)
{
    return queue_known(&queue->ingress);
}

/* Its records now. Each call takes the submitters' cache line from them. */
static inline uint64_t run_queue_unread(const struct run_queue *queue)
{
    return counter_read(&queue->ingress.writer->published) - queue->ingress.taken;
}

/* Learns of new records. `urgent_until` is the ingress's, read before. */
void run_queue_refresh(struct run_queue *queue, uint64_t urgent_until);

/* The head. One must be known. */
static inline const struct record *run_queue_peek(struct run_queue *queue)
{
    return queue_peek(&queue->ingress);
}

/* After a peek: a record that is worth prefetching for, or NULL. */
static inline const struct record *run_queue_peek_ahead(const struct run_queue *queue)
{
    return queue_peek_ahead(&queue->ingress, sizeof(struct record), RECORD_PREFETCH_DISTANCE);
}

static inline void run_queue_pop(struct run_queue *queue)
{
    queue_pop(&queue->ingress, sizeof(struct record));
}

static inline void run_queue_count_marker(struct run_queue *queue, int change)
{
    queue->markers += (uint64_t)change;
}

static inline uint64_t run_queue_unread_jobs(const struct run_queue *queue)
{
    return run_queue_unread(queue) - queue->markers;
}

/* The records that must be dealt before anything runs, to reach an urgent job. */
static inline uint64_t run_queue_before_urgent(const struct run_queue *queue)
{
    return queue->deal_until - MIN_OF(queue->deal_until, queue->ingress.taken);
}

/* Without memory for lanes, urgent jobs wait their turn. */
static inline void run_queue_forget_urgent(struct run_queue *queue)
{
    queue->deal_until = 0;
}

/* What has been dealt. */

void run_queue_add_lane(struct run_queue *queue, struct lane *lane, enum queueing why);
void run_queue_remove_lane(struct run_queue *queue, struct lane *lane);

/* Charges a lane for the turn that it has just had. */
void run_queue_charge(struct run_queue *queue, struct lane *lane, lnw_ns time,
                      enum turn_usage usage);

/* False if `lanes` has no free entry. */
bool run_queue_add_unordered(struct run_queue *queue, struct lane_table *lanes,
                             const struct job *job);

/* The unordered flow has been taken: removes its first job. */
struct job run_queue_take_unordered(struct run_queue *queue, struct lane_table *lanes);

/* Then queues that flow again if it has more. If true, run_queue_charge_unordered() must follow. */
bool run_queue_return_unordered(struct run_queue *queue);
void run_queue_charge_unordered(struct run_queue *queue, lnw_ns time, enum turn_usage usage);

/* NULL if there is none. */
static inline const struct job *run_queue_first_unordered(const struct run_queue *queue)
{
    return queue->unordered.last ? &line_first(&queue->unordered)->job : NULL;
}

static inline uint64_t run_queue_unordered_jobs(const struct run_queue *queue)
{
    return queue->unordered_jobs;
}

static inline bool run_queue_has_urgent(const struct run_queue *queue)
{
    return !list_is_empty(&queue->urgent);
}

/* The flows that are not urgent. */
static inline size_t run_queue_flows(const struct run_queue *queue)
{
    return queue->fair.count;
}

/* Roughly how many of those share the class's time. */
static inline size_t run_queue_flows_in(const struct run_queue *queue, enum backlog_class class)
{
    return fair_count(&queue->fair, class);
}

/* Whether flows wait to take turns by time. */
static inline bool run_queue_has_backlog(const struct run_queue *queue, enum backlog_class class)
{
    return run_queue_is_slow(queue) && fair_has_backlog(&queue->fair, class);
}

/* Whether other flows wait, or urgent lanes. */
static inline bool run_queue_has_new(const struct run_queue *queue)
{
    return run_queue_has_urgent(queue) ||
           (run_queue_is_slow(queue) ? fair_has_new(&queue->fair) : queue->fair.count > 0);
}

/* Whose turn it is. Each call that takes a flow may return NULL though it has one: look again. */

/* Whether the head of the ingress has no competitor. */
static inline bool run_queue_is_uncontested(const struct run_queue *queue)
{
    return queue->fair.count == 0 && !run_queue_has_urgent(queue) &&
           run_queue_before_urgent(queue) == 0;
}

/* An urgent lane, unless those have had a long streak. */
struct flow *run_queue_take_urgent(struct run_queue *queue);

/* While callbacks are quick, the ingress takes turns with the flows. */
bool run_queue_ingress_goes_next(struct run_queue *queue);
struct flow *run_queue_take_any(struct run_queue *queue, lnw_ns now);

/* Once they are slow, dealing takes turns with the new flows. */
bool run_queue_dealing_goes_next(const struct run_queue *queue);
struct flow *run_queue_take_new(struct run_queue *queue, lnw_ns now, bool takes_slow_kinds);

struct flow *run_queue_take_backlogged(struct run_queue *queue, enum backlog_class class);

/* NULL for the unordered flow. */
static inline struct lane *run_queue_lane_of(struct run_queue *queue, struct flow *flow)
{
    return flow == &queue->unordered_flow ? NULL : CONTAINER_OF(flow, struct lane, flow);
}

/* Aborts unless it is in order, and has this many lanes that are not urgent. */
void run_queue_check(const struct run_queue *queue, size_t lanes);

#endif
