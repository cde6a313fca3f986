/* Virtual time: what moves the clock, and how far. */
#include "support/steps.h"
#include "timer/wheel.h"

SCENARIO(the_clock_starts_at_zero_and_moves_only_when_told, VIRTUAL)
{
    START();
    after(KEY, 't', LNW_MS(1));
    submit(KEY, "a");
    flush();
    assert_ok(lnw_cancel_wait(sched, after(KEY, 'u', HOUR)));
    assert_int_equal(lnw_now(sched), 0);
    advance(7);
    assert_ok(lnw_jump(sched, HOUR));
    assert_int_equal(lnw_now(sched), HOUR + 7);
    assert_int_equal(probe('t')->runs, 0);
    assert_int_equal(lnw_advance(sched, -1), LNW_EINVAL);
    assert_int_equal(lnw_jump(sched, -1), LNW_EINVAL);
}

SCENARIO(a_timer_fires_at_its_deadline_rounded_up_to_the_tick, VIRTUAL)
{
    static const lnw_ns ticks[] = {LNW_US(10), LNW_US(333), LNW_MS(7), LNW_SEC(10)};
    for (size_t i = 0; i < COUNT_OF(ticks); i++) {
        START(.tick = ticks[i]);
        after(KEY, 't', 3 * ticks[i] + 1);
        advance(4 * ticks[i] - 1);
        EXPECT("");
        advance(1);
        EXPECT("t1 t:done");
        scenario_destroy();
    }
}

static lnw_next arm_a_successor(const lnw_call *call, struct probe *self)
{
    (void)offer_timer(call->key, 't', self->answer);
    return LNW_DONE;
}

static lnw_next reset_to_the_past(const lnw_call *call, struct probe *self)
{
    (void)self;
    (void)lnw_reset_at(sched, call->timer, 0);
    return LNW_DONE;
}

SCENARIO(a_deadline_that_a_callback_chose_waits_for_the_next_tick, VIRTUAL)
{
    START();
    SCRIPT("t", .act = arm_a_successor);
    SCRIPT("u", .act = reset_to_the_past);
    after(1, 't', 0);
    after(2, 'u', 0);
    advance(LNW_MS(3));
    EXPECT_RUNS_AT_MS('t', 0, 1, 2, 3);
    EXPECT_RUNS_AT_MS('u', 0, 1, 2, 3);
}

static lnw_next submit_b(const lnw_call *call, struct probe *self)
{
    self->answer = offer(call->key + 1, 'b');
    return LNW_DONE;
}

SCENARIO(an_advance_runs_until_quiet_at_each_deadline, VIRTUAL)
{
    START();
    SCRIPT("t", .act = submit_b);
    every(KEY, 't', LNW_MS(5), LNW_MS(5));
    advance(LNW_MS(12));
    EXPECT_RUNS_AT_MS('b', 5, 10);
}

/* Three hundred million million ticks: at a nanosecond each, this would take days. */
SCENARIO(advancing_costs_per_event_and_not_per_tick, VIRTUAL)
{
    const lnw_ns year = HOUR * 24 * 365;
    START(.tick = LNW_US(10));
    every(KEY, 't', year, year);
    advance(100 * year);
    assert_int_equal(probe('t')->runs, 100);
}

SCENARIO(a_wait_moves_the_clock_to_an_awaited_retry_and_no_further, VIRTUAL)
{
    START();
    every(1, 't', LNW_MS(4), LNW_MS(4));
    SCRIPT("a", .results = {lnw_again(LNW_MS(10))});
    submit(KEY, "a");
    assert_ok(lnw_flush(sched, HOUR));
    assert_int_equal(lnw_now(sched), LNW_MS(10));
    EXPECT_RUNS_AT_MS('t', 4, 8);
}

SCENARIO(a_wait_that_times_out_has_moved_the_clock_by_exactly_its_timeout, VIRTUAL)
{
    START();
    pend(1, 'p');
    retry_later(2, 'a');
    after(KEY, 't', LNW_MS(3));
    assert_int_equal(lnw_flush(sched, LNW_US(5500)), LNW_ETIMEDOUT);
    assert_int_equal(lnw_now(sched), LNW_US(5500));
    EXPECT_RUNS_AT_MS('t', 3);
    assert_int_equal(lnw_join(sched, LNW_SEC(1)), LNW_ETIMEDOUT);
    assert_int_equal(lnw_now(sched), LNW_SEC(1) + LNW_US(5500));
}

