/* Reset moves a deadline, and lnw_remaining() reads it. */
#include "support/process.h"
#include "support/steps.h"

static lnw_ns remaining(lnw_timer timer)
{
    lnw_ns left;
    assert_ok(lnw_remaining(sched, timer, &left));
    return left;
}

SCENARIO(a_reset_moves_the_deadline_either_way_and_keeps_the_handle, VIRTUAL)
{
    START();
    lnw_timer later = after(KEY, 't', LNW_MS(10));
    lnw_timer sooner = after(KEY, 'u', HOUR);
    advance(LNW_MS(5));
    assert_ok(lnw_reset(sched, later, LNW_MS(100)));
    assert_ok(lnw_reset_at(sched, sooner, LNW_MS(7)));
    advance(LNW_MS(99));
    assert_ok(lnw_reset(sched, later, HOUR));
    assert_ok(lnw_reset(sched, later, LNW_MS(6)));
    advance(2 * HOUR);
    EXPECT_RUNS_AT_MS('t', 110);
    EXPECT_RUNS_AT_MS('u', 7);
    assert_int_equal(probe('t')->seen[0].call.due, LNW_MS(110));
}

SCENARIO(a_reset_parks_a_timer_at_never_and_fires_it_from_there, EVERY_MODE)
{
    START();
    lnw_timer timer = after(KEY, 't', HOUR);
    assert_ok(lnw_reset(sched, timer, LNW_NEVER));
    EXPECT("");
    assert_int_equal(remaining(timer), LNW_NEVER);
    assert_ok(lnw_reset(sched, timer, -1));
    EXPECT("t1 t:done");
}

static lnw_next postpone_u(const lnw_call *call, struct probe *self)
{
    self->answer = lnw_reset(call->sched, probe('u')->timer, LNW_MS(9));
    return LNW_DONE;
}

SCENARIO(a_reset_withdraws_a_firing_of_the_same_tick, VIRTUAL)
{
    START();
    SCRIPT("t", .act = postpone_u);
    after(KEY, 't', LNW_MS(1));
    after(KEY, 'u', LNW_MS(1));
    advance(HOUR);
    assert_ok(probe('t')->answer);
    EXPECT_RUNS_AT_MS('u', 10);
}

SCENARIO(a_reset_withdraws_a_firing_that_waits_for_its_key, WITH_THREADS)
{
    START();
    lnw_timer timer = fire_behind('a', 't');
    assert_int_equal(remaining(timer), 0);
    assert_ok(lnw_reset(sched, timer, HOUR));
    unblock('a');
    EXPECT("a:done");
    assert_ok(lnw_reset(sched, timer, 0));
    EXPECT("t1 t:done");
}

static lnw_next reset_itself_once(const lnw_call *call, struct probe *self)
{
    if (self->runs > 1)
        return LNW_STOP;
    self->answer = lnw_reset(call->sched, call->timer, LNW_MS(50));
    return self->script.results[0];
}

SCENARIO(a_reset_during_a_run_replaces_any_result_but_stop, VIRTUAL)
{
    START();
    SCRIPT("ab", .act = reset_itself_once);
    SCRIPT("c", .act = reset_itself_once, .results = {LNW_FAILED}, .task = &thrice);
    SCRIPT("d", .act = reset_itself_once, .results = {lnw_again(LNW_MS(1))});
    SCRIPT("e", .act = reset_itself_once, .results = {LNW_FAILED});
    SCRIPT("s", .act = reset_itself_once, .results = {LNW_STOP});
    every(KEY, 'a', 0, LNW_MS(1));
    for (const char *name = "bcdes"; *name; name++)
        after(KEY, *name, 0);
    advance(HOUR);
    for (int name = 'a'; name <= 'e'; name++) {
        assert_int_equal(probe(name)->answer, LNW_RUNNING);
        EXPECT_RUNS_AT_MS(name, 0, 50);
    }
    EXPECT_RUNS_AT_MS('s', 0);
    assert_int_equal(probe('s')->end.why, LNW_END_DONE);
}

