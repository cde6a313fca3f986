/* Timeouts, the interrupt hook, and how a run that was told to give up ends. */
#include <string.h>
#include <sys/prctl.h>

#include "support/steps.h"

/* Probe i stands for the hook, which traces "a!" for probe a. It may block, and then gives the
 * attempt a failure if `mends` is set. */
static atomic_bool mends;
static atomic_bool ran_on_timer_thread;

static void note_interrupt(void *arg)
{
    int name = 'a' + (int)((struct probe *)arg - probe('a'));
    char thread[16] = "";
    (void)prctl(PR_GET_NAME, thread);
    if (strstr(thread, "timer"))
        ran_on_timer_thread = true;
    /* A timeout may come before the run has taken its ticket. */
    WAIT_UNTIL(probe('a')->runs + probe('b')->runs > probe('i')->runs);
    probe('i')->runs++;
    trace_note((char[]){(char)name, '!', '\0'});
    if (mends) {
        (void)lnw_complete(sched, probe_ticket(name), LNW_FAILED);
        unblock(name);
    }
    if (probe('i')->script.blocks)
        gate_pass(&probe('i')->gate);
}

#define INTERRUPTIBLE(...) PROBE_TASK(.interrupt = note_interrupt, __VA_ARGS__)
static const lnw_task patient = INTERRUPTIBLE(.timeout = HOUR, .retry = {.attempts = 3});
static const lnw_task hasty = INTERRUPTIBLE(.timeout = LNW_MS(10), .retry = {.attempts = 2});
static const lnw_task newest = INTERRUPTIBLE(.unique = LNW_UNIQUE_REPLACE);

static void start_with(const lnw_task *task, bool hook_mends)
{
    START();
    mends = hook_mends;
    SCRIPT("ab", .task = task);
}

static lnw_next fail_if_interrupted(const lnw_call *call, struct probe *self)
{
    self->answer = lnw_interrupted(call);
    return self->answer ? LNW_FAILED : LNW_DONE;
}

SCENARIO(each_pending_attempt_has_its_own_timeout_and_fails_as_usual, EVERY_MODE)
{
    start_with(&hasty, true);
    SCRIPT("a", .task = &hasty, .results = {LNW_PENDING, LNW_PENDING});
    lnw_ns start = lnw_now(sched);
    submit(KEY, "ac");
    flush();
    assert_int_equal(probe('i')->runs, 2);
    assert_int_equal(probe('a')->end.why, LNW_END_FAILED);
    assert_true(probe('c')->seen[0].at - start >= 2 * hasty.timeout);
}

SCENARIO(a_virtual_wait_moves_the_clock_to_the_timeout, VIRTUAL)
{
    start_with(&patient, true);
    pend(KEY, 'a');
    advance(HOUR - 1);
    EXPECT("");
    flush();
    EXPECT("a! a2 a:done");
    assert_in_range(lnw_now(sched), HOUR, HOUR + LNW_MS(1));
}

SCENARIO(the_hook_is_called_once_and_the_attempt_ends_only_by_its_result, VIRTUAL)
{
    start_with(&hasty, false);
    pend(KEY, 'a');
    advance(HOUR);
    EXPECT("a!");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    EXPECT("");
    complete('a', LNW_DONE);
    EXPECT("a:done");
}

SCENARIO(an_attempt_that_ends_in_time_is_not_interrupted, VIRTUAL)
{
    start_with(&hasty, false);
    pend(KEY, 'a');
    advance(LNW_MS(9));
    complete('a', lnw_again(HOUR));
    advance(2 * HOUR);
    EXPECT("a2 a:done");
}

SCENARIO(a_blocked_run_is_interrupted_though_it_holds_the_only_worker, WITH_THREADS)
{
    static const lnw_task once = INTERRUPTIBLE(.timeout = LNW_MS(50));
    START(.workers = 1, .max_workers = 1);
    mends = true;
    SCRIPT("a", .task = &once, .blocks = true, .act = fail_if_interrupted);
    submit(KEY, "a");
    AWAIT(probe('a')->releases);
    assert_int_equal(probe('a')->end.why, LNW_END_FAILED);
    assert_int_equal(probe('i')->runs, 1);
    assert_false(ran_on_timer_thread);
}

