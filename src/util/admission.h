/* A limit on live work, kept exactly without a counter that every thread writes.
 *
 * Work comes in through shards, each with its own lock and some credits. A shard that has none asks
 * for more, and gets what is neither live nor already in a shard. All credits are revoked before
 * the answer is "full". So live work never exceeds the limit and can always reach it.
 *
 * The last part of the limit may be a reserve, which the owner keeps some work out of. */
#ifndef UTIL_ADMISSION_H
#define UTIL_ADMISSION_H

#include <lanewheel/base.h>

#include "os/lock.h"
#include "util/counter.h"

/* Reasons why a credit alone does not admit work: the owner must look at it first. */
enum {
    SHARD_CLOSED = 1,
    SHARD_IN_RESERVE = 2, /* its credits come from the reserve */
    SHARD_OWNER_FLAG = 4
};

struct admission_shard {
    struct lock lock; /* guards the rest, and whatever its owner keeps with it */
    uint8_t flags;
    _Atomic(uint64_t) admitted;
    uint64_t allowed; /* what `admitted` may reach */
};

struct admission_member {
    struct admission_shard *shard;
    /* Counts of ends; the second is optional. Only the sum over all members matters. */
    _Atomic(uint64_t) *ended, *also_ended;
    bool may_have_credits; /* the mutex */
};

struct admission {
    struct admission_member *members; /* constant */
    unsigned member_count;            /* constant */
    struct mutex mutex;               /* serialises grants */
    _Atomic(int64_t) limit, reserve;
    _Atomic(int64_t) granted;   /* all credits ever given and not revoked */
    _Atomic(uint64_t) sequence; /* twice the grants, plus 1 while no shard has a credit */
    _Atomic(bool) closed;       /* every shard is */
};

/* False if out of memory. The caller then sets each member. */
bool admission_init(struct admission *admission, unsigned member_count);
void admission_destroy(struct admission *admission);

static inline void admission_set_member(struct admission *admission, unsigned index,
                                        struct admission_member member)
{
    admission->members[index] = member;
}

static inline size_t admission_limit(struct admission *admission)
{
    return (size_t)atomic_load_explicit(&admission->limit, memory_order_relaxed);
}

static inline int64_t admission_reserve(struct admission *admission)
{
    return atomic_load_explicit(&admission->reserve, memory_order_relaxed);
}

void admission_set_limit(struct admission *admission, size_t limit, size_t reserve);

/* Marks every shard as closed. Credits are still granted, for work that live work gives rise to. */
void admission_close(struct admission *admission);

/* Whether it is closed and all admitted work has ended. It takes no lock. */
bool admission_is_finished(struct admission *admission);

/* Locks the member's shard with a credit in it, or leaves it unlocked and returns false. */
bool admission_enter(struct admission *admission, unsigned member, bool may_use_reserve);

/* Whether there is neither room nor a credit in any shard. */
bool admission_is_full(struct admission *admission);

/* How much more could be admitted, besides the credits in shards. Negative above the limit. */
int64_t admission_room(struct admission *admission);

/* Under the shard's lock: adds a credit, though there may be no room for it. */
static inline void admission_force(struct admission *admission, struct admission_shard *shard)
{
    shard->allowed++;
    atomic_fetch_add_explicit(&admission->granted, 1, memory_order_release);
}

/* Under the shard's lock: adds a credit for work that does not count against the limit. */
static inline void admission_add_exempt_credit(struct admission_shard *shard)
{
    shard->allowed++;
}

/* Under the shard's lock. */
static inline void admission_set_owner_flag(struct admission_shard *shard, bool is_set)
{
    shard->flags = (uint8_t)((shard->flags & ~SHARD_OWNER_FLAG) | (is_set ? SHARD_OWNER_FLAG : 0));
}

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
    return counter_read(&shard->admitted) < shard->allowed;
}

/* Whether any work may take a credit, with no further look. */
static inline bool admission_is_open(const struct admission_shard *shard)
{
    return admission_has_credit(shard) && !shard->flags;
}

static inline void admission_take_credit(struct admission_shard *shard)
{
    ASSERT_HELD(&shard->lock);
    counter_add(&shard->admitted, 1);
}

/* Counts an end. Some lock makes the caller the only writer. */
static inline void admission_count_end(_Atomic(uint64_t) *ended)
{
    /* Release: whoever finds this room, or this work finished, also sees what the work wrote. */
    atomic_store_explicit(ended, counter_read(ended) + 1, memory_order_release);
}

#endif
