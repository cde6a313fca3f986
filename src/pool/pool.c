/* The node pool's entry points, and what a thread does when its cache runs empty or full.
 *
 * A cache holds a loaded magazine, which <lanewheel/pool.h> gets from and puts into, and a spare.
 * With the spare, a thread that hovers at a magazine's edge does not go to the depot each time. */
#include "pool/pool.h"

#include "os/check.h"
#include "os/memory.h"
#include "pool/checker.h"
#include "pool/depot.h"
#include "pool/local.h"

#define LARGEST_NODE ((size_t)1 << 40)
#define LARGEST_ALIGN 4096

/* No table is this large, so every get and put takes the slow path, where a checker is told. */
#define CHECKED_OFFSET SIZE_MAX

struct lnw_pool {
    size_t offset; /* for lnw_pool_offset(): that of `key`, or CHECKED_OFFSET */
    struct local_key key;
    struct pool_options options;
    _Atomic(bool) surplus_reported;
    struct depot depot;
};

static struct magazine *cache_unload(lnw_pool_cache *cache)
{
    if (!cache->floor)
        return NULL;
    struct magazine *loaded = CONTAINER_OF(cache->floor, struct magazine, nodes);
    loaded->count = (size_t)(cache->top - cache->floor);
    return loaded;
}

/* The loaded magazine becomes the spare, and the old spare goes to the depot. */
static void cache_load(lnw_pool *pool, lnw_pool_cache *cache, struct magazine *magazine)
{
    if (cache->spare != magazine)
        depot_shelve(&pool->depot, cache->spare);
    cache->spare = cache_unload(cache);
    cache->floor = magazine->nodes;
    cache->top = magazine->nodes + magazine->count;
    cache->ceiling = magazine->nodes + pool->depot.magazine_capacity;
}

static void cache_drop_spare(lnw_pool *pool, lnw_pool_cache *cache)
{
    depot_shelve(&pool->depot, cache->spare);
    cache->spare = NULL;
}

static void cache_flush(lnw_pool *pool, lnw_pool_cache *cache)
{
    cache_drop_spare(pool, cache);
    depot_shelve(&pool->depot, cache_unload(cache));
    *cache = (lnw_pool_cache){0};
}

static void flush_at_exit(struct local_key *key, void *cache)
{
    cache_flush(CONTAINER_OF(key, lnw_pool, key), cache);
}

/* False if there is no magazine to be had just now. */
static bool cache_make_room(lnw_pool *pool, lnw_pool_cache *cache)
{
    struct magazine *spare = cache->spare;
    struct magazine *empty = spare && !spare->count ? spare : depot_take_empty(&pool->depot);
    if (empty)
        cache_load(pool, cache, empty);
    return empty;
}

/* Each get prefetches for a later one, but nothing has for the first gets of a magazine. */
static struct magazine *take_and_prefetch(lnw_pool *pool)
{
    struct magazine *magazine = depot_take_stocked(&pool->depot);
    for (size_t i = 1; magazine && i <= MIN_OF(magazine->count, LNW_POOL_LOOKAHEAD); i++)
        lnw_prefetch_to_write(magazine->nodes[magazine->count - i]);
    return magazine;
}

static void cache_refill(lnw_pool *pool, lnw_pool_cache *cache)
{
    struct magazine *spare = cache->spare;
    struct magazine *stocked = spare && spare->count ? spare : take_and_prefetch(pool);
    if (stocked)
        cache_load(pool, cache, stocked);
    else if (cache->floor || cache_make_room(pool, cache))
        cache->top += depot_take_fresh(&pool->depot, cache->floor, pool->depot.magazine_capacity);
}

static void *cache_get(lnw_pool *pool, lnw_pool_cache *cache)
{
    if (cache->top == cache->floor)
        cache_refill(pool, cache);
    if (cache->top != cache->floor)
        return lnw_pool_cache_pop(cache);
    lnw_pool_slot node = NULL;
    depot_take_fresh(&pool->depot, &node, 1); /* there may be a node, though no magazine */
    return node;
}

static bool cache_try_put(lnw_pool *pool, lnw_pool_cache *cache, void *node)
{
    if (!cache || (cache->top == cache->ceiling && !cache_make_room(pool, cache)))
        return false;
    lnw_pool_cache_push(cache, node);
    return true;
}

/* For a thread that has no memory for a table. */
static void *get_without_cache(lnw_pool *pool)
{
    lnw_pool_cache passing = {0};
    void *node = cache_get(pool, &passing);
    cache_flush(pool, &passing);
    return node;
}

