/* Limits on attempts: a task's, a group's, and both at once. */
#include <limits.h>
#include <math.h>

#include "support/steps.h"

static const lnw_task single = PROBE_TASK(.limit.running = 1);

static lnw_group *limited_group(lnw_limit limit)
{
    lnw_group *group;
    assert_ok(lnw_group_create(sched, &group));
    assert_ok(lnw_group_limit(group, limit));
    return group;
}

/* Submits each probe under a key of its own, and lets it reach its limits before the next. */
static void line_up(const char *names, lnw_group *group)
{
    for (; *names; names++) {
        uint64_t lanes = stats().lanes;
        probe(*names)->script.results[0] = LNW_PENDING;
        assert_ok(OFFER(*names, .key = (lnw_key)*names, .group = group));
        AWAIT(stats().lanes > lanes && stats().queued == 0);
    }
}

/* The events of two keys may come in either order. */
static void expect_to_start_after(int ended, int next)
{
    complete(ended, LNW_DONE);
    AWAIT(probe(ended)->releases && probe(next)->runs && probe_ticket(next).id);
}

SCENARIO(pending_attempts_count_and_waiters_go_in_order, EVERY_MODE)
{
    START();
    SCRIPT("abcd", .task = &single);
    line_up("abcd", NULL);
    EXPECT("a1");
    for (int name = 'a'; name < 'd'; name++) {
        expect_to_start_after(name, name + 1);
        assert_int_equal(probe(name + 2)->runs, 0);
    }
    assert_int_equal(probe('d')->seen[0].call.attempt, 1);
}

SCENARIO(a_waiter_keeps_its_place_holds_no_thread_and_delays_no_other_key, EVERY_MODE)
{
    START(.max_workers = 2);
    SCRIPT("abcd", .task = &single);
    line_up("abcd", NULL);
    submit('b', "x");
    EXPECT("a1");
    submit(1, "y");
    EXPECT("y1 y:done");
    after('b', 't', 0);
    EVENTUALLY("t1 t:done");
    expect_to_start_after('a', 'b');
    assert_int_equal(probe('x')->runs, 0);
}

SCENARIO(a_job_that_waits_to_retry_does_not_count, EVERY_MODE)
{
    START();
    SCRIPT("ab", .task = &single);
    retry_later(1, 'a');
    submit(2, "b");
    EXPECT("b1 b:done");
}

SCENARIO(a_waiter_that_is_cancelled_or_paused_passes_its_turn_on, EVERY_MODE)
{
    START();
    SCRIPT("abcd", .task = &single);
    line_up("abcd", NULL);
    assert_ok(lnw_cancel_jobs(sched, 'b'));
    assert_ok(lnw_pause(sched, 'c'));
    EXPECT("a1 b:cancelled");
    expect_to_start_after('a', 'd');
    assert_ok(lnw_resume(sched, 'c'));
    expect_to_start_after('d', 'c');
}

SCENARIO(a_waiter_whose_key_is_held_by_a_timer_does_not_idle_the_limit, THREADED)
{
    START();
    SCRIPT("abc", .task = &single);
    line_up("abc", NULL);
    EXPECT("a1");
    block_timer('b', 't', 0);
    submit(1, "x");
    AWAIT(stats().blocked_workers > 0);
    expect_to_start_after('a', 'c');
    unblock('t');
    expect_to_start_after('c', 'b');
}

SCENARIO(each_scheduler_has_its_own_limit_for_a_task, VIRTUAL)
{
    START();
    SCRIPT("ab", .task = &single);
    pend(1, 'a');
    lnw_sched *other;
    assert_ok(lnw_create(&(lnw_config){.mode = LNW_VIRTUAL}, &other));
    assert_ok(lnw_submit(other, 1, &single, probe('b')));
    probe('b')->accepted++;
    assert_ok(lnw_destroy(other));
    EXPECT("b1 b:done");
}

SCENARIO(the_bucket_starts_full_and_refills_only_to_its_burst, VIRTUAL)
{
    static const lnw_task bursty = PROBE_TASK(.limit = {.per_second = 10, .burst = 3});
    START();
    SCRIPT("ab", .task = &bursty);
    submit(KEY, "aaaaa");
    flush();
    EXPECT_RUNS_AT_MS('a', 0, 0, 0, 100, 200);
    advance(LNW_MS(9800));
    submit(KEY, "bbbb");
    flush();
    EXPECT_RUNS_AT_MS('b', 10000, 10000, 10000, 10100);
}

