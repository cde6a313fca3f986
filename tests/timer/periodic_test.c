/* Periodic timers: their phase, and what each repeat mode does after a stall. */
#include "support/steps.h"

static const lnw_task catching_up = PROBE_TASK(.repeat = LNW_REPEAT_CATCH_UP);
static const lnw_task delaying = PROBE_TASK(.repeat = LNW_REPEAT_DELAY);

static void expect_beat(int name, unsigned run, lnw_ns due, uint64_t missed)
{
    assert_int_equal(probe(name)->seen[run].call.due, due);
    assert_int_equal(probe(name)->seen[run].call.missed, missed);
}

SCENARIO(a_first_delay_of_zero_still_repeats_at_the_period, VIRTUAL)
{
    START();
    every(KEY, 't', 0, LNW_MS(10));
    every(KEY, 'u', LNW_MS(3), LNW_MS(10));
    advance(LNW_MS(30));
    EXPECT_RUNS_AT_MS('t', 0, 10, 20, 30);
    EXPECT_RUNS_AT_MS('u', 3, 13, 23);
}

SCENARIO(a_period_must_be_above_zero, VIRTUAL)
{
    START();
    assert_int_equal(lnw_every(sched, KEY, &thrice, NULL, 0, 0, NULL), LNW_EINVAL);
    assert_int_equal(lnw_every(sched, KEY, &thrice, NULL, 0, -1, NULL), LNW_EINVAL);
}

SCENARIO(a_thousand_beats_that_fall_between_ticks_do_not_drift, VIRTUAL)
{
    START(.tick = LNW_MS(10));
    every(KEY, 't', LNW_MS(25), LNW_MS(25));
    advance(LNW_MS(25) * 1000);
    assert_int_equal(probe('t')->runs, 1000);
    expect_beat('t', PROBE_RUNS - 1, LNW_MS(25) * 1000, 0);
    assert_int_equal(probe('t')->seen[0].at, LNW_MS(30));
}

static lnw_next check_phase(const lnw_call *call, struct probe *self)
{
    self->answer += (lnw_ns)call->missed + 1;
    lnw_ns first = self->seen[0].call.due - (lnw_ns)self->seen[0].call.missed * LNW_US(700);
    if (call->due != first + (self->answer - 1) * LNW_US(700) || lnw_now(sched) < call->due)
        return LNW_STOP;
    return LNW_DONE;
}

SCENARIO(every_beat_is_run_or_counted_as_missed_and_keeps_the_phase, EVERY_MODE)
{
    START();
    SCRIPT("t", .act = check_phase);
    every(KEY, 't', 0, LNW_US(700));
    AWAIT(probe('t')->runs > 20 || probe('t')->releases);
    assert_int_equal(probe('t')->releases, 0);
}

SCENARIO(beats_go_on_as_uptime_crosses_2_to_the_31_and_32_ticks, VIRTUAL)
{
    for (int bit = 31; bit <= 32; bit++) {
        START();
        probes_clear();
        lnw_ns edge = INT64_C(1) << bit;
        advance(LNW_MS(edge - 5));
        every(KEY, 't', 0, LNW_MS(2));
        advance(LNW_MS(10));
        EXPECT_RUNS_AT_MS('t', edge - 5, edge - 3, edge - 1, edge + 1, edge + 3, edge + 5);
        scenario_destroy();
    }
}

static void stall_for_ten_periods(const lnw_task *task)
{
    START();
    SCRIPT("t", .task = task);
    every(KEY, 't', LNW_MS(10), LNW_MS(10));
    assert_ok(lnw_jump(sched, LNW_MS(103)));
}

SCENARIO(skip_merges_a_stall_into_one_run, VIRTUAL)
{
    stall_for_ten_periods(NULL);
    advance(LNW_MS(10));
    EXPECT_RUNS_AT_MS('t', 103, 110);
    expect_beat('t', 0, LNW_MS(100), 9);
    expect_beat('t', 1, LNW_MS(110), 0);
    assert_int_equal(stats().missed_beats, 9);
}

