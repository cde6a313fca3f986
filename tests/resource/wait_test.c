/* Borrowers on other threads: who sleeps, what wakes them, and in what order. */
#include <pthread.h>
#include <unistd.h>

#include "factory.h"
#include "os/thread.h"
#include "support/process.h"

/* A thread that borrows once, without a timeout, and returns at once. */
struct waiter {
    pthread_t thread;
    lnw_respool *pool;
    _Atomic(pid_t) id;
    lnw_status status;
    unsigned serial, turn;
};

static void *borrow_once(void *arg)
{
    struct waiter *waiter = arg;
    lnw_lease lease;
    waiter->id = gettid();
    waiter->status = lnw_respool_borrow(waiter->pool, LNW_NEVER, &lease);
    if (waiter->status == LNW_OK) {
        waiter->serial = thing_of(lease)->serial;
        waiter->turn = thing_of(lease)->uses++;
        waiter->status = lnw_respool_return(waiter->pool, lease);
    }
    return NULL;
}

static void start(struct waiter *waiter)
{
    *waiter = (struct waiter){.pool = factory.pool};
    assert_int_equal(pthread_create(&waiter->thread, NULL, borrow_once, waiter), 0);
}

static void start_waiting(struct waiter *waiter)
{
    uint64_t waits = stats().waits;
    start(waiter);
    WAIT_UNTIL(stats().waits > waits);
}

static void finish(struct waiter *waiter, lnw_status expected)
{
    pthread_join(waiter->thread, NULL);
    assert_int_equal(waiter->status, expected);
}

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
    struct waiter waiter;
    give_back(exhaust_pool());
    start(&waiter);
    finish(&waiter, LNW_OK);
    assert_int_equal(waiter.serial, 1);
    assert_int_equal(stats().waits, 0);
}

static void waiter_wakes_on_a_return(void **state)
{
    (void)state;
    struct waiter waiter;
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
    struct waiter waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    assert_int_equal(lnw_respool_discard(factory.pool, lease), LNW_OK);
    finish(&waiter, LNW_OK);
    assert_int_equal(waiter.serial, 2);
}

static void waiter_wakes_on_a_raised_limit(void **state)
{
    (void)state;
    struct waiter waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    assert_int_equal(lnw_respool_set_limits(factory.pool, 0, 2), LNW_OK);
    finish(&waiter, LNW_OK);
    give_back(lease);
}

static void waiter_wakes_on_close(void **state)
{
    (void)state;
    struct waiter waiter;
    lnw_lease lease = exhaust_pool();
    start_waiting(&waiter);
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
    finish(&waiter, LNW_ESTOPPED);
    give_back(lease);
}

static void waiters_use_no_cpu_and_are_served_in_order(void **state)
{
    (void)state;
    struct waiter waiters[32];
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
    struct waiter waiter;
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
    struct waiter waiters[3];
    factory.failing = 'C';
    open_pool((lnw_respool_config){.max = 1});
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        start(&waiters[i]);
    WAIT_UNTIL(factory.attempts >= 12);
    factory.failing = 0;
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        finish(&waiters[i], LNW_OK);
    assert_int_equal(factory.created, 1);
}

static void borrower_that_backs_off_takes_a_returned_resource(void **state)
{
    (void)state;
    struct waiter waiter;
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
    struct waiter waiter;
    struct gate gate = {0};
    open_pool((lnw_respool_config){.max = 2});
    lnw_lease lease = borrow();
    factory.gate = &gate;
    start(&waiter);
    gate_await(&gate, 1);
    give_back(lease);
    give_back(borrow());
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
    gate_open(&gate);
    assert_int_equal(close_pool(LNW_NEVER), LNW_OK);
    finish(&waiter, LNW_OK);
}

static void *ask_for_five_spares(void *unused)
{
    lnw_respool_set_limits(factory.pool, 5, 20);
    return unused;
}

static void two_refills_make_the_spares_once(void **state)
{
    (void)state;
    struct gate gate = {0};
    pthread_t thread;
    open_pool((lnw_respool_config){.max = 20, .sched = open_sched(LNW_VIRTUAL)});
    factory.gate = &gate;
    assert_int_equal(pthread_create(&thread, NULL, ask_for_five_spares, NULL), 0);
    gate_await(&gate, 1);
    assert_int_equal(lnw_advance(factory.sched, LNW_SEC(1)), LNW_OK);
    gate_open(&gate);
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
        FACTORY_TEST(two_refills_make_the_spares_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
