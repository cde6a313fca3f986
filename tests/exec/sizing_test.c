/* The pool grows for callbacks that sleep, not for those that compute, and shrinks again. */
#include "support/process.h"
#include "support/steps.h"

static atomic_bool hurry;
static atomic_uint inside, most_inside;

static lnw_next run_for(const lnw_call *call, void *arg, void (*spend)(void))
{
    unsigned now = ++inside;
    for (unsigned most = most_inside; most < now;)
        atomic_compare_exchange_weak(&most_inside, &most, now);
    if (!hurry)
        spend();
    inside--;
    return ledger_run(call, arg);
}

static void nap(void)
{
    sleep_for(LNW_US(200));
}

static void compute(void)
{
    for (lnw_ns end = monotonic_now() + LNW_MS(10); monotonic_now() < end;)
        continue;
}

static lnw_next run_nap(const lnw_call *call, void *arg)
{
    return run_for(call, arg, nap);
}

static lnw_next run_computation(const lnw_call *call, void *arg)
{
    return run_for(call, arg, compute);
}

static const lnw_task napping = {.run = run_nap, .release = ledger_release};
static const lnw_task computing = {.run = run_computation, .release = ledger_release};

static void load(const lnw_task *task, size_t keys, size_t jobs)
{
    hurry = false;
    most_inside = 0;
    fill_ledger(task, keys, jobs);
}

/* Tops the backlog up, so that the answer does not depend on how fast the machine is. */
static bool naps_overlap(unsigned wanted)
{
    if (stats().jobs < 1000)
        fill_ledger(&napping, 100, 10);
    return most_inside >= wanted;
}

SCENARIO(a_backlog_of_short_sleeps_grows_the_pool_and_its_end_shrinks_it, THREADED)
{
    START(.workers = 1, .keep_alive = LNW_MS(10), .cpu_low = 0.9, .cpu_high = 1);
    load(&napping, 100, 10);
    AWAIT(naps_overlap(4));
    hurry = true;
    flush();
    AWAIT(stats().workers == 1);
    assert_true(stats().resizes >= 6);
}

SCENARIO(sleeps_do_not_grow_the_pool_past_max_workers, THREADED)
{
    START(.workers = 1, .max_workers = 3, .cpu_low = 0.9, .cpu_high = 1);
    load(&napping, 100, 10);
    AWAIT(naps_overlap(3));
    flush();
    assert_int_equal(most_inside, 3);
    assert_in_range(stats().workers, 1, 3);
}

SCENARIO(callbacks_that_compute_never_grow_the_pool_past_twice_workers, THREADED)
{
    START(.workers = 2, .keep_alive = HOUR);
    load(&computing, 20, 2);
    expect_ledger_runs(40);
    assert_in_range(stats().workers, 2, 4);
}

static lnw_next compute_until_x_has_run(const lnw_call *call, struct probe *self)
{
    (void)self;
    while (probe('x')->runs == 0 && !lnw_interrupted(call))
        continue;
    return LNW_DONE;
}

SCENARIO(a_long_computation_shares_the_cpus_with_its_stripe, THREADED)
{
    START(.workers = 1);
    SCRIPT("a", .act = compute_until_x_has_run);
    submit(KEY, "a");
    submit(neighbour_of(KEY), "x");
    flush();
}

SCENARIO(a_pinned_pool_keeps_its_size_under_a_backlog, PINNED)
{
    START();
    load(&napping, 100, 3);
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
