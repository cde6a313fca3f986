/* Per-thread slots for any number of pools, each with room for a node cache.
 *
 * Each thread has a table, and each key owns the slot at one offset in every table. A slot is all
 * zero until its thread claims it, also when an earlier key had that offset. */
#ifndef POOL_LOCAL_H
#define POOL_LOCAL_H

#include <lanewheel/pool_cache.h>

#include "os/machine.h"
#include "util/list.h"

struct local_key {
    size_t offset;
    /* Optional. Called by each exiting thread that has claimed its slot, never after
     * local_key_destroy() has returned. It runs under a global lock. */
    void (*on_exit)(struct local_key *key, void *slot);
    struct list claims; /* that lock */
};

struct local_slot {
    alignas(CACHE_LINE) lnw_pool_cache cache;
    bool is_claimed;
};

/* Sets `key->offset`. False when memory runs out. */
bool local_key_create(struct local_key *key);

/* Its cost depends only on the threads that have used the key. */
void local_key_destroy(struct local_key *key);

/* The calling thread's slot, or NULL if it has claimed none. */
static inline void *local_find(const struct local_key *key)
{
    if (key->offset >= lnw_pool_caches.size)
        return NULL;
    struct local_slot *slot =
        CONTAINER_OF(lnw_pool_cache_at(key->offset), struct local_slot, cache);
    return slot->is_claimed ? slot : NULL;
}

void *local_claim_slow(struct local_key *key);

/* The calling thread's slot, or NULL when memory runs out. Its other slots may move. */
static inline void *local_claim(struct local_key *key)
{
    void *slot = local_find(key);
    return slot ? slot : local_claim_slow(key);
}

#endif
