/* Maintenance, in virtual time, with a pass each second. */
#include <semaphore.h>

#include "factory.h"

static void spares_are_kept_up_within_the_limit(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.min_idle = 2, .max = 3});
    lnw_lease leases[] = {borrow(), borrow()};
    advance(1);
    assert_int_equal(stats().idle, 1);
    assert_int_equal(lnw_respool_discard(factory.pool, leases[0]), LNW_OK);
    advance(1);
    assert_int_equal(stats().idle, 2);
    give_back(leases[1]);
}

static void failed_refill_is_tried_once_a_pass(void **state)
{
    (void)state;
    factory.failing = 'C';
    open_maintained_pool((lnw_respool_config){.min_idle = 3, .max = 3});
    advance(4);
    assert_int_equal(factory.attempts, 5);
    factory.failing = 0;
    advance(1);
    assert_int_equal(stats().idle, 3);
}

static void idle_timeout_longer_than_the_period_evicts_down_to_the_spares(void **state)
{
    (void)state;
    open_maintained_pool(
        with_all_hooks((lnw_respool_config){.min_idle = 1, .max = 4, .idle_timeout = LNW_SEC(10)}));
    use_at_once(4);
    advance(9);
    assert_int_equal(stats().idle, 4);
    advance(2);
    assert_int_equal(stats().idle, 1);
    advance(100);
    assert_int_equal(factory.created, 4);
}

static void use_between_passes_restarts_the_idle_time(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 2, .idle_timeout = LNW_SEC(3)});
    use_at_once(2);
    for (int i = 0; i < 10; i++) {
        give_back(borrow());
        advance(2);
    }
    assert_int_equal(stats().evicted, 1);
    assert_int_equal(factory.created, 2);
}

static void lifetime_replaces_spares(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.min_idle = 2, .max = 2, .max_lifetime = LNW_SEC(5)});
    advance(4);
    assert_int_equal(factory.created, 2);
    advance(6);
    assert_int_equal(factory.created, 6);
    assert_int_equal(stats().idle, 2);
}

static void lifetime_waits_for_a_borrowed_resource(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 1, .max_lifetime = LNW_SEC(5)});
    give_back(borrow());
    lnw_lease lease = borrow();
    advance(10);
    assert_int_equal(factory.destroyed, 0);
    give_back(lease);
    assert_int_equal(stats().evicted, 1);
    give_back(borrow());
    assert_int_equal(stats().idle, 1);
}

static void idle_resources_are_validated(void **state)
{
    (void)state;
    factory.tracing = true;
    open_maintained_pool(with_all_hooks((lnw_respool_config){.min_idle = 1, .max = 1}));
    assert_trace("CVP");
    advance(2);
    assert_trace("AVP");
    factory.dead = 1;
    assert_int_equal(lnw_advance(factory.sched, LNW_MS(1001)), LNW_OK);
    assert_trace("ADCVP");
}

static void checks_are_spread_and_reach_every_resource(void **state)
{
    (void)state;
    enum { SPARES = 150, TURNS = 8 };
    open_maintained_pool(with_all_hooks((lnw_respool_config){.min_idle = SPARES, .max = SPARES}));
    advance(1);
    for (int second = 0; second < TURNS; second++) {
        factory.activations = 0;
        advance(1);
        assert_in_range(factory.activations, SPARES / TURNS, SPARES / TURNS + 1);
    }
    lnw_lease leases[SPARES];
    for (size_t i = 0; i < SPARES; i++) {
        leases[i] = borrow();
        /* A passivate when it was made, one check's two hooks, and this activate. */
        assert_int_equal(thing_of(leases[i])->uses, 4);
    }
    for (size_t i = 0; i < SPARES; i++)
        give_back(leases[i]);
}

static void what_was_just_used_is_not_checked(void **state)
{
    (void)state;
    open_maintained_pool(with_all_hooks((lnw_respool_config){.min_idle = 2, .max = 2}));
    for (int second = 0; second < 10; second++) {
        use_at_once(2);
        advance(1);
    }
    assert_int_equal(factory.activations, 20);
}

static void spares_that_were_made_together_are_replaced_a_few_at_a_time(void **state)
{
    (void)state;
    enum { SPARES = 40, LIFETIME = 60 };
    open_maintained_pool(
        (lnw_respool_config){.min_idle = SPARES, .max = SPARES, .max_lifetime = LNW_SEC(LIFETIME)});
    factory.fewest = SPARES;
    advance(LIFETIME * 3 / 4);
    assert_int_equal(factory.destroyed, 0);
    for (int second = 0; second < LIFETIME / 4; second++) {
        unsigned before = factory.created;
        advance(1);
        assert_in_range(factory.created - before, 1, 4);
    }
    assert_int_equal(factory.destroyed, SPARES);
    assert_int_equal(factory.fewest, SPARES - 1);
}

