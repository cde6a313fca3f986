/* The registry of keys, of threads' tables, and of which thread uses which key. A thread uses the
 * slots that it has claimed without the lock. */
#include "pool/local.h"

#include <pthread.h>
#include <stdatomic.h>

#include "os/exit_hook.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/memory.h"

enum { FEWEST_SLOTS = 8 };

/* Beyond every table. */
#define NO_SLOT (SIZE_MAX / 2)

/* On the heap, so that it may outlive its thread, as it does in a forked child. */
struct table {
    struct list link; /* in the registry */
    struct list claims;
    struct local_slot *slots;
    size_t size; /* of `slots`, in bytes */
};

/* One thread's use of one key. Whichever of the two ends first clears the slot. */
struct claim {
    struct list of_key, of_table;
    struct local_key *key;
    struct table *table;
};

static struct {
    struct mutex lock; /* guards the rest, and every table and claim */
    struct list tables;
    bool *is_taken; /* by slot */
    size_t capacity;
    _Atomic(size_t) count; /* of keys; close_registry() reads it without the lock */
    size_t first_free;     /* no slot below it is free */
    bool is_closed;        /* the tables are gone, though threads still point to them */
} registry = {.lock = {PTHREAD_MUTEX_INITIALIZER, RANK_POOL_REGISTRY},
              .tables = {&registry.tables, &registry.tables}};

static THREAD_LOCAL struct table *own_table;
THREAD_LOCAL lnw_pool_table lnw_pool_caches;

static void lock_registry(void)
{
    mutex_lock(&registry.lock);
}

static void unlock_registry(void)
{
    mutex_unlock(&registry.lock);
}

/* A fork must take the host's locks, then ours, then the allocator's, as a call does. It runs the
 * handlers that were registered last first: so start the allocator, and come before the host. */
__attribute__((constructor(FORK_HANDLER_PRIORITY))) static void guard_forks(void)
{
    (void)memory_allocated();
    pthread_atfork(lock_registry, unlock_registry, unlock_registry);
}

static struct local_slot *slot_of(const struct claim *claim)
{
    return &claim->table->slots[claim->key->offset / sizeof(struct local_slot)];
}

static void end_claim(struct claim *claim)
{
    ASSERT_HELD(&registry.lock);
    *slot_of(claim) = (struct local_slot){0};
    list_remove(&claim->of_key);
    list_remove(&claim->of_table);
    memory_free(claim, sizeof *claim);
}

static void free_table(struct table *table)
{
    ASSERT_HELD(&registry.lock);
    list_remove(&table->link);
    memory_free(table->slots, table->size);
    memory_free(table, sizeof *table);
}

static void give_up_own_table(void)
{
    if (!own_table || registry.is_closed)
        return;
    while (!list_is_empty(&own_table->claims)) {
        struct claim *claim = CONTAINER_OF(own_table->claims.next, struct claim, of_table);
        if (claim->key->on_exit)
            claim->key->on_exit(claim->key, slot_of(claim));
        end_claim(claim);
    }
    free_table(own_table);
    own_table = NULL;
    lnw_pool_caches = (lnw_pool_table){NULL, 0};
}

static void on_thread_exit(void)
{
    lock_registry();
    give_up_own_table();
    unlock_registry();
}

/* Threads that outlive dlclose() run no exit hook, so their tables go now. This also runs in
 * exit(), beside threads that may still have keys or make new ones. */
__attribute__((destructor(UNLOAD_PRIORITY))) static void close_registry(void)
{
    if (registry.count > 0)
        return;
    lock_registry();
    registry.is_closed = registry.count == 0;
    while (registry.is_closed && !list_is_empty(&registry.tables))
        free_table(CONTAINER_OF(registry.tables.next, struct table, link));
    unlock_registry();
}

static void replace_slot_map(bool *is_taken, size_t capacity)
{
    memory_free(registry.is_taken, registry.capacity);
    registry.is_taken = is_taken;
    registry.capacity = capacity;
}

static bool grow_slot_map(void)
{
    size_t capacity = MAX_OF(2 * registry.capacity, FEWEST_SLOTS);
    bool *is_taken = memory_alloc(capacity);
    if (!is_taken)
        return false;
    for (size_t slot = 0; slot < registry.capacity; slot++)
        is_taken[slot] = registry.is_taken[slot];
    replace_slot_map(is_taken, capacity);
    return true;
}

static bool take_slot(struct local_key *key)
{
    ASSERT_HELD(&registry.lock);
    if (registry.count == registry.capacity && !grow_slot_map())
        return false;
    while (registry.is_taken[registry.first_free])
        registry.first_free++;
    registry.is_taken[registry.first_free] = true;
    registry.count++;
    key->offset = registry.first_free * sizeof(struct local_slot);
    return true;
}

bool local_key_create(struct local_key *key)
{
    key->offset = NO_SLOT;
    list_init(&key->claims);
    lock_registry();
    bool is_made = registry.is_closed || take_slot(key);
    unlock_registry();
    return is_made;
}

void local_key_destroy(struct local_key *key)
{
    if (key->offset == NO_SLOT)
        return;
    size_t slot = key->offset / sizeof(struct local_slot);
    lock_registry();
    while (!list_is_empty(&key->claims))
        end_claim(CONTAINER_OF(key->claims.next, struct claim, of_key));
    registry.is_taken[slot] = false;
    registry.first_free = MIN_OF(registry.first_free, slot);
    /* The main thread never runs its exit hook, and a leak checker should find nothing left. */
    if (--registry.count == 0) {
        replace_slot_map(NULL, 0);
        give_up_own_table();
    }
    unlock_registry();
}

static bool make_own_table(void)
{
    ASSERT_HELD(&registry.lock);
    static THREAD_LOCAL struct exit_hook hook;
    if (!exit_hook_set(&hook, on_thread_exit) || !(own_table = memory_alloc(sizeof *own_table)))
        return false;
    list_init(&own_table->claims);
    list_append(&registry.tables, &own_table->link);
    return true;
}

/* Copies only the claimed slots, so that the pages of the others are never touched. */
static bool grow_own_table(size_t offset)
{
    ASSERT_HELD(&registry.lock);
    size_t size = MAX_OF(2 * own_table->size, offset + FEWEST_SLOTS * sizeof(struct local_slot));
    struct local_slot *slots = memory_alloc(size);
    if (!slots)
        return false;
    for (struct list *link = own_table->claims.next; link != &own_table->claims;
         link = link->next) {
        struct local_slot *slot = slot_of(CONTAINER_OF(link, struct claim, of_table));
        slots[slot - own_table->slots] = *slot;
    }
    memory_free(own_table->slots, own_table->size);
    own_table->slots = slots;
    own_table->size = size;
    lnw_pool_caches = (lnw_pool_table){(char *)slots, size};
    return true;
}

SLOW_PATH void *local_claim_slow(struct local_key *key)
{
    if (key->offset == NO_SLOT)
        return NULL;
    lock_registry();
    bool has_slot = (own_table || make_own_table()) &&
                    (key->offset < own_table->size || grow_own_table(key->offset));
    struct claim *claim = has_slot ? memory_alloc(sizeof *claim) : NULL;
    if (claim) {
        *claim = (struct claim){.key = key, .table = own_table};
        list_append(&key->claims, &claim->of_key);
        list_append(&own_table->claims, &claim->of_table);
        slot_of(claim)->is_claimed = true;
    }
    unlock_registry();
    return local_find(key);
}
