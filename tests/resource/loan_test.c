/* Loans on one thread: hooks, leases, limits, closing and misuse. */
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "factory.h"

static lnw_status try_borrow(void)
{
    lnw_lease lease = {.resource = &lease};
    lnw_status status = lnw_respool_borrow(factory.pool, 0, &lease);
    assert_null(lease.resource);
    return status;
}

static void open_traced_pool(size_t min_idle, size_t max)
{
    factory.tracing = true;
    open_pool(with_all_hooks((lnw_respool_config){.min_idle = min_idle, .max = max}));
}

static void thread_gets_what_it_last_returned(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 3});
    lnw_lease leases[] = {borrow(), borrow(), borrow()};
    give_back(leases[0]);
    give_back(leases[2]);
    give_back(leases[1]);
    for (int i = 0; i < 3; i++) {
        lnw_lease lease = borrow();
        assert_ptr_equal(lease.resource, leases[1].resource);
        give_back(lease);
    }
    assert_int_equal(stats().borrows, 6);
    assert_int_equal(stats().idle, 3);
}

static void hooks_run_in_order(void **state)
{
    (void)state;
    open_traced_pool(1, 2);
    assert_trace("CVP");
    lnw_lease spare = borrow();
    assert_trace("AV");
    lnw_lease fresh = borrow();
    assert_trace("CV");
    give_back(spare);
    assert_trace("VP");
    assert_int_equal(lnw_respool_discard(factory.pool, fresh), LNW_OK);
    assert_trace("D");
    assert_int_equal(stats().discarded, 1);
}

static void resource_that_went_bad_while_idle_is_replaced(void **state)
{
    (void)state;
    open_traced_pool(0, 1);
    lnw_lease first = borrow();
    give_back(first);
    thing_of(first)->bad = true;
    assert_trace("CVVP");
    lnw_lease second = borrow();
    assert_trace("AVDCV");
    assert_int_equal(thing_of(second)->serial, 2);
    assert_int_equal(stats().invalid, 1);
    give_back(second);
}

static void other_idle_resources_are_tried_when_none_can_be_made(void **state)
{
    (void)state;
    open_traced_pool(3, 3);
    assert_trace("CVPCVPCVP");
    lnw_lease leases[] = {borrow(), borrow()};
    for (size_t i = 0; i < COUNT_OF(leases); i++) {
        give_back(leases[i]);
        thing_of(leases[i])->bad = true;
    }
    assert_trace("AVAVVPVP");
    factory.failing = 'C';
    lnw_lease lease = borrow();
    assert_trace("AVDCAVDAV");
    give_back(lease);
}

static void resource_that_fails_on_its_way_back_is_destroyed(void **state)
{
    (void)state;
    open_traced_pool(0, 1);
    lnw_lease lease = borrow();
    thing_of(lease)->bad = true;
    give_back(lease);
    assert_trace("CVVD");
    factory.failing = 'P';
    give_back(borrow());
    assert_trace("CVVPD");
    assert_int_equal(stats().idle, 0);
}

static void failing_create_backs_off_and_uses_no_capacity(void **state)
{
    (void)state;
    factory.failing = 'C';
    open_pool((lnw_respool_config){.min_idle = 1, .max = 1});
    factory.attempts = 0;
    lnw_lease lease;
    lnw_ns began = monotonic_now();
    assert_int_equal(lnw_respool_borrow(factory.pool, LNW_MS(100), &lease), LNW_ETIMEDOUT);
    assert_true(monotonic_now() - began >= LNW_MS(100));
    assert_in_range(factory.attempts, 0, 8);
    assert_int_equal(stats().create_failures, factory.attempts + 1);
    factory.failing = 0;
    assert_int_equal(lnw_respool_borrow(factory.pool, HANG, &lease), LNW_OK);
    give_back(lease);
}

static void resource_that_is_born_invalid_counts_as_a_failed_try(void **state)
{
    (void)state;
    open_traced_pool(0, 1);
    factory.failing = 'V';
    assert_int_equal(try_borrow(), LNW_ETIMEDOUT);
    assert_trace("CVD");
}

