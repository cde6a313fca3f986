/* The promises of isolation, as invariants of the real policy on simulated machines.
 *
 * Each mix of troubles runs for a second beside bystanders: a timer, and a job on an idle key, each
 * millisecond. Then the troubles end but for a flood that computes, and the pool must shrink. */
#include <stdio.h>
#include <stdlib.h>

#include "machine.h"
#include "support/testing.h"

#define TROUBLED_FOR LNW_MS(1000)
#define SETTLED_AFTER LNW_MS(400)
#define SHRUNK_AFTER LNW_MS(2000)
#define FOR_EVER LNW_SEC(3600)
#define FEW_MILLISECONDS LNW_MS(5)

enum { MOST_KEYS = 1000, BYSTANDER_KEYS = 4096, RANDOM_PAIRS = 20 };

static const struct trouble {
    const char *name;
    struct load load;
    int keys, keys_per_cpu;
    int jobs_per_ms; /* 0: a backlog that never ends */
} troubles[] = {
    {"blocked keys", {.sleep = LNW_MS(200)}, 8, 0, 0},
    {"a flood on one key", {.compute = LNW_US(200)}, 1, 0, 0},
    {"a flood on many keys", {.compute = LNW_US(500)}, MOST_KEYS, 0, 0},
    {"a flood of longer jobs", {.compute = LNW_MS(2)}, 0, 2, 0},
    {"long unordered computations", {.compute = LNW_MS(50), .is_unordered = true}, 1, 0, 0},
    {"long computations on many keys", {.compute = LNW_MS(50)}, 100, 0, 0},
    {"a flood of sleepers", {.sleep = LNW_MS(2)}, 500, 0, 0},
    {"a flood of long sleepers", {.sleep = LNW_MS(30)}, 100, 0, 0},
    {"a stream of sleepers", {.sleep = LNW_MS(2)}, 500, 0, 10},
    {"jobs behind one mutex", {.sleep = LNW_US(300), .connections = 1}, 500, 0, 0},
    {"a stream behind one mutex", {.sleep = LNW_US(300), .connections = 1}, MOST_KEYS, 0, 5},
    {"jobs behind 20 connections", {.sleep = LNW_MS(5), .connections = 20}, 500, 0, 0},
    {"jobs that compute and nap", {.compute = LNW_US(600), .sleep = LNW_US(300)}, 500, 0, 0},
    {"jobs that compute and sleep", {.compute = LNW_US(500), .sleep = LNW_MS(1)}, 500, 0, 0},
    {"endless computations", {.compute = FOR_EVER}, 1, 2, 0},
    {"an outage", {.sleep = FOR_EVER}, MOST_KEYS, 0, 0},
};

static const struct trouble afterwards = {"computing", {.compute = LNW_MS(1)}, 0, 2, 0};

struct source {
    const struct trouble *trouble;
    struct load load;
    int key_count, next_key;
    struct key keys[MOST_KEYS];
};

static struct mix {
    struct machine *machine;
    struct source sources[3];
    size_t count;
    lnw_ns began;

    struct load bystander_load;
    struct key bystanders[BYSTANDER_KEYS];
    lnw_ns waited[BYSTANDER_KEYS]; /* while jobs did not hold every worker that they may have */
    size_t first_waiting, next_bystander;
    lnw_ns timer_waited;
    lnw_ns cpu_time, wasted_time;
    int most_threads;
} mix;

static void require(bool holds, const char *promise, double value)
{
    if (holds)
        return;
    fail_msg("%s (%.2f at %.1f ms) on %d CPUs, %s /proc, beside %s and %s", promise, value,
             (double)(mix.machine->now - mix.began) / 1e6, mix.machine->cpus,
             mix.machine->has_proc ? "with" : "without", mix.sources[0].trouble->name,
             mix.count > 1 ? mix.sources[1].trouble->name : "nothing else");
}

