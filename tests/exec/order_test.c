/* A key's callbacks: one at a time, in order, and each piece of work released exactly once. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/steps.h"

SCENARIO(jobs_run_in_order_and_each_is_released_before_the_next, EVERY_MODE)
{
    START();
    submit(KEY, "abc");
    EXPECT("a1 a:done b1 b:done c1 c:done");
}

SCENARIO(callbacks_are_told_their_key_whatever_its_value, EVERY_MODE)
{
    static const lnw_key keys[] = {0, 1, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX};
    START();
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        probes_clear();
        pend(keys[i], 'a');
        submit(keys[i], "b");
        complete('a', LNW_DONE);
        EXPECT("a:done b1 b:done");
        flush();
        assert_ptr_equal(probe('b')->seen[0].call.sched, sched);
        assert_int_equal(probe('b')->seen[0].call.key, keys[i]);
        assert_int_equal(probe('b')->end.key, keys[i]);
        assert_int_equal(probe('b')->end.attempts, 1);
    }
}

SCENARIO(a_task_needs_no_release, EVERY_MODE)
{
    static const lnw_task bare = {.run = probe_run};
    START();
    assert_ok(lnw_submit(sched, KEY, &bare, probe('a')));
    EXPECT("a1");
    assert_ok(lnw_after(sched, KEY, &bare, probe('b'), 0, NULL));
    EXPECT("b1");
    AWAIT(stats().jobs + stats().timers == 0);
}

SCENARIO(nothing_runs_inside_a_submit_cancel_completion_or_stop, WITHOUT_THREADS)
{
    START();
    pend(1, 'a');
    complete('a', LNW_DONE);
    submit(2, "b");
    assert_ok(lnw_cancel_jobs(sched, 2));
    assert_ok(lnw_cancel(sched, after(3, 'c', HOUR)));
    after(4, 'd', -1);
    submit(5, "e");
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    assert_string_equal(trace_read().text, "");
}

SCENARIO(releases_run_on_workers_not_on_the_thread_that_ended_the_work, WITH_THREADS)
{
    START();
    pend(1, 'a');
    complete('a', LNW_DONE);
    EXPECT("a:done");
    assert_ok(lnw_cancel_wait(sched, after(2, 'b', HOUR)));
    after(3, 'c', HOUR);
    scenario_destroy();
    for (int name = 'a'; name <= 'c'; name++)
        assert_int_not_equal(probe(name)->release_thread, gettid());
}

SCENARIO(the_next_job_waits_for_a_slow_release, WITH_THREADS)
{
    START();
    SCRIPT("a", .release_blocks = true);
    submit(KEY, "ab");
    EXPECT("a1 a:done");
    sleep_for(LNW_MS(10));
    EXPECT("");
    unblock('a');
    EXPECT("b1 b:done");
}

SCENARIO(a_timer_and_its_release_wait_for_the_keys_running_job, WITH_THREADS)
{
    START();
    block(KEY, 'a');
    after(KEY, 't', 0);
    assert_ok(lnw_cancel(sched, after(KEY, 'u', HOUR)));
    sleep_for(LNW_MS(120));
    EXPECT("");
    unblock('a');
    AWAIT(probe('t')->releases && probe('u')->releases);
}

SCENARIO(a_job_waits_for_the_keys_running_timer, WITH_THREADS)
{
    START();
    block_timer(KEY, 't', HOUR);
    submit(KEY, "a");
    sleep_for(LNW_MS(10));
    EXPECT("");
    unblock('t');
    EXPECT("a1 a:done");
}

SCENARIO(two_conversations_each_keep_their_order_and_run_side_by_side, WITH_THREADS)
{
    START(.workers = 4);
    lnw_key other = stranger_to(KEY);
    block(KEY, 'a');
    block(other, 'x');
    submit(KEY, "bc");
    submit(other, "y");
    unblock('x');
    EXPECT("x:done y1 y:done");
    unblock('a');
    EXPECT("a:done b1 b:done c1 c:done");
}

enum { THREADS = 4, TURNS = 2000 };
static atomic_size_t turn;

static lnw_status submit_in_turn(size_t thread)
{
    lnw_status status = LNW_OK;
    for (size_t mine = thread; mine < TURNS / 10; mine += THREADS) {
        WAIT_UNTIL(turn == mine);
        status = status ? status : offer_to_ledger(KEY, &ledger_task);
        turn++;
    }
    return status;
}

SCENARIO(submits_that_follow_each_other_on_different_threads_keep_that_order, EVERY_MODE)
{
    START();
    turn = 0;
    errands_start(submit_in_turn, THREADS);
    assert_ok(errands_finish());
    expect_ledger_runs(TURNS / 10);
}

static lnw_status submit_to_own_keys(size_t thread)
{
    lnw_status status = LNW_OK;
    for (size_t i = 0; i < TURNS && status == LNW_OK; i++)
        status = offer_to_ledger(i % 16 * THREADS + thread, &ledger_task);
    return status;
}

SCENARIO(many_submitters_keep_every_keys_order, EVERY_MODE)
{
    START();
    errands_start(submit_to_own_keys, THREADS);
    assert_ok(errands_finish());
    expect_ledger_runs((size_t)THREADS * TURNS);
}

/* Plain memory: ThreadSanitizer reports it if one callback does not see the one before. */
static unsigned shared_count;

