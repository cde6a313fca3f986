/* A group as a tenant: cancelling its members, and keeping no outcomes. */
#include "support/process.h"
#include "support/steps.h"

static lnw_group *group;

static void start_with_group(void)
{
    START();
    assert_ok(lnw_group_create(sched, &group));
}

static void join(lnw_key key, int name)
{
    assert_ok(OFFER(name, .key = key, .group = group));
}

SCENARIO(a_cancel_ends_a_backoff_and_spares_other_jobs_and_later_members, EVERY_MODE)
{
    start_with_group();
    SCRIPT("a", .results = {lnw_again(HOUR)});
    join(KEY, 'a');
    submit(KEY, "b");
    join(KEY, 'c');
    EXPECT("a1");
    assert_ok(lnw_group_cancel(group));
    join(KEY, 'd');
    EXPECT("a:cancelled b1 b:done c:cancelled d1 d:done");
    lnw_group_destroy(group);
}

SCENARIO(a_pending_members_result_stands_unless_it_asks_for_a_retry, EVERY_MODE)
{
    start_with_group();
    SCRIPT("ab", .task = &thrice, .results = {LNW_PENDING});
    join(1, 'a');
    EXPECT("a1");
    join(2, 'b');
    EXPECT("b1");
    assert_ok(lnw_group_cancel(group));
    complete('a', LNW_DONE);
    EXPECT("a:done");
    complete('b', LNW_FAILED);
    EXPECT("b:cancelled");
    lnw_group_destroy(group);
}

SCENARIO(a_cancel_reaches_members_that_are_paused_or_wait_for_the_limit, EVERY_MODE)
{
    start_with_group();
    assert_ok(lnw_group_limit(group, (lnw_limit){.per_second = 1e-6}));
    join(1, 'a');
    EXPECT("a1 a:done");
    join(1, 'b');
    assert_ok(lnw_pause(sched, KEY));
    join(KEY, 'c');
    EXPECT("");
    assert_ok(lnw_group_cancel(group));
    assert_ok(lnw_group_wait_all(group, HANG));
    assert_int_equal(stats().cancelled, 2);
    lnw_group_destroy(group);
}

SCENARIO(a_cancelled_member_is_no_twin_and_is_not_dropped, EVERY_MODE)
{
    start_with_group();
    TUNE(max_jobs, 2);
    TUNE(when_full, LNW_FULL_DROP_OLDEST);
    SCRIPT("ab", .task = &keeping);
    pend(KEY, 'p');
    join(KEY, 'a');
    assert_ok(lnw_group_cancel(group));
    join(KEY, 'b');
    complete('p', LNW_DONE);
    EXPECT("p:done a:cancelled b1 b:done");
    lnw_group_destroy(group);
}

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_DONE;
}

static void run_members(size_t thousands)
{
    static const lnw_task empty = {.run = do_nothing};
    for (size_t i = 0; i < thousands; i++) {
        for (lnw_key key = 0; key < 1000; key++)
            assert_ok(lnw_submit_job(sched, &(lnw_job){key, &empty, .group = group}));
        assert_ok(lnw_group_wait_all(group, HANG));
    }
}

SCENARIO(a_group_that_keeps_no_outcomes_does_not_grow, VIRTUAL)
{
    start_with_group();
    assert_ok(lnw_group_discard_outcomes(group));
    run_members(10);
    size_t before = process_rss();
    run_members(200);
    assert_true(process_rss() < before + (size_t)200 * 1000 * sizeof(void *));
    lnw_outcome outcome;
    assert_int_equal(lnw_group_outcome(group, 0, &outcome), LNW_EINVAL);
    assert_int_equal(lnw_group_wait_any(group, 0, &outcome), LNW_EINVAL);
    lnw_group_destroy(group);
}

SCENARIO(outcomes_cannot_be_discarded_once_there_is_a_member, VIRTUAL)
{
    start_with_group();
    join(KEY, 'a');
    assert_int_equal(lnw_group_discard_outcomes(group), LNW_EINVAL);
    assert_int_equal(lnw_group_discard_outcomes(NULL), LNW_EINVAL);
    assert_int_equal(lnw_group_cancel(NULL), LNW_EINVAL);
    assert_ok(lnw_group_wait_any(group, HANG, NULL));
    lnw_group_destroy(group);
}

int main(void)
{
    return scenarios_run();
}
