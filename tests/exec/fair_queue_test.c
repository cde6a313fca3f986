/* The order in which flows take turns. */
#include "exec/fair_queue.h"
#include "exec/pace.h"
#include "support/testing.h"

static struct fair_queue queue;
static struct flow flows[100];

static int start_afresh(void **state)
{
    (void)state;
    queue = (struct fair_queue){0};
    fair_queue_init(&queue);
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        flows[i] = (struct flow){0};
    return 0;
}

static struct flow *take(lnw_ns now)
{
    struct flow *flow = NULL;
    while (!flow && fair_has_new(&queue))
        flow = fair_take_new(&queue, now, true);
    while (!flow && fair_has_backlog(&queue, BACKLOG_COMMON))
        flow = fair_take_backlogged(&queue, BACKLOG_COMMON);
    return flow;
}

static void end_turn(struct flow *flow, lnw_ns time)
{
    fair_charge(&queue, flow, time, TURN_UNKNOWN);
    fair_add_again(&queue, flow);
}

static void backlogged_flows_share_by_time(void **state)
{
    (void)state;
    const lnw_ns lengths[] = {LNW_US(200), LNW_MS(2)};
    int turns[2] = {0};
    fair_add(&queue, &flows[0]);
    fair_add(&queue, &flows[1]);
    for (int i = 0; i < 1100; i++) {
        struct flow *flow = take(0);
        turns[flow - flows]++;
        end_turn(flow, lengths[flow - flows]);
    }
    assert_in_range(turns[1], 99, 101);
}

static void a_new_flow_goes_before_the_backlog(void **state)
{
    (void)state;
    fair_add(&queue, &flows[0]);
    end_turn(take(0), 1);
    fair_add(&queue, &flows[1]);
    assert_ptr_equal(take(0), &flows[1]);
}

static void a_burst_of_slow_new_flows_lets_another_kind_pass(void **state)
{
    (void)state;
    flows[99].kind = 1;
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        fair_add(&queue, &flows[i]);
    fair_charge(&queue, take(0), LNW_MS(2), TURN_UNKNOWN);
    assert_ptr_equal(take(LNW_MS(2)), &flows[99]);
    for (int i = 1; i < 99; i++)
        assert_ptr_equal(take(LNW_MS(2)), &flows[i]);
    assert_false(fair_has_backlog(&queue, BACKLOG_COMMON));
}

static void a_flow_that_fell_behind_during_its_turn_catches_up(void **state)
{
    (void)state;
    fair_add(&queue, &flows[0]);
    fair_add(&queue, &flows[1]);
    end_turn(take(0), FAIR_QUANTUM);
    end_turn(take(0), 10 * FAIR_QUANTUM);
    assert_ptr_equal(take(0), &flows[0]);
    end_turn(take(0), 0); /* on a second worker, which moves the calendar on */
    end_turn(&flows[0], FAIR_QUANTUM);
    int turns = 0;
    for (; take(0) == &flows[0]; turns++)
        end_turn(&flows[0], FAIR_QUANTUM);
    assert_in_range(turns, 7, 9);
}

static void quick_flows_that_overflowed_get_as_much_time_as_a_long_turn(void **state)
{
    (void)state;
    flows[0].kind = 1;
    fair_add(&queue, &flows[0]);
    end_turn(take(0), LNW_MS(50));
    for (size_t i = 1; i < COUNT_OF(flows); i++)
        fair_add(&queue, &flows[i]);
    fair_charge(&queue, take(0), LNW_MS(2), TURN_UNKNOWN);
    int long_turns = 0;
    for (struct flow *flow; (flow = take(LNW_MS(2))) != &flows[99];) {
        long_turns += flow == &flows[0];
        if (flow == &flows[0])
            end_turn(flow, LNW_MS(50));
        else
            fair_charge(&queue, flow, LNW_US(1), TURN_UNKNOWN);
    }
    assert_int_equal(long_turns, 1);
}

static struct flow *take_computing(void)
{
    struct flow *flow = NULL;
    while (!flow && fair_has_backlog(&queue, BACKLOG_COMPUTING))
        flow = fair_take_backlogged(&queue, BACKLOG_COMPUTING);
    return flow;
}

static void a_flow_that_computes_queues_apart_until_it_sleeps_twice(void **state)
{
    (void)state;
    const enum turn_usage turns[] = {TURN_COMPUTED, TURN_SLEPT, TURN_COMPUTED, TURN_UNKNOWN,
                                     TURN_SLEPT};
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        fair_charge(&queue, &flows[0], FAIR_QUANTUM, turns[i]);
        fair_add_again(&queue, &flows[0]);
        assert_null(take(0));
        assert_ptr_equal(take_computing(), &flows[0]);
    }
    fair_charge(&queue, &flows[0], FAIR_QUANTUM, TURN_SLEPT);
    fair_add_again(&queue, &flows[0]);
    assert_null(take_computing());
    assert_ptr_equal(take(0), &flows[0]);
}

static void a_burst_of_new_flows_queues_with_those_that_its_first_was_like(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(flows); i++) {
        flows[i].kind = i % 2;
        fair_add(&queue, &flows[i]);
    }
    fair_charge(&queue, take(0), LNW_MS(2), TURN_COMPUTED);
    fair_charge(&queue, take(0), LNW_MS(2), TURN_SLEPT);
    assert_ptr_equal(take(LNW_MS(2)), &flows[3]);
    assert_ptr_equal(take_computing(), &flows[2]);
    assert_ptr_equal(take_computing(), &flows[4]);
}

static void one_long_sample_does_not_make_a_stripe_slow(void **state)
{
    (void)state;
    struct pace pace = {0};
    pace_note(&pace, LNW_SEC(1), 1);
    assert_false(pace_is_slow(&pace));
    pace_note(&pace, LNW_MS(1), 1);
    assert_true(pace_is_slow(&pace));
    pace_note(&pace, LNW_US(100), 100000);
    assert_false(pace_needs_timing(&pace));
}

static void one_preempted_stretch_does_not_make_callbacks_be_timed(void **state)
{
    (void)state;
    struct pace pace = {0};
    pace_note_untimed(&pace, LNW_MS(3), 256);
    assert_false(pace_needs_timing(&pace));
    pace_note_untimed(&pace, LNW_US(40), 4);
    assert_true(pace_needs_timing(&pace));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(backlogged_flows_share_by_time, start_afresh),
        cmocka_unit_test_setup(a_new_flow_goes_before_the_backlog, start_afresh),
        cmocka_unit_test_setup(a_burst_of_slow_new_flows_lets_another_kind_pass, start_afresh),
        cmocka_unit_test_setup(a_flow_that_fell_behind_during_its_turn_catches_up, start_afresh),
        cmocka_unit_test_setup(a_flow_that_computes_queues_apart_until_it_sleeps_twice,
                               start_afresh),
        cmocka_unit_test_setup(a_burst_of_new_flows_queues_with_those_that_its_first_was_like,
                               start_afresh),
        cmocka_unit_test_setup(quick_flows_that_overflowed_get_as_much_time_as_a_long_turn,
                               start_afresh),
        cmocka_unit_test(one_preempted_stretch_does_not_make_callbacks_be_timed),
        cmocka_unit_test(one_long_sample_does_not_make_a_stripe_slow)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
