/* Groups: jobs that are waited for together, with each one's outcome. */
#include "support/steps.h"

static lnw_group *group;

/* Makes a group of the probes, each pending under a key of its own. */
static void start_with_pending_members(const char *names)
{
    START();
    assert_ok(lnw_group_create(sched, &group));
    SCRIPT(names, .results = {LNW_PENDING});
    for (; *names; names++) {
        assert_ok(OFFER(*names, .key = (lnw_key)*names, .group = group));
        EXPECT(((char[]){*names, '1', '\0'}));
    }
}

static void expect_outcome(const lnw_outcome *outcome, int name, lnw_why why)
{
    assert_int_equal(outcome->index, name - 'a');
    assert_ptr_equal(outcome->arg, probe(name));
    assert_int_equal(outcome->end.key, probe(name)->end.key);
    assert_int_equal(outcome->end.why, why);
    assert_int_equal(outcome->end.attempts, probe(name)->runs);
}

static void expect_member(int name, lnw_why why)
{
    lnw_outcome outcome;
    assert_ok(lnw_group_outcome(group, (size_t)(name - 'a'), &outcome));
    expect_outcome(&outcome, name, why);
}

SCENARIO(a_group_of_one_is_a_future, EVERY_MODE)
{
    start_with_pending_members("");
    SCRIPT("a", .task = &thrice, .results = {LNW_FAILED});
    assert_ok(OFFER('a', .key = KEY, .group = group));
    assert_ok(lnw_group_wait_all(group, LNW_NEVER));
    expect_member('a', LNW_END_DONE);
    lnw_group_destroy(group);
}

SCENARIO(waiting_for_all_waits_for_every_member_and_no_other_job, EVERY_MODE)
{
    start_with_pending_members("ab");
    pend(KEY, 'p');
    complete('b', LNW_FAILED);
    assert_int_equal(lnw_group_wait_all(group, 0), LNW_ETIMEDOUT);
    assert_int_equal(lnw_group_wait_all(group, LNW_MS(2)), LNW_ETIMEDOUT);
    lnw_outcome outcome;
    assert_int_equal(lnw_group_outcome(group, 0, &outcome), LNW_RUNNING);
    assert_int_equal(lnw_group_outcome(group, 2, &outcome), LNW_EINVAL);
    complete('a', LNW_DONE);
    assert_ok(lnw_group_wait_all(group, HANG));
    expect_member('a', LNW_END_DONE);
    expect_member('b', LNW_END_FAILED);
    lnw_group_destroy(group);
}

SCENARIO(waiting_for_any_reports_each_member_once_in_the_order_they_ended, EVERY_MODE)
{
    start_with_pending_members("abc");
    lnw_outcome outcome;
    assert_int_equal(lnw_group_wait_any(group, LNW_MS(1), &outcome), LNW_ETIMEDOUT);
    for (const char *name = "ca"; *name; name++) {
        complete(*name, LNW_DONE);
        AWAIT(lnw_group_outcome(group, (size_t)(*name - 'a'), &outcome) == LNW_OK);
    }
    for (const char *name = "ca"; *name; name++) {
        assert_ok(lnw_group_wait_any(group, 0, &outcome));
        expect_outcome(&outcome, *name, LNW_END_DONE);
    }
    complete('b', LNW_DONE);
    assert_ok(lnw_group_wait_any(group, HANG, NULL));
    assert_int_equal(lnw_group_wait_any(group, HANG, &outcome), LNW_ESTALE);
    lnw_group_destroy(group);
}

SCENARIO(an_empty_group_has_nothing_to_wait_for_and_a_refused_job_does_not_join, EVERY_MODE)
{
    start_with_pending_members("");
    TUNE(max_jobs, 1);
    pend(KEY, 'p');
    assert_int_equal(OFFER('x', .group = group, .no_wait = true), LNW_EFULL);
    assert_ok(lnw_group_wait_all(group, HANG));
    assert_int_equal(lnw_group_wait_any(group, HANG, NULL), LNW_ESTALE);
    complete('p', LNW_DONE);
    flush();
    assert_ok(OFFER('a', .group = group, .unordered = true));
    assert_ok(lnw_group_wait_all(group, HANG));
    expect_member('a', LNW_END_DONE);
    lnw_group_destroy(group);
}

