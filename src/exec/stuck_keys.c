/* Probing a table's buckets, and replacing the table. */
#include "exec/stuck_keys.h"

#include "os/memory.h"
#include "util/hash.h"

enum { ALL_USED = (1 << STUCK_BUCKET_KEYS) - 1, BUCKETS_PER_STEP = 256 };
/* A table is resized once its buckets have more keys than the first, or this many have one. */
enum { MOST_PER_BUCKET = 3, SPARSE_BUCKETS = 8, KEPT_BUCKETS = 32 * STUCK_FEWEST_BUCKETS };

static size_t table_bytes(size_t size)
{
    return sizeof(struct stuck_table) + size * sizeof(struct stuck_bucket);
}

static struct stuck_table *make_table(size_t size)
{
    struct stuck_table *table = memory_alloc(table_bytes(size));
    if (table)
        table->size = size;
    return table;
}

static void free_tables(struct stuck_table *table)
{
    for (struct stuck_table *next; table; table = next) {
        next = table->next_retired;
        memory_free(table, table_bytes(table->size));
    }
}

static struct stuck_table *current_table(struct stuck_keys *keys)
{
    /* Seq_cst: a submitter that locks after the ingress was seen unlocked finds the new table. */
    return atomic_load_explicit(&keys->table, memory_order_seq_cst);
}

bool stuck_keys_init(struct stuck_keys *keys)
{
    atomic_init(&keys->table, make_table(STUCK_FEWEST_BUCKETS));
    return current_table(keys) != NULL;
}

void stuck_keys_destroy(struct stuck_keys *keys)
{
    free_tables(current_table(keys));
    free_tables(keys->filling);
    free_tables(keys->retired);
}

/* One table. */

/* The bucket that is `distance` past the one of this hash. */
static struct stuck_bucket *bucket_at(struct stuck_table *table, uint64_t hash, size_t distance)
{
    return &table->buckets[(hash + distance) & (table->size - 1)];
}

static uint32_t used_of(struct stuck_bucket *bucket)
{
    /* Acquire: sees the keys, as released in insert(). */
    return atomic_load_explicit(&bucket->used, memory_order_acquire);
}

static lnw_key first_key_of(struct stuck_bucket *bucket, uint32_t used)
{
    return atomic_load_explicit(&bucket->keys[__builtin_ctz(used)], memory_order_relaxed);
}

struct place {
    size_t distance;
    uint32_t bit; /* 0 if the key is nowhere */
};

static struct place find(struct stuck_table *table, lnw_key key, uint64_t hash)
{
    for (size_t distance = 0; distance < table->size; distance++) {
        struct stuck_bucket *bucket = bucket_at(table, hash, distance);
        for (uint32_t used = used_of(bucket); used; used &= used - 1)
            if (first_key_of(bucket, used) == key)
                return (struct place){distance, used & -used};
        if (atomic_load_explicit(&bucket->passed, memory_order_relaxed) == 0)
            break;
    }
    return (struct place){0, 0};
}

static void count_passed(struct stuck_table *table, uint64_t hash, size_t distance, int change)
{
    while (distance-- > 0) {
        _Atomic(uint32_t) *passed = &bucket_at(table, hash, distance)->passed;
        uint32_t count = atomic_load_explicit(passed, memory_order_relaxed);
        atomic_store_explicit(passed, count + (uint32_t)change, memory_order_relaxed);
    }
}

static void insert(struct stuck_table *table, lnw_key key)
{
    uint64_t hash = hash_of(key);
    for (size_t distance = 0; distance < table->size; distance++) {
        struct stuck_bucket *bucket = bucket_at(table, hash, distance);
        uint32_t used = used_of(bucket);
        if (used == ALL_USED)
            continue;
        int index = __builtin_ctz(~used);
        count_passed(table, hash, distance, 1);
        atomic_store_explicit(&bucket->keys[index], key, memory_order_relaxed);
        /* Release: a reader never takes the place's earlier key for a stuck one. */
        atomic_store_explicit(&bucket->used, used | 1U << index, memory_order_release);
        return;
    }
}

static void erase(struct stuck_table *table, lnw_key key)
{
    uint64_t hash = hash_of(key);
    struct place place = find(table, key, hash);
    struct stuck_bucket *bucket = bucket_at(table, hash, place.distance);
    /* Release: as in insert(), for the keys that stay. */
    atomic_store_explicit(&bucket->used, used_of(bucket) & ~place.bit, memory_order_release);
    count_passed(table, hash, place.distance, -1);
}

/* The set. */

