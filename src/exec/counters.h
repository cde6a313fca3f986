/* How many of a stripe's jobs have ended, and how. The stripe's lock guards them, but for the ends
 * within a turn, and the admission reads the totals without it. */
#ifndef EXEC_COUNTERS_H
#define EXEC_COUNTERS_H

#include "util/admission.h"
#include "util/list.h"
#include "util/result.h"

struct counters {
    _Atomic(uint64_t) ended;          /* under the lock */
    _Atomic(uint64_t) ended_in_turns; /* and those that some `ended_unlocked` has too */
    uint64_t retried;
    uint64_t ended_as[WHY_COUNT]; /* but for those that were done; closes of keys are undecided */
    struct list turns;            /* those in progress */

    /* Ends within turns on any stripe, by the workers that count here. */
    alignas(CACHE_LINE) _Atomic(uint64_t) ended_unlocked;
};

/* A worker's run of one lane's plain jobs, without the lock in between. */
struct turn {
    struct list link;
    _Atomic(uint64_t) ended; /* so far; the entries are still in the lane */
};

/* `counters` is zeroed. Returns what the admission must know of the stripe. */
static inline struct admission_member counters_init(struct counters *counters,
                                                    struct admission_shard *shard)
{
    list_init(&counters->turns);
    return (struct admission_member){shard, &counters->ended, &counters->ended_unlocked, false};
}

/* It gives the job's room back. */
FAST_PATH void counters_add_end(struct counters *counters, lnw_why why)
{
    if (UNLIKELY(why != LNW_END_DONE))
        counters->ended_as[why]++;
    admission_count_end(&counters->ended);
}

static inline void counters_add_retry(struct counters *counters)
{
    counters->retried++;
}

static inline void counters_begin_turn(struct counters *counters, struct turn *turn)
{
    atomic_init(&turn->ended, 0);
    list_append(&counters->turns, &turn->link);
}

/* With no lock held. `own` are the counters that this worker uses for every turn. */
static inline void counters_add_end_in_turn(struct counters *own, struct turn *turn)
{
    counter_add(&turn->ended, 1);
    /* Seq_cst: stands in for the lock in the protocol that backpressure.h draws. */
    atomic_fetch_add_explicit(&own->ended_unlocked, 1, memory_order_seq_cst);
}

/* Returns the jobs that ended in it. */
static inline uint64_t counters_end_turn(struct counters *counters, struct turn *turn)
{
    list_remove(&turn->link);
    counter_add(&counters->ended_in_turns, counter_read(&turn->ended));
    return counter_read(&turn->ended);
}

/* Needs no lock. It leaves out the turns in progress. */
static inline uint64_t counters_ended(const struct counters *counters)
{
    return counter_read(&counters->ended) + counter_read(&counters->ended_in_turns);
}

static inline uint64_t counters_ended_in_open_turns(struct counters *counters)
{
    uint64_t ended = 0;
    for (struct list *link = counters->turns.next; link != &counters->turns; link = link->next)
        ended += counter_read(&CONTAINER_OF(link, struct turn, link)->ended);
    return ended;
}

/* Returns how many of the user's jobs have ended. */
static inline uint64_t counters_report(struct counters *counters, lnw_stats *stats)
{
    uint64_t ended = counters_ended(counters) + counters_ended_in_open_turns(counters) -
                     counters->ended_as[WHY_UNDECIDED];
    stats->retried += counters->retried;
    ends_report(ended, counters->ended_as, stats);
    return ended;
}

#endif
