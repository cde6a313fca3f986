/* Changing a key map, and sizing its table to the count. */
#include "util/keymap.h"

#include "os/memory.h"

/* A modest table is kept, so that a map which fills and empties stops allocating. */
enum { ONLY_BUCKET_NODES = 4, FEWEST_BUCKETS = 1024, KEPT_BUCKETS = 32768, SHRINK_FACTOR = 16 };
enum { BUCKETS_PER_STEP = 1024, PREFETCH_DISTANCE = 16 };

static size_t table_bytes(size_t buckets)
{
    return buckets * (sizeof(struct keymap_node *) + sizeof(uint16_t));
}

static bool is_crowded(const struct keymap *map)
{
    return map->count > MAX_OF(map->table.mask, ONLY_BUCKET_NODES);
}

static bool is_sparse(const struct keymap *map)
{
    return map->count < map->table.mask / SHRINK_FACTOR && map->table.mask >= KEPT_BUCKETS;
}

static struct keymap_node **bucket_of(struct keymap *map, const struct keymap_table *table,
                                      uint64_t hash)
{
    return table->buckets ? &table->buckets[hash & table->mask] : &map->only_bucket;
}

static void link_node(struct keymap *map, struct keymap_node *node)
{
    uint64_t hash = hash_of(node->key);
    const struct keymap_table *table = keymap_table_of(map, hash);
    struct keymap_node **bucket = bucket_of(map, table, hash);
    node->next = *bucket;
    *bucket = node;
    if (table->buckets)
        table->filters[hash & table->mask] |= keymap_filter_bit(hash);
}

void keymap_add(struct keymap *map, struct keymap_node *node, lnw_key key)
{
    node->key = key;
    link_node(map, node);
    map->count++;
    map->resize_due |= is_crowded(map);
}

void keymap_remove(struct keymap *map, struct keymap_node *node)
{
    uint64_t hash = hash_of(node->key);
    const struct keymap_table *table = keymap_table_of(map, hash);
    uint16_t filter = 0;
    for (struct keymap_node **link = bucket_of(map, table, hash); *link;) {
        if (*link == node) {
            *link = node->next;
        } else {
            filter |= keymap_filter_bit(hash_of((*link)->key));
            link = &(*link)->next;
        }
    }
    if (table->buckets)
        table->filters[hash & table->mask] = filter;
    map->count--;
    map->resize_due |= is_sparse(map);
}

static void link_chain(struct keymap *map, struct keymap_node *chain)
{
    for (struct keymap_node *next; chain; chain = next) {
        next = chain->next;
        link_node(map, chain);
    }
}

static void move_buckets(struct keymap *map)
{
    for (int moved = 0; moved < BUCKETS_PER_STEP && map->unmoved > 0; moved++) {
        size_t index = --map->unmoved;
        __builtin_prefetch(map->old.buckets[(index - PREFETCH_DISTANCE) & map->old.mask]);
        link_chain(map, map->old.buckets[index]);
    }
}

static void free_relocking(struct keymap_table table, struct lock *lock)
{
    lock_release(lock);
    memory_free(table.buckets, table_bytes(table.mask + 1));
    lock_acquire(lock);
}

/* False if out of memory. */
static bool begin_resize_relocking(struct keymap *map, struct lock *lock)
{
    size_t mask = map->table.mask;
    size_t size = is_crowded(map) ? MAX_OF(2 * (mask + 1), FEWEST_BUCKETS)
                                  : MAX_OF((mask + 1) / 4, KEPT_BUCKETS);
    lock_release(lock);
    struct keymap_node **buckets = memory_alloc(table_bytes(size));
    lock_acquire(lock);
    if (!buckets)
        return false;
    struct keymap_table table = {size - 1, buckets, (uint16_t *)(buckets + size)};
    bool another_thread_began = map->table.mask != mask || map->old.buckets;
    if (another_thread_began) {
        free_relocking(table, lock);
        return true;
    }
    map->old = map->table;
    map->table = table;
    map->unmoved = map->old.buckets ? mask + 1 : 0;
    link_chain(map, map->only_bucket);
    map->only_bucket = NULL;
    return true;
}

void keymap_resize_relocking(struct keymap *map, struct lock *lock)
{
    ASSERT_HELD(lock);
    bool has_memory = true;
    if (map->unmoved > 0) {
        move_buckets(map);
    } else if (map->old.buckets) {
        struct keymap_table old = map->old;
        map->old = (struct keymap_table){0, NULL, NULL};
        free_relocking(old, lock);
    } else if (is_crowded(map) || is_sparse(map)) {
        has_memory = begin_resize_relocking(map, lock);
    }
    /* Without memory, the next change asks again. */
    map->resize_due = map->old.buckets || (has_memory && (is_crowded(map) || is_sparse(map)));
}

void keymap_destroy(struct keymap *map)
{
    memory_free(map->table.buckets, table_bytes(map->table.mask + 1));
    memory_free(map->old.buckets, table_bytes(map->old.mask + 1));
}
