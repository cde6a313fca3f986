/* Giving memory back without being asked. */
#include "herd.h"
#include "support/testing.h"

enum { MEGABYTE = 1 << 20, SIZE = 64, PER_MEGABYTE = MEGABYTE / SIZE };

static unsigned reports;

static void count_report(void *counter)
{
    ++*(unsigned *)counter;
}

static int set_up(void **state)
{
    reports = 0;
    *state = make_pool_with(
        (struct pool_options){.size = SIZE, .on_surplus = count_report, .owner = &reports});
    return 0;
}

static int tear_down(void **state)
{
    lnw_pool_destroy(*state);
    return 0;
}

static void small_surplus_is_left_alone(void **state)
{
    herd_put(herd_get(*state, PER_MEGABYTE / 2));
    assert_int_equal(reports, 0);
    assert_int_equal(pool_decay(*state), POOL_SETTLED);
}

static void each_burst_is_reported_once_and_goes_at_the_second_look(void **state)
{
    for (unsigned burst = 1; burst <= 3; burst++) {
        herd_put(herd_get(*state, 20 * PER_MEGABYTE));
        assert_int_equal(decay_once(*state), POOL_LOOK_LATER);
        assert_true(pool_bytes(*state) > 20 * MEGABYTE);
        assert_int_equal(decay_once(*state), POOL_SETTLED);
        assert_true(pool_bytes(*state) < 2 * MEGABYTE);
        assert_int_equal(reports, burst);
    }
}

static void what_was_used_since_the_last_look_stays(void **state)
{
    herd_put(herd_get(*state, 20 * PER_MEGABYTE));
    assert_int_equal(decay_once(*state), POOL_LOOK_LATER);
    herd_put(herd_get(*state, 5 * PER_MEGABYTE));
    assert_int_equal(decay_once(*state), POOL_LOOK_LATER);
    assert_in_range(pool_bytes(*state), 5 * MEGABYTE, 8 * MEGABYTE);
    assert_int_equal(decay_once(*state), POOL_SETTLED);
    assert_int_equal(reports, 1);
}

static void few_nodes_that_pin_many_pages_are_a_surplus(void **state)
{
    struct herd herd = herd_get(*state, 40 * PER_MEGABYTE);
    herd_shuffle(herd);
    size_t all = herd.count;
    for (herd.count = PER_MEGABYTE / 2; all > herd.count;)
        lnw_pool_put(*state, herd.nodes[--all]);
    assert_int_equal(decay_once(*state), POOL_LOOK_LATER);
    assert_int_equal(decay_once(*state), POOL_SETTLED);
    size_t pinned = pool_bytes(*state);

    herd_put(herd);
    assert_int_equal(reports, 2);
    assert_int_equal(decay_once(*state), POOL_LOOK_LATER);
    assert_int_equal(decay_once(*state), POOL_SETTLED);
    assert_true(pool_bytes(*state) < pinned);
}

static void trim_between_two_looks_leaves_nothing_to_do(void **state)
{
    herd_put(herd_get(*state, 4 * PER_MEGABYTE));
    assert_int_equal(decay_once(*state), POOL_LOOK_LATER);
    assert_true(lnw_pool_trim(*state) > 3 * MEGABYTE);
    assert_int_equal(decay_once(*state), POOL_SETTLED);
}

static void flush_lets_decay_reach_the_cache(void **state)
{
    struct herd herd = herd_get(*state, 20 * PER_MEGABYTE);
    herd_shuffle(herd);
    herd_put(herd);
    pool_flush(*state);
    assert_int_equal(decay_once(*state), POOL_LOOK_LATER);
    assert_int_equal(decay_once(*state), POOL_SETTLED);
    assert_int_equal(pool_scan(*state, &(size_t){0}, &(void *){NULL}, 1), 0);
}

static void flushing_after_every_put_takes_no_magazine_for_each_node(void **state)
{
    struct herd herd = herd_get(*state, 4 * PER_MEGABYTE);
    while (herd.count > 1) {
        lnw_pool_put(*state, herd.nodes[--herd.count]);
        pool_flush(*state);
    }
    herd_put(herd);
    herd_put(herd_get(*state, 4 * PER_MEGABYTE));
    assert_in_range(pool_bytes(*state), 4 * MEGABYTE, 5 * MEGABYTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(small_surplus_is_left_alone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_burst_is_reported_once_and_goes_at_the_second_look,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(what_was_used_since_the_last_look_stays, set_up, tear_down),
        cmocka_unit_test_setup_teardown(few_nodes_that_pin_many_pages_are_a_surplus, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(trim_between_two_looks_leaves_nothing_to_do, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(flush_lets_decay_reach_the_cache, set_up, tear_down),
        cmocka_unit_test_setup_teardown(flushing_after_every_put_takes_no_magazine_for_each_node,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
