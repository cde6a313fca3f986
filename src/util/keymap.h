/* An intrusive hash map from keys to nodes, several to a key if need be. Its owner locks it.
 *
 * Adding never fails: without memory the chains just grow longer. Most look-ups are for absent
 * keys, and a small filter per bucket answers those without touching a node. All zero is an empty
 * map. */
#ifndef UTIL_KEYMAP_H
#define UTIL_KEYMAP_H

#include <lanewheel/base.h>

#include "util/hash.h"

struct keymap_node {
    struct keymap_node *next;
    lnw_key key;
};

struct keymap {
    size_t count;
    size_t mask;                  /* buckets, less one */
    struct keymap_node **buckets; /* NULL while `only_bucket` serves */
    uint16_t *filters;            /* per bucket, the keymap_filter_bit() of each of its keys */
    struct keymap_node *only_bucket;
};

void keymap_add(struct keymap *map, struct keymap_node *node, lnw_key key);
void keymap_remove(struct keymap *map, struct keymap_node *node);

/* Frees the buckets, not the nodes. */
void keymap_destroy(struct keymap *map);

/* Calls `visit` on each node. It may remove that node, and no other. */
void keymap_each(struct keymap *map, void (*visit)(struct keymap_node *, void *), void *context);

/* The low bits of a hash choose the bucket and the high ones the stripe; these lie between. */
static inline uint16_t keymap_filter_bit(uint64_t hash)
{
    return (uint16_t)(1U << (hash >> 36 & 15));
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
    if (!map->buckets)
        return keymap_search(map->only_bucket, key);
    uint64_t hash = hash_of(key);
    if (!(map->filters[hash & map->mask] & keymap_filter_bit(hash)))
        return NULL;
    return keymap_search(map->buckets[hash & map->mask], key);
}

/* The next node of the same key, or NULL. */
static inline struct keymap_node *keymap_find_next(const struct keymap_node *node)
{
    return keymap_search(node->next, node->key);
}

#endif
