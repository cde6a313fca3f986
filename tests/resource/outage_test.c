/* The server is down, or has been replaced. */
#include <sys/resource.h>

#include "factory.h"
#include "support/process.h"

enum { BORROWERS = 200, MAX = 8 };

/* Every slot may dial before the first failure, and the backoff takes 8 steps to its longest. */
static void assert_few_dials_since(lnw_ns began)
{
    unsigned dials = factory.attempts;
    assert_in_range(dials, 1, MAX + 8 + (monotonic_now() - began) / LNW_MS(125));
}

static long count_sleeps(void)
{
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

static void waiters_sleep_through_an_outage_and_are_all_served_after_it(void **state)
{
    (void)state;
    static struct borrower borrowers[BORROWERS];
    lnw_ns began = monotonic_now();
    factory.failing = 'C';
    open_pool((lnw_respool_config){.max = MAX});
    for (size_t i = 0; i < BORROWERS; i++)
        start_borrower(&borrowers[i]);
    WAIT_UNTIL(stats().waits == BORROWERS);
    for (size_t i = 0; i < BORROWERS; i++)
        WAIT_UNTIL(process_thread_sleeps(borrowers[i].id));

    long sleeps = count_sleeps();
    sleep_for(LNW_MS(600));
    assert_in_range(count_sleeps() - sleeps, 1, BORROWERS - 1);
    assert_few_dials_since(began);

    factory.failing = 0;
    for (size_t i = 0; i < BORROWERS; i++)
        finish(&borrowers[i], LNW_OK);
}

static void borrows_that_give_up_and_come_back_share_the_backoff(void **state)
{
    (void)state;
    lnw_ns began = monotonic_now();
    factory.failing = 'C';
    open_pool((lnw_respool_config){.max = MAX});
    for (int i = 0; i < 2000; i++) {
        lnw_ns timeout = i % 2 ? 0 : LNW_US(20);
        assert_int_equal(lnw_respool_borrow(factory.pool, timeout, &(lnw_lease){0}), LNW_ETIMEDOUT);
    }
    assert_few_dials_since(began);
}

static void next_waiter_retries_when_the_first_gives_up(void **state)
{
    (void)state;
    struct borrower first;
    struct borrower second;
    factory.failing = 'C';
    open_pool((lnw_respool_config){.max = 1});
    start_impatient_borrower(&first, LNW_MS(50));
    WAIT_UNTIL(factory.attempts > 0);
    start_borrower(&second);
    finish(&first, LNW_ETIMEDOUT);
    factory.failing = 0;
    finish(&second, LNW_OK);
}

static void retry_that_hangs_does_not_stop_the_next(void **state)
{
    (void)state;
    struct borrower borrowers[2];
    factory.failing = 'C';
    open_pool((lnw_respool_config){.min_idle = 1, .max = 2});
    factory.hanging = 'C';
    start_borrower(&borrowers[0]);
    gate_await(&factory.gate, 1);
    factory.hanging = factory.failing = 0;
    start_borrower(&borrowers[1]);
    finish(&borrowers[1], LNW_OK);
    gate_open(&factory.gate);
    finish(&borrowers[0], LNW_OK);
}

static void frequent_maintenance_backs_off_too(void **state)
{
    (void)state;
    factory.failing = 'C';
    open_maintained_pool(
        (lnw_respool_config){.min_idle = MAX, .max = MAX, .maintain_every = LNW_MS(1)});
    advance(2);
    assert_int_equal(factory.attempts, 1 + 2 * 4);
}

static void first_borrow_after_a_failover_checks_one_dead_resource(void **state)
{
    (void)state;
    open_maintained_pool(with_all_hooks((lnw_respool_config){.max = 32}));
    use_at_once(32);
    factory.dead = 32;
    factory.tracing = true;
    lnw_lease lease = borrow();
    assert_trace("ADCV");
    factory.tracing = false;

    assert_int_equal(lnw_advance(factory.sched, LNW_MS(1)), LNW_OK);
    assert_int_equal(stats().invalid, 32);
    give_back(lease);
}

static void failed_maintenance_check_has_all_the_others_checked(void **state)
{
    (void)state;
    open_maintained_pool(with_all_hooks((lnw_respool_config){.min_idle = 32, .max = 32}));
    advance(1);
    factory.dead = 32;
    assert_int_equal(lnw_advance(factory.sched, LNW_MS(1001)), LNW_OK);
    assert_int_equal(stats().invalid, 32);
    advance(1);
    assert_int_equal(stats().idle, 32);
}

static void steady_failures_bring_one_check_of_all_a_period(void **state)
{
    (void)state;
    open_maintained_pool(with_all_hooks((lnw_respool_config){.min_idle = 32, .max = 32}));
    lnw_lease lease = borrow();
    factory.activations = 0;
    for (int i = 0; i < 50; i++) {
        give_back(lease);
        thing_of(lease)->bad = true;
        lease = borrow();
        assert_int_equal(lnw_advance(factory.sched, LNW_MS(10)), LNW_OK);
    }
    assert_int_equal(factory.activations, 50 + 31);
    give_back(lease);
}

static lnw_timeout_cause time_out(lnw_ns timeout)
{
    lnw_lease lease;
    assert_int_equal(lnw_respool_borrow(factory.pool, timeout, &lease), LNW_ETIMEDOUT);
    assert_null(lease.resource);
    assert_int_equal(lnw_respool_return(factory.pool, lease), LNW_ESTALE);
    return lnw_respool_timeout_cause(lease);
}

static void timeout_tells_a_dead_server_from_a_full_pool(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 2});
    lnw_lease leases[2] = {borrow()};
    assert_int_equal(lnw_respool_timeout_cause(leases[0]), LNW_TIMEOUT_NONE);
    assert_int_equal(lnw_respool_timeout_cause((lnw_lease){0}), LNW_TIMEOUT_NONE);

    factory.failing = 'C';
    assert_int_equal(time_out(0), LNW_TIMEOUT_UNAVAILABLE);
    assert_int_equal(time_out(LNW_MS(5)), LNW_TIMEOUT_UNAVAILABLE);

    factory.failing = 0;
    assert_int_equal(lnw_respool_borrow(factory.pool, HANG, &leases[1]), LNW_OK);
    assert_int_equal(time_out(0), LNW_TIMEOUT_EXHAUSTED);
    assert_int_equal(time_out(LNW_MS(5)), LNW_TIMEOUT_EXHAUSTED);
    assert_int_equal(stats().timeouts, 4);
    assert_int_equal(stats().unavailable, 2);
    give_back(leases[0]);
    give_back(leases[1]);
}

