/* A flush waits for the jobs accepted before it, and for nothing else. */
#include "support/steps.h"

SCENARIO(a_flush_waits_for_earlier_jobs_and_their_retries_but_not_for_timers, EVERY_MODE)
{
    START();
    assert_ok(lnw_flush(sched, 0));
    after(KEY, 't', HOUR);
    SCRIPT("a", .results = {lnw_again(LNW_MS(5))});
    submit(KEY, "ab");
    flush();
    assert_string_equal(trace_read().text, "a1 a2 a:done b1 b:done ");
    assert_ok(lnw_flush(sched, 0));
}

SCENARIO(a_flush_times_out_no_sooner_than_asked_and_may_be_repeated, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    assert_int_equal(lnw_flush(sched, 0), LNW_ETIMEDOUT);
    lnw_ns start = lnw_now(sched);
    assert_int_equal(lnw_flush(sched, LNW_MS(5)), LNW_ETIMEDOUT);
    assert_true(lnw_now(sched) - start >= LNW_MS(5));
    complete('a', LNW_DONE);
    flush();
}

SCENARIO(a_flush_waits_until_the_release_has_returned, WITH_THREADS)
{
    START();
    SCRIPT("a", .release_blocks = true);
    submit(KEY, "a");
    EXPECT("a1 a:done");
    errand_start_blocked(flush_on_errand, 0);
    unblock('a');
    assert_ok(errands_finish());
}

SCENARIO(a_flush_does_not_wait_for_later_jobs_nor_count_them_as_earlier_ones, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    struct errand *flusher = errand_start_blocked(flush_on_errand, 0);
    SCRIPT("b", .results = {LNW_PENDING});
    submit(KEY, "b");
    submit(neighbour_of(KEY), "xxx");
    WAIT_UNTIL(probe('x')->releases == 3);
    assert_false(errand_returned(flusher));
    complete('a', LNW_DONE);
    assert_ok(errand_finish(flusher));
}

SCENARIO(overlapping_flushes_each_wait_for_their_own_jobs, WITH_THREADS)
{
    enum { FLUSHERS = 6 };
    struct errand *flushers[FLUSHERS];
    START();
    for (size_t i = 0; i < FLUSHERS; i++) {
        pend(i, (int)('a' + i));
        flushers[i] = errand_start_blocked(flush_on_errand, 0);
    }
    for (size_t i = 0; i < FLUSHERS; i++) {
        assert_false(errand_returned(flushers[i]));
        complete((int)('a' + i), LNW_DONE);
        assert_ok(errand_finish(flushers[i]));
    }
}

SCENARIO(a_flush_returns_though_the_scheduler_is_never_empty, EVERY_MODE)
{
    START();
    SCRIPT("a", .act = submit_itself);
    submit(KEY, "aa");
    flush();
    assert_true(probe('a')->releases >= 2);
}

SCENARIO(a_flush_is_not_held_up_by_a_later_job_that_blocks, WITH_THREADS)
{
    START(.workers = 1, .max_workers = 1);
    block(KEY, 'a');
    struct errand *flusher = errand_start_blocked(flush_on_errand, 0);
    SCRIPT("b", .blocks = true);
    submit(KEY, "b");
    unblock('a');
    assert_ok(errand_finish(flusher));
}

int main(void)
{
    return scenarios_run();
}
