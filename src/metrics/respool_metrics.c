/* A resource pool's statistics as Prometheus metrics. */
#include <lanewheel/respool.h>

#include "metrics/exposition.h"

static void write_resources(struct exposition *out, const lnw_respool_stats *stats)
{
    exposition_family(out, "resources", "gauge", "Resources, by state.");
    exposition_sample(out, "state", "idle", stats->idle);
    exposition_sample(out, "state", "borrowed", stats->borrowed);
    exposition_gauge(out, "min_idle_resources", "Spares to keep ready.", stats->min_idle);
    exposition_gauge(out, "max_resources", "The most resources at once.", stats->max);
    exposition_counter(out, "created_total", "Resources made.", stats->created);
    exposition_counter(out, "create_failures_total", "Creates that failed.",
                       stats->create_failures);
    exposition_family(out, "destroyed_total", "counter", "Resources destroyed, by why.");
    exposition_sample(out, "why", "invalid", stats->invalid);
    exposition_sample(out, "why", "discarded", stats->discarded);
    exposition_sample(out, "why", "evicted", stats->evicted);
}

static void write_loans(struct exposition *out, const lnw_respool_stats *stats)
{
    exposition_counter(out, "borrows_total", "Leases given.", stats->borrows);
    exposition_gauge(out, "demand", "Peak concurrent use in the demand window.", stats->demand);
    exposition_gauge(out, "waiters", "Borrowers that wait their turn.", stats->waiters);
    exposition_summary(out, "wait_seconds", "Borrowers' waits.", stats->waits, stats->wait_total);
    exposition_counter(out, "timeouts_total", "Borrows that timed out.", stats->timeouts);
    exposition_counter(out, "unavailable_total", "Timeouts because no resource could be made.",
                       stats->unavailable);
    exposition_counter(out, "leaks_total", "Leases held for too long.", stats->leaks);
}

lnw_status lnw_respool_metrics_write(lnw_respool *pool, FILE *stream)
{
    lnw_respool_stats stats;
    lnw_status status = stream ? lnw_respool_stats_get(pool, &stats) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    struct exposition out = {
        .stream = stream, .prefix = "lanewheel_respool_", .label = "pool", .owner = stats.name};
    write_resources(&out, &stats);
    write_loans(&out, &stats);
    return exposition_finish(&out);
}