static lnw_status wait_for_all(size_t unused)
{
    (void)unused;
    return lnw_group_wait_all(group, LNW_NEVER);
}

SCENARIO(a_member_has_not_ended_until_its_release_has_returned, WITH_THREADS)
{
    start_with_pending_members("");
    SCRIPT("a", .release_blocks = true);
    assert_ok(OFFER('a', .group = group));
    EXPECT("a1 a:done");
    errand_start_blocked(wait_for_all, 0);
    errand_start_blocked(wait_for_all, 0);
    unblock('a');
    assert_ok(errands_finish());
    lnw_group_destroy(group);
}

SCENARIO(members_run_on_when_their_group_is_given_up, EVERY_MODE)
{
    start_with_pending_members("a");
    lnw_group_destroy(group);
    lnw_group_destroy(NULL);
    complete('a', LNW_DONE);
    EXPECT("a:done");
}

SCENARIO(a_group_outlives_its_scheduler, EVERY_MODE)
{
    start_with_pending_members("a");
    assert_ok(OFFER('b', .key = 'a', .group = group));
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    complete('a', LNW_DONE);
    scenario_destroy();
    expect_member('a', LNW_END_DONE);
    expect_member('b', LNW_END_SHUTDOWN);
    lnw_group_destroy(group);
}

SCENARIO(a_large_group_numbers_its_members_in_the_order_accepted, EVERY_MODE)
{
    start_with_pending_members("");
    for (lnw_key key = 0; key < LEDGER_KEYS; key++) {
        const lnw_job job = {.key = key, .task = &ledger_task, .group = group};
        assert_ok(ledger_note(key, lnw_submit_job(sched, &job)));
    }
    lnw_outcome outcome;
    size_t reported = 0;
    for (; lnw_group_wait_any(group, HANG, &outcome) == LNW_OK; reported++)
        assert_int_equal(outcome.end.key, outcome.index);
    assert_int_equal(reported, LEDGER_KEYS);
    lnw_group_destroy(group);
}

SCENARIO(a_virtual_wait_moves_the_clock_only_for_a_members_retry, VIRTUAL)
{
    start_with_pending_members("");
    retry_later(1, 'x');
    SCRIPT("a", .results = {lnw_again(LNW_MS(5))});
    assert_ok(OFFER('a', .key = KEY, .group = group));
    assert_ok(lnw_group_wait_all(group, LNW_NEVER));
    assert_int_equal(lnw_now(sched), LNW_MS(5));
    lnw_group_destroy(group);
}

static lnw_next wait_for_the_group(const lnw_call *call, struct probe *self)
{
    (void)call;
    self->answer = lnw_group_wait_all(group, LNW_NEVER);
    probe('b')->answer = lnw_group_wait_any(group, LNW_NEVER, NULL);
    return LNW_DONE;
}

SCENARIO(a_callback_cannot_wait_for_a_group, EVERY_MODE)
{
    start_with_pending_members("");
    SCRIPT("a", .act = wait_for_the_group);
    assert_ok(OFFER('a', .group = group));
    flush();
    assert_int_equal(probe('a')->answer, LNW_EDEADLK);
    assert_int_equal(probe('b')->answer, LNW_EDEADLK);
    lnw_group_destroy(group);
}

SCENARIO(a_virtual_wait_for_a_pending_member_waits_for_another_thread, VIRTUAL)
{
    start_with_pending_members("abcd");
    complete('a', LNW_DONE);
    EXPECT("a:done");
    complete('c', LNW_DONE);
    EXPECT("c:done");
    retry_later(KEY, 'x');
    errand_start_blocked(wait_for_all, 0);
    complete('b', LNW_DONE);
    complete('d', LNW_DONE);
    assert_ok(errands_finish());
    assert_int_equal(lnw_now(sched), 0);
    lnw_group_destroy(group);
}

int main(void)
{
    return scenarios_run();
}
