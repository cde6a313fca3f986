/* Lifetimes and leak reports while a hook hangs, or the scheduler's workers are all stuck. */
#include "factory.h"

#define PERIOD LNW_MS(2)

static void open_threaded_pool(lnw_respool_config config)
{
    config.sched = factory.sched ? factory.sched : open_sched(LNW_THREADED);
    config.maintain_every = PERIOD;
    open_pool(config);
}

static lnw_lease await_lease(void)
{
    lnw_lease lease;
    assert_int_equal(lnw_respool_borrow(factory.pool, HANG, &lease), LNW_OK);
    return lease;
}

static void assert_leak_is_reported(lnw_lease lease)
{
    WAIT_UNTIL(stats().leaks == 1);
    gate_open(&factory.gate);
    give_back(lease);
}

static void hung_checks_hold_up_no_leak_report(void **state)
{
    (void)state;
    open_threaded_pool(with_all_hooks((lnw_respool_config){.max = 9, .leak_after = LNW_MS(100)}));
    lnw_lease lease = borrow();
    factory.hanging = 'A';
    assert_int_equal(lnw_respool_set_limits(factory.pool, 8, 9), LNW_OK);
    gate_await(&factory.gate, 4);
    assert_leak_is_reported(lease);
}

static void hung_checks_hold_up_no_lifetime(void **state)
{
    (void)state;
    factory.hanging = 'A';
    open_threaded_pool(
        with_all_hooks((lnw_respool_config){.min_idle = 8, .max = 8, .max_lifetime = LNW_MS(50)}));
    gate_await(&factory.gate, 4);
    uint64_t evicted = stats().evicted;
    WAIT_UNTIL(stats().evicted >= evicted + 8);
    assert_int_equal(factory.gate.arrivals, 4);
}

static void hung_destroy_holds_up_no_leak_report_or_other_eviction(void **state)
{
    (void)state;
    open_threaded_pool(
        (lnw_respool_config){.max = 3, .idle_timeout = PERIOD, .leak_after = LNW_MS(100)});
    lnw_lease leases[] = {borrow(), borrow(), borrow()};
    factory.hanging = 'D';
    give_back(leases[1]);
    give_back(leases[2]);
    gate_await(&factory.gate, 2);
    WAIT_UNTIL(stats().leaks >= 1);
    gate_open(&factory.gate);
    give_back(leases[0]);
}

static void hang_in_report(const lnw_leak *leak, void *user)
{
    (void)leak;
    gate_pass(&((struct factory *)user)->gate);
}

static void hung_leak_report_holds_up_no_lifetime_but_a_destroy(void **state)
{
    (void)state;
    open_threaded_pool((lnw_respool_config){.min_idle = 1,
                                            .max = 2,
                                            .max_lifetime = LNW_MS(10),
                                            .leak_after = 1,
                                            .on_leak = hang_in_report});
    lnw_lease lease = await_lease();
    gate_await(&factory.gate, 1);
    uint64_t evicted = stats().evicted;
    WAIT_UNTIL(stats().evicted >= evicted + 2);
    give_back(lease);
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
}

/* A budget of one callback runs the timer that is due, and not the job that it submits. */
static void expired_resource_is_not_lent_before_its_eviction_has_run(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 1, .max_lifetime = LNW_SEC(5)});
    give_back(borrow());
    assert_int_equal(lnw_jump(factory.sched, LNW_SEC(5)), LNW_OK);
    assert_int_equal(lnw_poll(factory.sched, 1), 1);
    assert_int_equal(factory.destroyed, 0);
    lnw_lease lease = borrow();
    assert_int_equal(thing_of(lease)->serial, 2);
    advance(1);
    assert_int_equal(stats().evicted, 1);
    give_back(lease);
}

static lnw_next run_borrow(const lnw_call *call, void *served)
{
    (void)call;
    lnw_lease lease;
    if (lnw_respool_borrow(factory.pool, LNW_NEVER, &lease) == LNW_OK)
        *(atomic_uint *)served += lnw_respool_return(factory.pool, lease) == LNW_OK;
    return LNW_DONE;
}

static void assert_leak_is_reported_while_every_worker_waits(lnw_config config)
{
    static const lnw_task task = {.run = run_borrow};
    static atomic_uint served;
    enum { JOBS = 16 };
    served = 0;
    assert_int_equal(lnw_create(&config, &factory.sched), LNW_OK);
    open_threaded_pool((lnw_respool_config){.max = 1, .leak_after = LNW_MS(100)});
    lnw_lease lease = borrow();
    for (lnw_key key = 0; key < JOBS; key++)
        assert_int_equal(lnw_submit(factory.sched, key, &task, &served), LNW_OK);
    assert_leak_is_reported(lease);
    WAIT_UNTIL(served == JOBS);
}

static void leak_is_reported_while_every_worker_waits(void **state)
{
    (void)state;
    assert_leak_is_reported_while_every_worker_waits((lnw_config){.workers = 2, .max_workers = 2});
}

static void leak_is_reported_while_the_only_pinned_worker_waits(void **state)
{
    (void)state;
    assert_leak_is_reported_while_every_worker_waits((lnw_config){.workers = 1, .pinned = true});
}

static void waiter_reports_a_leak_when_no_timer_runs(void **state)
{
    (void)state;
    struct borrower borrower;
    open_maintained_pool(
        (lnw_respool_config){.max = 1, .maintain_every = PERIOD, .leak_after = LNW_SEC(5)});
    lnw_lease lease = borrow();
    advance(1);
    start_waiting(&borrower);
    assert_int_equal(stats().leaks, 0);
    assert_int_equal(lnw_jump(factory.sched, LNW_SEC(5)), LNW_OK);
    assert_leak_is_reported(lease);
    finish(&borrower, LNW_OK);
}

static lnw_next run_hang(const lnw_call *call, void *gate)
{
    (void)call;
    gate_pass(gate);
    return LNW_DONE;
}

static void full_scheduler_still_maintains_its_pool(void **state)
{
    (void)state;
    static const lnw_task task = {.run = run_hang};
    assert_int_equal(lnw_create(&(lnw_config){.max_jobs = 1}, &factory.sched), LNW_OK);
    assert_int_equal(lnw_submit(factory.sched, 0, &task, &factory.gate), LNW_OK);
    open_threaded_pool((lnw_respool_config){.max = 1, .idle_timeout = PERIOD});
    give_back(borrow());
    WAIT_UNTIL(factory.destroyed == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FACTORY_TEST(hung_checks_hold_up_no_leak_report),
        FACTORY_TEST(hung_checks_hold_up_no_lifetime),
        FACTORY_TEST(hung_destroy_holds_up_no_leak_report_or_other_eviction),
        FACTORY_TEST(hung_leak_report_holds_up_no_lifetime_but_a_destroy),
        FACTORY_TEST(expired_resource_is_not_lent_before_its_eviction_has_run),
        FACTORY_TEST(leak_is_reported_while_every_worker_waits),
        FACTORY_TEST(leak_is_reported_while_the_only_pinned_worker_waits),
        FACTORY_TEST(waiter_reports_a_leak_when_no_timer_runs),
        FACTORY_TEST(full_scheduler_still_maintains_its_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
