/* What the driver does now and then: give idle memory back, and retry what ran out of it. Neither
 * is planned until something asks, so an idle scheduler sleeps for good. */
#include "sched/scheduler.h"

#define TRIM_PAUSE LNW_SEC(1)
#define RETRY_PAUSE LNW_MS(5)

void upkeep_note_surplus(void *self)
{
    lnw_sched *sched = self;
    if (!atomic_exchange_explicit(&sched->new_surplus, true, memory_order_acq_rel))
        alarm_ring(&sched->alarm);
}

/* One slice, so that the wheel turns in between. */
static void trim(lnw_sched *sched, lnw_ns now)
{
    lnw_pool *pool = sched->exec.pools[sched->trimmed_pools];
    pool_flush(pool);
    enum pool_decay answer = pool_decay(pool);
    sched->trims_again |= answer == POOL_LOOK_LATER;
    if (answer == POOL_GO_ON || ++sched->trimmed_pools < POOL_COUNT)
        return;
    sched->trim_at = sched->trims_again ? time_add(now, TRIM_PAUSE) : LNW_NEVER;
    atomic_store_explicit(&sched->exec.has_surplus, sched->trims_again, memory_order_relaxed);
    sched->trimmed_pools = 0;
    sched->trims_again = false;
}

lnw_ns upkeep(lnw_sched *sched, lnw_ns now)
{
    if (sched->trim_at <= now)
        trim(sched, now);
    if (sched->trim_at == LNW_NEVER &&
        atomic_load_explicit(&sched->new_surplus, memory_order_relaxed)) {
        atomic_exchange_explicit(&sched->new_surplus, false, memory_order_acq_rel);
        sched->trim_at = now;
    }
    if (sched->retry_at <= now) {
        sched->retry_at = LNW_NEVER;
        exec_retry_starved(&sched->exec);
    }
    if (sched->retry_at == LNW_NEVER &&
        atomic_load_explicit(&sched->exec.starved, memory_order_relaxed))
        sched->retry_at = time_add(now, RETRY_PAUSE);
    return MIN_OF(sched->trim_at, sched->retry_at);
}
