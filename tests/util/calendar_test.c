/* The calendar queue, against a plain array. */
#include <stdlib.h>

#include "support/rng.h"
#include "support/testing.h"
#include "util/calendar.h"

enum { NODES = 500, STEPS = 50000 };

static struct calendar calendar;
static struct calendar_node nodes[NODES];

static int64_t earliest_time(void)
{
    int64_t earliest = CALENDAR_NEVER;
    for (int i = 0; i < NODES; i++)
        if (list_is_linked(&nodes[i].link) && nodes[i].time < earliest)
            earliest = nodes[i].time;
    return earliest;
}

static void take_and_check(int64_t until)
{
    int64_t earliest = earliest_time();
    assert_true(calendar_next(&calendar) <= earliest);
    struct calendar_node *node = NULL;
    while (!node && calendar.count > 0 && calendar_next(&calendar) <= until)
        node = calendar_take(&calendar, until);
    assert_int_equal(node != NULL, earliest != CALENDAR_NEVER && earliest <= until);
    if (node)
        assert_int_equal(node->time, earliest);
}

static void nodes_come_out_in_the_order_of_their_times(void **state)
{
    (void)state;
    struct rng rng = rng_seeded();
    for (int step = 0; step < STEPS; step++) {
        struct calendar_node *node = &nodes[rng_below(&rng, NODES)];
        int64_t span = (int64_t)rng_below(&rng, UINT64_C(2) << rng_below(&rng, 40));
        int64_t time = calendar.cursor + span;
        if (rng_below(&rng, 3) == 0) {
            take_and_check(time);
        } else if (list_is_linked(&node->link)) {
            calendar_remove(&calendar, node);
        } else {
            calendar_insert(&calendar, node, time);
            assert_int_equal(node->time, time);
        }
    }
    while (calendar.count > 0)
        take_and_check(CALENDAR_NEVER);
    assert_int_equal(earliest_time(), CALENDAR_NEVER);
}

static void a_time_in_the_past_counts_as_now(void **state)
{
    (void)state;
    calendar = (struct calendar){0};
    calendar_insert(&calendar, &nodes[0], 1000);
    take_and_check(1000);
    calendar_insert(&calendar, &nodes[0], 10);
    assert_int_equal(nodes[0].time, 1000);
    assert_ptr_equal(calendar_take(&calendar, 1000), &nodes[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(nodes_come_out_in_the_order_of_their_times),
                                       cmocka_unit_test(a_time_in_the_past_counts_as_now)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
