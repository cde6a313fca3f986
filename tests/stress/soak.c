/* Runs storm.h for a given number of minutes, on schedulers that last the whole time and on ones
 * that come and go, and fails if memory or threads creep.
 *
 * Use goes up and down with each wave, while a leak lifts the floor. So the least use in the last
 * of ten periods is compared with the least in the third, when the pools have warmed up. */
#include <stdio.h>
#include <stdlib.h>

#include "faults.h"
#include "storm.h"
#include "support/process.h"
#include "support/wait.h"

enum { PERIODS = 10, WARM_PERIOD = 3, KIB = 1024 };

/* What may be added after the warm-up, as rare peaks make a pool or a table grow. */
enum { SPARE_KIB = 4096, SPARE_THREADS = 4 };

struct usage {
    size_t resident_kib, allocated_kib, threads;
};

static void lower(size_t *least, size_t value)
{
    if (value < *least)
        *least = value;
}

static size_t blow_once_each(struct storm *const *lasting, struct rng *rng)
{
    size_t accepted = 0;
    for (enum storm_kind kind = 0; kind < STORM_KINDS; kind++)
        accepted += storm_blow(lasting[kind]) + storm_finish(storm_create(kind, rng));
    return accepted;
}

static struct usage soak_until(lnw_ns end, struct storm *const *lasting, struct rng *rng)
{
    struct usage least = {SIZE_MAX, SIZE_MAX, SIZE_MAX};
    size_t accepted = 0;
    do {
        accepted += blow_once_each(lasting, rng);
        lower(&least.resident_kib, process_rss() / KIB);
        lower(&least.allocated_kib, bytes_outstanding() / KIB);
        lower(&least.threads, process_threads());
    } while (monotonic_now() < end);
    printf("%15zu %13zu %14zu %8zu\n", accepted, least.resident_kib, least.allocated_kib,
           least.threads);
    fflush(stdout);
    return least;
}

static bool crept(const char *what, size_t warm, size_t last, size_t spare)
{
    if (last > warm + spare)
        fprintf(stderr, "%s crept from %zu to %zu\n", what, warm, last);
    return last > warm + spare;
}

static bool soak(lnw_ns duration)
{
    struct rng rng = rng_seeded();
    struct storm *lasting[STORM_KINDS];
    for (enum storm_kind kind = 0; kind < STORM_KINDS; kind++)
        lasting[kind] = storm_create(kind, &rng);

    puts("jobs and timers  resident KiB  allocated KiB  threads");
    struct usage after[PERIODS + 1];
    lnw_ns start = monotonic_now();
    for (int period = 1; period <= PERIODS; period++)
        after[period] = soak_until(start + duration / PERIODS * period, lasting, &rng);
    for (enum storm_kind kind = 0; kind < STORM_KINDS; kind++)
        storm_finish(lasting[kind]);

    struct usage warm = after[WARM_PERIOD];
    struct usage last = after[PERIODS];
    int creeps = crept("resident KiB", warm.resident_kib, last.resident_kib, SPARE_KIB) +
                 crept("allocated KiB", warm.allocated_kib, last.allocated_kib, SPARE_KIB) +
                 crept("threads", warm.threads, last.threads, SPARE_THREADS);
    return creeps == 0;
}

int main(int argc, char **argv)
{
    char *rest = NULL;
    double minutes = argc == 2 ? strtod(argv[1], &rest) : 0;
    if (!(minutes > 0 && minutes < 1e6) || *rest) {
        fprintf(stderr, "usage: %s MINUTES\n", argv[0]);
        return 2;
    }
    return soak((lnw_ns)(minutes * (double)LNW_SEC(60))) ? EXIT_SUCCESS : EXIT_FAILURE;
}
