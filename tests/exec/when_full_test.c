/* What a submit may do at max_jobs besides waiting: time out, run on the caller, drop the oldest.
 */
#include <unistd.h>

#include "support/steps.h"

SCENARIO(a_wait_for_room_can_time_out, WITH_THREADS)
{
    START(.max_jobs = 1, .full_timeout = LNW_MS(10));
    pend(KEY, 'a');
    lnw_ns start = monotonic_now();
    assert_int_equal(offer(KEY, 'b'), LNW_ETIMEDOUT);
    assert_true(monotonic_now() - start >= LNW_MS(10));
    complete('a', LNW_DONE);
    flush();
    assert_ok(try_offer(KEY, 'c'));
}

static void start_full_and_running_on_the_caller(void)
{
    START(.max_jobs = 1, .when_full = LNW_FULL_RUN_ON_CALLER);
    pend(KEY + 1, 'p');
}

SCENARIO(the_caller_runs_the_first_attempt_and_workers_do_the_rest, THREADED)
{
    start_full_and_running_on_the_caller();
    SCRIPT("a", .results = {lnw_again(0)});
    submit(KEY, "a");
    assert_true(probe('a')->runs >= 1);
    EXPECT("a1 a2 a:done");
    assert_int_equal(probe('a')->seen[0].thread, gettid());
    assert_int_not_equal(probe('a')->seen[1].thread, gettid());
    assert_int_not_equal(probe('a')->release_thread, gettid());
    assert_int_equal(stats().caller_runs, 1);
}

SCENARIO(the_caller_runs_an_unordered_job, THREADED)
{
    start_full_and_running_on_the_caller();
    assert_ok(OFFER('a', .unordered = true));
    EXPECT("a1 a:done");
    assert_int_equal(probe('a')->seen[0].thread, gettid());
    assert_int_not_equal(probe('a')->release_thread, gettid());
}

SCENARIO(a_run_on_the_caller_can_finish_elsewhere, THREADED)
{
    start_full_and_running_on_the_caller();
    pend(KEY, 'a');
    complete('a', LNW_FAILED);
    EXPECT("a:failed");
}

SCENARIO(with_room_the_caller_runs_nothing, THREADED)
{
    START(.when_full = LNW_FULL_RUN_ON_CALLER);
    submit(KEY, "a");
    flush();
    assert_int_not_equal(probe('a')->seen[0].thread, gettid());
}

SCENARIO(the_caller_waits_where_it_would_overtake_its_key, THREADED)
{
    START(.max_jobs = 1, .when_full = LNW_FULL_RUN_ON_CALLER);
    pend(KEY, 'a');
    struct errand *submitter = errand_start_blocked(offer_on_errand, 'b');
    EXPECT("");
    complete('a', LNW_DONE);
    assert_ok(errand_finish(submitter));
    EXPECT("a:done b1 b:done");
}

SCENARIO(the_caller_waits_where_it_would_overtake_a_job_still_on_the_stripe, THREADED)
{
    START(.workers = 1, .max_workers = 1, .max_jobs = 2, .when_full = LNW_FULL_RUN_ON_CALLER);
    block(KEY + 1, 'g');
    submit(KEY, "a");
    errand_start_blocked(offer_on_errand, 'b');
    EXPECT("");
    unblock('g');
    EXPECT("g:done a1 a:done b1 b:done");
}

SCENARIO(the_caller_waits_where_it_would_overlap_its_keys_timer, THREADED)
{
    start_full_and_running_on_the_caller();
    block_timer(KEY, 't', HOUR);
    errand_start_blocked(offer_on_errand, 'a');
    EXPECT("");
    unblock('t');
    complete('p', LNW_DONE);
    AWAIT(probe('a')->releases);
}

SCENARIO(the_keys_timers_and_jobs_wait_for_a_run_on_the_caller, THREADED)
{
    start_full_and_running_on_the_caller();
    SCRIPT("a", .blocks = true);
    errand_start(offer_on_errand, 'a');
    EXPECT("a1");
    TUNE(max_jobs, 10);
    submit(KEY, "b");
    after(KEY, 't', 0);
    sleep_for(LNW_MS(10));
    EXPECT("");
    unblock('a');
    AWAIT(probe('b')->releases && probe('t')->releases);
}

