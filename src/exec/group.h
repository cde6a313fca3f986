/* A group: its members' outcomes, the limit that they share, and their cancellation. */
#ifndef EXEC_GROUP_H
#define EXEC_GROUP_H

#include "exec/limit.h"

/* Chunk n has 2^(n + 1) outcomes, so a group grows without moving any. */
enum { GROUP_CHUNKS = 40 };

struct outcome {
    void *arg;
    lnw_key key;
    size_t nth_to_end; /* not about this member: which one was the nth to end, n being this index */
    uint32_t attempts;
    uint8_t why;
    bool has_ended;
};

struct lnw_group {
    /* Rarely written. */
    lnw_sched *sched;
    unsigned fork_generation;
    _Atomic(size_t) cancelled; /* the members before this index are */
    /* One for the owner and the members together, and one for each use that may outlast those. */
    _Atomic(unsigned) references;
    struct event progress;

    /* Submitters, apart from the workers who end members. */
    alignas(CACHE_LINE) struct lock join_lock;
    bool keeps_outcomes; /* written under both locks */
    unsigned chunk_count;
    _Atomic(size_t) count;

    alignas(CACHE_LINE) struct lock lock; /* guards the rest */
    bool is_abandoned;
    unsigned waiting_for_any, waiting_for_all;
    size_t ended, reported;
    struct list watched; /* the members that a cancel must poke */

    struct lock limit_lock;
    struct limit limit;

    struct outcome *chunks[GROUP_CHUNKS]; /* each is set under `join_lock`, before its first use */
    struct outcome first_chunk[2];        /* so that a future costs one allocation */
};

/* NULL if out of memory. */
lnw_group *group_create(lnw_sched *sched);
/* The owner gives it up. */
void group_abandon(lnw_group *group);

void group_retain(lnw_group *group);
/* With no lock held. */
void group_release(lnw_group *group);

/* False if it has members already. */
bool group_discard_outcomes(lnw_group *group);

/* Gives the job its index. False if that takes a group_grow(). */
bool group_join(lnw_group *group, struct extras *member);
/* With no lock held. False if out of memory. */
bool group_grow(lnw_group *group);

/* Has a cancel poke the member. Ask group_is_cancelled() afterwards. */
void group_watch(lnw_group *group, struct extras *member);

void group_unwatch(lnw_group *group, struct extras *member);

struct member {
    lnw_group *group;
    size_t index;
};

/* Records a member's end. If true, group_announce() must follow once no lock is held. */
bool group_finish(struct member member, const lnw_end *end, void *arg);
void group_announce(lnw_group *group);

/* A wake of the worker pools must follow. */
void group_cancel(lnw_group *group);

static inline bool group_is_cancelled(const struct extras *member)
{
    return member->group && member->group_index < atomic_load_explicit(&member->group->cancelled,
                                                                       memory_order_relaxed);
}

/* For those who wait. */

bool group_keeps_outcomes(lnw_group *group);
void group_count_waiter(lnw_group *group, bool for_any, int change);
bool group_has_ended(lnw_group *group);
/* LNW_OK with the next outcome to report, LNW_RUNNING if it is yet to come, else LNW_ESTALE. */
lnw_status group_take_outcome(lnw_group *group, lnw_outcome *out);
/* As lnw_group_outcome(). */
lnw_status group_outcome(lnw_group *group, size_t index, lnw_outcome *out);

#endif
