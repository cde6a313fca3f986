/* A limit on live work, kept exactly without a counter that every thread writes.
 *
 * Work comes in through gates, each with its own lock and a stock of credits. A gate that has none
 * asks the quota, which hands out what is neither live nor already in a gate, and calls all credits
 * in before it says "full". So live work never exceeds the limit and can always reach it. */
#ifndef EXEC_QUOTA_H
#define EXEC_QUOTA_H

#include <pthread.h>

#include <lanewheel/base.h>

#include "os/lock.h"

struct gate {
    struct lock lock; /* guards the rest, and whatever its owner puts behind the gate */
    bool closed;
    uint64_t admitted;
    uint64_t allowed; /* what `admitted` may reach */
};

struct quota_member {
    struct gate *gate;
    _Atomic(uint64_t) *ended; /* only the sum matters: work may end in another member */
};

struct quota {
    struct quota_member *members; /* constant */
    unsigned member_count;        /* constant */
    pthread_mutex_t mutex;        /* serialises grants; taken before any gate */
    _Atomic(int64_t) limit;
    _Atomic(int64_t) granted; /* all credits ever given and not called in */
    _Atomic(uint64_t) era;    /* twice the grants, plus 1 while no gate has a credit */
    _Atomic(bool) closed;
};

/* False if out of memory. The caller then fills in `members`. */
bool quota_init(struct quota *quota, unsigned member_count);
void quota_destroy(struct quota *quota);

void quota_set_limit(struct quota *quota, size_t limit);

/* Closes every gate. Once it returns, nothing more is admitted. */
void quota_close(struct quota *quota);

/* Whether every gate is closed and all admitted work has ended. */
bool quota_is_finished(struct quota *quota);

/* Locks `gate` with a credit in it and answers LNW_OK, or leaves it unlocked and answers LNW_EFULL
 * or LNW_ESTOPPED. */
lnw_status quota_enter(struct quota *quota, struct gate *gate);

/* One admitted piece of work stops counting against the limit. */
static inline void quota_exempt(struct quota *quota)
{
    atomic_fetch_sub_explicit(&quota->granted, 1, memory_order_release);
}

/* Work that does not count is about to end, which must make no room. */
static inline void quota_end_exempt(struct quota *quota)
{
    atomic_fetch_add_explicit(&quota->granted, 1, memory_order_release);
}

static inline bool gate_has_credit(const struct gate *gate)
{
    return gate->admitted < gate->allowed;
}

/* Counts an end. The member's lock makes the caller the only writer. */
static inline void quota_count_end(_Atomic(uint64_t) *ended)
{
    /* Release: whoever finds this room, or this work finished, also sees what the work wrote. */
    atomic_store_explicit(ended, atomic_load_explicit(ended, memory_order_relaxed) + 1,
                          memory_order_release);
}

#endif
