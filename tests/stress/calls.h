/* Random calls on a scheduler from any thread, and callbacks that block and make more of them.
 * Each answer is checked, and each job and timer goes into books.h. */
#ifndef TESTS_STRESS_CALLS_H
#define TESTS_STRESS_CALLS_H

#include "books.h"
#include "loans.h"

enum { TARGET_SLOTS = 64 };

/* The scheduler that is called, and what its callers share. */
struct target {
    /* Written only while no work is live. */
    lnw_sched *sched;
    struct loans loans;
    lnw_config ceiling; /* tuning stays at or below its limits; its `when_full` is one choice */
    size_t key_count;
    uint64_t block_rarity; /* one run in so many blocks */
    uint64_t haste;        /* what holds a key or a caller up is so many times rarer */
    bool faulty;           /* LNW_ENOMEM is possible */
    lnw_timer stale[TARGET_SLOTS];

    atomic_bool calm; /* callbacks make no more calls */
    atomic_bool stopping, stopped;
    _Atomic(struct entry *) timers[TARGET_SLOTS];
    _Atomic(struct entry *) pending[TARGET_SLOTS];
};

/* One thread's, or one callback's, view. */
struct caller {
    struct target *target;
    struct rng rng;
    bool in_callback;
    struct entry *last_job;
};

void call_anything(struct caller *caller);
void call_stop(struct caller *caller, lnw_stop_mode mode);

/* Adds one job or timer to an idle scheduler and waits for its release, making no call that could
 * make up for a lost wake-up. */
void call_and_await(struct caller *caller);

/* Completes each pending job and makes no other call, so it may race with lnw_destroy(). */
void complete_pending(struct caller *caller);

#endif
