/* Changing a key map, and sizing its table to the count. */
#include "util/keymap.h"

#include "os/machine.h"
#include "os/memory.h"

/* A modest table is kept, so that a map which fills and empties stops allocating. */
enum { ONLY_BUCKET_NODES = 4, FEWEST_BUCKETS = 1024, KEPT_BUCKETS = 32768, SHRINK_FACTOR = 16 };

static size_t table_bytes(size_t buckets)
{
    return buckets * (sizeof(struct keymap_node *) + sizeof(uint16_t));
}

static struct keymap_node **bucket_of(struct keymap *map, uint64_t hash)
{
    return map->buckets ? &map->buckets[hash & map->mask] : &map->only_bucket;
}

static void link_node(struct keymap_node *node, void *context)
{
    struct keymap *map = context;
    uint64_t hash = hash_of(node->key);
    struct keymap_node **bucket = bucket_of(map, hash);
    node->next = *bucket;
    *bucket = node;
    if (map->buckets)
        map->filters[hash & map->mask] |= keymap_filter_bit(hash);
}

void keymap_each(struct keymap *map, void (*visit)(struct keymap_node *, void *), void *context)
{
    /* Pretending to be full keeps removals from shrinking the table under the walk. */
    size_t ballast = map->mask;
    map->count += ballast;
    for (size_t index = 0; index <= map->mask; index++) {
        __builtin_prefetch(*bucket_of(map, index + 16));
        for (struct keymap_node *node = *bucket_of(map, index), *next; node; node = next) {
            next = node->next;
            visit(node, context);
        }
    }
    map->count -= ballast;
}

static void resize(struct keymap *map, size_t buckets)
{
    struct keymap_node **table = memory_alloc(table_bytes(buckets));
    if (!table)
        return;
    struct keymap resized = {.count = map->count,
                             .mask = buckets - 1,
                             .buckets = table,
                             .filters = (uint16_t *)(table + buckets)};
    keymap_each(map, link_node, &resized);
    keymap_destroy(map);
    *map = resized;
}

void keymap_add(struct keymap *map, struct keymap_node *node, lnw_key key)
{
    if (map->count >= MAX_OF(map->mask, ONLY_BUCKET_NODES))
        resize(map, MAX_OF(2 * (map->mask + 1), FEWEST_BUCKETS));
    node->key = key;
    link_node(node, map);
    map->count++;
}

void keymap_remove(struct keymap *map, struct keymap_node *node)
{
    uint64_t hash = hash_of(node->key);
    uint16_t filter = 0;
    for (struct keymap_node **link = bucket_of(map, hash); *link;) {
        if (*link == node) {
            *link = node->next;
        } else {
            filter |= keymap_filter_bit(hash_of((*link)->key));
            link = &(*link)->next;
        }
    }
    if (map->buckets)
        map->filters[hash & map->mask] = filter;
    if (--map->count < map->mask / SHRINK_FACTOR && map->mask >= KEPT_BUCKETS)
        resize(map, MAX_OF((map->mask + 1) / 4, KEPT_BUCKETS));
}

void keymap_destroy(struct keymap *map)
{
    memory_free(map->buckets, table_bytes(map->mask + 1));
}