SCENARIO(the_last_reset_from_another_thread_during_a_run_counts, WITH_THREADS)
{
    START();
    lnw_timer timer = block_timer(KEY, 't', 0);
    lnw_ns left = -1;
    assert_int_equal(lnw_remaining(sched, timer, &left), LNW_RUNNING);
    assert_int_equal(left, 0);
    assert_int_equal(lnw_reset(sched, timer, HOUR), LNW_RUNNING);
    assert_int_equal(lnw_reset(sched, timer, 0), LNW_RUNNING);
    EXPECT("");
    unblock('t');
    AWAIT(probe('t')->releases);
    assert_int_equal(probe('t')->runs, 2);
}

SCENARIO(a_periodic_timer_takes_its_phase_from_the_new_deadline, VIRTUAL)
{
    START();
    lnw_timer timer = every(KEY, 't', 0, LNW_MS(10));
    advance(LNW_MS(12));
    assert_ok(lnw_reset(sched, timer, LNW_MS(1)));
    advance(LNW_MS(12));
    assert_ok(lnw_reset_at(sched, timer, LNW_MS(57)));
    advance(LNW_MS(45));
    EXPECT_RUNS_AT_MS('t', 0, 10, 13, 23, 57, 67);
    assert_int_equal(stats().missed_beats, 0);
}

/* The pauses sweep across the moment at which the timer thread goes to sleep for the hour. */
SCENARIO(an_earlier_deadline_wakes_a_timer_thread_that_is_going_to_sleep, THREADED)
{
    START(.tick = LNW_US(10));
    for (unsigned round = 1; round <= 300; round++) {
        lnw_timer timer = after(KEY, 't', HOUR);
        spin_for((lnw_ns)round * 300);
        assert_ok(lnw_reset(sched, timer, 0));
        AWAIT(probe('t')->releases == round);
    }
}

SCENARIO(postponing_allocates_nothing_and_wakes_no_thread, WITH_THREADS)
{
    START(.name = "postpone");
    lnw_timer timer = after(KEY, 't', HOUR);
    size_t sleeps = await_idle();
    uint64_t bytes = stats().pool_bytes;
    for (int i = 0; i < 100000; i++)
        assert_ok(lnw_reset(sched, timer, 2 * HOUR + LNW_SEC(i)));
    EXPECT("");
    assert_int_equal(process_census("postpone").sleeps, sleeps);
    assert_int_equal(stats().pool_bytes, bytes);
}

SCENARIO(remaining_counts_down_to_the_unrounded_deadline, VIRTUAL)
{
    START();
    lnw_timer timer = every(KEY, 't', LNW_US(10500), LNW_MS(20));
    assert_int_equal(remaining(timer), LNW_US(10500));
    advance(LNW_MS(4));
    assert_int_equal(remaining(timer), LNW_US(6500));
    assert_ok(lnw_jump(sched, LNW_MS(7)));
    assert_int_equal(remaining(timer), 0);
    EXPECT("t1");
    assert_int_equal(remaining(timer), LNW_US(19500));
    assert_ok(lnw_reset(sched, timer, HOUR));
    assert_int_equal(remaining(timer), HOUR);
}

SCENARIO(remaining_is_never_above_the_delay, REAL_TIME)
{
    START();
    lnw_timer timer = after(KEY, 't', HOUR);
    for (int i = 0; i < 10000; i++) {
        assert_ok(lnw_reset(sched, timer, HOUR));
        assert_in_range(remaining(timer), HOUR - HANG, HOUR);
    }
}

SCENARIO(a_postponed_timer_outlasts_its_old_deadline_and_a_sweep, VIRTUAL)
{
    static const lnw_task bare = {.run = probe_run};
    static lnw_timer others[100];
    START();
    lnw_timer timer = after(KEY, 't', LNW_MS(5));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_ok(lnw_after(sched, KEY, &bare, probe('u'), HOUR, &others[i]));
    advance(LNW_MS(1));
    assert_ok(lnw_reset_at(sched, timer, LNW_SEC(5)));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_ok(lnw_cancel(sched, others[i]));
    advance(LNW_SEC(4));
    assert_ok(lnw_reset_at(sched, timer, LNW_SEC(9)));
    advance(HOUR);
    EXPECT_RUNS_AT_MS('t', 9000);
}

int main(void)
{
    return scenarios_run();
}