SCENARIO(a_zero_burst_is_one_and_every_attempt_takes_a_token, VIRTUAL)
{
    static const lnw_task paced = PROBE_TASK(.limit.per_second = 10, .retry.attempts = 2);
    START();
    SCRIPT("a", .task = &paced, .results = {lnw_again(0), LNW_FAILED, LNW_FAILED});
    submit(KEY, "a");
    flush();
    EXPECT_RUNS_AT_MS('a', 0, 100, 200);
    assert_int_equal(probe('a')->end.why, LNW_END_FAILED);
}

SCENARIO(a_rate_holds_in_real_time, REAL_TIME)
{
    START();
    lnw_group *group = limited_group((lnw_limit){.per_second = 1000});
    lnw_ns start = lnw_now(sched);
    for (lnw_key key = 0; key < 30; key++) {
        lnw_job job = {.key = key, .task = &ledger_task, .arg = ledger_next(key), .group = group};
        assert_ok(ledger_note(key, lnw_submit_job(sched, &job)));
    }
    assert_ok(lnw_group_wait_all(group, HANG));
    assert_true(lnw_now(sched) - start >= LNW_MS(29));
    lnw_group_destroy(group);
}

SCENARIO(a_rate_above_the_ticks_is_used_to_the_full, VIRTUAL)
{
    START();
    lnw_group *group = limited_group((lnw_limit){.per_second = 100000});
    for (size_t i = 0; i < 10000; i++) {
        lnw_key key = i % 50;
        lnw_job job = {.key = key, .task = &ledger_task, .arg = ledger_next(key), .group = group};
        assert_ok(ledger_note(key, lnw_submit_job(sched, &job)));
    }
    assert_ok(lnw_group_wait_all(group, LNW_NEVER));
    assert_in_range(lnw_now(sched), LNW_MS(100), LNW_MS(102));
    lnw_group_destroy(group);
}

SCENARIO(a_groups_limit_may_be_set_raised_lowered_and_lifted_live, EVERY_MODE)
{
    START();
    lnw_group *group = limited_group((lnw_limit){0});
    line_up("a", group);
    assert_ok(lnw_group_limit(group, (lnw_limit){.running = 1}));
    line_up("bcd", group);
    EXPECT("a1");
    assert_ok(lnw_group_limit(group, (lnw_limit){.running = 2}));
    EXPECT("b1");
    assert_ok(lnw_group_limit(group, (lnw_limit){.running = 1}));
    complete('a', LNW_DONE);
    EXPECT("a:done");
    expect_to_start_after('b', 'c');
    assert_int_equal(probe('d')->runs, 0);
    assert_ok(lnw_group_limit(group, (lnw_limit){0}));
    AWAIT(probe('d')->runs);
    lnw_group_destroy(group);
}

SCENARIO(a_new_rate_applies_to_those_who_wait, VIRTUAL)
{
    START();
    lnw_group *group = limited_group((lnw_limit){.per_second = 0.001});
    for (int i = 0; i < 3; i++)
        assert_ok(OFFER('a', .key = KEY, .group = group));
    EXPECT("a1 a:done");
    assert_ok(lnw_group_limit(group, (lnw_limit){.per_second = 10}));
    advance(LNW_MS(100));
    assert_ok(lnw_group_limit(group, (lnw_limit){.per_second = 1}));
    flush();
    EXPECT_RUNS_AT_MS('a', 0, 100, 1100);
    lnw_group_destroy(group);
}

SCENARIO(a_job_that_waits_for_its_group_holds_nothing_of_its_tasks_limit, EVERY_MODE)
{
    START();
    lnw_group *group = limited_group((lnw_limit){.running = 1});
    SCRIPT("bc", .task = &single);
    line_up("ab", group);
    line_up("c", NULL);
    EXPECT("a1 c1");
    complete('a', LNW_DONE);
    EXPECT("a:done");
    expect_to_start_after('c', 'b');
    lnw_group_destroy(group);
}

SCENARIO(a_job_that_waits_for_its_task_holds_nothing_of_its_groups_limit, EVERY_MODE)
{
    START();
    lnw_group *group = limited_group((lnw_limit){.running = 1});
    SCRIPT("ab", .task = &single);
    line_up("a", NULL);
    line_up("bc", group);
    EXPECT("a1 c1");
    complete('a', LNW_DONE);
    EXPECT("a:done");
    expect_to_start_after('c', 'b');
    lnw_group_destroy(group);
}

