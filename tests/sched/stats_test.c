/* Each statistic counts what its name says. */
#include "support/steps.h"

SCENARIO(jobs_are_counted_while_live_and_while_queued, EVERY_MODE)
{
    START();
    pend(KEY, 'p');
    submit(KEY, "ab");
    EXPECT("");
    assert_int_equal(stats().jobs, 3);
    assert_int_equal(stats().queued, 2);
    assert_int_equal(stats().lanes, 1);
    uint64_t depth;
    for (unsigned stripe = 0; stripe < stats().stripes; stripe++) {
        assert_ok(lnw_stripe_depth(sched, stripe, &depth));
        assert_int_equal(depth, (int)stripe == lnw_stripe_of(sched, KEY) ? 2 : 0);
    }
    assert_int_equal(lnw_stripe_depth(sched, stats().stripes, &depth), LNW_EINVAL);
    complete('p', LNW_DONE);
    flush();
    assert_int_equal(stats().jobs + stats().queued, 0);
    AWAIT(stats().lanes == 0);
}

SCENARIO(a_running_job_is_not_queued, WITH_THREADS)
{
    START();
    block(KEY, 'a');
    assert_int_equal(stats().queued, 0);
    submit(KEY, "b");
    assert_int_equal(stats().queued, 1);
}

SCENARIO(timers_are_counted_by_kind_and_a_jobs_retry_is_no_timer, EVERY_MODE)
{
    START();
    SCRIPT("uv", .task = &keeping);
    retry_later(KEY, 'a');
    after(1, 't', HOUR);
    after(2, 'u', HOUR);
    lnw_timer both = every(3, 'v', HOUR, HOUR);
    assert_int_equal(stats().timers, 3);
    assert_int_equal(stats().periodic_timers, 1);
    assert_int_equal(stats().unique_timers, 2);
    assert_ok(lnw_cancel_wait(sched, both));
    assert_int_equal(stats().timers, 2);
    assert_int_equal(stats().periodic_timers, 0);
    assert_int_equal(stats().unique_timers, 1);
}

SCENARIO(every_end_of_a_job_or_timer_is_counted_under_its_reason, EVERY_MODE)
{
    START();
    SCRIPT("ft", .task = &thrice, .results = {LNW_FAILED, LNW_FAILED, LNW_FAILED});
    SCRIPT("r", .task = &replacing);
    submit(1, "df");
    after(1, 'd', 0);
    after(1, 't', 0);
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "rrc");
    after(KEY, 'r', HOUR);
    after(KEY, 'r', HOUR);
    assert_ok(lnw_cancel_jobs(sched, KEY));
    assert_ok(lnw_cancel(sched, after(KEY, 'c', HOUR)));
    submit(KEY, "s");
    AWAIT(stats().jobs + stats().timers == 2);
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    assert_ok(lnw_join(sched, HANG));
    lnw_stats end = stats();
    assert_int_equal(end.accepted, 11);
    assert_int_equal(end.completed, 2);
    assert_int_equal(end.failed, 2);
    assert_int_equal(end.retried, 4);
    assert_int_equal(end.replaced, 2);
    assert_int_equal(end.cancelled, 3);
    assert_int_equal(end.shut_down, 2);
}

SCENARIO(twins_count_as_skipped_and_other_refusals_as_refused, EVERY_MODE)
{
    START(.max_jobs = 2, .max_timers = 2, .max_per_key = 2);
    SCRIPT("at", .task = &keeping);
    pend(KEY, 'a');
    after(KEY, 't', HOUR);
    assert_int_equal(offer(KEY, 'a'), LNW_EEXIST);
    assert_int_equal(offer_timer(KEY, 't', 0), LNW_EEXIST);
    submit(KEY, "b");
    after(KEY, 'u', HOUR);
    assert_int_equal(offer(KEY, 'x'), LNW_EKEYFULL);
    assert_int_equal(try_offer(1, 'x'), LNW_EFULL);
    assert_int_equal(offer_timer(1, 'x', 0), LNW_EFULL);
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    assert_int_equal(offer(1, 'x'), LNW_ESTOPPED);
    assert_int_equal(offer_timer(1, 'x', 0), LNW_ESTOPPED);
    assert_int_equal(stats().skipped, 2);
    assert_int_equal(stats().refused, 5);
    assert_int_equal(stats().accepted, 4);
}

