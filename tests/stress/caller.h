/* The scheduler that a storm calls, and the random choices of one thread or callback that calls it.
 */
#ifndef TESTS_STRESS_CALLER_H
#define TESTS_STRESS_CALLER_H

#include "books.h"
#include "dice.h"
#include "loans.h"
#include "refusals.h"

enum { TARGET_SLOTS = 64 };

struct target {
    /* Written only while no work is live. */
    lnw_sched *sched;
    lnw_group *tenant; /* it keeps no outcomes, and always has a limit */
    struct loans loans;
    lnw_config ceiling; /* tuning stays at or below its limits; its `when_full` is one choice */
    size_t key_count;
    uint64_t block_rarity; /* one run in so many blocks */
    uint64_t haste;        /* what holds a key or a caller up is so many times rarer */
    uint64_t flood_rarity; /* one call in so many is a flood */
    lnw_ns run_time;       /* how long each run computes */
    bool faulty;           /* LNW_ENOMEM is possible */
    lnw_timer stale[TARGET_SLOTS];

    atomic_bool calm; /* callbacks make no more calls */
    atomic_bool stopping, discarding, stopped;
    _Atomic(struct entry *) timers[TARGET_SLOTS];
    _Atomic(struct entry *) pending[TARGET_SLOTS];
    struct refusals refusals;
};

struct caller {
    struct target *target;
    struct rng rng;
    bool in_callback;
    struct entry *parent; /* the job whose run or release this is */
    struct entry *last_job;
};

static inline bool chance(struct caller *caller, uint64_t chances)
{
    return one_in(&caller->rng, chances);
}

static inline bool hold_up(struct caller *caller, uint64_t chances)
{
    return chance(caller, chances * caller->target->haste);
}

static inline lnw_ns any_short_time(struct caller *caller)
{
    return chance(caller, 4) ? 0
                             : time_below(&caller->rng, LNW_US(4) << rng_below(&caller->rng, 11));
}

#endif