static lnw_next count_run(const lnw_call *call, void *arg)
{
    (void)arg;
    unsigned before = shared_count;
    if (before % 64 == 0)
        sleep_for(LNW_MS(1));
    shared_count = before + 1;
    return call->attempt == 1 ? lnw_again(0) : LNW_DONE;
}

static void count_release(const lnw_end *end, void *arg)
{
    (void)end;
    free(arg);
    shared_count++;
}

SCENARIO(jobs_timers_and_releases_of_a_key_see_what_the_one_before_wrote, WITH_THREADS)
{
    static const lnw_task counting = {.run = count_run, .release = count_release};
    START(.workers = 4, .tick = LNW_US(10));
    shared_count = 0;
    for (int i = 0; i < 100; i++) {
        assert_ok(lnw_submit(sched, KEY, &counting, malloc(1)));
        assert_ok(lnw_after(sched, KEY, &counting, malloc(1), LNW_US(100) * i, NULL));
    }
    AWAIT(stats().jobs + stats().timers == 0);
    scenario_destroy();
    assert_int_equal(shared_count, 200 * 3);
}

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    return LNW_DONE;
}

SCENARIO(a_release_may_free_the_description_that_its_job_was_submitted_with, WITH_THREADS)
{
    static const lnw_task freeing = {.run = do_nothing, .release = count_release};
    START();
    shared_count = 0;
    for (int i = 0; i < TURNS; i++) {
        lnw_job *job = malloc(sizeof *job);
        assert_non_null(job);
        *job = (lnw_job){.key = KEY, .task = &freeing, .arg = job};
        assert_ok(lnw_submit_job(sched, job));
    }
    flush();
    assert_int_equal(shared_count, TURNS);
}

/* The pauses sweep across the moment at which the worker goes to sleep. */
SCENARIO(a_job_submitted_as_the_worker_runs_dry_is_not_stranded, WITH_THREADS)
{
    START(.workers = 1);
    lnw_ns give_up = monotonic_now() + LNW_MS(200);
    for (unsigned round = 1; round <= TURNS && monotonic_now() < give_up; round++) {
        submit(KEY, "a");
        for (lnw_ns start = monotonic_now(); probe('a')->releases < round; sched_yield())
            assert_true(monotonic_now() - start < HANG);
        spin_for((lnw_ns)(round % 256) * 400);
    }
}

int main(void)
{
    return scenarios_run();
}
