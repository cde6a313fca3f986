/* A resource pool's public calls: they check their arguments and go to the part that does the work.
 *
 *     loans        borrow and return
 *     maintenance  the timers and jobs on the scheduler
 *     plan, leaks  what the clock calls for
 *     hooks        the order of the user's hooks
 *     slots        the limit, the backoff and the waiters
 *     hints        what each thread last returned
 *     table, slot  the resources, and who has each
 *
 * Each part uses only those below it. */
#include <lanewheel/respool.h>

#include <float.h>

#include "os/clock.h"
#include "os/fork.h"
#include "os/memory.h"
#include "resource/loans.h"

#define MOST_RESOURCES ((size_t)1 << 30)
#define DEFAULT_PERIOD LNW_SEC(1)
#define DEFAULT_WINDOW LNW_SEC(60)
#define CLOSING_GRACE LNW_SEC(1)
#define SHORTEST_WATCHDOG LNW_MS(10)

struct lnw_respool {
    struct loans loans;
    unsigned fork_generation;
    lnw_respool_config config;
    char name[64];
    struct hooks hooks;

    struct slots slots;
    struct plan plan;
    struct leaks leaks;
    struct sched_ref sched;
    struct maintenance maintenance;
    struct demand demand;
};

static bool limits_are_valid(size_t min_idle, size_t max)
{
    return max > 0 && max <= MOST_RESOURCES && min_idle <= max;
}

static bool timing_is_valid(const lnw_respool_config *config)
{
    const lnw_ns times[] = {config->maintain_every, config->idle_timeout, config->max_lifetime,
                            config->leak_after, config->demand_window};
    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        if (times[i] < 0 || (times[i] > 0 && !config->sched))
            return false;
    if (!config->leak_after && (config->on_leak || config->leak_backtrace))
        return false;
    if (config->demand_factor == 0)
        return !config->demand_window;
    return config->sched && config->demand_factor >= 1 && config->demand_factor <= DBL_MAX;
}

static bool config_is_valid(const lnw_respool_config *config)
{
    return config && config->create && config->destroy &&
           limits_are_valid(config->min_idle, config->max) && timing_is_valid(config);
}

static void configure(lnw_respool *pool, const lnw_respool_config *config)
{
    (void)snprintf(pool->name, sizeof pool->name, "%s", config->name ? config->name : "pool");
    pool->config = *config;
    pool->config.name = pool->name;
    pool->config.maintain_every = config->maintain_every ? config->maintain_every : DEFAULT_PERIOD;
    pool->config.demand_window = config->demand_window ? config->demand_window : DEFAULT_WINDOW;
    pool->fork_generation = fork_generation;
}

/* How long the leak timer may be silent before a waiter scans in its place. */
static lnw_ns watchdog_interval(const lnw_respool_config *config)
{
    lnw_ns two_periods = time_add(config->maintain_every, config->maintain_every);
    return config->leak_after ? MAX_OF(two_periods, SHORTEST_WATCHDOG) : LNW_NEVER;
}

static void free_pool(struct maintenance *maintenance)
{
    lnw_respool *pool = CONTAINER_OF(maintenance, lnw_respool, maintenance);
    loans_destroy(&pool->loans);
    slots_destroy(&pool->slots);
    memory_free(pool, sizeof *pool);
}

/* False when memory runs out, and then no part needs to be destroyed. */
static bool assemble(lnw_respool *pool)
{
    const lnw_respool_config *config = &pool->config;
    struct slots *slots = &pool->slots;
    pool->hooks = (struct hooks){.config = config, .slots = slots, .clock = &pool->sched};
    pool->leaks = (struct leaks){.config = config, .slots = slots, .clock = &pool->sched};
    pool->maintenance = (struct maintenance){.config = config,
                                             .slots = slots,
                                             .hooks = &pool->hooks,
                                             .plan = &pool->plan,
                                             .leaks = &pool->leaks,
                                             .sched = &pool->sched,
                                             .on_unused = free_pool};
    pool->loans = (struct loans){.config = config,
                                 .slots = slots,
                                 .hooks = &pool->hooks,
                                 .plan = &pool->plan,
                                 .leaks = &pool->leaks,
                                 .demand = &pool->demand,
                                 .maintenance = &pool->maintenance};
    if (!loans_init(&pool->loans))
        return false;
    sched_ref_init(&pool->sched, config->sched);
    slots_init(slots, config, watchdog_interval(config));
    plan_init(&pool->plan, config, slots, &pool->demand, loans_hints(&pool->loans));
    return true;
}