SCENARIO(catch_up_runs_every_beat_of_a_stall, VIRTUAL)
{
    stall_for_ten_periods(&catching_up);
    advance(LNW_MS(97));
    assert_int_equal(probe('t')->runs, 20);
    for (unsigned run = 0; run < PROBE_RUNS - 1; run++)
        expect_beat('t', run, LNW_MS(10) * (run + 1), 0);
    assert_int_equal(stats().missed_beats, 0);
}

SCENARIO(catch_up_keeps_pace_with_a_period_shorter_than_the_tick, VIRTUAL)
{
    START();
    SCRIPT("t", .task = &catching_up);
    every(KEY, 't', LNW_US(100), LNW_US(100));
    advance(LNW_MS(10));
    assert_int_equal(probe('t')->runs, 100);
}

SCENARIO(delay_takes_its_phase_from_the_late_run, VIRTUAL)
{
    stall_for_ten_periods(&delaying);
    advance(LNW_MS(20));
    EXPECT_RUNS_AT_MS('t', 103, 113, 123);
    expect_beat('t', 0, LNW_MS(10), 0);
}

static lnw_next take_a_while(const lnw_call *call, struct probe *self)
{
    (void)call;
    if (self->runs > 1)
        return LNW_STOP;
    sleep_for(LNW_MS(10));
    self->answer = monotonic_now();
    return LNW_DONE;
}

SCENARIO(delay_counts_the_period_from_the_end_of_the_run, REAL_TIME)
{
    START();
    SCRIPT("t", .task = &delaying, .act = take_a_while);
    every(KEY, 't', 0, LNW_MS(5));
    EXPECT("t1 t1 t:done");
    assert_true(probe('t')->seen[1].call.due >= probe('t')->answer + LNW_MS(5));
}

SCENARIO(beats_do_not_overlap_a_slow_run_or_pile_up_behind_it, WITH_THREADS)
{
    START(.workers = 4);
    SCRIPT("t", .results = {LNW_DONE, LNW_STOP});
    block_timer(KEY, 't', LNW_MS(1));
    sleep_for(LNW_MS(20));
    EXPECT("");
    unblock('t');
    EXPECT("t1 t:done");
    assert_true(probe('t')->seen[1].call.missed >= 19);
}

SCENARIO(due_and_missed_are_worked_out_as_the_run_starts, WITH_THREADS)
{
    START();
    SCRIPT("t", .results = {LNW_STOP});
    block(KEY, 'a');
    every(KEY, 't', 0, LNW_MS(1));
    sleep_for(LNW_MS(20));
    lnw_ns freed = monotonic_now();
    unblock('a');
    AWAIT(probe('t')->releases);
    assert_true(probe('t')->seen[0].call.due > freed - LNW_MS(1));
    assert_true(probe('t')->seen[0].call.missed >= 19);
}

SCENARIO(first_beats_spread_evenly_over_the_period_by_key, VIRTUAL)
{
    unsigned tenths[10] = {0};
    for (lnw_key key = 0; key < 10000; key++) {
        lnw_ns delay = lnw_spread(key * 4096, LNW_SEC(10));
        assert_in_range(delay, 0, LNW_SEC(10) - 1);
        assert_int_equal(lnw_spread(key * 4096, LNW_SEC(10)), delay);
        tenths[delay / LNW_SEC(1)]++;
    }
    for (size_t i = 0; i < COUNT_OF(tenths); i++)
        assert_in_range(tenths[i], 850, 1150);
    assert_in_range(lnw_spread(KEY, LNW_NEVER), 0, LNW_NEVER - 1);
    for (lnw_ns period = -1; period <= 1; period++)
        assert_int_equal(lnw_spread(KEY, period), 0);
}

int main(void)
{
    return scenarios_run();
}