static void used_lease_is_stale_also_after_another_loan_began(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 1});
    lnw_lease old = borrow();
    give_back(old);
    assert_int_equal(lnw_respool_return(factory.pool, old), LNW_ESTALE);
    lnw_lease current = borrow();
    assert_int_equal(lnw_respool_return(factory.pool, old), LNW_ESTALE);
    assert_int_equal(lnw_respool_discard(factory.pool, old), LNW_ESTALE);
    assert_int_equal(stats().borrowed, 1);
    assert_int_equal(lnw_respool_discard(factory.pool, current), LNW_OK);
    lnw_lease successor = borrow();
    assert_int_equal(lnw_respool_return(factory.pool, current), LNW_ESTALE);
    give_back(successor);
}

static void lowered_limit_sheds_idle_resources_and_then_returned_ones(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 4});
    use_at_once(4);
    lnw_lease leases[] = {borrow(), borrow(), borrow()};
    assert_int_equal(lnw_respool_set_limits(factory.pool, 0, 1), LNW_OK);
    assert_int_equal(factory.destroyed, 1);
    for (unsigned i = 0; i < COUNT_OF(leases); i++) {
        assert_int_equal(try_borrow(), LNW_ETIMEDOUT);
        give_back(leases[i]);
    }
    assert_int_equal(stats().evicted, 3);
    assert_int_equal(stats().timeouts, 3);
    assert_int_equal(stats().idle, 1);
}

static void raised_spares_are_made_at_once(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 1});
    assert_int_equal(lnw_respool_set_limits(factory.pool, 500, 1000), LNW_OK);
    assert_int_equal(stats().idle, 500);
    use_at_once(1000);
}

static void closing_spares_what_is_borrowed(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 2});
    use_at_once(2);
    lnw_lease lease = borrow();
    assert_int_equal(close_pool(LNW_MS(1)), LNW_ETIMEDOUT);
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
    assert_int_equal(factory.destroyed, 1);
    assert_int_equal(try_borrow(), LNW_ESTOPPED);
    assert_int_equal(lnw_respool_set_limits(factory.pool, 1, 2), LNW_ESTOPPED);
    give_back(lease);
    assert_int_equal(factory.destroyed, 2);
    assert_int_equal(close_pool(0), LNW_OK);
}

static void bad_settings_are_refused(void **state)
{
    (void)state;
    lnw_sched *sched = open_sched(LNW_VIRTUAL);
    lnw_respool_config no_create = with_factory((lnw_respool_config){.max = 1});
    lnw_respool_config no_destroy = no_create;
    no_create.create = NULL;
    no_destroy.destroy = NULL;
    const lnw_respool_config bad[] = {
        {.max = 0},
        {.max = SIZE_MAX},
        {.max = 1, .min_idle = 2},
        {.max = 1, .maintain_every = 1},
        {.max = 1, .idle_timeout = 1},
        {.max = 1, .max_lifetime = 1},
        {.max = 1, .leak_after = 1},
        {.max = 1, .demand_factor = 1},
        {.max = 1, .sched = sched, .idle_timeout = -1},
        {.max = 1, .sched = sched, .leak_backtrace = true},
        {.max = 1, .sched = sched, .demand_window = 1},
        {.max = 1, .sched = sched, .demand_factor = 0.5},
        {.max = 1, .sched = sched, .demand_factor = NAN},
        {.max = 1, .sched = sched, .demand_factor = INFINITY},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        lnw_respool_config config = with_factory(bad[i]);
        assert_int_equal(lnw_respool_create(&config, &factory.pool), LNW_EINVAL);
    }
    assert_int_equal(lnw_respool_create(&no_create, &factory.pool), LNW_EINVAL);
    assert_int_equal(lnw_respool_create(&no_destroy, &factory.pool), LNW_EINVAL);
    assert_int_equal(lnw_respool_create(NULL, &factory.pool), LNW_EINVAL);
}

static void assert_all_answer(lnw_respool *pool, lnw_lease lease, lnw_status expected)
{
    lnw_respool_stats read;
    assert_int_equal(lnw_respool_return(pool, lease), expected);
    assert_int_equal(lnw_respool_discard(pool, lease), expected);
    assert_int_equal((lnw_respool_borrow)(pool, 0, &lease), expected);
    assert_int_equal(lnw_respool_set_limits(pool, 0, 1), expected);
    assert_int_equal(lnw_respool_stats_get(pool, &read), expected);
    assert_int_equal(lnw_respool_metrics_write(pool, stdout), expected);
    assert_int_equal(lnw_respool_destroy(pool, 0), expected);
}