lnw_status lnw_respool_create(const lnw_respool_config *config, lnw_respool **out)
{
    if (out)
        *out = NULL;
    if (!out || !config_is_valid(config))
        return LNW_EINVAL;
    lnw_respool *pool = memory_alloc(sizeof *pool);
    if (!pool)
        return LNW_ENOMEM;
    configure(pool, config);
    if (!assemble(pool)) {
        memory_free(pool, sizeof *pool);
        return LNW_ENOMEM;
    }
    lnw_status status = maintenance_start(&pool->maintenance);
    if (status != LNW_OK) {
        maintenance_stop(&pool->maintenance);
        return status;
    }
    *out = pool;
    return lnw_respool_set_limits(pool, config->min_idle, config->max);
}

FAST_PATH lnw_status check_pool(const lnw_respool *pool)
{
    if (UNLIKELY(!pool))
        return LNW_EINVAL;
    return LIKELY(pool->fork_generation == fork_generation) ? LNW_OK : LNW_EFORKED;
}

FAST_PATH lnw_status check_lease(const lnw_respool *pool, const void *slot, uint64_t id)
{
    lnw_status status = check_pool(pool);
    if (UNLIKELY(status != LNW_OK))
        return status;
    return LIKELY(slot && state_of(id) == SLOT_BORROWED) ? LNW_OK : LNW_ESTALE;
}

lnw_status lnw_respool_borrow_at(lnw_respool *pool, lnw_ns timeout, lnw_lease *out,
                                 const char *file, int line)
{
    if (UNLIKELY(!out))
        return LNW_EINVAL;
    lnw_status status = LIKELY(timeout >= 0) ? check_pool(pool) : LNW_EINVAL;
    if (LIKELY(status == LNW_OK))
        return loans_borrow(&pool->loans, timeout, out, file, line);
    *out = (lnw_lease){0};
    return status;
}

lnw_status(lnw_respool_borrow)(lnw_respool *pool, lnw_ns timeout, lnw_lease *out)
{
    return lnw_respool_borrow_at(pool, timeout, out, NULL, 0);
}

lnw_timeout_cause lnw_respool_timeout_cause(lnw_lease lease)
{
    bool has_cause = !lease.entry && lease.id <= LNW_TIMEOUT_UNAVAILABLE;
    return has_cause ? (lnw_timeout_cause)lease.id : LNW_TIMEOUT_NONE;
}

lnw_status lnw_respool_return_parts(lnw_respool *pool, void *loan, uint64_t id)
{
    lnw_status status = check_lease(pool, loan, id);
    return LIKELY(status == LNW_OK) ? loans_return(&pool->loans, loan, id) : status;
}

lnw_status(lnw_respool_return)(lnw_respool *pool, lnw_lease lease)
{
    return lnw_respool_return_inline(pool, lease);
}

lnw_status lnw_respool_discard(lnw_respool *pool, lnw_lease lease)
{
    lnw_status status = check_lease(pool, lease.entry, lease.id);
    return status == LNW_OK ? loans_discard(&pool->loans, lease.entry, lease.id) : status;
}

lnw_status lnw_respool_set_limits(lnw_respool *pool, size_t min_idle, size_t max)
{
    lnw_status status = limits_are_valid(min_idle, max) ? check_pool(pool) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    slots_enter(&pool->slots);
    bool open = slots_set_limits(&pool->slots, min_idle, max);
    if (open)
        maintenance_refill(&pool->maintenance);
    slots_leave(&pool->slots);
    return open ? LNW_OK : LNW_ESTOPPED;
}

lnw_status lnw_respool_stats_get(lnw_respool *pool, lnw_respool_stats *out)
{
    lnw_status status = out ? check_pool(pool) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    slots_stats(&pool->slots, out);
    out->demand = demand_peak(&pool->demand);
    out->leaks = leaks_count(&pool->leaks);
    return LNW_OK;
}

/* Maintenance, or a waiter on its way out, is no reason for even a timeout of 0 to fail. */
static bool await_empty(struct slots *slots, lnw_ns began, lnw_ns timeout)
{
    if (slots_await_empty(slots, time_add(began, timeout)))
        return true;
    lnw_respool_stats stats;
    slots_stats(slots, &stats);
    return stats.borrowed == 0 && slots_await_empty(slots, time_add(began, CLOSING_GRACE));
}

lnw_status lnw_respool_destroy(lnw_respool *pool, lnw_ns timeout)
{
    lnw_status status = timeout >= 0 ? check_pool(pool) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    lnw_ns began = clock_now();
    loans_stop(&pool->loans);
    if (!await_empty(&pool->slots, began, timeout))
        return LNW_ETIMEDOUT;
    maintenance_stop(&pool->maintenance);
    return LNW_OK;
}
