/* The index of unique timers, by key and task. An entry may outlast its timer's end being decided;
 * the node's word tells whether it still stands in another's way. */
#ifndef TIMER_UNIQUE_H
#define TIMER_UNIQUE_H

#include "timer/node.h"
#include "util/keymap.h"

struct unique_entry {
    struct keymap_node node;
    const lnw_task *task;
    lnw_timer timer;
};

struct unique_shard {
    alignas(CACHE_LINE) struct lock lock; /* guards the rest, and keeps the entries' timers live */
    struct keymap entries;
    uint64_t timers; /* live, with an entry or displaced from it */
};

/* Constant. */
struct unique_index {
    struct unique_shard *shards;
    unsigned shard_count;
    lnw_pool *entries;
};

/* False if out of memory; call unique_destroy() even then. */
bool unique_init(struct unique_index *index, unsigned shard_count, lnw_pool *entries);
void unique_destroy(struct unique_index *index);

/* Locks the key's shard. */
struct unique_shard *unique_lock(const struct unique_index *index, lnw_key key);

/* As unique_lock(), before a change. It may allocate, so the caller holds no lock. */
struct unique_shard *unique_lock_to_change(const struct unique_index *index, lnw_key key);

static inline void unique_unlock(struct unique_shard *shard)
{
    lock_release(&shard->lock);
}

/* Under the shard's lock: the latest timer of that key and task, or the zero handle. */
lnw_timer unique_find(struct unique_shard *shard, lnw_key key, const lnw_task *task);

/* Under the shard's lock: makes `timer` the latest. If that takes `*spare`, it becomes NULL. */
void unique_add(struct unique_shard *shard, lnw_key key, const lnw_task *task, lnw_timer timer,
                struct unique_entry **spare);

/* A unique timer's release has returned. Its task is only compared. */
void unique_forget(const struct unique_index *index, const struct timer *timer);

/* How many unique timers are live. It passes through every shard's lock. */
uint64_t unique_count(const struct unique_index *index);

#endif
