/* A limit on live work, kept exactly without a counter that every thread writes.
 *
 * Work comes in through shards, each with its own lock and a stock of credits. A shard that has
 * none asks the admission, which hands out what is neither live nor already in a shard, and calls
 * all credits in before it says "full". So live work never exceeds the limit and can always reach
 * it. */
#ifndef UTIL_ADMISSION_H
#define UTIL_ADMISSION_H

#include <pthread.h>

#include <lanewheel/base.h>

#include "os/lock.h"

struct admission_shard {
    struct lock lock; /* guards the rest, and whatever its owner puts behind the shard */
    bool closed;
    uint64_t admitted;
    uint64_t allowed; /* what `admitted` may reach */
};

struct admission_member {
    struct admission_shard *shard;
    _Atomic(uint64_t) *ended; /* only the sum matters: work may end in another member */
};

struct admission {
    struct admission_member *members; /* constant */
    unsigned member_count;            /* constant */
    pthread_mutex_t mutex;            /* serialises grants; taken before any shard */
    _Atomic(int64_t) limit;
    _Atomic(int64_t) granted; /* all credits ever given and not called in */
    _Atomic(uint64_t) era;    /* twice the grants, plus 1 while no shard has a credit */
    _Atomic(bool) closed;
};

/* False if out of memory. The caller then fills in `members`. */
bool admission_init(struct admission *admission, unsigned member_count);
void admission_destroy(struct admission *admission);

void admission_set_limit(struct admission *admission, size_t limit);

/* Closes every shard. Once it returns, nothing more is admitted. */
void admission_close(struct admission *admission);

/* Whether every shard is closed and all admitted work has ended. */
bool admission_is_finished(struct admission *admission);

/* Locks `shard` with a credit in it and answers LNW_OK, or leaves it unlocked and answers LNW_EFULL
 * or LNW_ESTOPPED. */
lnw_status admission_enter(struct admission *admission, struct admission_shard *shard);

/* One admitted piece of work stops counting against the limit. */
static inline void admission_exempt(struct admission *admission)
{
    atomic_fetch_sub_explicit(&admission->granted, 1, memory_order_release);
}

/* Work that does not count is about to end, which must make no room. */
static inline void admission_end_exempt(struct admission *admission)
{
    atomic_fetch_add_explicit(&admission->granted, 1, memory_order_release);
}

static inline bool admission_has_credit(const struct admission_shard *shard)
{
    return shard->admitted < shard->allowed;
}

/* Counts an end. The member's lock makes the caller the only writer. */
static inline void admission_count_end(_Atomic(uint64_t) *ended)
{
    /* Release: whoever finds this room, or this work finished, also sees what the work wrote. */
    atomic_store_explicit(ended, atomic_load_explicit(ended, memory_order_relaxed) + 1,
                          memory_order_release);
}

#endif