SCENARIO(waits_for_room_are_counted_and_timed, WITH_THREADS)
{
    START(.max_jobs = 1, .full_timeout = LNW_MS(5));
    pend(KEY, 'p');
    assert_int_equal(stats().submit_waits, 0);
    lnw_ns start = monotonic_now();
    assert_int_equal(offer(KEY, 'a'), LNW_ETIMEDOUT);
    TUNE(full_timeout, LNW_MS(1));
    assert_int_equal(offer(KEY, 'a'), LNW_ETIMEDOUT);
    lnw_stats now = stats();
    assert_int_equal(now.submit_waits, 2);
    assert_in_range(now.submit_wait_total, LNW_MS(6), monotonic_now() - start);
    assert_in_range(now.submit_wait_longest, LNW_MS(5), now.submit_wait_total - LNW_MS(1));
}

SCENARIO(busy_and_blocked_workers_take_overs_and_resizes_are_counted, THREADED)
{
    START(.workers = 1, .max_workers = 2, .keep_alive = HOUR);
    AWAIT(stats().workers == 1 && stats().busy_workers == 0);
    assert_int_equal(stats().takeovers + stats().resizes, 0);
    block(1, 'a');
    block(2, 'b');
    AWAIT(stats().blocked_workers == 2);
    lnw_stats now = stats();
    assert_int_equal(now.base_workers, 1);
    assert_int_equal(now.workers, 2);
    assert_int_equal(now.busy_workers, 2);
    assert_int_equal(now.resizes, 1);
    assert_true(now.takeovers >= 1);
    unblock('a');
    unblock('b');
    AWAIT(stats().busy_workers + stats().blocked_workers == 0);
}

static void run_late_by(lnw_ns lateness)
{
    lnw_ns now = lnw_now(sched);
    lnw_ns fires_at = now + lateness + LNW_MS(1) - (now + lateness) % LNW_MS(1);
    at(KEY, 't', fires_at - lateness);
    assert_ok(lnw_jump(sched, fires_at - now));
    EXPECT("t1 t:done");
}

SCENARIO(lateness_falls_into_the_bucket_that_bounds_it, VIRTUAL)
{
    enum { LAST = LNW_LATENESS_BUCKETS - 1 };
    START();
    advance(2 * HOUR);
    lnw_ns total = HOUR;
    run_late_by(0);
    run_late_by(HOUR);
    for (int bucket = 0; bucket < LAST; bucket++) {
        run_late_by(LNW_LATENESS_BOUND(bucket));
        run_late_by(LNW_LATENESS_BOUND(bucket) + 1);
        total += 2 * LNW_LATENESS_BOUND(bucket) + 1;
    }
    for (int bucket = 0; bucket <= LAST; bucket++)
        assert_int_equal(stats().lateness[bucket], 2);
    assert_int_equal(stats().lateness_total, total);
}

SCENARIO(a_past_deadline_is_late_only_from_when_it_was_given, VIRTUAL)
{
    START();
    lnw_timer timer = after(KEY, 'u', 2 * HOUR);
    assert_ok(lnw_jump(sched, HOUR));
    at(KEY, 't', 0);
    assert_ok(lnw_reset(sched, timer, -HOUR / 2));
    advance(0);
    assert_int_equal(stats().lateness[0], 2);
    at(KEY, 't', 0);
    assert_ok(lnw_jump(sched, LNW_MS(3)));
    advance(0);
    assert_int_equal(stats().lateness_total, LNW_MS(3));
}

SCENARIO(a_past_deadline_does_not_count_the_uptime, REAL_TIME)
{
    START();
    lnw_ns began = lnw_now(sched);
    at(KEY, 't', 0);
    EXPECT("t1 t:done");
    assert_in_range(stats().lateness_total, 0, lnw_now(sched) - began + LNW_US(5));
}

SCENARIO(the_sum_of_lateness_saturates, VIRTUAL)
{
    START();
    for (int i = 0; i < 5; i++)
        at(KEY, 't', 0);
    assert_ok(lnw_jump(sched, LNW_NEVER / 2));
    advance(0);
    assert_int_equal(stats().lateness_total, LNW_NEVER);
}

SCENARIO(memory_grows_with_live_work, VIRTUAL)
{
    START();
    lnw_stats before = stats();
    for (int i = 0; i < 30000; i++)
        after(KEY, 't', HOUR);
    assert_true(stats().pool_bytes > before.pool_bytes + (1 << 20));
    /* A build on libc has no figure to give. */
    assert_true(before.allocator_bytes == 0 || stats().allocator_bytes > before.allocator_bytes);
}

int main(void)
{
    return scenarios_run();
}
