/* Stop, join and destroy: every piece of work is refused, run or handed back. */
#include <sched.h>

#include "support/process.h"
#include "support/steps.h"

static void stop(lnw_stop_mode mode)
{
    assert_ok(lnw_stop(sched, mode));
}

SCENARIO(a_stop_may_be_repeated_and_refuses_all_new_work, EVERY_MODE)
{
    START();
    lnw_timer timer = after(KEY, 't', HOUR);
    stop(LNW_DRAIN);
    stop(LNW_DRAIN);
    assert_int_equal(offer(KEY, 'a'), LNW_ESTOPPED);
    assert_int_equal(try_offer(KEY, 'a'), LNW_ESTOPPED);
    assert_int_equal(OFFER('a', .urgent = true, .unordered = true), LNW_ESTOPPED);
    assert_int_equal(offer_timer(KEY, 't', 0), LNW_ESTOPPED);
    assert_memory_equal(&probe('t')->timer, &(lnw_timer){0}, sizeof timer);
    assert_int_equal(lnw_reset(sched, timer, 0), LNW_ESTALE);
    assert_int_equal(lnw_cancel(sched, timer), LNW_ESTALE);
    EXPECT("t:shutdown");
}

SCENARIO(a_stop_refuses_blocked_submitters_and_destroy_may_follow_at_once, WITH_THREADS)
{
    enum { SUBMITTERS = 4 };
    struct errand *submitters[SUBMITTERS];
    START(.max_jobs = 1);
    retry_later(KEY, 'a');
    for (size_t i = 0; i < SUBMITTERS; i++)
        submitters[i] = errand_start_blocked(offer_on_errand, 'b');
    stop(LNW_DISCARD);
    scenario_destroy();
    for (size_t i = 0; i < SUBMITTERS; i++)
        assert_int_equal(errand_finish(submitters[i]), LNW_ESTOPPED);
}

enum { PLAIN_JOBS = 1000, LAST_TO_RUN = 457 };

static lnw_next count_and_discard_halfway(const lnw_call *call, void *runs)
{
    if (++*(atomic_uint *)runs == LAST_TO_RUN)
        lnw_stop(call->sched, LNW_DISCARD);
    return LNW_DONE;
}

SCENARIO(a_discard_from_one_of_many_quick_jobs_lets_no_other_start, WITHOUT_THREADS)
{
    static const lnw_task task = {.run = count_and_discard_halfway};
    atomic_uint runs = 0;
    START();
    for (lnw_key key = 0; key < PLAIN_JOBS; key++)
        assert_ok(lnw_submit(sched, key, &task, &runs));
    AWAIT(stats().jobs == 0);
    assert_int_equal(runs, LAST_TO_RUN);
}

SCENARIO(timers_that_are_due_or_parked_end_as_shutdown_without_a_run, WITHOUT_THREADS)
{
    START();
    after(KEY, 'a', -1);
    after(KEY, 'b', LNW_NEVER);
    every(KEY, 'c', 0, 1);
    stop(LNW_DRAIN);
    assert_ok(lnw_join(sched, HANG));
    assert_int_equal(stats().shut_down, 3);
    assert_int_equal(probe('a')->runs + probe('c')->runs, 0);
}

SCENARIO(a_timer_that_has_fired_into_a_blocked_key_runs_while_a_job_is_live, WITH_THREADS)
{
    START();
    pend(1, 'p');
    fire_behind('a', 't');
    stop(LNW_DRAIN);
    unblock('a');
    EXPECT("a:done t1 t:done");
}

SCENARIO(a_timer_that_has_fired_into_a_blocked_key_ends_as_shutdown_if_none_is, WITH_THREADS)
{
    START();
    block_timer(KEY, 'a', 0);
    after(KEY, 't', 0);
    sleep_for(LNW_MS(5));
    stop(LNW_DRAIN);
    unblock('a');
    assert_ok(lnw_join(sched, HANG));
    assert_int_equal(probe('t')->runs, 0);
    assert_int_equal(probe('t')->end.why, LNW_END_SHUTDOWN);
}

