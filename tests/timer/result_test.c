/* What a timer's run may return. */
#include <errno.h>
#include <limits.h>

#include "support/steps.h"

SCENARIO(a_one_shot_ends_on_done_stop_or_its_last_failure, EVERY_MODE)
{
    START();
    SCRIPT("b", .results = {LNW_STOP});
    SCRIPT("c", .task = &thrice, .results = {LNW_FAILED, LNW_FAILED, LNW_FAILED});
    after(KEY, 'a', 0);
    EXPECT("a1 a:done");
    after(KEY, 'b', 0);
    EXPECT("b1 b:done");
    after(KEY, 'c', 0);
    EVENTUALLY("c1 c2 c3 c:failed");
    assert_int_equal(probe('c')->end.attempts, 3);
}

SCENARIO(any_int_but_zero_is_a_failure_for_timers_and_jobs, VIRTUAL)
{
    const lnw_next errors[] = {1, EAGAIN, INT_MAX, UINT_MAX, -ENOENT, -ESRCH, -EINTR, INT_MIN};
    START();
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        char timer[] = {(char)('a' + i), '\0'};
        char job[] = {(char)('n' + i), '\0'};
        SCRIPT(timer, .task = &thrice, .results = {errors[i], errors[i], errors[i]});
        SCRIPT(job, .task = &thrice, .results = {errors[i], errors[i], errors[i]});
        after(KEY, *timer, 0);
        submit(KEY, job);
        advance(HOUR);
        const struct probe *both[] = {probe(*timer), probe(*job)};
        for (size_t kind = 0; kind < 2; kind++) {
            assert_int_equal(both[kind]->end.why, LNW_END_FAILED);
            assert_int_equal(both[kind]->end.attempts, 3);
            assert_int_equal(both[kind]->seen[1].at - both[kind]->seen[0].at, thrice.retry.base);
        }
    }
}

SCENARIO(again_runs_a_timer_after_that_delay, VIRTUAL)
{
    START();
    SCRIPT("t", .results = {lnw_again(LNW_US(4500)), lnw_again(0), lnw_again(LNW_NEVER)});
    lnw_timer timer = after(KEY, 't', LNW_MS(10));
    advance(HOUR);
    EXPECT("t1 t2 t3");
    EXPECT_RUNS_AT_MS('t', 10, 15, 16);
    assert_int_equal(probe('t')->seen[1].call.due, LNW_US(14500));
    assert_ok(lnw_reset(sched, timer, 0));
    AWAIT(probe('t')->releases);
}

SCENARIO(a_timers_retry_backs_off_and_holds_nothing, VIRTUAL)
{
    START();
    SCRIPT("t", .task = &thrice, .results = {LNW_FAILED, LNW_FAILED});
    after(KEY, 't', 0);
    EXPECT("t1");
    submit(KEY, "a");
    after(KEY, 'u', LNW_MS(15));
    advance(HOUR);
    EXPECT("a1 a:done t2 u1 u:done t3 t:done");
    EXPECT_RUNS_AT_MS('t', 0, 10, 30);
}

SCENARIO(only_failures_spend_attempts_and_lengthen_the_backoff, VIRTUAL)
{
    const lnw_next soon = lnw_again(LNW_MS(1));
    START();
    SCRIPT("tu", .task = &thrice,
           .results = {soon, soon, LNW_FAILED, soon, LNW_FAILED, LNW_FAILED, LNW_FAILED, LNW_STOP});
    after(1, 't', 0);
    every(2, 'u', 0, LNW_MS(100));
    advance(HOUR);
    EXPECT_RUNS_AT_MS('t', 0, 1, 2, 12, 13, 33);
    assert_int_equal(probe('t')->end.why, LNW_END_FAILED);
    assert_int_equal(probe('t')->seen[5].call.attempt, 6);
    EXPECT_RUNS_AT_MS('u', 0, 1, 2, 12, 13, 33, 100, 110);
}

