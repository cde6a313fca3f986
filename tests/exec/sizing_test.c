/* The pool grows for callbacks that sleep, not for those that compute, and shrinks again. */
#include "support/process.h"
#include "support/steps.h"

static _Atomic lnw_ns nap, computation; /* what each job does */
static atomic_uint inside, most_inside;

static lnw_next pass_time(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    unsigned now = ++inside;
    for (unsigned most = most_inside; most < now;)
        atomic_compare_exchange_weak(&most_inside, &most, now);
    lnw_ns duration = nap;
    if (duration > 0)
        sleep_for(duration);
    spin_for(computation);
    inside--;
    return LNW_DONE;
}

static lnw_next spend_time(const lnw_call *call, void *arg)
{
    pass_time(call, arg);
    return ledger_run(call, arg);
}

static const lnw_task spending = {.run = spend_time, .release = ledger_release};

static void let_jobs(lnw_ns sleep, lnw_ns compute)
{
    nap = sleep;
    computation = compute;
    most_inside = 0;
}

/* Keeps a backlog up, so that what is awaited does not depend on how fast the machine is. */
static bool top_up(void)
{
    if (stats().jobs < 1000)
        fill_ledger(&spending, 100, 10);
    return true;
}

static void grow_by_napping(unsigned overlap)
{
    TUNE(cpu_high, 1);
    TUNE(cpu_low, 0.9);
    let_jobs(LNW_US(200), 0);
    AWAIT(top_up() && most_inside >= overlap);
}

static void regard_the_cpus_as_busy(void)
{
    TUNE(cpu_low, 1e-6);
    TUNE(cpu_high, 1e-6);
}

SCENARIO(a_backlog_of_short_sleeps_grows_the_pool_and_its_end_shrinks_it, THREADED)
{
    START(.workers = 1, .keep_alive = LNW_MS(10));
    grow_by_napping(10);
    flush();
    AWAIT(stats().workers == 1);
    assert_true(stats().resizes >= 2 * 9);
}

SCENARIO(sleeps_do_not_grow_the_pool_past_max_workers, THREADED)
{
    START(.workers = 1, .max_workers = 3);
    grow_by_napping(3);
    flush();
    assert_int_equal(most_inside, 3);
    assert_in_range(stats().workers, 1, 3);
}

/* A nap that overruns is a block, and may still be given a few helpers. */
SCENARIO(short_sleeps_do_not_grow_the_pool_above_the_high_cpu_mark, THREADED)
{
    START(.workers = 1);
    regard_the_cpus_as_busy();
    let_jobs(LNW_US(50), 0);
    fill_ledger(&spending, 100, 10);
    expect_ledger_runs(1000);
    assert_in_range(most_inside, 1, 9);
}

SCENARIO(a_pool_that_grew_for_sleeps_sheds_workers_when_its_jobs_turn_to_computing, THREADED)
{
    START(.workers = 1, .max_workers = 12, .keep_alive = LNW_MS(1));
    grow_by_napping(6);
    regard_the_cpus_as_busy();
    let_jobs(0, LNW_US(100));
    AWAIT(top_up() && stats().workers <= 2);
}

SCENARIO(callbacks_that_compute_never_grow_the_pool_past_twice_workers, THREADED)
{
    if (THREAD_SANITIZED) /* there no callback only computes: the runtime's own locks block it */
        skip();
    START(.workers = 2, .keep_alive = HOUR);
    let_jobs(0, LNW_MS(10));
    fill_ledger(&spending, 20, 2);
    expect_ledger_runs(40);
    assert_in_range(stats().workers, 2, 4);
}

SCENARIO(a_long_computation_shares_the_cpus_with_its_stripe, THREADED)
{
    START(.workers = 1);
    SCRIPT("a", .act = compute_until_x_has_run);
    submit(KEY, "a");
    submit(neighbour_of(KEY), "x");
    flush();
}

static bool top_up_one_stripe(void)
{
    static const lnw_task unledgered = {.run = pass_time};
    for (uint64_t jobs = stats().jobs; jobs < 1000; jobs++)
        assert_ok(lnw_submit_job(sched, &(lnw_job){.task = &unledgered, .unordered = true}));
    return true;
}

SCENARIO(an_idle_worker_helps_a_stripe_that_is_behind, THREADED)
{
    START(.workers = 2, .max_workers = 2);
    let_jobs(0, LNW_US(20)); /* too short for a take-over */
    AWAIT(top_up_one_stripe() && most_inside == 2);
}

SCENARIO(a_pinned_pool_keeps_its_size_under_a_backlog, PINNED)
{
    START();
    let_jobs(LNW_US(200), 0);
    fill_ledger(&spending, 100, 3);
    expect_ledger_runs(300);
    assert_int_equal(stats().workers, 2);
    assert_int_equal(stats().resizes, 0);
}

SCENARIO(an_extra_worker_stays_for_the_keep_alive_and_then_exits, THREADED)
{
    START(.workers = 1, .keep_alive = HOUR, .name = "extra");
    block(1, 'a');
    block(2, 'b');
    unblock('a');
    unblock('b');
    flush();
    sleep_for(LNW_MS(30));
    assert_true(stats().workers >= 2);
    size_t threads = process_census("extra").threads;
    TUNE(keep_alive, LNW_MS(1));
    AWAIT(stats().workers == 1);
    AWAIT(process_census("extra").threads < threads);
}

int main(void)
{
    return scenarios_run();
}