SCENARIO(a_periodic_timer_that_is_running_at_the_stop_ends_as_shutdown, WITH_THREADS)
{
    START();
    block_timer(KEY, 't', LNW_MS(1));
    stop(LNW_DRAIN);
    assert_int_equal(lnw_join(sched, LNW_MS(2)), LNW_ETIMEDOUT);
    unblock('t');
    EXPECT("t:shutdown");
}

SCENARIO(a_drain_runs_every_job_to_its_end_retries_included, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .results = {LNW_FAILED, LNW_FAILED});
    submit(KEY, "ab");
    stop(LNW_DRAIN);
    assert_ok(lnw_join(sched, LNW_NEVER));
    assert_string_equal(trace_read().text, "a1 a2 a3 a:done b1 b:done ");
    assert_true(probe('a')->seen[2].at - probe('a')->seen[0].at >= LNW_MS(30));
}

SCENARIO(a_discard_after_a_timed_out_drain_hands_jobs_back_in_order, EVERY_MODE)
{
    START();
    retry_later(KEY, 'a');
    submit(KEY, "bc");
    stop(LNW_DRAIN);
    assert_int_equal(lnw_join(sched, 0), LNW_ETIMEDOUT);
    assert_int_equal(lnw_join(sched, LNW_MS(2)), LNW_ETIMEDOUT);
    stop(LNW_DISCARD);
    assert_ok(lnw_join(sched, HANG));
    assert_ok(lnw_join(sched, 0));
    EXPECT("a:shutdown b:shutdown c:shutdown");
    assert_int_equal(probe('a')->end.attempts, 1);
    assert_int_equal(probe('b')->end.attempts, 0);
}

SCENARIO(a_pending_job_outlasts_a_discard_which_is_never_undone, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    submit(KEY, "b");
    stop(LNW_DISCARD);
    stop(LNW_DRAIN);
    assert_int_equal(lnw_join(sched, LNW_MS(2)), LNW_ETIMEDOUT);
    EXPECT("");
    complete('a', LNW_FAILED);
    EXPECT("a:failed b:shutdown");
}

SCENARIO(an_attempt_in_progress_at_a_discard_stands_unless_it_asks_for_a_retry, THREADED)
{
    START();
    SCRIPT("x", .task = &thrice, .results = {LNW_FAILED});
    block(1, 'a');
    block(2, 'x');
    pend(3, 'p');
    submit(1, "b");
    submit(2, "y");
    stop(LNW_DISCARD);
    EXPECT("");
    unblock('a');
    EXPECT("a:done b:shutdown");
    unblock('x');
    EXPECT("x:shutdown y:shutdown");
    complete('p', lnw_again(0));
    EXPECT("p:shutdown");
}

SCENARIO(a_join_before_the_stop_waits_for_one, EVERY_MODE)
{
    START();
    assert_int_equal(lnw_join(sched, 0), LNW_ETIMEDOUT);
    struct errand *joiner = errand_start_blocked(join_on_errand, 0);
    stop(LNW_DRAIN);
    assert_ok(errand_finish(joiner));
}

SCENARIO(a_join_waits_until_the_last_release_has_returned, WITH_THREADS)
{
    START();
    SCRIPT("t", .release_blocks = true);
    after(KEY, 't', HOUR);
    stop(LNW_DRAIN);
    EXPECT("t:shutdown");
    struct errand *joiner = errand_start_blocked(join_on_errand, 0);
    unblock('t');
    assert_ok(errand_finish(joiner));
}

