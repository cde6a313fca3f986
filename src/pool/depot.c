/* Shelving magazines, and giving back what has lain on the shelves unused. */
#include "pool/depot.h"

enum {
    MAGAZINE_NODES = 224,        /* with its header, half a page */
    MAGAZINE_BYTES = 512 * 1024, /* of nodes, unless one is larger */
    LARGE_MAGAZINE_NODES = 24,   /* enough to make a trip to the depot rare */
    SMALL_MAGAZINE_BYTES = 64 * 1024,
    SURPLUS_BYTES = 1 << 20,
    UNPACKED_PER_SLICE = 32
};

void depot_init(struct depot *depot, size_t stride, size_t align)
{
    size_t wanted =
        MIN_OF(MAX_OF(SMALL_MAGAZINE_BYTES / stride, LARGE_MAGAZINE_NODES), MAGAZINE_NODES);
    depot->magazine_capacity = MAX_OF(MIN_OF(wanted, MAGAZINE_BYTES / stride), 1);
    size_t bytes = sizeof(struct magazine) + depot->magazine_capacity * sizeof(void *);
    mutex_init(&depot->nodes_lock, RANK_POOL_NODES);
    mutex_init(&depot->magazines_lock, RANK_POOL_MAGAZINES);
    reserve_init(&depot->nodes, stride, align);
    /* Not the magazines: a put would stall for milliseconds while the kernel clears a huge page. */
    reserve_prefer_huge_pages(&depot->nodes);
    reserve_init(&depot->magazines, bytes + -bytes % CACHE_LINE, CACHE_LINE);
}

void depot_destroy(struct depot *depot)
{
    reserve_destroy(&depot->nodes);
    reserve_destroy(&depot->magazines);
}

static struct magazine *magazine_named(struct depot *depot, uint32_t index)
{
    return reserve_item(&depot->magazines, index - 1);
}

/* A magazine that was trimmed away is still mapped, as the stack needs. */
static struct stack_link *link_named(void *depot, uint32_t index)
{
    return &magazine_named(depot, index)->link;
}

/* Seq_cst, with the addition in shelf_put(): see pool_decay(). */
static size_t shelf_count(struct shelf *shelf)
{
    return atomic_load_explicit(&shelf->count, memory_order_seq_cst);
}

static struct magazine *shelf_take(struct depot *depot, int kind)
{
    struct shelf *shelf = &depot->shelves[kind];
    uint32_t index = stack_pop(&shelf->stack, link_named, depot);
    if (!index)
        return NULL;
    size_t left = atomic_fetch_sub_explicit(&shelf->count, 1, memory_order_relaxed) - 1;
    if (left < atomic_load_explicit(&shelf->fewest, memory_order_relaxed))
        atomic_store_explicit(&shelf->fewest, left, memory_order_relaxed);
    return magazine_named(depot, index);
}

static void shelf_put(struct depot *depot, struct magazine *magazine)
{
    struct shelf *shelf = &depot->shelves[magazine->count == depot->magazine_capacity ? SHELF_FULL
                                          : magazine->count ? SHELF_PARTIAL
                                                            : SHELF_EMPTY];
    atomic_fetch_add_explicit(&shelf->count, 1, memory_order_seq_cst);
    stack_push(&shelf->stack, &magazine->link, magazine->index);
}

static bool is_partial(const struct depot *depot, const struct magazine *magazine)
{
    return magazine->count > 0 && magazine->count < depot->magazine_capacity;
}

/* Moves nodes until `from` is empty or `to` is full. */
static void pour(const struct depot *depot, struct magazine *from, struct magazine *to)
{
    while (from->count > 0 && to->count < depot->magazine_capacity)
        to->nodes[to->count++] = from->nodes[--from->count];
}

/* A worker that flushes after each job would otherwise shelve a whole magazine for every node. */
void depot_shelve(struct depot *depot, struct magazine *magazine)
{
    if (!magazine)
        return;
    struct magazine *other;
    while (is_partial(depot, magazine) && (other = shelf_take(depot, SHELF_PARTIAL))) {
        pour(depot, magazine, other);
        bool is_used_up = magazine->count == 0;
        shelf_put(depot, is_used_up ? magazine : other);
        magazine = is_used_up ? other : magazine;
    }
    shelf_put(depot, magazine);
}

struct magazine *depot_take_stocked(struct depot *depot)
{
    struct magazine *magazine = shelf_take(depot, SHELF_FULL);
    return magazine ? magazine : shelf_take(depot, SHELF_PARTIAL);
}

static struct magazine *make_magazine(struct depot *depot)
{
    void *memory = NULL;
    if (!mutex_try(&depot->magazines_lock))
        return NULL;
    reserve_take(&depot->magazines, &memory, 1);
    size_t index = memory ? reserve_index_of(&depot->magazines, memory) : 0;
    mutex_unlock(&depot->magazines_lock);
    struct magazine *magazine = memory;
    if (magazine) {
        magazine->index = (uint32_t)index + 1;
        magazine->count = 0;
        for (size_t i = 0; i < LNW_POOL_LOOKAHEAD; i++)
            magazine->lookahead[i] = magazine; /* a prefetch of NULL would walk the page tables */
    }
    return magazine;
}

struct magazine *depot_take_empty(struct depot *depot)
{
    struct magazine *magazine = shelf_take(depot, SHELF_EMPTY);
    return magazine ? magazine : make_magazine(depot);
}

