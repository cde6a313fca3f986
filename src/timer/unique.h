/* The unique timers, by key and task. An entry may outlast its timer's end being decided; the
 * node's word tells whether it still stands in another's way. */
#ifndef TIMER_UNIQUE_H
#define TIMER_UNIQUE_H

#include "timer/timers.h"

struct unique_shard {
    alignas(CACHE_LINE) struct lock lock;
    struct keymap entries;
    uint64_t timers; /* live, with an entry or displaced from it */
};

struct unique_entry {
    struct keymap_node node;
    const lnw_task *task;
    lnw_timer timer;
};

static inline struct unique_shard *unique_shard_of(const struct timers *timers, lnw_key key)
{
    return &timers->uniques[hash_scale(hash_of(key), timers->shard_count)];
}

/* Under the shard's lock. NULL if there is none. */
struct unique_entry *unique_entry_of(struct unique_shard *shard, lnw_key key, const lnw_task *task);

/* Under the shard's lock, which keeps the entry's timer from being freed. */
static inline bool unique_stands(struct timers *timers, const struct unique_entry *entry)
{
    return entry && entry->timer.node &&
           timers_is_open(timers, timer_read((struct timer *)entry->timer.node));
}

/* The timer whose end is undecided, or the zero handle. */
lnw_timer unique_find(struct timers *timers, lnw_key key, const lnw_task *task);

/* A unique timer's release has returned. */
void unique_forget(struct timers *timers, struct timer *timer, const lnw_task *task);

#endif