static void bad_arguments_get_a_status(void **state)
{
    (void)state;
    lnw_respool_config config = with_factory((lnw_respool_config){.max = 1});
    open_pool(config);
    lnw_lease lease = borrow();
    assert_all_answer(NULL, lease, LNW_EINVAL);
    assert_int_equal(lnw_respool_create(&config, NULL), LNW_EINVAL);
    assert_int_equal(lnw_respool_borrow(factory.pool, 0, NULL), LNW_EINVAL);
    assert_int_equal(lnw_respool_borrow(factory.pool, -1, &(lnw_lease){0}), LNW_EINVAL);
    assert_int_equal(lnw_respool_return(factory.pool, (lnw_lease){0}), LNW_ESTALE);
    assert_int_equal(lnw_respool_discard(factory.pool, (lnw_lease){0}), LNW_ESTALE);
    assert_int_equal(lnw_respool_set_limits(factory.pool, 2, 1), LNW_EINVAL);
    assert_int_equal(lnw_respool_stats_get(factory.pool, NULL), LNW_EINVAL);
    assert_int_equal(close_pool(-1), LNW_EINVAL);

    lnw_respool *other;
    assert_int_equal(lnw_respool_create(&config, &other), LNW_OK);
    assert_int_equal(lnw_respool_return(other, lease), LNW_EINVAL);
    assert_int_equal(lnw_respool_destroy(other, 0), LNW_OK);
    give_back(lease);
}

static void forked_child_is_refused_its_parents_resources(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 1});
    lnw_lease lease = borrow();
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        assert_all_answer(factory.pool, lease, LNW_EFORKED);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    give_back(lease);
}

static bool fail_slowly(void *resource, void *user)
{
    (void)resource;
    (void)user;
    sleep_for(LNW_MS(1));
    return false;
}

static void no_further_resource_is_checked_after_the_timeout(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.min_idle = 10, .max = 10, .activate = fail_slowly});
    factory.failing = 'C';
    assert_int_equal(lnw_respool_borrow(factory.pool, LNW_MS(1), &(lnw_lease){0}), LNW_ETIMEDOUT);
    assert_in_range(stats().invalid, 1, 2);
    assert_int_equal(stats().timeouts, 1);
}

static bool close_and_fail(void *resource, void *user)
{
    (void)resource;
    (void)user;
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
    return false;
}

static void pool_that_closes_during_a_check_makes_no_replacement(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 2, .activate = close_and_fail});
    lnw_lease leases[] = {borrow(), borrow()};
    give_back(leases[1]);
    assert_int_equal(try_borrow(), LNW_ESTOPPED);
    assert_int_equal(factory.created, 2);
    give_back(leases[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FACTORY_TEST(thread_gets_what_it_last_returned),
        FACTORY_TEST(hooks_run_in_order),
        FACTORY_TEST(resource_that_went_bad_while_idle_is_replaced),
        FACTORY_TEST(other_idle_resources_are_tried_when_none_can_be_made),
        FACTORY_TEST(resource_that_fails_on_its_way_back_is_destroyed),
        FACTORY_TEST(failing_create_backs_off_and_uses_no_capacity),
        FACTORY_TEST(resource_that_is_born_invalid_counts_as_a_failed_try),
        FACTORY_TEST(used_lease_is_stale_also_after_another_loan_began),
        FACTORY_TEST(lowered_limit_sheds_idle_resources_and_then_returned_ones),
        FACTORY_TEST(raised_spares_are_made_at_once),
        FACTORY_TEST(closing_spares_what_is_borrowed),
        FACTORY_TEST(bad_settings_are_refused),
        FACTORY_TEST(bad_arguments_get_a_status),
        FACTORY_TEST(forked_child_is_refused_its_parents_resources),
        FACTORY_TEST(no_further_resource_is_checked_after_the_timeout),
        FACTORY_TEST(pool_that_closes_during_a_check_makes_no_replacement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
