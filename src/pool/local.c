/* The registry of keys and of threads' tables. A thread uses its own slots without the lock. */
#include "pool/local.h"

#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "os/fork.h"
#include "os/machine.h"
#include "os/memory.h"

enum { FEWEST_SLOTS = 16 };

/* On the heap, so that it may outlive its thread, as it does in a forked child. */
struct table {
    LIST_ENTRY(table) link;
    size_t size; /* of `slots`, in bytes */
    alignas(CACHE_LINE) char slots[];
};

static struct {
    pthread_mutex_t lock; /* guards the rest */
    LIST_HEAD(, table) tables;
    struct local_key **keys; /* by slot; NULL where free */
    size_t capacity, count;
    size_t first_free; /* no slot below it is free */
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_key_t exit_key; /* made once, under the lock */
static bool has_exit_key;

THREAD_LOCAL lnw_pool_table lnw_pool_caches;

static void lock_registry(void)
{
    pthread_mutex_lock(&registry.lock);
}

static void unlock_registry(void)
{
    pthread_mutex_unlock(&registry.lock);
}

static void free_own_table(void)
{
    if (!lnw_pool_caches.base)
        return;
    struct table *table = CONTAINER_OF(lnw_pool_caches.base, struct table, slots);
    LIST_REMOVE(table, link);
    memory_free(table, sizeof *table + table->size);
    lnw_pool_caches = (lnw_pool_table){NULL, 0};
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    lock_registry();
    size_t slots = MIN_OF(lnw_pool_caches.size / LOCAL_SLOT_SIZE, registry.capacity);
    for (size_t slot = 0; slot < slots; slot++) {
        struct local_key *key = registry.keys[slot];
        if (key && key->on_exit)
            key->on_exit(key, local_find(key));
    }
    free_own_table();
    unlock_registry();
}

/* A fork must take the host's locks, then ours, then the allocator's, as a call does. It runs the
 * handlers that were registered last first: so start the allocator, and come before the host. */
__attribute__((constructor(FORK_HANDLER_PRIORITY))) static void guard_forks(void)
{
    (void)memory_allocated();
    pthread_atfork(lock_registry, unlock_registry, unlock_registry);
}

static void replace_keys(struct local_key **keys, size_t capacity)
{
    memory_free(registry.keys, registry.capacity * sizeof(struct local_key *));
    registry.keys = keys;
    registry.capacity = capacity;
}

static bool grow_keys(void)
{
    size_t capacity = MAX_OF(2 * registry.capacity, FEWEST_SLOTS);
    struct local_key **keys = memory_alloc(capacity * sizeof(struct local_key *));
    if (!keys)
        return false;
    for (size_t slot = 0; slot < registry.capacity; slot++)
        keys[slot] = registry.keys[slot];
    replace_keys(keys, capacity);
    return true;
}

bool local_key_create(struct local_key *key)
{
    lock_registry();
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, on_thread_exit) == 0;
    bool has_room = has_exit_key && (registry.count < registry.capacity || grow_keys());
    if (has_room) {
        while (registry.keys[registry.first_free])
            registry.first_free++;
        registry.keys[registry.first_free] = key;
        registry.count++;
        key->offset = registry.first_free * LOCAL_SLOT_SIZE;
    }
    unlock_registry();
    return has_room;
}

void local_key_destroy(struct local_key *key)
{
    size_t slot = key->offset / LOCAL_SLOT_SIZE;
    lock_registry();
    for (struct table *table = LIST_FIRST(&registry.tables); table; table = LIST_NEXT(table, link))
        if (key->offset < table->size)
            memset(table->slots + key->offset, 0, LOCAL_SLOT_SIZE);
    registry.keys[slot] = NULL;
    registry.first_free = MIN_OF(registry.first_free, slot);
    /* The main thread never runs its exit hook, and a leak checker should find nothing left. */
    if (--registry.count == 0) {
        replace_keys(NULL, 0);
        free_own_table();
    }
    unlock_registry();
}

void *local_grow(const struct local_key *key)
{
    size_t size = MAX_OF(2 * key->offset, (size_t)FEWEST_SLOTS * LOCAL_SLOT_SIZE);
    /* Any value but NULL asks for the exit hook. */
    if (pthread_setspecific(exit_key, &registry) != 0)
        return NULL;
    struct table *table = memory_alloc(sizeof *table + size);
    if (!table)
        return NULL;
    table->size = size;
    lock_registry();
    if (lnw_pool_caches.base)
        memcpy(table->slots, lnw_pool_caches.base, lnw_pool_caches.size);
    free_own_table();
    LIST_INSERT_HEAD(&registry.tables, table, link);
    unlock_registry();
    lnw_pool_caches = (lnw_pool_table){table->slots, size};
    return table->slots + key->offset;
}
