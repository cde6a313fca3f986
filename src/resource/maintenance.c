/* A pass over every entry. Borrow and return read no clock, so an entry's time idle or on loan is
 * counted from the first pass that saw it in its present phase. */
#include "resource/maintenance.h"

#include <lanewheel/sched.h>

#include "resource/hooks.h"

/* How many resources the demand calls for. */
static size_t demanded(const lnw_respool *pool, const lnw_respool_stats *stats)
{
    double exact = MIN_OF((double)stats->demand * pool->config.demand_factor, (double)stats->max);
    size_t whole = (size_t)exact;
    return whole + ((double)whole < exact);
}

/* How many idle resources there are beyond the spares and the demand. Negative: too few. */
static ptrdiff_t count_surplus(lnw_respool *pool)
{
    lnw_respool_stats stats;
    lnw_respool_stats_get(pool, &stats);
    ptrdiff_t beyond_spares = (ptrdiff_t)stats.idle - (ptrdiff_t)stats.min_idle;
    ptrdiff_t beyond_demand = (ptrdiff_t)(stats.created - stats.destroyed - demanded(pool, &stats));
    return MIN_OF(beyond_spares, beyond_demand);
}

static bool add_spare(lnw_respool *pool)
{
    stock_lock(&pool->stock);
    struct entry *entry = stock_take_vacant(&pool->stock);
    stock_unlock(&pool->stock);
    if (!entry)
        return false;
    hooks_create(pool, entry);
    return hooks_put_away(pool, entry);
}

void maintenance_refill(lnw_respool *pool)
{
    for (ptrdiff_t surplus = count_surplus(pool); surplus < 0 && add_spare(pool);)
        surplus++;
}

static bool has_passed(lnw_ns setting, lnw_ns elapsed)
{
    return setting > 0 && elapsed >= setting;
}

static void report_leak(lnw_respool *pool, struct entry *entry, lnw_ns age)
{
    void *frames[ENTRY_FRAMES];
    const char *file = atomic_load_explicit(&entry->file, memory_order_acquire);
    lnw_leak leak = {.resource = entry_resource(entry),
                     .age = age,
                     .file = file ? file : "",
                     .line = atomic_load_explicit(&entry->line, memory_order_acquire),
                     .frames = frames,
                     .frame_count =
                         atomic_load_explicit(&entry->frame_count, memory_order_acquire)};
    for (int i = 0; i < leak.frame_count; i++)
        frames[i] = atomic_load_explicit(&entry->frames[i], memory_order_acquire);
    if (phase_of(entry_word(entry)) != entry->seen_phase)
        return; /* it has just come back, and those may describe a later loan */
    entry->reported = true;
    stock_lock(&pool->stock);
    pool->stock.stats.leaks++;
    stock_unlock(&pool->stock);
    if (pool->config.on_leak)
        pool->config.on_leak(&leak, pool->config.user);
}

/* What one pass knows about an entry. */
struct sighting {
    uint64_t word;
    lnw_ns unchanged; /* at least how long it has been in this phase */
    bool expired;     /* past its lifetime */
};

static struct sighting look_at(lnw_respool *pool, struct entry *entry)
{
    uint64_t word = entry_word(entry);
    lnw_ns born = atomic_load_explicit(&entry->born, memory_order_acquire);
    lnw_ns now = lnw_now(pool->config.sched);
    if (phase_of(word) != entry->seen_phase) {
        entry->seen_phase = phase_of(word);
        entry->seen_since = now;
        entry->reported = false;
    }
    /* A spare that replaces another, with no loan between them, is in the same phase. */
    return (struct sighting){word, now - MAX_OF(entry->seen_since, born),
                             has_passed(pool->config.max_lifetime, now - born)};
}

static void tend_borrowed(lnw_respool *pool, struct entry *entry, struct sighting seen)
{
    if (seen.expired)
        entry_swap(entry, seen.word, seen.word | ENTRY_EXPIRED);
    if (!entry->reported && has_passed(pool->config.leak_after, seen.unchanged))
        report_leak(pool, entry, seen.unchanged);
}

/* Returns whether the resource was destroyed. */
static bool tend_idle(lnw_respool *pool, struct entry *entry, struct sighting seen,
                      ptrdiff_t surplus)
{
    const lnw_respool_config *config = &pool->config;
    bool unneeded = config->demand_factor > 0 || has_passed(config->idle_timeout, seen.unchanged);
    bool evict = seen.expired || (surplus > 0 && unneeded);
    if (!(evict || hooks_can_fail(config)) || !entry_hold(entry, phase_of(seen.word)))
        return false;
    if (evict)
        stock_empty(&pool->stock, entry, &pool->stock.stats.evicted);
    else
        hooks_wake(pool, entry);
    return !hooks_put_away(pool, entry);
}

static void sample_demand(lnw_respool *pool)
{
    size_t peak =
        demand_sample(&pool->demand, lnw_now(pool->config.sched), pool->config.demand_window);
    stock_lock(&pool->stock);
    pool->stock.stats.demand = peak;
    stock_unlock(&pool->stock);
}

void maintenance_run(lnw_respool *pool)
{
    sample_demand(pool);
    ptrdiff_t surplus = count_surplus(pool);
    for (uint32_t index = stock_entry_count(&pool->stock); index > 0; index--) {
        struct entry *entry = stock_entry(&pool->stock, index);
        struct sighting seen = look_at(pool, entry);
        if (state_of(seen.word) == ENTRY_BORROWED)
            tend_borrowed(pool, entry, seen);
        else if (state_of(seen.word) == ENTRY_IDLE)
            surplus -= tend_idle(pool, entry, seen, surplus);
    }
    maintenance_refill(pool);
}