SCENARIO(a_job_under_two_rates_keeps_to_the_slower, VIRTUAL)
{
    static const lnw_task paced = PROBE_TASK(.limit.per_second = 10);
    START();
    lnw_group *group = limited_group((lnw_limit){.per_second = 4});
    SCRIPT("a", .task = &paced);
    for (lnw_key key = 0; key < 3; key++)
        assert_ok(OFFER('a', .key = key, .group = group));
    assert_ok(lnw_group_wait_all(group, LNW_NEVER));
    EXPECT_RUNS_AT_MS('a', 0, 250, 500);
    lnw_group_destroy(group);
}

/* Many jobs under both kinds of limit, which check the counts themselves. */

enum { TENANTS = 4, TENANT_LIMIT = 2, TASK_LIMIT = 3 };
static atomic_uint in_tenant[TENANTS], in_task, excesses;

static lnw_next count_overlap(const lnw_call *call, void *tenant)
{
    atomic_uint *count = tenant;
    excesses += ++*count > TENANT_LIMIT;
    excesses += ++in_task > TASK_LIMIT;
    if (call->key % 16 == 0)
        sleep_for(LNW_US(50));
    in_task--;
    --*count;
    return call->attempt == 1 && call->key % 3 == 0 ? lnw_again(0) : LNW_DONE;
}

SCENARIO(no_mix_of_limits_and_cancels_exceeds_a_limit_or_leaves_a_waiter, EVERY_MODE)
{
    static const lnw_task both = {.run = count_overlap, .limit = {TASK_LIMIT, 200000, 8}};
    START();
    lnw_group *groups[TENANTS];
    for (int i = 0; i < TENANTS; i++)
        groups[i] = limited_group((lnw_limit){TENANT_LIMIT, i % 2 * 50000, 0});
    for (size_t i = 0; i < 6000; i++) {
        size_t tenant = i * 7 / 3 % TENANTS;
        lnw_job job = {i % 97,
                       &both,
                       &in_tenant[tenant],
                       .unordered = i % 11 == 0,
                       .urgent = i % 13 == 0,
                       .group = groups[tenant]};
        assert_ok(lnw_submit_job(sched, &job));
        if (i % 50 == 0)
            assert_ok(lnw_cancel_jobs(sched, i % 89));
        if (i % 1000 == 500) {
            AWAIT(stats().jobs < 300);
            assert_ok(lnw_group_cancel(groups[i / 1000 % TENANTS]));
        }
    }
    flush();
    assert_int_equal(excesses, 0);
    for (int i = 0; i < TENANTS; i++)
        lnw_group_destroy(groups[i]);
}

SCENARIO(a_negative_nan_or_absurd_limit_is_invalid, VIRTUAL)
{
    static const lnw_limit bad[] = {{.per_second = -1},       {.per_second = NAN},
                                    {.per_second = INFINITY}, {.per_second = 1e-300},
                                    {.running = UINT_MAX},    {.burst = UINT_MAX}};
    START();
    lnw_group *group = limited_group((lnw_limit){0});
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        lnw_task task = PROBE_TASK(.limit = bad[i]);
        assert_int_equal(lnw_submit(sched, KEY, &task, NULL), LNW_EINVAL);
        assert_int_equal(lnw_group_limit(group, bad[i]), LNW_EINVAL);
    }
    assert_int_equal(lnw_group_limit(NULL, (lnw_limit){0}), LNW_EINVAL);
    lnw_group_destroy(group);
}

SCENARIO(a_waiter_may_be_dropped_or_replaced, EVERY_MODE)
{
    static const lnw_task newest = PROBE_TASK(.limit.running = 1, .unique = LNW_UNIQUE_REPLACE);
    START(.max_jobs = 3, .when_full = LNW_FULL_DROP_OLDEST);
    SCRIPT("abcde", .task = &newest);
    line_up("ab", NULL);
    submit('b', "c");
    EXPECT("a1 b:replaced");
    line_up("d", NULL);
    submit('e', "e");
    EXPECT("c:dropped");
    expect_to_start_after('a', 'd');
}

SCENARIO(the_caller_does_not_run_a_job_past_its_limit, THREADED)
{
    START(.max_jobs = 1, .when_full = LNW_FULL_RUN_ON_CALLER);
    SCRIPT("ab", .task = &single);
    pend(1, 'a');
    SCRIPT("b", .task = &single, .results = {LNW_PENDING});
    submit(KEY, "b");
    EXPECT("");
    expect_to_start_after('a', 'b');
}

SCENARIO(a_discard_hands_waiters_back_unrun, EVERY_MODE)
{
    START();
    SCRIPT("ab", .task = &single);
    line_up("ab", NULL);
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    EXPECT("a1 b:shutdown");
    assert_int_equal(probe('b')->end.attempts, 0);
}

int main(void)
{
    return scenarios_run();
}
