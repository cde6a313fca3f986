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

static void free_table(struct keymap_table table)
{
    memory_free(table.buckets, table_bytes(table.mask + 1));
}

/* It has no buckets if out of memory. */
static struct keymap_table make_table(size_t size)
{
    struct keymap_node **buckets = memory_alloc(table_bytes(size));
    return (struct keymap_table){size - 1, buckets, buckets ? (uint16_t *)(buckets + size) : NULL};
}

static void begin_moving(struct keymap *map, struct keymap_table table)
{
    map->old = map->table;
    map->table = table;
    map->unmoved = map->old.buckets ? map->old.mask + 1 : 0;
    link_chain(map, map->only_bucket);
    map->only_bucket = NULL;
}

static void review_size(struct keymap *map)
{
    map->resize_due = map->old.buckets || is_crowded(map) || is_sparse(map);
}

static bool begin_resize_relocking(struct keymap *map, struct lock *lock,
                                   bool (*relock)(struct lock *lock))
{
    size_t mask = map->table.mask;
    size_t size = is_crowded(map) ? MAX_OF(2 * (mask + 1), FEWEST_BUCKETS)
                                  : MAX_OF((mask + 1) / 4, KEPT_BUCKETS);
    lock_release(lock);
    struct keymap_table table = make_table(size);
    if (!relock(lock)) {
        free_table(table);
        return false;
    }
    if (!table.buckets) {
        /* The next change asks again. */
        map->resize_due = map->old.buckets != NULL;
        return true;
    }
    bool another_thread_began = map->table.mask != mask || map->old.buckets;
    if (another_thread_began) {
        lock_release(lock);
        free_table(table);
        return relock(lock);
    }
    begin_moving(map, table);
    review_size(map);
    return true;
}

bool keymap_resize_relocking_with(struct keymap *map, struct lock *lock,
                                  bool (*relock)(struct lock *lock))
{
    ASSERT_HELD(lock);
    if (map->unmoved > 0) {
        move_buckets(map);
        return true;
    }
    struct keymap_table old = map->old;
    map->old = (struct keymap_table){0, NULL, NULL};
    review_size(map);
    if (!old.buckets)
        return !map->resize_due || begin_resize_relocking(map, lock, relock);
    lock_release(lock);
    free_table(old);
    return relock(lock);
}

bool keymap_relock(struct lock *lock)
{
    lock_acquire(lock);
    return true;
}

void keymap_destroy(struct keymap *map)
{
    free_table(map->table);
    free_table(map->old);
}
