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

/* Takes on the part of the shortfall that no other refill has. Acquire: the count includes each
 * spare that a release in maintenance_refill() has taken off the plan. */
static ptrdiff_t plan_spares(lnw_respool *pool)
{
    for (;;) {
        ptrdiff_t planned = atomic_load_explicit(&pool->planned_spares, memory_order_acquire);
        ptrdiff_t missing = -count_surplus(pool);
        if (missing <= planned)
            return 0;
        if (atomic_compare_exchange_strong_explicit(&pool->planned_spares, &planned, missing,
                                                    memory_order_relaxed, memory_order_relaxed))
            return missing - planned;
    }
}

void maintenance_refill(lnw_respool *pool)
{
    ptrdiff_t left = plan_spares(pool);
    for (; left > 0 && add_spare(pool); left--)
        atomic_fetch_sub_explicit(&pool->planned_spares, 1, memory_order_release);
    atomic_fetch_sub_explicit(&pool->planned_spares, left, memory_order_release);
}

static bool has_passed(lnw_ns setting, lnw_ns elapsed)
{
    return setting > 0 && elapsed >= setting;
}

static void report_leak(lnw_respool *pool, struct entry *entry, lnw_ns age)
{
    if (entry->reported)
        return;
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
    stock_count(&pool->stock, &pool->stock.stats.leaks);
    if (pool->config.on_leak)
        pool->config.on_leak(&leak, pool->config.user);
}

/* At least how long the entry has been in `phase`. */
static lnw_ns time_in_phase(lnw_respool *pool, struct entry *entry, uint64_t phase)
{
    lnw_ns now = lnw_now(pool->config.sched);
    if (phase != entry->seen_phase) {
        entry->seen_phase = phase;
        entry->seen_since = now;
        entry->reported = false;
    }
    /* A spare that replaces another, with no loan between them, is in the same phase. */
    lnw_ns born = entry_born(entry);
    return now - MAX_OF(entry->seen_since, born);
}

/* Returns whether the resource was destroyed. */
static bool tend_idle(lnw_respool *pool, struct entry *entry, lnw_ns idle_for, ptrdiff_t surplus)
{
    const lnw_respool_config *config = &pool->config;
    bool unneeded = config->demand_factor > 0 || has_passed(config->idle_timeout, idle_for);
    bool evict = respool_has_expired(pool, entry) || (surplus > 0 && unneeded);
    if (!(evict || hooks_can_fail(config)) || !entry_hold(entry, entry->seen_phase))
        return false;
    if (evict)
        stock_empty(&pool->stock, entry, &pool->stock.stats.evicted);
    else
        hooks_wake(pool, entry);
    return !hooks_put_away(pool, entry);
}

/* Returns check this too, since a pass may never catch a busy resource idle. */
static void advance_oldest_birth(lnw_respool *pool)
{
    lnw_ns lifetime = pool->config.max_lifetime;
    if (lifetime)
        atomic_store_explicit(&pool->oldest_birth, lnw_now(pool->config.sched) - lifetime + 1,
                              memory_order_relaxed);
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
    advance_oldest_birth(pool);
    sample_demand(pool);
    ptrdiff_t surplus = count_surplus(pool);
    for (uint32_t index = stock_entry_count(&pool->stock); index > 0; index--) {
        struct entry *entry = stock_entry(&pool->stock, index);
        uint64_t phase = phase_of(entry_word(entry));
        lnw_ns age = time_in_phase(pool, entry, phase);
        if (state_of(phase) == ENTRY_IDLE)
            surplus -= tend_idle(pool, entry, age, surplus);
        else if (state_of(phase) == ENTRY_BORROWED && has_passed(pool->config.leak_after, age))
            report_leak(pool, entry, age);
    }
    maintenance_refill(pool);
}