static void server_that_never_answers_is_unavailable(void **state)
{
    (void)state;
    struct borrower borrower;
    open_pool((lnw_respool_config){.max = 1});
    factory.hanging = 'C';
    start_borrower(&borrower);
    gate_await(&factory.gate, 1);
    assert_int_equal(time_out(LNW_MS(1)), LNW_TIMEOUT_UNAVAILABLE);
    gate_open(&factory.gate);
    finish(&borrower, LNW_OK);
}

static void pool_that_is_lowered_to_what_it_has_is_exhausted(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 2});
    lnw_lease lease = borrow();
    factory.failing = 'C';
    assert_int_equal(time_out(0), LNW_TIMEOUT_UNAVAILABLE);
    assert_int_equal(lnw_respool_set_limits(factory.pool, 0, 1), LNW_OK);
    assert_int_equal(time_out(0), LNW_TIMEOUT_EXHAUSTED);
    give_back(lease);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FACTORY_TEST(waiters_sleep_through_an_outage_and_are_all_served_after_it),
        FACTORY_TEST(borrows_that_give_up_and_come_back_share_the_backoff),
        FACTORY_TEST(next_waiter_retries_when_the_first_gives_up),
        FACTORY_TEST(retry_that_hangs_does_not_stop_the_next),
        FACTORY_TEST(frequent_maintenance_backs_off_too),
        FACTORY_TEST(first_borrow_after_a_failover_checks_one_dead_resource),
        FACTORY_TEST(failed_maintenance_check_has_all_the_others_checked),
        FACTORY_TEST(steady_failures_bring_one_check_of_all_a_period),
        FACTORY_TEST(timeout_tells_a_dead_server_from_a_full_pool),
        FACTORY_TEST(server_that_never_answers_is_unavailable),
        FACTORY_TEST(pool_that_is_lowered_to_what_it_has_is_exhausted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
