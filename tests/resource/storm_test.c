/* Races, with threads stalled at random in the library's racy windows. */
#include <assert.h>
#include <pthread.h>

#include "factory.h"
#include "support/rng.h"

enum { THREADS = 6, MAX = 3 };

static _Thread_local struct rng dice;

void race_point(void)
{
    if (rng_below(&dice, 16) == 0)
        sleep_for(1);
}

struct player {
    pthread_t thread;
    struct rng rng;
    lnw_respool *pool;
    lnw_lease lease;
    lnw_status status;
    unsigned loans;
};

static void start(struct player *player, void *(*main)(void *), lnw_lease lease)
{
    *player = (struct player){.rng = {rng_next(&dice)}, .pool = factory.pool, .lease = lease};
    assert_int_equal(pthread_create(&player->thread, NULL, main, player), 0);
}

static void use_and_end(struct player *player)
{
    struct thing *thing = thing_of(player->lease);
    unsigned uses = ++thing->uses;
    race_point();
    assert(thing->uses == uses);
    thing->bad = rng_below(&dice, 50) == 0;
    player->loans++;
    player->status = rng_below(&dice, 50) ? lnw_respool_return(player->pool, player->lease)
                                          : lnw_respool_discard(player->pool, player->lease);
}

/* Most borrows have no timeout, so a lost wake-up is a hang. */
static void *play(void *arg)
{
    struct player *player = arg;
    dice = player->rng;
    for (int i = 0; i < 1500 && player->status == LNW_OK; i++) {
        lnw_ns timeout = rng_below(&dice, 8) ? LNW_NEVER : LNW_US(rng_below(&dice, 100));
        if (rng_below(&dice, 100) == 0)
            lnw_respool_set_limits(player->pool, rng_below(&dice, 2), 1 + rng_below(&dice, MAX));
        lnw_status status = lnw_respool_borrow(player->pool, timeout, &player->lease);
        assert(status == LNW_OK || (status == LNW_ETIMEDOUT && timeout != LNW_NEVER));
        if (status == LNW_OK)
            use_and_end(player);
        unsigned created = factory.created;
        assert(created <= factory.destroyed + MAX);
    }
    return NULL;
}

static void run_storm(lnw_respool_config config)
{
    struct player players[THREADS];
    uint64_t loans = 0;
    dice = rng_seeded();
    open_pool(config);
    for (size_t i = 0; i < THREADS; i++)
        start(&players[i], play, (lnw_lease){0});
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(players[i].thread, NULL);
        assert_int_equal(players[i].status, LNW_OK);
        loans += players[i].loans;
    }
    assert_int_equal(stats().borrows, loans);
    assert_int_equal(stats().borrowed + stats().waiters, 0);
    assert_int_equal(close_pool(0), LNW_OK);
}

static void plain_pool_lends_each_resource_to_one_thread_at_a_time(void **state)
{
    (void)state;
    run_storm((lnw_respool_config){.max = MAX});
}

static void hooks_and_maintenance_never_overlap_a_loan(void **state)
{
    (void)state;
    run_storm(with_all_hooks((lnw_respool_config){.max = MAX,
                                                  .sched = open_sched(LNW_THREADED),
                                                  .maintain_every = LNW_MS(1),
                                                  .max_lifetime = LNW_MS(3),
                                                  .leak_after = 1,
                                                  .leak_backtrace = true,
                                                  .demand_factor = 1,
                                                  .demand_window = LNW_MS(5)}));
}

static void *return_lease(void *arg)
{
    struct player *player = arg;
    dice = player->rng;
    player->status = lnw_respool_return(player->pool, player->lease);
    return NULL;
}

static void one_of_two_racing_returns_wins(void **state)
{
    (void)state;
    dice = rng_seeded();
    open_pool((lnw_respool_config){.max = 1});
    for (int round = 0; round < 500; round++) {
        struct player rival;
        start(&rival, return_lease, borrow());
        sleep_for((lnw_ns)rng_below(&dice, LNW_US(50)));
        lnw_status status = lnw_respool_return(factory.pool, rival.lease);
        pthread_join(rival.thread, NULL);
        assert_int_equal(status + rival.status, LNW_OK + LNW_ESTALE);
    }
}

static void destroy_may_race_with_the_last_returns(void **state)
{
    (void)state;
    dice = rng_seeded();
    for (int round = 0; round < 300; round++) {
        struct player players[MAX];
        open_pool((lnw_respool_config){.max = MAX});
        use_at_once(MAX);
        for (size_t i = 0; i < MAX; i++)
            start(&players[i], return_lease, borrow());
        assert_int_equal(close_pool(HANG), LNW_OK);
        assert_int_equal(factory.destroyed, factory.created);
        for (size_t i = 0; i < MAX; i++) {
            pthread_join(players[i].thread, NULL);
            assert_int_equal(players[i].status, LNW_OK);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FACTORY_TEST(plain_pool_lends_each_resource_to_one_thread_at_a_time),
        FACTORY_TEST(hooks_and_maintenance_never_overlap_a_loan),
        FACTORY_TEST(one_of_two_racing_returns_wins),
        FACTORY_TEST(destroy_may_race_with_the_last_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