static lnw_next wait_until_interrupted(const lnw_call *call, struct probe *self)
{
    (void)self;
    WAIT_UNTIL(lnw_interrupted(call));
    return LNW_FAILED;
}

SCENARIO(a_timeout_needs_no_hook, REAL_TIME)
{
    static const lnw_task polled = PROBE_TASK(.timeout = LNW_MS(5), .retry = {.attempts = 2});
    START();
    SCRIPT("a", .task = &polled, .act = wait_until_interrupted);
    submit(KEY, "a");
    EVENTUALLY("a1 a2 a:failed");
}

SCENARIO(neither_the_next_attempt_nor_the_release_begins_during_the_hook, WITH_THREADS)
{
    start_with(&hasty, true);
    SCRIPT("i", .blocks = true);
    SCRIPT("a", .task = &hasty, .results = {LNW_PENDING});
    submit(KEY, "a");
    AWAIT(probe('i')->runs);
    sleep_for(LNW_MS(5));
    assert_int_equal(probe('a')->runs, 1);
    assert_ok(lnw_cancel_jobs(sched, KEY));
    sleep_for(LNW_MS(5));
    assert_int_equal(probe('a')->releases, 0);
    unblock('i');
    AWAIT(probe('a')->releases);
}

SCENARIO(a_run_that_is_done_is_not_released_during_the_hook, WITH_THREADS)
{
    start_with(&patient, true);
    SCRIPT("i", .blocks = true);
    block(KEY, 'a');
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a!");
    unblock('i');
    EXPECT("a:done");
}

SCENARIO(a_hook_that_blocks_delays_no_timer_of_its_key_and_no_other_hook, THREADED)
{
    start_with(&patient, false);
    SCRIPT("i", .blocks = true);
    pend(KEY, 'a');
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a!");
    after(KEY, 't', 0);
    EXPECT("t1 t:done");
    pend(1, 'b');
    assert_ok(lnw_cancel_jobs(sched, 1));
    EXPECT("b!");
}

SCENARIO(a_cancel_interrupts_only_the_attempt_in_progress, EVERY_MODE)
{
    start_with(&patient, true);
    pend(KEY, 'a');
    submit(KEY, "b");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a! a:cancelled b:cancelled");
}

SCENARIO(a_job_that_waits_to_retry_is_not_interrupted, EVERY_MODE)
{
    start_with(&patient, true);
    retry_later(KEY, 'a');
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a:cancelled");
}

static void note_last(void *unused)
{
    (void)unused;
    trace_note("last");
}

SCENARIO(a_close_interrupts, EVERY_MODE)
{
    start_with(&patient, true);
    pend(KEY, 'a');
    assert_ok(lnw_close_key(sched, KEY, note_last, NULL));
    EXPECT("a! a:cancelled last");
}

SCENARIO(a_replacement_interrupts, EVERY_MODE)
{
    start_with(&newest, true);
    pend(KEY, 'a');
    submit(KEY, "b");
    EXPECT("a! a:replaced b1 b:done");
}

SCENARIO(a_replacement_interrupts_a_blocked_run, WITH_THREADS)
{
    START(.workers = 1, .max_workers = 1);
    mends = true;
    SCRIPT("ab", .task = &newest, .act = fail_if_interrupted);
    block(KEY, 'a');
    submit(KEY, "b");
    EXPECT("a! a:replaced b1 b:done");
}

SCENARIO(cancelling_its_group_interrupts_an_unordered_job, EVERY_MODE)
{
    start_with(&patient, true);
    lnw_group *group;
    assert_ok(lnw_group_create(sched, &group));
    SCRIPT("a", .task = &patient, .results = {LNW_PENDING});
    assert_ok(OFFER('a', .unordered = true, .group = group));
    EXPECT("a1");
    assert_ok(lnw_group_cancel(group));
    lnw_group_destroy(group);
    EXPECT("a! a:cancelled");
}

