/* Unique timers: keep the first, replace it, find it. */
#include "support/steps.h"

static void expect_same(lnw_timer left, lnw_timer right)
{
    assert_memory_equal(&left, &right, sizeof left);
}

static lnw_next arm_five(const lnw_call *call, struct probe *self)
{
    for (int name = 'a'; name <= 'e'; name++)
        probe(name)->answer = offer_timer(call->key, name, self->answer);
    return LNW_DONE;
}

/* A job of the same key arms them, so that none can start before the last is armed. */
static void arm_five_twins(const lnw_task *task, lnw_ns delay)
{
    probes_clear();
    SCRIPT("abcde", .task = task);
    SCRIPT("j", .act = arm_five);
    probe('j')->answer = delay;
    submit(KEY, "j");
    flush();
    AWAIT(stats().timers == 0);
}

SCENARIO(of_five_keep_timers_only_the_first_runs, EVERY_MODE)
{
    START();
    for (lnw_ns delay = 0; delay <= LNW_MS(2); delay += LNW_MS(2)) {
        arm_five_twins(&keeping, delay);
        assert_int_equal(probe('a')->runs, 1);
        for (int name = 'b'; name <= 'e'; name++) {
            assert_int_equal(probe(name)->answer, LNW_EEXIST);
            expect_same(probe(name)->timer, probe('a')->timer);
        }
    }
}

SCENARIO(of_five_replace_timers_only_the_last_runs, EVERY_MODE)
{
    START();
    for (lnw_ns delay = 0; delay <= LNW_MS(2); delay += LNW_MS(2)) {
        arm_five_twins(&replacing, delay);
        assert_int_equal(probe('e')->runs, 1);
        for (int name = 'a'; name <= 'd'; name++) {
            assert_int_equal(probe(name)->runs, 0);
            assert_int_equal(probe(name)->end.why, LNW_END_REPLACED);
        }
    }
}

SCENARIO(a_keep_timers_own_run_cannot_arm_a_twin, EVERY_MODE)
{
    START();
    SCRIPT("abcde", .task = &keeping);
    SCRIPT("t", .task = &keeping, .act = arm_five);
    after(KEY, 't', 0);
    EXPECT("t1 t:done");
    assert_int_equal(probe('e')->answer, LNW_EEXIST);
    after(KEY, 'a', 0);
    EVENTUALLY("a1 a:done");
}

SCENARIO(a_replace_timers_own_run_replaces_it, EVERY_MODE)
{
    START();
    SCRIPT("abcde", .task = &replacing);
    SCRIPT("t", .task = &replacing, .act = arm_five);
    every(KEY, 't', 0, LNW_MS(1));
    AWAIT(stats().timers == 0);
    assert_int_equal(probe('t')->runs, 1);
    assert_int_equal(probe('e')->runs, 1);
    assert_int_equal(stats().replaced, 5);
}

SCENARIO(a_replaced_timer_is_stale_even_during_its_last_run, WITH_THREADS)
{
    START();
    SCRIPT("tu", .task = &replacing);
    lnw_timer old = block_timer(KEY, 't', 0);
    after(KEY, 'u', HOUR);
    assert_int_equal(lnw_cancel(sched, old), LNW_ESTALE);
    assert_int_equal(lnw_reset(sched, old, 0), LNW_ESTALE);
    unblock('t');
    EXPECT("t:replaced");
    assert_ok(lnw_cancel_unique(sched, KEY, &replacing));
    EXPECT("u:cancelled");
}

SCENARIO(keep_admits_a_twin_as_soon_as_the_first_is_cancelled, WITH_THREADS)
{
    START();
    SCRIPT("tuv", .task = &keeping);
    block_timer(KEY, 't', 0);
    assert_int_equal(lnw_cancel_unique(sched, KEY, &keeping), LNW_RUNNING);
    after(KEY, 'u', HOUR);
    unblock('t');
    EXPECT("t:cancelled");
    assert_int_equal(offer_timer(KEY, 'v', 0), LNW_EEXIST);
}