SCENARIO(an_endless_wait_for_a_pending_job_waits_for_another_thread, VIRTUAL)
{
    START();
    every(1, 't', LNW_MS(1), LNW_MS(1));
    pend(KEY, 'p');
    struct errand *flusher = errand_start_blocked(flush_on_errand, 0);
    complete('p', LNW_DONE);
    assert_ok(errand_finish(flusher));
    assert_int_equal(lnw_now(sched), 0);
}

static lnw_next fail_and_add_up_the_times(const lnw_call *call, struct probe *self)
{
    self->answer += lnw_now(sched) * call->attempt;
    return LNW_FAILED;
}

static struct trace jittery_history(uint64_t seed)
{
    static const lnw_task jittery = PROBE_TASK(.retry = {5, LNW_SEC(1), 0, 1});
    probes_clear();
    START(.seed = seed);
    SCRIPT("abcdefgh", .task = &jittery, .act = fail_and_add_up_the_times);
    for (int name = 'a'; name <= 'h'; name++)
        assert_ok(name % 2 ? offer((lnw_key)name, name) : offer_timer((lnw_key)name, name, 0));
    advance(HOUR);
    scenario_destroy();
    return trace_read();
}

SCENARIO(the_same_calls_and_seed_give_the_same_runs_jitter_included, VIRTUAL)
{
    for (uint64_t seed = 0; seed < 2; seed++) {
        struct trace first = jittery_history(seed);
        lnw_ns times = probe('a')->answer;
        assert_string_equal(jittery_history(seed).text, first.text);
        assert_int_equal(probe('a')->answer, times);
        assert_string_not_equal(jittery_history(seed + 42).text, first.text);
    }
}

static void expect_a_flush_to_leave_the_clock_alone(void)
{
    every(1, 't', LNW_MS(1), LNW_MS(1));
    struct errand *flusher = errand_start_blocked(flush_on_errand, 0);
    assert_ok(lnw_cancel_jobs(sched, KEY));
    assert_ok(errand_finish(flusher));
    assert_int_equal(lnw_now(sched), 0);
}

SCENARIO(an_endless_wait_does_not_chase_a_retry_that_never_comes, VIRTUAL)
{
    START();
    SCRIPT("a", .results = {lnw_again(LNW_NEVER)});
    submit(KEY, "a");
    expect_a_flush_to_leave_the_clock_alone();
}

SCENARIO(an_endless_wait_does_not_move_the_clock_for_a_later_jobs_retry, VIRTUAL)
{
    START();
    SCRIPT("u", .act = submit_b);
    SCRIPT("b", .results = {lnw_again(HOUR)});
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "a");
    submit(2, "u");
    expect_a_flush_to_leave_the_clock_alone();
}

SCENARIO(a_wait_follows_a_retry_that_another_thread_asked_for, VIRTUAL)
{
    START();
    pend(KEY, 'p');
    struct errand *flusher = errand_start_blocked(flush_on_errand, 0);
    complete('p', lnw_again(LNW_MS(5)));
    assert_ok(errand_finish(flusher));
    EXPECT_RUNS_AT_MS('p', 0, 5);
}

static lnw_status advance_ms(size_t by)
{
    return lnw_advance(sched, LNW_MS((lnw_ns)by));
}

/* The crowd shares its bucket of the wheel with a later timer as the lowest level wraps. */
SCENARIO(a_crowd_of_timers_that_always_go_again_does_not_hold_the_clock, VIRTUAL)
{
    START();
    after(0, 't', LNW_MS(WHEEL_BUCKETS + 88));
    for (lnw_key key = 1; key <= 2000; key++)
        assert_ok(lnw_after(sched, key, &restless, NULL, LNW_MS(WHEEL_BUCKETS - 12), NULL));
    assert_ok(errand_finish(errand_start(advance_ms, WHEEL_BUCKETS + 8)));
    assert_int_equal(stats().retried, 2000 * 21);
}

int main(void)
{
    return scenarios_run();
}
