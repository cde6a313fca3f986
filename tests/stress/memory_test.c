/* After a burst, memory goes back to the system unasked, the burst's handles stay harmless, and the
 * scheduler sleeps for good. The build sets BURST_TIMERS. */
#include <stdlib.h>
#include <string.h>

#include <lanewheel/lanewheel.h>

#include "require.h"
#include "support/process.h"
#include "support/rng.h"
#include "support/testing.h"
#include "support/wait.h"

enum {
    BURST_JOBS = SANITIZED ? 300000 : 1000000,
    KEYS = 100000,
    FRESH_TIMERS = 10000,
    MIB = 1024 * 1024
};

/* Each node in an idle thread's cache can keep a page, however large the burst was. That is lost in
 * a tenth of the full burst, but not of a small one. */
enum { CACHED_PAGES = BURST_TIMERS < 10000000 ? 8 * MIB : 0 };

static lnw_sched *sched;
static lnw_timer handles[BURST_TIMERS];
static atomic_size_t runs, releases;
static struct gate gate;
static size_t before_burst;

static lnw_next count_run(const lnw_call *call, void *arg)
{
    (void)call;
    if (arg)
        gate_pass(arg);
    runs++;
    return LNW_DONE;
}

static void count_release(const lnw_end *end, void *arg)
{
    (void)end;
    (void)arg;
    releases++;
}

static const lnw_task counted = {.run = count_run, .release = count_release};

/* A sanitizer's own memory does not come back, so there the pools' figure has to do. */
static size_t memory_in_use(void)
{
    lnw_stats stats;
    REQUIRE_OK(lnw_stats_get(sched, &stats));
    return SANITIZED ? stats.pool_bytes : process_rss();
}

static int set_up(void **state)
{
    (void)state;
    runs = releases = 0;
    memset(handles, 0, sizeof handles); /* resident from the start */
    REQUIRE_OK(lnw_create(
        &(lnw_config){
            .name = "burst", .workers = 2, .stripes = 1, .max_workers = 2, .max_jobs = BURST_JOBS},
        &sched));
    before_burst = memory_in_use();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    return lnw_destroy(sched);
}

static void await_memory(size_t peak, size_t allowance)
{
    lnw_ns start = monotonic_now();
    WAIT_UNTIL(memory_in_use() < before_burst + (peak - before_burst) / 10 + allowance);
    print_message("%zu MiB at the peak, given back %.1f s after the last release\n",
                  (peak - before_burst) / MIB, (double)(monotonic_now() - start) / LNW_SEC(1));
}

/* Longer than any period of the scheduler's housekeeping. */
static bool sleeps_through_a_while(void)
{
    struct census before = process_census("burst");
    sleep_for(LNW_MS(1500));
    struct census after = process_census("burst");
    return after.threads > 0 && after.asleep == after.threads && after.sleeps == before.sleeps;
}

static void assert_stale(void)
{
    for (size_t i = 0; i < BURST_TIMERS; i += 1 + i / FRESH_TIMERS) {
        lnw_ns left;
        assert_int_equal(lnw_reset(sched, handles[i], 0), LNW_ESTALE);
        assert_int_equal(lnw_cancel(sched, handles[i]), LNW_ESTALE);
        assert_int_equal(lnw_cancel_wait(sched, handles[i]), LNW_ESTALE);
        assert_int_equal(lnw_remaining(sched, handles[i], &left), LNW_ESTALE);
    }
}

/* Both while their nodes are given back and once new timers live in them. */
static void assert_handles_are_harmless(void)
{
    assert_stale();
    for (lnw_key key = 0; key < FRESH_TIMERS; key++)
        REQUIRE_OK(lnw_after(sched, key, &counted, NULL, LNW_SEC(3600), NULL));
    assert_stale();
    assert_int_equal(releases, BURST_TIMERS);
}

static size_t arm_burst(void)
{
    for (size_t i = 0; i < BURST_TIMERS; i++)
        REQUIRE_OK(
            lnw_after(sched, i % KEYS, &counted, NULL, LNW_SEC(3600) + LNW_US(i), &handles[i]));
    return memory_in_use();
}

static void see_timers_off(size_t peak)
{
    WAIT_UNTIL(releases == BURST_TIMERS);
    await_memory(peak, CACHED_PAGES);
    assert_handles_are_harmless();
    WAIT_UNTIL(sleeps_through_a_while());
}

static void memory_comes_back_after_timers_fire(void **state)
{
    (void)state;
    size_t peak = arm_burst();
    for (size_t i = 0; i < BURST_TIMERS; i++)
        REQUIRE_OK(lnw_reset(sched, handles[i], LNW_US(i % 100000)));
    see_timers_off(peak);
    assert_int_equal(runs, BURST_TIMERS);
}

static void shuffle_handles(void)
{
    struct rng rng = rng_seeded();
    for (size_t i = 1; i < BURST_TIMERS; i++) {
        size_t other = rng_below(&rng, i + 1);
        lnw_timer moved = handles[i];
        handles[i] = handles[other];
        handles[other] = moved;
    }
}

static void memory_comes_back_after_timers_are_cancelled_in_random_order(void **state)
{
    (void)state;
    size_t peak = arm_burst();
    shuffle_handles();
    for (size_t i = 0; i < BURST_TIMERS; i++)
        REQUIRE_OK(lnw_cancel(sched, handles[i]));
    see_timers_off(peak);
    assert_int_equal(runs, 0);
}

static void memory_comes_back_after_jobs(void **state)
{
    (void)state;
    for (size_t i = 0; i < BURST_JOBS; i++)
        REQUIRE_OK(lnw_submit(sched, i % KEYS, &counted, &gate));
    size_t peak = memory_in_use();
    gate_open(&gate);
    REQUIRE_OK(lnw_flush(sched, HANG));
    await_memory(peak, 0);
    WAIT_UNTIL(sleeps_through_a_while());
    assert_int_equal(releases, BURST_JOBS);
}

#define BURST_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BURST_TEST(memory_comes_back_after_timers_fire),
        BURST_TEST(memory_comes_back_after_timers_are_cancelled_in_random_order),
        BURST_TEST(memory_comes_back_after_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
