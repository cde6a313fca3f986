/* A resource pool's life: its settings, its maintenance timer, and closing. */
#include "resource/respool.h"

#include <float.h>

#include <lanewheel/timer.h>

#include "os/clock.h"
#include "os/memory.h"
#include "resource/hooks.h"
#include "resource/maintenance.h"

#define MOST_RESOURCES ((size_t)1 << 30)
#define DEFAULT_PERIOD LNW_SEC(1)
#define DEFAULT_WINDOW LNW_SEC(60)
#define CLOSING_GRACE LNW_SEC(1)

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
    pool->plain = !hooks_can_fail(config) && !config->leak_backtrace && config->demand_factor == 0;
    pool->fork_generation = fork_generation;
    pool->owned = true;
    stock_init(&pool->stock, pool, &pool->config);
}

/* Clears `owned` or `maintained`. The timer's release may come long after the destroy, which cannot
 * wait for it: the scheduler may have no threads, or be the caller. */
static void let_go(lnw_respool *pool, bool *claim)
{
    stock_lock(&pool->stock);
    *claim = false;
    bool last = !pool->owned && !pool->maintained;
    stock_unlock(&pool->stock);
    if (!last)
        return;
    local_key_destroy(&pool->last_returned);
    stock_destroy(&pool->stock);
    memory_free(pool, sizeof *pool);
}

/* Does `work` as a visitor. Needs the lock, and gives it up. */
static void visit(lnw_respool *pool, void (*work)(lnw_respool *))
{
    stock_visit(&pool->stock);
    stock_settle(&pool->stock);
    work(pool);
    stock_leave(&pool->stock);
}

/* It goes on while a closed pool has leases out, to name the leak that keeps it from ending. */
static lnw_next run_maintenance(const lnw_call *call, void *arg)
{
    (void)call;
    lnw_respool *pool = arg;
    stock_lock(&pool->stock);
    if (stock_is_closed(&pool->stock) && pool->stock.size == 0) {
        stock_unlock(&pool->stock);
        return LNW_STOP;
    }
    visit(pool, maintenance_run);
    return LNW_DONE;
}

static void end_maintenance(const lnw_end *end, void *arg)
{
    (void)end;
    lnw_respool *pool = arg;
    let_go(pool, &pool->maintained);
}

static lnw_status start_maintenance(lnw_respool *pool)
{
    static const lnw_task task = {
        .name = "resource pool maintenance", .run = run_maintenance, .release = end_maintenance};
    lnw_ns period = pool->config.maintain_every;
    pool->maintained = true;
    lnw_status status = lnw_every(pool->config.sched, (uintptr_t)pool, &task, pool, period, period,
                                  &pool->maintenance);
    if (status != LNW_OK)
        pool->maintained = false;
    return status;
}

static void stop_maintenance(lnw_respool *pool)
{
    stock_lock(&pool->stock);
    if (pool->maintained)
        lnw_cancel(pool->config.sched, pool->maintenance);
    stock_unlock(&pool->stock);
}

lnw_status lnw_respool_create(const lnw_respool_config *config, lnw_respool **out)
{
    if (out)
        *out = NULL;
    if (!out || !config_is_valid(config))
        return LNW_EINVAL;
    lnw_respool *pool = memory_alloc(sizeof *pool);
    if (!pool || !local_key_create(&pool->last_returned)) {
        memory_free(pool, sizeof *pool);
        return LNW_ENOMEM;
    }
    configure(pool, config);
    lnw_status status = config->sched ? start_maintenance(pool) : LNW_OK;
    if (status != LNW_OK) {
        let_go(pool, &pool->owned);
        return status;
    }
    *out = pool;
    return lnw_respool_set_limits(pool, config->min_idle, config->max);
}

lnw_status lnw_respool_set_limits(lnw_respool *pool, size_t min_idle, size_t max)
{
    lnw_status status = limits_are_valid(min_idle, max) ? respool_check(pool) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    stock_lock(&pool->stock);
    if (stock_is_closed(&pool->stock)) {
        stock_unlock(&pool->stock);
        return LNW_ESTOPPED;
    }
    pool->stock.stats.min_idle = min_idle;
    pool->stock.stats.max = max;
    visit(pool, maintenance_refill);
    return LNW_OK;
}

lnw_status lnw_respool_stats_get(lnw_respool *pool, lnw_respool_stats *out)
{
    lnw_status status = out ? respool_check(pool) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    stock_lock(&pool->stock);
    *out = pool->stock.stats;
    stock_unlock(&pool->stock);
    stock_census(&pool->stock, out);
    return LNW_OK;
}

/* Maintenance, or a waiter on its way out, is no reason for even a timeout of 0 to fail. */
static bool await_empty(struct stock *stock, lnw_ns began, lnw_ns timeout)
{
    if (stock_await_empty(stock, time_add(began, timeout)))
        return true;
    lnw_respool_stats census;
    stock_census(stock, &census);
    return census.borrowed == 0 && stock_await_empty(stock, time_add(began, CLOSING_GRACE));
}

lnw_status lnw_respool_destroy(lnw_respool *pool, lnw_ns timeout)
{
    lnw_status status = timeout >= 0 ? respool_check(pool) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    lnw_ns began = clock_now();
    stock_lock(&pool->stock);
    stock_close(&pool->stock);
    stock_settle(&pool->stock);
    if (!await_empty(&pool->stock, began, timeout))
        return LNW_ETIMEDOUT;
    stop_maintenance(pool);
    let_go(pool, &pool->owned);
    return LNW_OK;
}
