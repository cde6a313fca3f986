/* A lane: the private queue that a key has while it would hold up its stripe. It lasts while the
 * key runs beside others, waits to retry, is pending or paused, or has work left over from those.
 * Everything here is guarded by the stripe's lock. */
#ifndef EXEC_LANE_H
#define EXEC_LANE_H

#include "exec/stripe.h"

/* A job that has left the stripe's queue. */
struct job {
    struct record record;
    int64_t position; /* its index in that queue; for the nth job run on its caller, -n */
};

/* A job or a fired timer in a lane. A line of them is a ring, known by its last. */
struct waiting {
    struct waiting *next;
    struct job job;
};

/* What the key's first job waits for.
 *
 *          lnw_defer            run returns PENDING
 *   NOTHING -------> DEFERRED ---------------------> PENDING
 *      |                | lnw_complete                  | lnw_complete
 *      |                v                               |
 *      |            COMPLETED -- run returns --+        |
 *      +----------- run returns ---------------+--------+--> NOTHING, with or without a verdict
 *                                              +--> RETRY --> NOTHING
 *
 * A retry with no wake-up is UNARMED while memory is out, or has NO_DEADLINE if it is for never. */
enum hold {
    HOLD_NOTHING,
    HOLD_DEFERRED,
    HOLD_COMPLETED,
    HOLD_PENDING,
    HOLD_RETRY,
    HOLD_UNARMED,
    HOLD_NO_DEADLINE
};

struct lane {
    struct keymap_node node;
    struct list link; /* in one of the stripe's three lists, while it can run */
    struct job first; /* a job between attempts, or before its release; no task if there is none */
    struct waiting *jobs, *timers;
    uint64_t cancel_until; /* jobs before this position are cancelled; the lane lasts until then */
    union {
        struct {
            uint64_t ticket;
            lnw_next completion;
        };
        lnw_ns retry_at;
        uint64_t turn; /* if `has_turn`: the stripe's `lane_jobs` at which its job is overdue */
    };
    uint32_t attempts;    /* of `first` */
    uint32_t urgent_jobs; /* in `first` and `jobs` */
    uint32_t timer_turns; /* timers that may go before a job does */
    uint8_t hold;
    uint8_t why;  /* of `first` */
    uint8_t list; /* which one `link` is in */
    bool unordered : 1, running : 1, paused : 1, job_is_owed : 1, has_turn : 1;
};

static inline bool lane_retries(const struct lane *lane)
{
    return lane->hold == HOLD_RETRY || lane->hold == HOLD_UNARMED;
}

static inline struct lane *lane_find(const struct stripe *stripe, lnw_key key, bool unordered)
{
    struct keymap_node *node = keymap_find(&stripe->lanes, key);
    while (node && ((struct lane *)node)->unordered != unordered)
        node = keymap_find_next(node);
    return (struct lane *)node;
}

static inline void run_load_job(struct run *run, const struct record *job, int64_t position)
{
    run->work = *job;
    run->is_timer = false;
    run->unordered = record_is_unordered(job);
    run->position = position;
}

static inline void run_load_timer(struct run *run, const struct record *timer)
{
    run->work = *timer;
    run->is_timer = true;
    run->unordered = false;
}

/* The run's lane. If it ran direct, it gets the spare. */
struct lane *lane_of_run(struct run *run);

void lane_vacate_direct(struct stripe *stripe);

/* Afterwards every key in use has a lane and there is a spare. Or memory has run out: there is
 * none, and a timer may still be direct. */
static inline void lane_prepare_direct(struct stripe *stripe)
{
    if (UNLIKELY(stripe->direct || !stripe->spare))
        lane_vacate_direct(stripe);
}

/* Finds or makes the lane of a key. NULL if out of memory. */
struct lane *lane_open(struct stripe *stripe, lnw_key key, bool unordered);

/* Must follow every change to a lane: lists it if it can run, and retires it if it is empty. */
void lane_review(struct stripe *stripe, struct lane *lane);
void lane_review_all(struct stripe *stripe);

/* Add to the lane and review it. False if out of memory. */
bool lane_add_job(struct stripe *stripe, struct lane *lane, const struct job *job);
bool lane_add_timer(struct stripe *stripe, struct lane *lane, const struct record *timer);

/* Marks the lane as in use by `run`. */
void lane_occupy(struct stripe *stripe, struct lane *lane, struct run *run);

/* Occupies the first lane of one of the stripe's lists, and puts its next work in `run`. */
void lane_take(struct stripe *stripe, struct list *list, struct run *run);

/* Why a job must end without another attempt, or WHY_UNDECIDED. `lane` may be NULL. */
lnw_why lane_fate(const struct stripe *stripe, const struct lane *lane, const struct job *job);

/* hold.c */

/* Keeps the job of a run that has not released it. If `why` is undecided, acts on `result`. */
void hold_job(struct run *run, uint32_t attempts, lnw_why why, lnw_next result);

/* Acts on the result of the first job's attempt: ends it, or has it wait to retry. */
void hold_conclude(struct stripe *stripe, struct lane *lane, lnw_next result);

/* Ends a wait to retry, whose wake-up has fired or been cancelled. */
void hold_end_retry(struct stripe *stripe, struct lane *lane);

/* Ends the wait at once if the job is doomed, and makes up for a wake-up that memory denied. */
void hold_review_retry(struct stripe *stripe, struct lane *lane);

#endif
