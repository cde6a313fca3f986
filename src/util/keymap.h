/* An intrusive hash map from keys to nodes, several to a key if need be. Its owner locks it.
 *
 * Adding and removing never allocate: the owner resizes the table apart, in short steps, and until
 * then the chains just grow longer. Most look-ups are for absent keys, and a small filter per
 * bucket answers those without touching a node. All zero is an empty map. */
#ifndef UTIL_KEYMAP_H
#define UTIL_KEYMAP_H

#include <lanewheel/base.h>

#include "os/lock.h"
#include "util/hash.h"

struct keymap_node {
    struct keymap_node *next;
    lnw_key key;
};

struct keymap_table {
    size_t mask;                  /* buckets, less one */
    struct keymap_node **buckets; /* NULL while `only_bucket` serves */
    uint16_t *filters;            /* per bucket, the keymap_filter_bit() of each of its keys */
};

struct keymap {
    size_t count;
    struct keymap_table table;
    struct keymap_node *only_bucket;
    bool resize_due;

    /* During a resize, the first `unmoved` buckets of the old table are still in use. */
    size_t unmoved;
    struct keymap_table old;
};

void keymap_add(struct keymap *map, struct keymap_node *node, lnw_key key);
void keymap_remove(struct keymap *map, struct keymap_node *node);

/* Takes one step of the resize that `resize_due` asks for, and may let go of the owner's lock
 * meanwhile. The owner calls it at least once in a few hundred changes. False if `relock` has
 * failed to take the lock back; the step is then still due. */
bool keymap_resize_relocking_with(struct keymap *map, struct lock *lock,
                                  bool (*relock)(struct lock *lock));

/* Waits for the lock, so it is always true. */
bool keymap_relock(struct lock *lock);

static inline void keymap_resize_relocking(struct keymap *map, struct lock *lock)
{
    keymap_resize_relocking_with(map, lock, keymap_relock);
}

/* Frees the buckets, not the nodes. */
void keymap_destroy(struct keymap *map);

/* The low bits of a hash choose the bucket and the high ones the stripe; these lie between. */
static inline uint16_t keymap_filter_bit(uint64_t hash)
{
    return (uint16_t)(1U << (hash >> 36 & 15));
}

static inline const struct keymap_table *keymap_table_of(const struct keymap *map, uint64_t hash)
{
    return UNLIKELY((hash & map->old.mask) < map->unmoved) ? &map->old : &map->table;
}

static inline struct keymap_node *keymap_search(struct keymap_node *chain, lnw_key key)
{
    while (chain && chain->key != key)
        chain = chain->next;
    return chain;
}

/* The first node of a key, or NULL. */
static inline struct keymap_node *keymap_find(const struct keymap *map, lnw_key key)
{
    if (!map->table.buckets)
        return keymap_search(map->only_bucket, key);
    uint64_t hash = hash_of(key);
    const struct keymap_table *table = keymap_table_of(map, hash);
    if (!(table->filters[hash & table->mask] & keymap_filter_bit(hash)))
        return NULL;
    return keymap_search(table->buckets[hash & table->mask], key);
}

/* The next node of the same key, or NULL. */
static inline struct keymap_node *keymap_find_next(const struct keymap_node *node)
{
    return keymap_search(node->next, node->key);
}

#endif