SCENARIO(a_reset_gives_a_failing_timer_all_its_attempts_again, VIRTUAL)
{
    START();
    SCRIPT("t", .task = &thrice,
           .results = {LNW_FAILED, LNW_FAILED, LNW_FAILED, LNW_FAILED, LNW_FAILED});
    lnw_timer timer = after(KEY, 't', 0);
    advance(LNW_MS(10));
    assert_ok(lnw_reset(sched, timer, LNW_MS(90)));
    advance(HOUR);
    EXPECT_RUNS_AT_MS('t', 0, 10, 100, 110, 130);
}

static lnw_next stop_and_fail(const lnw_call *call, struct probe *self)
{
    lnw_stop(call->sched, LNW_DRAIN);
    if (self->answer)
        self->answer = lnw_interrupted(call);
    return LNW_FAILED;
}

SCENARIO(a_run_that_is_told_of_a_stop_and_fails_ends_as_shutdown, EVERY_MODE)
{
    START();
    SCRIPT("t", .act = stop_and_fail);
    probe('t')->answer = true;
    after(KEY, 't', 0);
    EXPECT("t1 t:shutdown");
    assert_true(probe('t')->answer);
}

SCENARIO(a_run_that_fails_without_asking_has_failed, EVERY_MODE)
{
    START();
    SCRIPT("t", .act = stop_and_fail);
    after(KEY, 't', 0);
    EXPECT("t1 t:failed");
}

SCENARIO(stop_ends_a_periodic_timer_as_done, EVERY_MODE)
{
    START();
    SCRIPT("t", .results = {LNW_DONE, LNW_DONE, LNW_STOP});
    every(KEY, 't', 0, LNW_MS(1));
    EVENTUALLY("t1 t1 t1 t:done");
    assert_int_equal(probe('t')->end.attempts, 1);
}

SCENARIO(a_failed_beat_does_not_end_a_heartbeat, EVERY_MODE)
{
    START();
    SCRIPT("t", .results = {LNW_FAILED, LNW_PENDING, LNW_STOP});
    every(KEY, 't', 0, LNW_MS(1));
    EVENTUALLY("t1 t1 t1 t:done");
}

SCENARIO(giving_up_fails_a_one_shot_and_only_one_beat_of_a_periodic_timer, EVERY_MODE)
{
    START();
    SCRIPT("tu", .task = &thrice, .results = {LNW_GIVE_UP, LNW_STOP});
    after(KEY, 't', 0);
    EXPECT("t1 t:failed");
    every(KEY, 'u', 0, LNW_MS(1));
    EVENTUALLY("u1 u1 u:done");
}

SCENARIO(each_beat_has_its_own_attempts_and_retries_do_not_shift_the_phase, VIRTUAL)
{
    START();
    SCRIPT("t", .task = &thrice,
           .results = {LNW_FAILED, LNW_FAILED, LNW_FAILED, lnw_again(LNW_MS(7)), LNW_DONE});
    every(KEY, 't', 0, LNW_MS(100));
    advance(LNW_MS(200));
    EXPECT("t1 t2 t3 t1 t2 t1");
    EXPECT_RUNS_AT_MS('t', 0, 10, 30, 100, 107, 200);
}

SCENARIO(a_retry_longer_than_the_period_piles_nothing_up, VIRTUAL)
{
    START();
    SCRIPT("t", .results = {lnw_again(LNW_MS(35))});
    every(KEY, 't', 0, LNW_MS(10));
    advance(LNW_MS(34));
    EXPECT("t1");
    advance(LNW_MS(16));
    unsigned runs = probe('t')->runs;
    assert_in_range(runs, 4, 5);
    assert_int_equal(probe('t')->seen[1].at, LNW_MS(35));
    assert_int_equal(probe('t')->seen[runs - 2].at, LNW_MS(40));
    assert_int_equal(probe('t')->seen[runs - 1].at, LNW_MS(50));
}

int main(void)
{
    return scenarios_run();
}
