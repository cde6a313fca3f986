/* Looking up, adding and forgetting unique timers. */
#include "timer/unique.h"

#include "os/memory.h"

bool unique_init(struct unique_index *index, unsigned shard_count, lnw_pool *entries)
{
    index->shards = memory_alloc(shard_count * sizeof *index->shards);
    index->shard_count = index->shards ? shard_count : 0;
    index->entries = entries;
    for (unsigned i = 0; i < index->shard_count; i++)
        index->shards[i].lock.rank = RANK_UNIQUE_TIMERS;
    return index->shards != NULL;
}

void unique_destroy(struct unique_index *index)
{
    for (unsigned i = 0; i < index->shard_count; i++)
        keymap_destroy(&index->shards[i].entries);
    memory_free(index->shards, index->shard_count * sizeof *index->shards);
}

struct unique_shard *unique_lock(const struct unique_index *index, lnw_key key)
{
    struct unique_shard *shard = &index->shards[hash_scale(hash_of(key), index->shard_count)];
    lock_acquire(&shard->lock);
    return shard;
}

struct unique_shard *unique_lock_to_change(const struct unique_index *index, lnw_key key)
{
    struct unique_shard *shard = unique_lock(index, key);
    if (UNLIKELY(shard->entries.resize_due))
        keymap_resize_relocking(&shard->entries, &shard->lock);
    return shard;
}

static struct unique_entry *find_entry(struct unique_shard *shard, lnw_key key,
                                       const lnw_task *task)
{
    ASSERT_HELD(&shard->lock);
    struct keymap_node *node = keymap_find(&shard->entries, key);
    while (node && ((struct unique_entry *)node)->task != task)
        node = keymap_find_next(node);
    return (struct unique_entry *)node;
}

lnw_timer unique_find(struct unique_shard *shard, lnw_key key, const lnw_task *task)
{
    const struct unique_entry *entry = find_entry(shard, key, task);
    return entry ? entry->timer : (lnw_timer){NULL, 0};
}

void unique_add(struct unique_shard *shard, lnw_key key, const lnw_task *task, lnw_timer timer,
                struct unique_entry **spare)
{
    struct unique_entry *entry = find_entry(shard, key, task);
    if (!entry) {
        entry = *spare;
        *spare = NULL;
        entry->task = task;
        keymap_add(&shard->entries, &entry->node, key);
    }
    entry->timer = timer;
    shard->timers++;
}

void unique_forget(const struct unique_index *index, const struct timer *timer)
{
    struct unique_shard *shard = unique_lock_to_change(index, timer->key);
    struct unique_entry *entry = find_entry(shard, timer->key, timer->task);
    bool is_latest = entry && entry->timer.node == timer;
    if (is_latest)
        keymap_remove(&shard->entries, &entry->node);
    shard->timers--;
    unique_unlock(shard);
    if (is_latest)
        lnw_pool_put(index->entries, entry);
}

uint64_t unique_count(const struct unique_index *index)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < index->shard_count; i++) {
        lock_acquire(&index->shards[i].lock);
        count += index->shards[i].timers;
        lock_release(&index->shards[i].lock);
    }
    return count;
}