size_t depot_take_fresh(struct depot *depot, lnw_pool_slot *nodes, size_t most)
{
    void *ascending[MAGAZINE_NODES];
    mutex_lock(&depot->nodes_lock);
    size_t count = reserve_take(&depot->nodes, ascending, most);
    mutex_unlock(&depot->nodes_lock);
    for (size_t i = 0; i < count; i++)
        nodes[i] = ascending[count - 1 - i];
    return count;
}

bool depot_try_give(struct depot *depot, void *node)
{
    if (!mutex_try(&depot->nodes_lock))
        return false;
    reserve_give(&depot->nodes, &node, 1);
    mutex_unlock(&depot->nodes_lock);
    return true;
}

bool depot_has_surplus(struct depot *depot)
{
    size_t magazines =
        shelf_count(&depot->shelves[SHELF_FULL]) + shelf_count(&depot->shelves[SHELF_PARTIAL]);
    size_t stocked = magazines * depot->magazine_capacity * depot->nodes.stride;
    size_t empty = shelf_count(&depot->shelves[SHELF_EMPTY]) * depot->magazines.stride;
    /* A few shelved nodes can pin many pages that are otherwise free. */
    size_t pinned = stocked ? reserve_slack(&depot->nodes) : 0;
    return stocked + empty + pinned > SURPLUS_BYTES;
}

/* Moves some of `*quota` magazines, and their nodes, from the shelf into the reserves. */
static void unpack(struct depot *depot, int kind, size_t *quota)
{
    for (unsigned done = 0; *quota && done < UNPACKED_PER_SLICE; done++) {
        struct magazine *magazine = shelf_take(depot, kind);
        if (!magazine) {
            *quota = 0;
            return;
        }
        reserve_give(&depot->nodes, (void *const *)magazine->nodes, magazine->count);
        reserve_give(&depot->magazines, &(void *){magazine}, 1);
        --*quota;
    }
}

static bool has_more_to_unpack(const struct trim *trim)
{
    return trim->unpack[SHELF_FULL] || trim->unpack[SHELF_PARTIAL] || trim->unpack[SHELF_EMPTY];
}

/* False once the trim is complete. */
static bool trim_slice(struct depot *depot, struct trim *trim)
{
    ASSERT_HELD(&depot->nodes_lock);
    ASSERT_HELD(&depot->magazines_lock);
    if (has_more_to_unpack(trim)) {
        for (int kind = 0; kind < SHELVES; kind++)
            unpack(depot, kind, &trim->unpack[kind]);
        return true;
    }
    return reserve_sweep(&depot->nodes, &trim->nodes) ||
           reserve_sweep(&depot->magazines, &trim->magazines);
}

static bool try_lock_both(struct depot *depot)
{
    if (!mutex_try(&depot->nodes_lock))
        return false;
    if (mutex_try(&depot->magazines_lock))
        return true;
    mutex_unlock(&depot->nodes_lock);
    return false;
}

static void unlock_both(struct depot *depot)
{
    mutex_unlock(&depot->magazines_lock);
    mutex_unlock(&depot->nodes_lock);
}

size_t depot_trim(struct depot *depot)
{
    struct trim trim = {0};
    for (int kind = 0; kind < SHELVES; kind++)
        trim.unpack[kind] = shelf_count(&depot->shelves[kind]);
    for (bool more = true; more;) {
        mutex_lock(&depot->nodes_lock);
        mutex_lock(&depot->magazines_lock);
        more = trim_slice(depot, &trim);
        unlock_both(depot);
    }
    return trim.nodes.bytes + trim.magazines.bytes;
}

/* How many magazines nobody has needed since shelf_watch(). */
static size_t shelf_unused(struct shelf *shelf)
{
    return atomic_exchange_explicit(&shelf->fewest, 0, memory_order_relaxed);
}

static void shelf_watch(struct shelf *shelf)
{
    atomic_store_explicit(&shelf->fewest, shelf_count(shelf), memory_order_relaxed);
}

enum pool_decay depot_decay(struct depot *depot)
{
    if (!depot->decaying) {
        depot->decay = (struct trim){0};
        for (int kind = 0; kind < SHELVES; kind++)
            depot->decay.unpack[kind] = shelf_unused(&depot->shelves[kind]);
        depot->decaying = has_more_to_unpack(&depot->decay);
    }
    if (depot->decaying) {
        if (!try_lock_both(depot))
            return POOL_LOOK_LATER; /* the pool is in demand */
        depot->decaying = trim_slice(depot, &depot->decay);
        unlock_both(depot);
    }
    if (depot->decaying)
        return POOL_GO_ON;
    if (!depot_has_surplus(depot))
        return POOL_SETTLED;
    for (int kind = 0; kind < SHELVES; kind++)
        shelf_watch(&depot->shelves[kind]);
    return POOL_LOOK_LATER;
}

size_t depot_scan(struct depot *depot, size_t *cursor, void **nodes, size_t capacity)
{
    mutex_lock(&depot->nodes_lock);
    size_t count = reserve_list(&depot->nodes, cursor, nodes, capacity);
    mutex_unlock(&depot->nodes_lock);
    return count;
}

size_t depot_bytes(struct depot *depot)
{
    return reserve_held(&depot->nodes) + reserve_held(&depot->magazines);
}