static _Atomic(bool) *awaited_flag(struct stuck_keys *keys, lnw_key key)
{
    return &keys->is_awaited[hash_of(key) % STUCK_AWAITED_FLAGS];
}

static bool contains(struct stuck_keys *keys, lnw_key key)
{
    return find(current_table(keys), key, hash_of(key)).bit != 0;
}

/* submitter: set the flag; see the stripe unlocked; look for the key
 * worker:    lock; remove the key; read the flag
 * The flag and the lock are seq_cst, so the key is gone or the worker finds the flag. */
bool stuck_keys_await(struct stuck_keys *keys, lnw_key key, struct lock *writers)
{
    if (!contains(keys, key))
        return false;
    _Atomic(bool) *flag = awaited_flag(keys, key);
    if (atomic_load_explicit(flag, memory_order_seq_cst))
        return true;
    atomic_store_explicit(flag, true, memory_order_seq_cst);
    lock_await_release(writers);
    return contains(keys, key);
}

/* The table's own size if that will do. A modest one is kept, as keys come and go. */
static size_t size_wanted(struct stuck_keys *keys)
{
    size_t size = current_table(keys)->size;
    if (keys->count > MOST_PER_BUCKET * size)
        return 2 * size;
    return size > KEPT_BUCKETS && keys->count < size / SPARSE_BUCKETS ? size / 2 : size;
}

static bool needs_resize(struct stuck_keys *keys)
{
    return keys->filling || size_wanted(keys) != current_table(keys)->size;
}

void stuck_keys_add(struct stuck_keys *keys, lnw_key key)
{
    struct stuck_table *table = current_table(keys);
    /* A search of a full table would take time for nothing. */
    if (keys->count++ < STUCK_BUCKET_KEYS * table->size)
        insert(table, key);
    if (UNLIKELY(keys->filling))
        insert(keys->filling, key);
    keys->is_resize_due = needs_resize(keys);
}

bool stuck_keys_remove(struct stuck_keys *keys, lnw_key key)
{
    erase(current_table(keys), key);
    if (UNLIKELY(keys->filling))
        erase(keys->filling, key);
    keys->count--;
    keys->is_resize_due = needs_resize(keys);
    _Atomic(bool) *flag = awaited_flag(keys, key);
    bool is_awaited = atomic_load_explicit(flag, memory_order_seq_cst);
    if (UNLIKELY(is_awaited))
        atomic_store_explicit(flag, false, memory_order_seq_cst);
    return is_awaited;
}

/* Resizing. */

static void retire(struct stuck_keys *keys, struct stuck_table *table)
{
    table->next_retired = keys->retired;
    keys->retired = table;
}

/* False if out of memory. */
static bool begin_resize_relocking(struct stuck_keys *keys, struct lock *writers)
{
    size_t size = size_wanted(keys);
    lock_release(writers);
    struct stuck_table *table = make_table(size);
    lock_acquire(writers);
    if (!table)
        return false;
    /* Another thread may have been here meanwhile. */
    if (keys->filling || size != size_wanted(keys)) {
        retire(keys, table);
    } else {
        keys->filling = table;
        keys->moved = 0;
    }
    return true;
}

static void move_buckets(struct stuck_keys *keys)
{
    struct stuck_table *old = current_table(keys);
    for (size_t end = MIN_OF(keys->moved + BUCKETS_PER_STEP, old->size); keys->moved < end;) {
        struct stuck_bucket *bucket = &old->buckets[keys->moved++];
        for (uint32_t used = used_of(bucket); used; used &= used - 1) {
            lnw_key key = first_key_of(bucket, used);
            if (!find(keys->filling, key, hash_of(key)).bit)
                insert(keys->filling, key);
        }
    }
    if (keys->moved < old->size)
        return;
    /* Seq_cst: see current_table(). */
    atomic_store_explicit(&keys->table, keys->filling, memory_order_seq_cst);
    keys->filling = NULL;
    retire(keys, old);
}

void stuck_keys_maintain_relocking(struct stuck_keys *keys, struct lock *writers,
                                   struct lock *readers)
{
    ASSERT_HELD(writers);
    bool has_memory = true;
    if (keys->filling)
        move_buckets(keys);
    else if (needs_resize(keys))
        has_memory = begin_resize_relocking(keys, writers);
    /* Without memory, the next change asks again. */
    keys->is_resize_due = keys->filling || (has_memory && needs_resize(keys));
    struct stuck_table *retired = keys->retired;
    if (!retired || lock_is_held(readers))
        return;
    keys->retired = NULL;
    lock_release(writers);
    free_tables(retired);
    lock_acquire(writers);
}