static void spares_that_expire_in_one_period_are_replaced_one_by_one(void **state)
{
    (void)state;
    open_maintained_pool(
        (lnw_respool_config){.min_idle = 40, .max = 40, .max_lifetime = LNW_SEC(2)});
    factory.fewest = 40;
    advance(2);
    assert_int_equal(factory.created, 80);
    assert_int_equal(factory.fewest, 39);
}

static void spares_that_expire_in_an_outage_cost_one_create(void **state)
{
    (void)state;
    open_maintained_pool(
        (lnw_respool_config){.min_idle = 40, .max = 40, .max_lifetime = LNW_SEC(2)});
    factory.failing = 'C';
    advance(2);
    assert_int_equal(factory.destroyed, 40);
    assert_int_equal(stats().create_failures, 1);
    factory.failing = 0;
    advance(1);
    assert_int_equal(stats().idle, 40);
}

/* A thread that borrows and returns each time it is told to. */
struct client {
    pthread_t thread;
    sem_t go, done;
    lnw_lease lease; /* it returns this one first */
    bool quit, failed;
};

static void *serve_requests(void *arg)
{
    struct client *client = arg;
    do {
        client->failed |= lnw_respool_return(factory.pool, client->lease) != LNW_OK;
        sem_post(&client->done);
        sem_wait(&client->go);
    } while (!client->quit && lnw_respool_borrow(factory.pool, 0, &client->lease) == LNW_OK);
    return NULL;
}

static void assert_shrinks_after_a_burst(lnw_respool_config config)
{
    struct client clients[20] = {0};
    config.max = COUNT_OF(clients);
    config.idle_timeout = LNW_SEC(10);
    open_maintained_pool(config);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i].lease = borrow();
    for (struct client *client = clients; client < clients + COUNT_OF(clients); client++) {
        sem_init(&client->go, 0, 0);
        sem_init(&client->done, 0, 0);
        assert_int_equal(pthread_create(&client->thread, NULL, serve_requests, client), 0);
        sem_wait(&client->done);
    }
    for (int second = 0; second < 12; second++) {
        for (size_t i = 0; i < COUNT_OF(clients); i++) {
            sem_post(&clients[i].go);
            sem_wait(&clients[i].done);
        }
        advance(1);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i].quit = true;
        sem_post(&clients[i].go);
        pthread_join(clients[i].thread, NULL);
        assert_false(clients[i].failed);
    }
    assert_int_equal(stats().idle, 1);
    assert_int_equal(factory.created, COUNT_OF(clients));
}

static void threads_that_take_turns_come_to_share_one_resource(void **state)
{
    (void)state;
    assert_shrinks_after_a_burst((lnw_respool_config){0});
}

static void checks_keep_no_spare_resource_warm(void **state)
{
    (void)state;
    assert_shrinks_after_a_burst(with_all_hooks((lnw_respool_config){0}));
}

static void pool_follows_the_peak_of_its_window(void **state)
{
    (void)state;
    open_maintained_pool(
        (lnw_respool_config){.max = 12, .demand_factor = 1.5, .demand_window = LNW_SEC(32)});
    use_at_once(5);
    advance(1);
    assert_int_equal(stats().demand, 5);
    assert_int_equal(stats().idle, 8);
    use_at_once(10);
    advance(20);
    assert_int_equal(stats().idle, 12);
    use_at_once(2);
    advance(12);
    assert_int_equal(stats().idle, 12);
    advance(4);
    assert_int_equal(stats().idle, 3);
    advance(32);
    assert_int_equal(stats().idle, 0);
}

static void long_loan_stays_demand(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 9, .demand_factor = 2});
    lnw_lease lease = borrow();
    advance(300);
    assert_int_equal(stats().idle, 1);
    give_back(lease);
}

static void borrow_rate_is_not_demand(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 100, .demand_factor = 1});
    for (int second = 0; second < 200; second++) {
        for (int i = 0; i < 1 + second % 50; i++)
            give_back(borrow());
        advance(1);
    }
    assert_int_equal(factory.created, 1);
}

static lnw_leak last_leak;

static void note_leak(const lnw_leak *leak, void *user)
{
    assert_ptr_equal(user, &factory);
    for (int i = 0; i < leak->frame_count; i++)
        assert_non_null(leak->frames[i]);
    last_leak = *leak;
}