SCENARIO(destroy_drains_unless_already_stopped, EVERY_MODE)
{
    START();
    SCRIPT("a", .results = {lnw_again(LNW_MS(2))});
    submit(KEY, "ab");
    scenario_destroy();
    EXPECT("a1 a2 a:done b1 b:done");
    START();
    retry_later(KEY, 'c');
    stop(LNW_DISCARD);
    scenario_destroy();
    EXPECT("c:shutdown");
}

static lnw_status complete_after(size_t microseconds)
{
    lnw_sched *own = sched;
    gate_pass(&probe('z')->gate);
    sleep_for(LNW_US((lnw_ns)microseconds));
    return lnw_complete(own, probe_ticket('a'), LNW_DONE);
}

SCENARIO(destroy_waits_for_a_completion_and_is_safe_against_its_tail, EVERY_MODE)
{
    for (size_t round = 0; round < 20; round++) {
        probes_clear();
        START();
        pend(KEY, 'a');
        errand_start(complete_after, round * 20);
        gate_await(&probe('z')->gate, 1);
        unblock('z');
        scenario_destroy();
        assert_int_equal(probe('a')->releases, 1);
        assert_ok(errands_finish());
    }
}

static lnw_status submit_or_arm(size_t round)
{
    return round % 2 ? offer(KEY, 'a') : offer_timer(KEY, 'a', 0);
}

SCENARIO(destroy_is_safe_against_the_tail_of_a_submit_or_arm_whose_work_has_run, WITH_THREADS)
{
    for (size_t round = 0; round < 20; round++) {
        START(.tick = LNW_US(10));
        errand_start(submit_or_arm, round);
        WAIT_UNTIL(probe('a')->runs > round);
        scenario_destroy();
        assert_ok(errands_finish());
    }
}

static lnw_status offer_until_stopped(size_t key)
{
    lnw_status status = LNW_OK;
    for (; status == LNW_OK || status == LNW_EFULL; sched_yield())
        status = key % 2 ? offer_to_ledger(key, &ledger_task)
                         : offer_timer(key, (int)('a' + key), (lnw_ns)key * LNW_US(50));
    return status == LNW_ESTOPPED ? LNW_OK : status;
}

SCENARIO(work_that_races_a_stop_is_refused_run_or_handed_back, WITH_THREADS)
{
    for (uint64_t round = 0; round < 6; round++) {
        START(.max_jobs = 8, .max_timers = 1000);
        errands_start(offer_until_stopped, 4);
        AWAIT(stats().accepted > round * 20);
        stop(round % 2 ? LNW_DRAIN : LNW_DISCARD);
        assert_ok(lnw_join(sched, HANG));
        lnw_stats joined = stats();
        assert_ok(errands_finish());
        assert_int_equal(joined.completed + joined.shut_down, stats().accepted);
        scenario_destroy();
    }
}

static lnw_status stop_and_join(size_t thread)
{
    gate_pass(&probe('z')->gate);
    lnw_status status = lnw_stop(sched, thread % 2 ? LNW_DRAIN : LNW_DISCARD);
    return status == LNW_OK ? lnw_join(sched, HANG) : status;
}

SCENARIO(eight_threads_stop_and_join_at_once, WITH_THREADS)
{
    START();
    errands_start(stop_and_join, 8);
    gate_await(&probe('z')->gate, 8);
    fill_ledger(&ledger_task, 100, 20);
    unblock('z');
    assert_ok(errands_finish());
    assert_int_equal(ledger_totals().releases, 2000);
}

SCENARIO(create_and_destroy_in_a_loop_leave_no_thread_behind, WITH_THREADS)
{
    size_t threads = 0;
    for (int round = 0; round < 30; round++) {
        START();
        submit(KEY, "a");
        scenario_destroy();
        /* A sanitizer starts a thread of its own with the first of ours. */
        threads = threads ? threads : process_threads();
    }
    WAIT_UNTIL(process_threads() <= threads);
    WAIT_UNTIL(process_census("lnw").threads == 0);
}

int main(void)
{
    return scenarios_run();
}
