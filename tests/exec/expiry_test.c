/* Cutting a wait short: lnw_task.expire_after and lnw_retry_now(). */
#include "support/steps.h"

static const lnw_task fresh = PROBE_TASK(.expire_after = LNW_MS(50));

SCENARIO(a_job_expires_out_of_its_backoff_and_the_key_goes_on, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &fresh, .results = {lnw_again(HOUR)});
    lnw_ns start = lnw_now(sched);
    submit(KEY, "ab");
    flush();
    assert_int_equal(probe('a')->end.why, LNW_END_EXPIRED);
    assert_true(probe('b')->seen[0].at - start >= LNW_MS(50));
    assert_int_equal(stats().expired, 1);
}

SCENARIO(the_age_counts_from_acceptance_and_not_from_an_attempt, VIRTUAL)
{
    START();
    advance(LNW_MS(100));
    lnw_next soon = lnw_again(LNW_MS(20));
    SCRIPT("a", .task = &fresh, .results = {soon, soon, soon, soon});
    submit(KEY, "a");
    flush();
    EXPECT_RUNS_AT_MS('a', 100, 120, 140);
    assert_int_equal(lnw_now(sched), LNW_MS(150));
    assert_int_equal(probe('a')->end.attempts, 3);
}

SCENARIO(an_attempt_in_progress_finishes_and_those_behind_expire_in_order, VIRTUAL)
{
    START();
    SCRIPT("abd", .task = &fresh);
    pend(KEY, 'a');
    submit(KEY, "bcd");
    advance(HOUR);
    EXPECT("");
    complete('a', LNW_DONE);
    EXPECT("a:done b:expired c1 c:done d:expired");
}

SCENARIO(an_old_job_is_granted_no_retry, VIRTUAL)
{
    START();
    SCRIPT("a", .task = &fresh);
    pend(KEY, 'a');
    advance(HOUR);
    complete('a', lnw_again(0));
    EXPECT("a:expired");
}

SCENARIO(a_paused_keys_jobs_expire, EVERY_MODE)
{
    START();
    SCRIPT("ab", .task = &fresh);
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "abc");
    EVENTUALLY("a:expired b:expired");
    EXPECT("");
}

SCENARIO(a_job_expires_while_it_waits_for_a_limit, EVERY_MODE)
{
    START();
    lnw_group *group;
    assert_ok(lnw_group_create(sched, &group));
    assert_ok(lnw_group_limit(group, (lnw_limit){.running = 1}));
    SCRIPT("a", .results = {LNW_PENDING});
    SCRIPT("b", .task = &fresh);
    assert_ok(OFFER('a', .key = 1, .group = group));
    EXPECT("a1");
    assert_ok(OFFER('b', .unordered = true, .group = group));
    assert_ok(OFFER('c', .key = 1, .group = group));
    lnw_group_destroy(group);
    EVENTUALLY("b:expired");
    complete('a', LNW_DONE);
    EXPECT("a:done c1 c:done");
}

static lnw_next always_fail(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_FAILED;
}

SCENARIO(a_dead_endpoints_backlog_ends_in_one_expiry, VIRTUAL)
{
    static const lnw_task doomed = {
        .run = always_fail, .retry = {.attempts = 9, .base = HOUR}, .expire_after = LNW_SEC(60)};
    START();
    for (int i = 0; i < 10000; i++)
        assert_ok(lnw_submit(sched, KEY, &doomed, NULL));
    flush();
    assert_int_equal(stats().expired, 10000);
    assert_int_equal(lnw_now(sched), LNW_SEC(60));
}

SCENARIO(a_negative_expiry_is_invalid, VIRTUAL)
{
    static const lnw_task backward = PROBE_TASK(.expire_after = -1);
    START();
    SCRIPT("a", .task = &backward);
    assert_int_equal(offer(KEY, 'a'), LNW_EINVAL);
}

SCENARIO(retry_now_ends_a_backoff, EVERY_MODE)
{
    START();
    retry_later(1, 'x');
    retry_later(KEY, 'a');
    submit(KEY, "b");
    assert_ok(lnw_retry_now(sched, KEY));
    EXPECT("a2 a:done b1 b:done");
}

SCENARIO(retry_now_leaves_a_pause_a_pending_job_and_an_idle_key_alone, EVERY_MODE)
{
    START();
    assert_ok(lnw_retry_now(sched, KEY));
    pend(KEY, 'a');
    assert_ok(lnw_retry_now(sched, KEY));
    EXPECT("");
    complete('a', lnw_again(HOUR));
    assert_ok(lnw_pause(sched, KEY));
    assert_ok(lnw_retry_now(sched, KEY));
    EXPECT("");
    assert_ok(lnw_resume(sched, KEY));
    EXPECT("a2 a:done");
}

SCENARIO(retry_now_does_not_pass_a_limit, VIRTUAL)
{
    static const lnw_task slow = PROBE_TASK(.limit.per_second = 1);
    START();
    SCRIPT("a", .task = &slow);
    retry_later(KEY, 'a');
    assert_ok(lnw_retry_now(sched, KEY));
    flush();
    EXPECT_RUNS_AT_MS('a', 0, 1000);
}

SCENARIO(asking_to_run_again_spends_no_attempt_and_no_backoff, VIRTUAL)
{
    START();
    lnw_next soon = lnw_again(LNW_MS(1));
    SCRIPT("a", .task = &thrice, .results = {soon, soon, soon, LNW_FAILED, soon, 1, -2});
    submit(KEY, "a");
    flush();
    EXPECT("a1 a2 a3 a4 a5 a6 a7 a:failed");
    EXPECT_RUNS_AT_MS('a', 0, 1, 2, 3, 13, 14, 34);
}

int main(void)
{
    return scenarios_run();
}