SCENARIO(a_discard_interrupts_and_a_drain_does_not, EVERY_MODE)
{
    start_with(&patient, true);
    pend(KEY, 'a');
    submit(KEY, "b");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    EXPECT("");
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    EXPECT("a! a:shutdown b:shutdown");
}

SCENARIO(timeouts_still_come_during_a_destroy, EVERY_MODE)
{
    static const lnw_task twice = INTERRUPTIBLE(.timeout = LNW_MS(5), .retry = {.attempts = 2});
    START();
    mends = true;
    SCRIPT("a", .task = &twice, .results = {LNW_PENDING, LNW_PENDING});
    submit(KEY, "a");
    scenario_destroy();
    assert_int_equal(probe('a')->end.why, LNW_END_FAILED);
    assert_int_equal(probe('i')->runs, 2);
}

SCENARIO(a_shutdown_that_runs_out_of_grace_interrupts_what_is_left, EVERY_MODE)
{
    start_with(&patient, true);
    pend(KEY, 'a');
    assert_int_equal(lnw_shutdown(sched, LNW_MS(5)), LNW_ETIMEDOUT);
    scenario_destroy();
    EXPECT("a! a:shutdown");
}

SCENARIO(a_run_that_was_told_of_a_cancel_and_fails_ends_as_cancelled, WITH_THREADS)
{
    START();
    SCRIPT("a", .act = fail_if_interrupted);
    block(KEY, 'a');
    assert_ok(lnw_cancel_jobs(sched, KEY));
    unblock('a');
    EXPECT("a:cancelled");
}

SCENARIO(a_run_that_was_told_of_a_drain_is_handed_back_with_its_keys_later_jobs, EVERY_MODE)
{
    START();
    pend(KEY, 'p');
    pend(1, 'q');
    SCRIPT("a", .task = &thrice, .act = fail_if_interrupted);
    submit(KEY, "abc");
    submit(1, "d");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    complete('p', LNW_DONE);
    EXPECT("p:done a1 a:shutdown b:shutdown c:shutdown");
    complete('q', LNW_DONE);
    EXPECT("q:done d1 d:done");
}

SCENARIO(a_run_that_was_not_told_of_a_drain_fails_as_usual, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    submit(KEY, "b");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    complete('a', LNW_FAILED);
    EXPECT("a:failed b1 b:done");
}

SCENARIO(the_timeout_starts_with_the_attempt_and_not_with_a_wait_for_a_limit, VIRTUAL)
{
    static const lnw_task narrow = INTERRUPTIBLE(.timeout = LNW_MS(10), .limit.running = 1);
    START();
    mends = true;
    SCRIPT("ab", .task = &narrow, .results = {LNW_PENDING});
    submit(1, "a");
    submit(2, "b");
    advance(LNW_MS(19));
    EXPECT_RUNS_AT_MS('b', 10);
    assert_int_equal(probe('i')->runs, 1);
    advance(LNW_MS(1));
    assert_int_equal(probe('b')->releases, 1);
}

SCENARIO(a_negative_timeout_is_invalid, VIRTUAL)
{
    static const lnw_task backward = PROBE_TASK(.timeout = -1);
    start_with(&backward, false);
    assert_int_equal(offer(KEY, 'a'), LNW_EINVAL);
}

SCENARIO(a_run_on_the_caller_is_interrupted_too, THREADED)
{
    static const lnw_task once = INTERRUPTIBLE(.timeout = LNW_MS(5));
    START(.max_jobs = 1, .when_full = LNW_FULL_RUN_ON_CALLER);
    mends = true;
    pend(1, 'p');
    SCRIPT("a", .task = &once, .blocks = true, .act = fail_if_interrupted);
    submit(KEY, "a");
    assert_int_equal(stats().caller_runs, 1);
    AWAIT(probe('a')->releases);
    assert_int_equal(probe('a')->end.why, LNW_END_FAILED);
}

int main(void)
{
    return scenarios_run();
}
