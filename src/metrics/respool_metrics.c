/* The names and meanings of a resource pool's metrics. */
#include "metrics/respool_metrics.h"

#define STAT(member) FIELD_OF(struct respool_reading, stats.member)

static const struct field fields[] = {
    {"resources", "gauge", "Resources, by state.", .label = {"state", "idle"}, STAT(idle)},
    {.label = {"state", "borrowed"}, STAT(borrowed)},
    {"min_idle_resources", "gauge", "Spares to keep ready.", STAT(min_idle)},
    {"max_resources", "gauge", "The most resources at once.", STAT(max)},
    {"created_total", "counter", "Resources made.", STAT(created)},
    {"create_failures_total", "counter", "Creates that failed.", STAT(create_failures)},
    {"destroyed_total", "counter", "Resources destroyed, by why.", .label = {"why", "invalid"},
     STAT(invalid)},
    {.label = {"why", "discarded"}, STAT(discarded)},
    {.label = {"why", "evicted"}, STAT(evicted)},
    {"borrows_total", "counter", "Leases given.", STAT(borrows)},
    {"demand", "gauge", "Peak concurrent use in the demand window.", STAT(demand)},
    {"waiters", "gauge", "Borrowers that wait their turn.", STAT(waiters)},
    {"timeouts_total", "counter", "Borrows that timed out.", STAT(timeouts)},
    {"unavailable_total", "counter", "Timeouts because no resource could be made.",
     STAT(unavailable)},
    {"leaks_total", "counter", "Leases held for too long.", STAT(leaks)},
    {0},
};

lnw_status respool_metrics_read(lnw_respool *pool, struct respool_reading *reading)
{
    lnw_status status = lnw_respool_stats_get(pool, &reading->stats);
    reading->owner.name = reading->stats.name;
    return status;
}

void respool_metrics_write(struct owners readings, FILE *stream)
{
    struct exposition out = {
        .stream = stream, .prefix = "lanewheel_respool_", .owner.name = "pool"};
    exposition_fields(&out, fields, readings);
    exposition_family(&out, "wait_seconds", "summary", "Borrowers' waits.");
    for (size_t i = 0; i < readings.count; i++) {
        const struct respool_reading *reading = (void *)owner_at(readings, i);
        out.owner.value = reading->owner.name;
        exposition_summary(&out, reading->stats.waits, reading->stats.wait_total);
    }
}
