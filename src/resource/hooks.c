/* Calls the user's hooks, with no lock held. */
#include "resource/hooks.h"

#include <lanewheel/sched.h>

static bool passes(lnw_respool *pool, struct entry *entry, bool (*hook)(void *, void *))
{
    if (!hook || hook(entry_resource(entry), pool->config.user))
        return true;
    stock_empty(&pool->stock, entry, &pool->stock.stats.invalid);
    return false;
}

bool hooks_validate(lnw_respool *pool, struct entry *entry)
{
    return passes(pool, entry, pool->config.validate);
}

bool hooks_create(lnw_respool *pool, struct entry *entry)
{
    void *resource = pool->config.create(pool->config.user);
    stock_lock(&pool->stock);
    ++*(resource ? &pool->stock.stats.created : &pool->stock.stats.create_failures);
    lnw_ns now = pool->maintained ? lnw_now(pool->config.sched) : LNW_NEVER;
    stock_unlock(&pool->stock);
    /* Release: maintenance that reads either also sees that the entry has moved on. */
    atomic_store_explicit(&entry->born, now, memory_order_release);
    atomic_store_explicit(&entry->resource, resource, memory_order_release);
    return resource && hooks_validate(pool, entry);
}

bool hooks_wake(lnw_respool *pool, struct entry *entry)
{
    return passes(pool, entry, pool->config.activate) && hooks_validate(pool, entry);
}

bool hooks_put_away(lnw_respool *pool, struct entry *entry)
{
    bool good = entry_resource(entry) && passes(pool, entry, pool->config.passivate);
    if (good)
        stock_shelve(&pool->stock, entry);
    else
        stock_vacate(&pool->stock, entry);
    return good;
}
