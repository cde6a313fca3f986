/* Borrow and return. Each borrower adds to a plain counter in its resource, so two owners at once
 * would lose a count. */
#include <stdatomic.h>

#include "borrow/adapter.h"
#include "common/race.h"

enum { STEP = 1024 };

static struct resource {
    _Alignas(2 * CACHE_LINE) uint64_t uses;
} * resources;
static size_t resource_count;
static atomic_size_t made;
static _Atomic uint64_t cycles;

void *resource_make(void)
{
    size_t index = made++;
    CHECK(index < resource_count);
    return &resources[index];
}

void resource_use(void *resource)
{
    ((struct resource *)resource)->uses++;
}

static size_t step(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < STEP; i++)
        resources_cycle();
    cycles += STEP;
    return STEP;
}

static void borrow(void)
{
    resource_count = option_count("resources");
    resources = allocate(resource_count, sizeof *resources);
    resources_start(resource_count);
    double rate = race_run((struct race){.threads = option_count("threads"), .step = step});
    uint64_t uses = 0;
    for (size_t i = 0; i < resource_count; i++)
        uses += resources[i].uses;
    CHECK(uses == cycles);
    report("mloans_per_s", rate / 1e6);
}

const struct workload workloads[] = {
    {"borrow", borrow, "threads=1 resources=16 seconds=1"},
    {0},
};