void *lnw_pool_get_slow(lnw_pool *pool)
{
    ASSERT_MAY_BLOCK();
    if (!pool)
        return NULL;
    lnw_pool_cache *cache = local_claim(&pool->key);
    void *node = cache ? cache_get(pool, cache) : get_without_cache(pool);
    if (node && pool->offset == CHECKED_OFFSET)
        checker_allow(node, pool->options.size);
    return node;
}

/* True for the one caller that is to see the surplus dealt with. */
static bool claim_surplus(lnw_pool *pool)
{
    return !atomic_load_explicit(&pool->surplus_reported, memory_order_seq_cst) &&
           depot_has_surplus(&pool->depot) &&
           !atomic_exchange_explicit(&pool->surplus_reported, true, memory_order_seq_cst);
}

static void report_surplus(lnw_pool *pool)
{
    if (pool->options.on_surplus && claim_surplus(pool))
        pool->options.on_surplus(pool->options.owner);
}

void lnw_pool_put_slow(lnw_pool *pool, void *node)
{
    ASSERT_MAY_BLOCK();
    if (!pool || !node)
        return;
    if (pool->offset == CHECKED_OFFSET && !checker_forbid(node, pool->depot.nodes.stride))
        return;
    lnw_pool_cache *cache = local_claim(&pool->key);
    for (unsigned round = 0; !cache_try_put(pool, cache, node); back_off(&round))
        if (depot_try_give(&pool->depot, node))
            break;
    /* Decay cannot reach a cache, where each scattered node pins a page: so keep few there. */
    if (cache && atomic_load_explicit(&pool->surplus_reported, memory_order_relaxed))
        cache_drop_spare(pool, cache);
    report_surplus(pool);
}

void *(lnw_pool_get)(lnw_pool *pool)
{
    return lnw_pool_get_inline(pool);
}

void(lnw_pool_put)(lnw_pool *pool, void *node)
{
    lnw_pool_put_inline(pool, node);
}

static bool shape_is_valid(size_t size, size_t align)
{
    return size > 0 && size <= LARGEST_NODE && align <= LARGEST_ALIGN && !(align & (align - 1));
}

lnw_status pool_create(const struct pool_options *options, lnw_pool **out)
{
    *out = NULL;
    if (!shape_is_valid(options->size, options->align))
        return LNW_EINVAL;
    lnw_pool *pool = memory_alloc(sizeof *pool);
    if (!pool)
        return LNW_ENOMEM;
    bool checked = !options->stable && checker_present();
    size_t align = options->align ? options->align : alignof(max_align_t);
    align = MAX_OF(align, checked ? CHECKER_GRAIN : 1);
    depot_init(&pool->depot, options->size + -options->size % align, align);
    pool->options = *options;
    pool->key.on_exit = flush_at_exit;
    if (!local_key_create(&pool->key)) {
        memory_free(pool, sizeof *pool);
        return LNW_ENOMEM;
    }
    pool->offset = checked ? CHECKED_OFFSET : pool->key.offset;
    *out = pool;
    return LNW_OK;
}

lnw_status lnw_pool_create(const lnw_pool_config *config, lnw_pool **out)
{
    struct pool_options options = {0};
    if (config)
        options = (struct pool_options){.size = config->size, .align = config->align};
    return out ? pool_create(&options, out) : LNW_EINVAL;
}

void lnw_pool_destroy(lnw_pool *pool)
{
    if (!pool)
        return;
    local_key_destroy(&pool->key);
    depot_destroy(&pool->depot);
    memory_free(pool, sizeof *pool);
}

void pool_flush(lnw_pool *pool)
{
    ASSERT_MAY_BLOCK();
    lnw_pool_cache *cache = local_find(&pool->key);
    if (cache && cache->floor) {
        cache_flush(pool, cache);
        report_surplus(pool);
    }
}

size_t lnw_pool_trim(lnw_pool *pool)
{
    if (!pool)
        return 0;
    pool_flush(pool);
    return depot_trim(&pool->depot);
}

enum pool_decay pool_decay(lnw_pool *pool)
{
    enum pool_decay answer = depot_decay(&pool->depot);
    if (answer != POOL_SETTLED)
        return answer;
    /* putter: count a magazine; read reported
     * decay:  clear reported;   read the count
     * If both reads saw old values the surplus would stay for ever, so all four are seq_cst. */
    race_point();
    atomic_store_explicit(&pool->surplus_reported, false, memory_order_seq_cst);
    return claim_surplus(pool) ? POOL_LOOK_LATER : POOL_SETTLED;
}

size_t pool_scan(lnw_pool *pool, size_t *cursor, void **nodes, size_t capacity)
{
    return depot_scan(&pool->depot, cursor, nodes, capacity);
}

size_t pool_bytes(lnw_pool *pool)
{
    return depot_bytes(&pool->depot);
}
