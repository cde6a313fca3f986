/* Per-thread slots for any number of pools, on one pthread key.
 *
 * Each thread has a table, and each key owns the slot at one offset in every table. A slot is all
 * zero until its thread writes to it, also when an earlier key had that offset. */
#ifndef POOL_LOCAL_H
#define POOL_LOCAL_H

#include <lanewheel/pool.h>

enum { LOCAL_SLOT_SIZE = sizeof(lnw_pool_cache) };

struct local_key {
    size_t offset;
    /* Optional. Called by each exiting thread that may have used its slot, never after
     * local_key_destroy() has returned. It runs under a global lock. */
    void (*on_exit)(struct local_key *key, void *slot);
};

/* Sets `key->offset`. False when memory runs out. */
bool local_key_create(struct local_key *key);

void local_key_destroy(struct local_key *key);

/* The calling thread's slot, or NULL if it has none yet. */
static inline void *local_find(const struct local_key *key)
{
    return key->offset < lnw_pool_caches.size ? lnw_pool_cache_at(key->offset) : NULL;
}

void *local_grow(const struct local_key *key);

/* The calling thread's slot, or NULL when memory runs out. Its other slots may move. */
static inline void *local_claim(const struct local_key *key)
{
    return key->offset < lnw_pool_caches.size ? lnw_pool_cache_at(key->offset) : local_grow(key);
}

#endif
