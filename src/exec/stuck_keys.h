/* The keys of a stripe that are stuck: retrying, pending, paused, limited or blocked. They may not
 * use the reserve of max_jobs.
 *
 * Submitters must know exactly, but one that was preempted with the stripe's lock would hold up the
 * workers. So this is a hash set that the holder of that lock writes, and that a submitter reads
 * under the ingress's lock alone. A key never moves within a table. A resize fills a second table
 * in steps, and the old one is freed once the ingress has been seen unlocked. */
#ifndef EXEC_STUCK_KEYS_H
#define EXEC_STUCK_KEYS_H

#include "os/lock.h"

/* The model checks make the smallest table smaller. */
#ifndef STUCK_FEWEST_BUCKETS
#define STUCK_FEWEST_BUCKETS 128
#endif

enum { STUCK_BUCKET_KEYS = 7, STUCK_AWAITED_FLAGS = 1024 };

struct stuck_bucket {
    _Atomic(lnw_key) keys[STUCK_BUCKET_KEYS];
    _Atomic(uint32_t) used;   /* a bit for each of those */
    _Atomic(uint32_t) passed; /* the keys that found it full, and are in a later bucket */
};

struct stuck_table {
    size_t size; /* in buckets; a power of two */
    struct stuck_table *next_retired;
    alignas(CACHE_LINE) struct stuck_bucket buckets[];
};

struct stuck_keys {
    /* The stripe's lock. */
    size_t count;
    bool is_resize_due;
    struct stuck_table *filling; /* the next table, which has the keys of `moved` buckets so far */
    size_t moved;
    struct stuck_table *retired;

    /* Submitters read these too. */
    alignas(CACHE_LINE) _Atomic(struct stuck_table *) table;
    _Atomic(bool) is_awaited[STUCK_AWAITED_FLAGS]; /* by hash: such a key has been refused */
};

/* `keys` is zeroed. False if out of memory. */
bool stuck_keys_init(struct stuck_keys *keys);
void stuck_keys_destroy(struct stuck_keys *keys);

/* Under the ingress's lock. If true, the key's stuck_keys_remove() will be true as well, or an
 * earlier one that shares its flag. `writers` is the stripe's lock, which this does not take. */
bool stuck_keys_await(struct stuck_keys *keys, lnw_key key, struct lock *writers);

/* The rest are called under the stripe's lock. */

/* The key is not in the set. It stays out if memory has run out and the table is full. */
void stuck_keys_add(struct stuck_keys *keys, lnw_key key);

/* Returns whether a submitter may be waiting for that. */
bool stuck_keys_remove(struct stuck_keys *keys, lnw_key key);

static inline bool stuck_keys_is_resizing(const struct stuck_keys *keys)
{
    return keys->is_resize_due;
}

static inline bool stuck_keys_need_maintenance(const struct stuck_keys *keys)
{
    return keys->is_resize_due || keys->retired;
}

/* Takes one step of a resize. Call it at least once in a few hundred additions. */
void stuck_keys_maintain_relocking(struct stuck_keys *keys, struct lock *writers,
                                   struct lock *readers);

#endif
