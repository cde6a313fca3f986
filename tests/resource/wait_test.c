/* Borrowers on other threads: who sleeps, what wakes them, and in what order. */
#include "factory.h"
#include "os/thread.h"
#include "support/process.h"

/* Returns the only lease of a new pool, by way of the path that takes no lock. */
static lnw_lease exhaust_pool(void)
{
    open_pool((lnw_respool_config){.max = 1});
    give_back(borrow());
    return borrow();
}

static void cache_never_hides_a_resource(void **state)
{
    (void)state;
    struct borrower waiter;
    give_back(exhaust_pool());
    start_borrower(&waiter);
    finish(&waiter, LNW_OK);
    assert_int_equal(waiter.serial, 1);
    assert_int_equal(stats().waits, 0);
}

static void waiter_wakes_on_a_return(void **state)
{
    (void)state;
    struct borrower waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    assert_int_equal(stats().waiters, 1);
    give_back(lease);
    finish(&waiter, LNW_OK);
    assert_int_equal(waiter.serial, 1);
    assert_true(stats().wait_total > 0);
}

static void waiter_wakes_on_a_discard(void **state)
{
    (void)state;
    struct borrower waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    assert_int_equal(lnw_respool_discard(factory.pool, lease), LNW_OK);
    finish(&waiter, LNW_OK);
    assert_int_equal(waiter.serial, 2);
}

static void waiter_wakes_on_a_raised_limit(void **state)
{
    (void)state;
    struct borrower waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    assert_int_equal(lnw_respool_set_limits(factory.pool, 0, 2), LNW_OK);
    finish(&waiter, LNW_OK);
    give_back(lease);
}

static void waiter_wakes_on_close(void **state)
{
    (void)state;
    struct borrower waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
    finish(&waiter, LNW_ESTOPPED);
    give_back(lease);
}

static void waiters_use_no_cpu_and_are_served_in_order(void **state)
{
    (void)state;
    struct borrower waiters[32];
    lnw_ns cpu[COUNT_OF(waiters)];
    lnw_lease lease = exhaust_pool();
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        start_waiting(&waiters[i]);
        WAIT_UNTIL(process_thread_sleeps(waiters[i].id));
        cpu[i] = thread_cpu_time(waiters[i].id);
    }
    sleep_for(LNW_MS(200));
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        assert_true(thread_cpu_time(waiters[i].id) - cpu[i] < LNW_MS(2));
    give_back(lease);
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        finish(&waiters[i], LNW_OK);
        assert_int_equal(waiters[i].turn, i);
    }
}

static void returner_cannot_pass_a_waiter_after_its_first_millisecond(void **state)
{
    (void)state;
    struct borrower waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    sleep_for(LNW_MS(1));
    give_back(lease);
    assert_int_equal(lnw_respool_borrow(factory.pool, LNW_NEVER, &lease), LNW_OK);
    assert_int_equal(thing_of(lease)->uses, 1);
    give_back(lease);
    finish(&waiter, LNW_OK);
}

static void create_is_retried_until_it_works(void **state)
{
    (void)state;
    struct borrower waiters[3];
    factory.failing = 'C';
    open_pool((lnw_respool_config){.max = 1});
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        start_borrower(&waiters[i]);
    WAIT_UNTIL(factory.attempts >= 12);
    factory.failing = 0;
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        finish(&waiters[i], LNW_OK);
    assert_int_equal(factory.created, 1);
}

static void borrower_that_backs_off_takes_a_returned_resource(void **state)
{
    (void)state;
    struct borrower waiter;
    open_pool((lnw_respool_config){.max = 2});
    lnw_lease lease = borrow();
    factory.failing = 'C';
    start_waiting(&waiter);
    give_back(lease);
    finish(&waiter, LNW_OK);
}

static void slow_create_holds_up_no_other_call(void **state)
{
    (void)state;
    struct borrower waiter;
    open_pool((lnw_respool_config){.max = 2});
    lnw_lease lease = borrow();
    factory.hanging = 'C';
    start_borrower(&waiter);
    gate_await(&factory.gate, 1);
    give_back(lease);
    give_back(borrow());
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
    gate_open(&factory.gate);
    assert_int_equal(close_pool(LNW_NEVER), LNW_OK);
    finish(&waiter, LNW_OK);
}

static void *return_and_close(void *lease)
{
    lnw_respool_return(factory.pool, *(lnw_lease *)lease);
    lnw_respool_destroy(factory.pool, 0);
    return NULL;
}

/* The close hangs in its first destroy, so what this thread last returned is still idle. */
static void closing_pool_does_not_lend_what_it_has_yet_to_destroy(void **state)
{
    (void)state;
    pthread_t thread;
    open_pool((lnw_respool_config){.max = 3});
    lnw_lease leases[] = {borrow(), borrow(), borrow()};
    give_back(leases[0]);
    factory.hanging = 'D';
    assert_int_equal(pthread_create(&thread, NULL, return_and_close, &leases[1]), 0);
    gate_await(&factory.gate, 1);
    assert_int_equal(lnw_respool_borrow(factory.pool, 0, &leases[0]), LNW_ESTOPPED);
    gate_open(&factory.gate);
    pthread_join(thread, NULL);
    give_back(leases[2]);
}

static void *ask_for_five_spares(void *unused)
{
    lnw_respool_set_limits(factory.pool, 5, 20);
    return unused;
}

static void two_refills_make_the_spares_once(void **state)
{
    (void)state;
    pthread_t thread;
    open_pool((lnw_respool_config){.max = 20, .sched = open_sched(LNW_VIRTUAL)});
    factory.hanging = 'C';
    assert_int_equal(pthread_create(&thread, NULL, ask_for_five_spares, NULL), 0);
    gate_await(&factory.gate, 1);
    assert_int_equal(lnw_advance(factory.sched, LNW_SEC(1)), LNW_OK);
    gate_open(&factory.gate);
    pthread_join(thread, NULL);
    assert_int_equal(factory.created, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FACTORY_TEST(cache_never_hides_a_resource),
        FACTORY_TEST(waiter_wakes_on_a_return),
        FACTORY_TEST(waiter_wakes_on_a_discard),
        FACTORY_TEST(waiter_wakes_on_a_raised_limit),
        FACTORY_TEST(waiter_wakes_on_close),
        FACTORY_TEST(waiters_use_no_cpu_and_are_served_in_order),
        FACTORY_TEST(returner_cannot_pass_a_waiter_after_its_first_millisecond),
        FACTORY_TEST(create_is_retried_until_it_works),
        FACTORY_TEST(borrower_that_backs_off_takes_a_returned_resource),
        FACTORY_TEST(slow_create_holds_up_no_other_call),
        FACTORY_TEST(closing_pool_does_not_lend_what_it_has_yet_to_destroy),
        FACTORY_TEST(two_refills_make_the_spares_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
