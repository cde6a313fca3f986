/* The node pool when memory runs out, and what it allocates when it does not. */
#include <pthread.h>

#include "herd.h"
#include "scarcity.h"
#include "support/testing.h"

enum { COUNT = 3000 };

static void get_and_put_what_there_is(lnw_pool *pool)
{
    void *nodes[COUNT];
    size_t count = 0;
    while (count < COUNT && (nodes[count] = lnw_pool_get(pool)))
        count++;
    while (count)
        lnw_pool_put(pool, nodes[--count]);
}

static void assert_all_are_back(lnw_pool *pool)
{
    void *node;
    lnw_pool_trim(pool);
    assert_int_equal(pool_scan(pool, &(size_t){0}, &node, 1), 0);
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    bool failed = true;
    for (size_t allowed = 0; failed; allowed++) {
        lnw_pool *pool;
        scarcity_begin(allowed);
        lnw_status status = lnw_pool_create(&(lnw_pool_config){.size = 64}, &pool);
        get_and_put_what_there_is(pool);
        failed = scarcity_end();
        assert_int_equal(status, pool ? LNW_OK : LNW_ENOMEM);
        if (pool) {
            herd_put(herd_get(pool, COUNT));
            assert_all_are_back(pool);
        }
        lnw_pool_destroy(pool);
        assert_int_equal(scarcity_live_bytes(), 0);
    }
}

static void *put_and_get_again(void *arg)
{
    struct herd herd = *(struct herd *)arg;
    herd_put(herd);
    herd_put(herd_get(herd.pool, herd.count / 2));
    return NULL;
}

static void thread_without_memory_for_a_cache_still_puts_and_gets(void **state)
{
    (void)state;
    struct herd herd = herd_get(make_pool(64), COUNT);
    pthread_t thread;
    scarcity_begin(0);
    assert_int_equal(pthread_create(&thread, NULL, put_and_get_again, &herd), 0);
    pthread_join(thread, NULL);
    assert_true(scarcity_end());
    assert_all_are_back(herd.pool);
    lnw_pool_destroy(herd.pool);
}

static void put_needs_no_memory_for_a_magazine(void **state)
{
    (void)state;
    struct herd herd = herd_get(make_pool(64), COUNT);
    scarcity_begin(0);
    put_and_get_again(&herd);
    assert_true(scarcity_end());
    assert_all_are_back(herd.pool);
    lnw_pool_destroy(herd.pool);
}

static void steady_churn_allocates_nothing(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(64);
    herd_put(herd_get(pool, COUNT));
    scarcity_begin(0);
    for (int round = 0; round < 100; round++)
        herd_put(herd_get(pool, COUNT));
    assert_false(scarcity_end());
    lnw_pool_destroy(pool);
}

static void five_thousand_small_pools_are_cheap(void **state)
{
    (void)state;
    static struct herd herds[5000];
    for (size_t i = 0; i < COUNT_OF(herds); i++)
        herds[i] = herd_get(make_pool(64), 10);
    assert_in_range(scarcity_live_bytes() / COUNT_OF(herds), 640, 6000);
    for (size_t i = 0; i < COUNT_OF(herds); i++) {
        herd_put(herds[i]);
        lnw_pool_destroy(herds[i].pool);
    }
    assert_int_equal(scarcity_live_bytes(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(thread_without_memory_for_a_cache_still_puts_and_gets),
        cmocka_unit_test(put_needs_no_memory_for_a_magazine),
        cmocka_unit_test(steady_churn_allocates_nothing),
        cmocka_unit_test(five_thousand_small_pools_are_cheap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
