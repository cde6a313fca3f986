/* What goes on after a stop: timers, paused keys, and lnw_shutdown(). */
#include "support/steps.h"

static lnw_next fail_probe_a(const lnw_call *call, struct probe *self)
{
    (void)call;
    self->answer = lnw_complete(sched, probe_ticket('a'), LNW_FAILED);
    return LNW_DONE;
}

static void arm_u(struct probe *self)
{
    self->answer = offer_timer(KEY, 'u', LNW_MS(1));
}

static lnw_next hasten_t(const lnw_call *call, struct probe *self)
{
    (void)call;
    self->answer = lnw_reset(sched, probe('t')->timer, LNW_MS(1));
    return LNW_DONE;
}

/* After the stop a release arms u, which resets t, which ends the last job. */
static void expect_timers_to_outlive_jobs(lnw_stop_mode mode)
{
    START();
    SCRIPT("p", .on_release = arm_u);
    SCRIPT("u", .act = hasten_t);
    SCRIPT("t", .act = fail_probe_a);
    pend(KEY, 'a');
    pend(1, 'p');
    after(KEY, 't', HOUR);
    after(KEY, 'v', HOUR);
    assert_ok(lnw_stop(sched, mode));
    EXPECT("");
    assert_int_equal(offer_timer(KEY, 'w', 0), LNW_ESTOPPED);
    complete('p', LNW_DONE);
    assert_ok(lnw_join(sched, LNW_NEVER));
    assert_int_equal(probe('t')->end.why, LNW_END_DONE);
    assert_int_equal(probe('a')->end.why, LNW_END_FAILED);
    assert_int_equal(probe('v')->end.why, LNW_END_SHUTDOWN);
}

SCENARIO(timers_fire_and_callbacks_arm_and_reset_them_during_a_drain, EVERY_MODE)
{
    expect_timers_to_outlive_jobs(LNW_DRAIN);
}

SCENARIO(timers_fire_and_callbacks_arm_and_reset_them_during_a_discard, EVERY_MODE)
{
    expect_timers_to_outlive_jobs(LNW_DISCARD);
}

SCENARIO(a_destroy_lets_a_timer_end_a_pending_job, EVERY_MODE)
{
    START();
    SCRIPT("t", .act = fail_probe_a);
    pend(KEY, 'a');
    after(KEY, 't', LNW_MS(20));
    scenario_destroy();
    EXPECT("t1 t:done a:failed");
}

SCENARIO(a_heartbeat_beats_until_the_last_job_has_ended, VIRTUAL)
{
    START();
    pend(KEY, 'a');
    every(1, 't', LNW_MS(10), LNW_MS(10));
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    advance(LNW_MS(25));
    complete('a', LNW_DONE);
    EXPECT("t1 t1 a:done t:shutdown");
}

SCENARIO(a_drain_hands_back_a_paused_key_and_runs_the_others, EVERY_MODE)
{
    START();
    pend(1, 'p');
    submit(1, "c");
    retry_later(KEY, 'a');
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "b");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    EXPECT("a:shutdown b:shutdown");
    complete('p', LNW_DONE);
    EXPECT("p:done c1 c:done");
}

static void pause_key(struct probe *self)
{
    self->answer = lnw_pause(sched, KEY);
}

SCENARIO(a_job_that_fails_during_a_drain_may_pause_its_key, EVERY_MODE)
{
    START();
    SCRIPT("a", .on_release = pause_key);
    pend(KEY, 'a');
    submit(KEY, "bc");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    complete('a', LNW_FAILED);
    EXPECT("a:failed b:shutdown c:shutdown");
    assert_ok(probe('a')->answer);
}

static void follow_up_with_c(struct probe *self)
{
    self->answer = offer(KEY, 'c');
}

SCENARIO(nothing_overtakes_a_job_that_was_handed_back_even_after_a_resume, EVERY_MODE)
{
    START();
    SCRIPT("p", .on_release = follow_up_with_c);
    pend(1, 'p');
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "b");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    EXPECT("b:shutdown");
    assert_ok(lnw_resume(sched, KEY));
    complete('p', LNW_DONE);
    assert_ok(lnw_join(sched, HANG));
    assert_int_equal(probe('c')->end.why, LNW_END_SHUTDOWN);
}

SCENARIO(a_shutdown_runs_the_retries_that_fall_within_the_grace, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .results = {LNW_FAILED, LNW_FAILED});
    submit(KEY, "ab");
    after(KEY, 't', HOUR);
    assert_ok(lnw_shutdown(sched, HANG));
    EXPECT("a1 a2 a3 a:done b1 b:done t:shutdown");
    assert_int_equal(offer(KEY, 'c'), LNW_ESTOPPED);
    assert_ok(lnw_shutdown(sched, 0));
}

SCENARIO(a_shutdown_hands_back_at_once_a_key_whose_retry_falls_after_the_grace, EVERY_MODE)
{
    START();
    retry_later(KEY, 'a');
    submit(KEY, "b");
    assert_ok(lnw_shutdown(sched, HANG));
    EXPECT("a:shutdown b:shutdown");
    assert_true(settings().mode != LNW_VIRTUAL || lnw_now(sched) < LNW_SEC(1));
}

SCENARIO(a_retry_that_is_asked_for_during_the_grace_is_judged_too, EVERY_MODE)
{
    START();
    SCRIPT("a", .results = {lnw_again(LNW_MS(5)), lnw_again(HOUR)});
    submit(KEY, "ab");
    assert_ok(lnw_shutdown(sched, HANG));
    EXPECT("a1 a2 a:shutdown b:shutdown");
}

SCENARIO(a_shutdown_discards_when_the_grace_is_over, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    submit(KEY, "b");
    lnw_ns start = lnw_now(sched);
    assert_int_equal(lnw_shutdown(sched, LNW_MS(5)), LNW_ETIMEDOUT);
    assert_true(lnw_now(sched) - start >= LNW_MS(5));
    complete('a', LNW_DONE);
    scenario_destroy();
    EXPECT("a:done b:shutdown");
}

SCENARIO(a_shutdown_keeps_to_a_rate_and_hands_back_what_it_had_no_time_for, VIRTUAL)
{
    static const lnw_task slow = PROBE_TASK(.limit.per_second = 1);
    START();
    SCRIPT("abc", .task = &slow);
    submit(KEY, "abc");
    assert_int_equal(lnw_shutdown(sched, LNW_MS(1500)), LNW_ETIMEDOUT);
    EXPECT("a1 a:done b1 b:done c:shutdown");
}

static lnw_next shut_down(const lnw_call *call, struct probe *self)
{
    self->answer = lnw_shutdown(call->sched, HOUR);
    return LNW_DONE;
}

SCENARIO(a_refused_shutdown_stops_nothing, EVERY_MODE)
{
    START();
    assert_int_equal(lnw_shutdown(NULL, 0), LNW_EINVAL);
    assert_int_equal(lnw_shutdown(sched, -1), LNW_EINVAL);
    SCRIPT("a", .act = shut_down);
    submit(KEY, "a");
    EXPECT("a1 a:done");
    assert_int_equal(probe('a')->answer, LNW_EDEADLK);
    assert_ptr_equal(probe('a')->end.sched, sched);
    submit(KEY, "b");
}

int main(void)
{
    return scenarios_run();
}
