/* A call about one job or timer does not decide the fate of others. */
#include "support/steps.h"

SCENARIO(a_refused_submit_drops_nothing, EVERY_MODE)
{
    START(.max_jobs = 5, .when_full = LNW_FULL_DROP_OLDEST, .full_timeout = LNW_MS(1));
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "abcde");
    TUNE(max_jobs, 2);
    assert_true(offer(1, 'x') < 0);
    EXPECT("");
}

SCENARIO(a_cancelled_job_does_not_end_as_dropped, EVERY_MODE)
{
    START(.max_jobs = 2, .when_full = LNW_FULL_DROP_OLDEST);
    pend(KEY, 'p');
    submit(KEY, "a");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    submit(KEY, "b");
    complete('p', LNW_DONE);
    EXPECT("p:done a:cancelled b1 b:done");
}

SCENARIO(waiting_for_a_cancel_runs_no_other_keys_callback, WITHOUT_THREADS)
{
    START();
    lnw_timer timer = after(KEY, 't', HOUR);
    submit(1, "a");
    after(2, 'u', 0);
    sleep_for(2 * settings().tick);
    assert_ok(lnw_cancel_wait(sched, timer));
    assert_string_equal(trace_read().text, "t:cancelled ");
}

int main(void)
{
    return scenarios_run();
}