static void start_source(struct source *source, const struct trouble *trouble)
{
    source->trouble = trouble;
    source->load = trouble->load;
    list_init(&source->load.waiters);
    source->key_count = trouble->keys + trouble->keys_per_cpu * mix.machine->cpus;
    for (int i = 0; i < source->key_count; i++) {
        struct key *key = &source->keys[i];
        *key =
            (struct key){.flow.kind = (uint8_t)(1 + source - mix.sources), .load = &source->load};
        machine_submit(mix.machine, key, trouble->jobs_per_ms ? 0 : UINT32_MAX);
    }
}

static void feed(bool is_troubled)
{
    for (struct source *source = mix.sources; is_troubled && source < mix.sources + mix.count;
         source++)
        for (int i = 0; i < source->trouble->jobs_per_ms; i++)
            machine_submit(mix.machine, &source->keys[source->next_key++ % source->key_count], 1);
    struct key *key = &mix.bystanders[mix.next_bystander++];
    key->load = &mix.bystander_load;
    machine_submit(mix.machine, key, 1);
    mix.machine->timers_due++;
}

static lnw_ns longest_computation(void)
{
    lnw_ns longest = afterwards.load.compute;
    for (size_t i = 0; i < mix.count; i++)
        longest = MAX_OF(longest, mix.sources[i].load.compute);
    return longest;
}

static bool jobs_hold_every_worker(void)
{
    return mix.machine->pool.slots[ROLE_JOBS].active >= MAX_WORKERS - TIMER_RESERVE;
}

/* Where twice `workers` compute, as they may, a callback takes twice its length. */
static lnw_ns step_in_callback_time(void)
{
    return machine_count(mix.machine, COMPUTING) >= 2 * mix.machine->cpus ? STEP / 2 : STEP;
}

static void check_step(void)
{
    struct machine *machine = mix.machine;
    mix.timer_waited = machine->timers_due > 0 ? mix.timer_waited + STEP : 0;
    bool shares_cpus = longest_computation() == FOR_EVER;
    require(mix.timer_waited <= (shares_cpus ? 3 : 1) * FEW_MILLISECONDS, "1: a timer was late",
            (double)mix.timer_waited);
    require(machine->pool.slots[ROLE_JOBS].active <= MAX_WORKERS - TIMER_RESERVE,
            "1: jobs took the reserve", machine->pool.slots[ROLE_JOBS].active);

    while (mix.first_waiting < mix.next_bystander && mix.bystanders[mix.first_waiting].jobs == 0)
        mix.first_waiting++;
    if (mix.first_waiting < mix.next_bystander && !jobs_hold_every_worker()) {
        lnw_ns waited = mix.waited[mix.first_waiting] += step_in_callback_time();
        require(waited <= FEW_MILLISECONDS + longest_computation(), "2: an idle key's job waited",
                (double)waited / 1e6);
    }
    mix.most_threads = MAX_OF(mix.most_threads, machine->live);
}

static bool has_sleepers(void)
{
    return mix.sources[0].load.sleep || mix.sources[mix.count - 1].load.sleep;
}

/* Jobs that mostly sleep share their workers with other sleepers, and may have to wait for them. */
static bool needs_cpus(const struct source *source)
{
    return source->load.compute > (mix.count > 1 ? source->load.sleep : 0);
}

static void account_cpus(void)
{
    const struct machine *machine = mix.machine;
    int waiting = 0;
    for (const struct source *source = mix.sources; source < mix.sources + mix.count; source++)
        for (int i = 0; needs_cpus(source) && i < source->key_count && waiting < machine->cpus; i++)
            if (flow_is_queued(&source->keys[i].flow))
                waiting += source->load.is_unordered ? machine->cpus : 1;
    mix.cpu_time += machine->cpus * STEP;
    if (!jobs_hold_every_worker())
        mix.wasted_time += MIN_OF(waiting, machine->cpus - machine->computing) * STEP;
}

static void run_until(lnw_ns end, bool is_troubled)
{
    while (mix.machine->now < end) {
        if (mix.machine->now % LNW_MS(1) == 0)
            feed(is_troubled);
        machine_step(mix.machine);
        check_step();
        if (is_troubled && mix.machine->now - mix.began > SETTLED_AFTER)
            account_cpus();
    }
}

static bool is_backlogged_computation(const struct source *source)
{
    return source->load.compute && !source->load.sleep && source->load.compute < LNW_MS(10);
}