static void leak_is_reported_once_with_its_place_and_left_alone(void **state)
{
    (void)state;
    open_maintained_pool(
        (lnw_respool_config){.max = 1, .leak_after = LNW_SEC(5), .on_leak = note_leak});
    for (unsigned leaks = 0; leaks < 2; leaks++) {
        lnw_lease lease;
        assert_int_equal(lnw_respool_borrow(factory.pool, 0, &lease), LNW_OK);
        int line = __LINE__ - 1;
        advance(4);
        assert_int_equal(stats().leaks, leaks);
        advance(60);
        assert_int_equal(stats().leaks, leaks + 1);
        assert_ptr_equal(last_leak.resource, lease.resource);
        assert_in_range(last_leak.age, LNW_SEC(5), LNW_SEC(6));
        assert_string_equal(last_leak.file, __FILE__);
        assert_int_equal(last_leak.line, line);
        assert_int_equal(last_leak.frame_count, 0);
        give_back(lease);
    }
    assert_int_equal(factory.destroyed, 0);
}

static void leak_has_a_backtrace_on_request(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){
        .max = 1, .leak_after = 1, .on_leak = note_leak, .leak_backtrace = true});
    lnw_lease lease;
    assert_int_equal((lnw_respool_borrow)(factory.pool, 0, &lease), LNW_OK);
    advance(2);
    assert_true(last_leak.frame_count > 2);
    assert_string_equal(last_leak.file, "");
    give_back(lease);
}

static void series_of_short_loans_is_no_leak(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 1, .leak_after = LNW_SEC(3)});
    for (int i = 0; i < 10; i++) {
        lnw_lease lease = borrow();
        advance(2);
        give_back(lease);
    }
    assert_int_equal(stats().leaks, 0);
}

static void destroy_needs_no_turn_of_the_scheduler(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.min_idle = 1, .max = 1});
    assert_int_equal(close_pool(0), LNW_OK);
    advance(5);
    lnw_stats left;
    assert_int_equal(lnw_stats_get(factory.sched, &left), LNW_OK);
    assert_int_equal(left.timers, 0);
    assert_int_equal(factory.attempts, 1);
}

static void pool_outlives_its_scheduler(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 1, .max_lifetime = LNW_NEVER});
    assert_int_equal(lnw_destroy(factory.sched), LNW_OK);
    factory.sched = NULL;
    give_back(borrow());
}

static void stopped_scheduler_refuses_a_pool(void **state)
{
    (void)state;
    lnw_respool_config config =
        with_factory((lnw_respool_config){.max = 1, .sched = open_sched(LNW_VIRTUAL)});
    assert_int_equal(lnw_stop(factory.sched, LNW_DRAIN), LNW_OK);
    assert_int_equal(lnw_respool_create(&config, &factory.pool), LNW_ESTOPPED);
    assert_null(factory.pool);
}

static void closing_pool_names_the_leak_that_holds_it_up(void **state)
{
    (void)state;
    open_maintained_pool((lnw_respool_config){.max = 1, .leak_after = LNW_SEC(5)});
    lnw_lease lease = borrow();
    assert_int_equal(close_pool(0), LNW_ETIMEDOUT);
    advance(6);
    assert_int_equal(stats().leaks, 1);
    give_back(lease);
    advance(1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FACTORY_TEST(spares_are_kept_up_within_the_limit),
        FACTORY_TEST(failed_refill_is_tried_once_a_pass),
        FACTORY_TEST(idle_timeout_longer_than_the_period_evicts_down_to_the_spares),
        FACTORY_TEST(use_between_passes_restarts_the_idle_time),
        FACTORY_TEST(lifetime_replaces_spares),
        FACTORY_TEST(lifetime_waits_for_a_borrowed_resource),
        FACTORY_TEST(idle_resources_are_validated),
        FACTORY_TEST(checks_are_spread_and_reach_every_resource),
        FACTORY_TEST(what_was_just_used_is_not_checked),
        FACTORY_TEST(spares_that_were_made_together_are_replaced_a_few_at_a_time),
        FACTORY_TEST(spares_that_expire_in_one_period_are_replaced_one_by_one),
        FACTORY_TEST(spares_that_expire_in_an_outage_cost_one_create),
        FACTORY_TEST(threads_that_take_turns_come_to_share_one_resource),
        FACTORY_TEST(checks_keep_no_spare_resource_warm),
        FACTORY_TEST(pool_follows_the_peak_of_its_window),
        FACTORY_TEST(long_loan_stays_demand),
        FACTORY_TEST(borrow_rate_is_not_demand),
        FACTORY_TEST(leak_is_reported_once_with_its_place_and_left_alone),
        FACTORY_TEST(leak_has_a_backtrace_on_request),
        FACTORY_TEST(series_of_short_loans_is_no_leak),
        FACTORY_TEST(destroy_needs_no_turn_of_the_scheduler),
        FACTORY_TEST(pool_outlives_its_scheduler),
        FACTORY_TEST(stopped_scheduler_refuses_a_pool),
        FACTORY_TEST(closing_pool_names_the_leak_that_holds_it_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