static lnw_next submit_and_flush(const lnw_call *call, struct probe *self)
{
    (void)offer(call->key + 2, 'c'); /* the first follow-up always has room */
    self->answer = offer(call->key + 2, 'b');
    probe('b')->answer = lnw_flush(sched, 0);
    return LNW_DONE;
}

SCENARIO(a_run_on_the_caller_is_a_callback_like_any_other, THREADED)
{
    start_full_and_running_on_the_caller();
    SCRIPT("a", .act = submit_and_flush);
    submit(KEY, "a");
    assert_int_equal(probe('a')->answer, LNW_EFULL);
    assert_int_equal(probe('b')->answer, LNW_EDEADLK);
}

SCENARIO(try_submit_refuses_under_every_policy, THREADED | WITHOUT_THREADS)
{
    START(.max_jobs = 1, .when_full = LNW_FULL_DROP_OLDEST);
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "a");
    assert_int_equal(try_offer(1, 'b'), LNW_EFULL);
    TUNE(when_full, LNW_FULL_RUN_ON_CALLER);
    assert_int_equal(try_offer(1, 'b'), LNW_EFULL);
    EXPECT("");
}

SCENARIO(without_threads_the_caller_runs_nothing, WITHOUT_THREADS)
{
    start_full_and_running_on_the_caller();
    assert_int_equal(offer(KEY, 'a'), LNW_EFULL);
}

SCENARIO(the_oldest_job_that_has_not_started_is_dropped, EVERY_MODE)
{
    START(.max_jobs = 3, .when_full = LNW_FULL_DROP_OLDEST);
    pend(KEY, 'p');
    submit(KEY, "abcd");
    complete('p', LNW_DONE);
    flush();
    assert_int_equal(probe('a')->end.why, LNW_END_DROPPED);
    assert_int_equal(probe('b')->end.why, LNW_END_DROPPED);
    assert_int_equal(probe('a')->runs + probe('b')->runs, 0);
    assert_int_equal(probe('c')->runs + probe('d')->runs, 2);
    assert_int_equal(stats().dropped, 2);
}

SCENARIO(the_oldest_is_dropped_whatever_its_stripe, WITH_THREADS)
{
    START(.max_jobs = 2, .when_full = LNW_FULL_DROP_OLDEST);
    lnw_key other = stranger_to(KEY);
    assert_ok(lnw_pause(sched, KEY));
    assert_ok(lnw_pause(sched, other));
    submit(other, "a");
    submit(KEY, "bc");
    EXPECT("a:dropped");
    submit(other, "d");
    EXPECT("b:dropped");
}

SCENARIO(a_dropped_unique_job_makes_way_for_its_twin, EVERY_MODE)
{
    START(.max_jobs = 1, .when_full = LNW_FULL_DROP_OLDEST);
    SCRIPT("ac", .task = &keeping);
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "a");
    assert_int_equal(offer(KEY, 'c'), LNW_EEXIST);
    EXPECT("");
    submit(KEY, "b");
    EXPECT("a:dropped");
    submit(KEY, "c");
    EXPECT("b:dropped");
}

SCENARIO(with_nothing_to_drop_a_submit_waits, WITH_THREADS)
{
    START(.max_jobs = 2);
    pend(KEY, 'p');
    submit(KEY, "a");
    TUNE(when_full, LNW_FULL_DROP_OLDEST);
    errand_start_blocked(offer_on_errand, 'b');
    complete('p', LNW_DONE);
    EXPECT("p:done a1 a:done b1 b:done");
}

static lnw_status flood(size_t thread)
{
    lnw_status status = LNW_OK;
    for (size_t i = 0; i < 2000 && status == LNW_OK; i++)
        status = offer_to_ledger(thread * 8 + i % 8, &ledger_task);
    return status;
}

SCENARIO(a_flood_keeps_every_keys_order_under_each_policy, THREADED)
{
    START(.max_jobs = 16, .when_full = LNW_FULL_RUN_ON_CALLER);
    errands_start(flood, 4);
    assert_ok(errands_finish());
    expect_ledger_runs(8000);
    TUNE(when_full, LNW_FULL_DROP_OLDEST);
    errands_start(flood, 4);
    assert_ok(errands_finish());
    flush();
    assert_int_equal(ledger_totals().runs + stats().dropped, 16000);
}

int main(void)
{
    return scenarios_run();
}