SCENARIO(a_refused_replacement_leaves_the_old_timer_alone, EVERY_MODE)
{
    START(.max_timers = 1);
    SCRIPT("tu", .task = &replacing);
    lnw_timer old = after(KEY, 't', HOUR);
    assert_int_equal(offer_timer(KEY, 'u', 0), LNW_EFULL);
    assert_ok(lnw_reset(sched, old, 0));
    EXPECT("t1 t:done");
}

SCENARIO(a_unique_timer_is_found_and_cancelled_by_key_and_task, EVERY_MODE)
{
    START();
    SCRIPT("tv", .task = &keeping);
    SCRIPT("u", .task = &replacing);
    lnw_timer timer = every(KEY, 't', HOUR, HOUR);
    after(KEY, 'u', HOUR);
    after(KEY + 1, 'v', HOUR);
    lnw_timer found;
    assert_ok(lnw_find_unique(sched, KEY, &keeping, &found));
    expect_same(found, timer);
    assert_ok(lnw_cancel_unique(sched, KEY, &keeping));
    assert_int_equal(lnw_cancel_unique(sched, KEY, &keeping), LNW_ESTALE);
    assert_int_equal(lnw_find_unique(sched, KEY, &keeping, &found), LNW_ESTALE);
    expect_same(found, (lnw_timer){0});
    EXPECT("t:cancelled");
}

static const lnw_task merging = PROBE_TASK(.unique = LNW_UNIQUE_MERGE);

SCENARIO(a_waiting_merge_timer_refuses_twins_and_keeps_the_earliest_deadline, VIRTUAL)
{
    START();
    SCRIPT("tu", .task = &merging);
    lnw_timer timer = after(KEY, 't', LNW_MS(50));
    assert_int_equal(offer_timer(KEY, 'u', LNW_MS(20)), LNW_EEXIST);
    assert_int_equal(offer_timer(KEY, 'u', LNW_MS(30)), LNW_EEXIST);
    expect_same(probe('u')->timer, timer);
    advance(HOUR);
    EXPECT("t1 t:done");
    EXPECT_RUNS_AT_MS('t', 20);
}

SCENARIO(a_merge_timer_that_waits_for_its_key_has_not_started, WITH_THREADS)
{
    START();
    SCRIPT("tu", .task = &merging);
    fire_behind('a', 't');
    assert_int_equal(offer_timer(KEY, 'u', -HOUR), LNW_EEXIST);
    unblock('a');
    EXPECT("a:done t1 t:done");
}

SCENARIO(twins_during_a_merge_timers_run_bring_one_more_run, EVERY_MODE)
{
    START();
    SCRIPT("abcde", .task = &merging);
    SCRIPT("t", .task = &merging, .act = arm_five);
    after(KEY, 't', 0);
    EVENTUALLY("t1 t:done a1 a:done");
    for (int name = 'b'; name <= 'e'; name++)
        assert_int_equal(probe(name)->answer, LNW_EEXIST);
}

SCENARIO(a_merge_timer_that_would_run_again_gives_way_to_its_twin, EVERY_MODE)
{
    START();
    SCRIPT("abcde", .task = &merging);
    SCRIPT("t", .task = &merging, .act = arm_five);
    every(KEY, 't', 0, LNW_MS(1));
    EVENTUALLY("t1 t:replaced a1 a:done");
}

static lnw_status arm_many_twins(size_t thread)
{
    lnw_status status = LNW_OK;
    for (int i = 0; i < 2000 && status == LNW_OK; i++)
        status = offer_timer(KEY, (int)('a' + thread), HOUR);
    return status;
}

SCENARIO(racing_replacements_leave_exactly_one_timer, EVERY_MODE)
{
    START();
    SCRIPT("abcd", .task = &replacing);
    errands_start(arm_many_twins, 4);
    assert_ok(errands_finish());
    AWAIT(stats().replaced == 4 * 2000 - 1);
    assert_ok(lnw_cancel_unique(sched, KEY, &replacing));
}

int main(void)
{
    return scenarios_run();
}