/* No key that always had a backlog got much less time than another, give or take a few callbacks.
 */
static void check_shares(void)
{
    lnw_ns least = LNW_NEVER;
    lnw_ns most = 0;
    lnw_ns callback = 0;
    for (const struct source *source = mix.sources; source < mix.sources + mix.count; source++) {
        if (source->load.compute == FOR_EVER || source->load.sleep == FOR_EVER)
            return; /* those come to hold every worker */
        if (needs_cpus(source))
            callback = MAX_OF(callback, source->load.longest);
        for (int i = 0; is_backlogged_computation(source) && i < source->key_count; i++) {
            least = MIN_OF(least, source->keys[i].served);
            most = MAX_OF(most, source->keys[i].served);
        }
    }
    require(most == 0 || most <= least + least / 4 + 3 * (callback + FEW_MILLISECONDS),
            "3: shares were unequal", (double)(most - least) / 1e6);
}

static void check_gain(const struct source *source)
{
    const struct load *load = &source->load;
    int cpus = mix.machine->cpus;
    if (mix.count > 1 || !load->sleep || load->compute || load->sleep == FOR_EVER ||
        source->trouble->jobs_per_ms)
        return;
    int useful = load->connections ? load->connections : MIN_OF(source->key_count, MAX_WORKERS);
    double share = (double)load->ends * (double)load->sleep / useful / (double)TROUBLED_FOR;
    require(share >= 0.65, "5: sleepers had too few threads", share);
    if (load->connections == 1 && mix.machine->has_proc)
        require(mix.most_threads <= MAX_OF(32, 5 * cpus), "5: a mutex took threads",
                mix.most_threads);
    if (load->connections)
        require(mix.machine->pool.slots[ROLE_JOBS].active <= 4 * MAX_OF(useful, cpus + 4),
                "5: a convoy kept threads", mix.machine->pool.slots[ROLE_JOBS].active);
}

static void run_mix(int cpus, struct rng *rng, const struct trouble *one,
                    const struct trouble *other)
{
    mix = (struct mix){.count = other ? 2 : 1, .bystander_load.compute = LNW_US(5)};
    bool has_proc = rng_below(rng, 2);
    mix.machine = machine_create(cpus, has_proc, (struct rng){rng_next(rng)});
    mix.began = mix.machine->now;
    start_source(&mix.sources[0], one);
    if (other)
        start_source(&mix.sources[1], other);
    run_until(mix.began + TROUBLED_FOR, true);
    check_shares();
    check_gain(&mix.sources[0]);
    double wasted = (double)mix.wasted_time / (double)mix.cpu_time;
    /* A worker that falls asleep is replaced a step later at best. */
    require(wasted <= (has_sleepers() ? 0.15 : 0.05), "4: CPUs were idle", wasted);

    for (struct source *source = mix.sources; source < mix.sources + mix.count; source++)
        for (int i = 0; i < source->key_count; i++)
            machine_abort(mix.machine, &source->keys[i]);
    start_source(&mix.sources[2], &afterwards);
    run_until(mix.machine->now + SHRUNK_AFTER, false);
    require(mix.machine->live <= cpus + cpus / 4 + 3, "5: the pool stayed large",
            mix.machine->live);
    free(mix.machine);
}

static void the_promises_hold(void **state)
{
    int cpus = *(int *)*state;
    struct rng rng = rng_seeded();
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        run_mix(cpus, &rng, &troubles[i], NULL);
    for (int i = 0; i < RANDOM_PAIRS; i++) {
        const struct trouble *one = &troubles[rng_below(&rng, COUNT_OF(troubles))];
        run_mix(cpus, &rng, one, &troubles[rng_below(&rng, COUNT_OF(troubles))]);
    }
}

#define ON_CPUS(count)                                                                             \
    {                                                                                              \
        "the_promises_hold_on_" #count "_cpus", the_promises_hold, NULL, NULL, &(int)              \
        {                                                                                          \
            count                                                                                  \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {ON_CPUS(1), ON_CPUS(2), ON_CPUS(16), ON_CPUS(64)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
