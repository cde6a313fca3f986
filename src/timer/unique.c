/* Looking up and forgetting unique timers. */
#include "timer/unique.h"

_Static_assert(sizeof(struct unique_entry) <= SMALL_NODE, "entries come from the small pool");

struct unique_entry *unique_entry_of(struct unique_shard *shard, lnw_key key, const lnw_task *task)
{
    struct keymap_node *node = keymap_find(&shard->entries, key);
    while (node && ((struct unique_entry *)node)->task != task)
        node = keymap_find_next(node);
    return (struct unique_entry *)node;
}

lnw_timer unique_find(struct timers *timers, lnw_key key, const lnw_task *task)
{
    struct unique_shard *shard = unique_shard_of(timers, key);
    lock_acquire(&shard->lock);
    const struct unique_entry *entry = unique_entry_of(shard, key, task);
    lnw_timer found = unique_stands(timers, entry) ? entry->timer : (lnw_timer){NULL, 0};
    lock_release(&shard->lock);
    return found;
}

void unique_forget(struct timers *timers, struct timer *timer, const lnw_task *task)
{
    struct unique_shard *shard = unique_shard_of(timers, timer->key);
    lock_acquire(&shard->lock);
    struct unique_entry *entry = unique_entry_of(shard, timer->key, task);
    if (entry && entry->timer.node == timer) {
        keymap_remove(&shard->entries, &entry->node);
        lnw_pool_put(timers->exec->small_nodes, entry);
    }
    shard->timers--;
    lock_release(&shard->lock);
}
