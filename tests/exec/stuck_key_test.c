/* The quarter of the default max_jobs that is kept from keys that are stuck. */
#include "support/steps.h"

enum { DEFAULT_MAX_JOBS = 1 << 20, STUCK_SHARE = DEFAULT_MAX_JOBS / 4 * 3 };

/* Filling a scheduler takes ThreadSanitizer seconds, and it has nothing to find on one thread. */
enum { ONE_THREAD = THREAD_SANITIZED ? 0 : WITHOUT_THREADS };

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_DONE;
}

static const lnw_task filler = {.run = do_nothing};

static void fill(lnw_key key)
{
    lnw_status status;
    while ((status = lnw_try_submit(sched, key, &filler, NULL)) == LNW_OK)
        continue;
    assert_int_equal(status, LNW_EFULL);
}

static void expect_a_quarter_to_be_kept(void)
{
    fill(KEY);
    assert_int_equal(stats().jobs, STUCK_SHARE);
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
    assert_int_equal(try_offer(KEY, 'y'), LNW_EFULL);
    assert_int_equal(stats().dropped, 0);
}

SCENARIO(a_key_that_retries_leaves_the_last_quarter, WITH_THREADS | ONE_THREAD)
{
    START();
    retry_later(KEY, 'a');
    expect_a_quarter_to_be_kept();
}

SCENARIO(a_key_that_is_pending_leaves_the_last_quarter, THREADED)
{
    START();
    pend(KEY, 'a');
    expect_a_quarter_to_be_kept();
}

SCENARIO(a_key_that_is_blocked_leaves_the_last_quarter, THREADED)
{
    START();
    block(KEY, 'a');
    submit(KEY, "b");
    AWAIT(stats().blocked_workers > 0);
    expect_a_quarter_to_be_kept();
}

SCENARIO(a_paused_key_leaves_the_last_quarter_until_it_is_resumed, ONE_THREAD)
{
    START();
    assert_ok(lnw_pause(sched, KEY));
    expect_a_quarter_to_be_kept();
    assert_ok(lnw_resume(sched, KEY));
    fill(KEY);
    assert_int_equal(stats().jobs, DEFAULT_MAX_JOBS);
}

SCENARIO(a_submit_to_a_stuck_key_waits_and_holds_up_no_other, THREADED)
{
    START();
    retry_later(KEY, 'a');
    fill(KEY);
    struct errand *waiter = errand_start_blocked(offer_on_errand, 'b');
    submit(1, "x");
    EXPECT("x1 x:done");
    assert_false(errand_returned(waiter));
    assert_ok(lnw_retry_now(sched, KEY));
    assert_ok(errand_finish(waiter));
    EVENTUALLY("a2 a:done b1 b:done");
}

static void note_room(const lnw_key *key, void *user)
{
    (void)key;
    ((struct probe *)user)->runs++;
}

SCENARIO(the_room_hook_waits_for_a_stuck_key_to_have_room, THREADED | ONE_THREAD)
{
    START(.hooks = {.user = probe('h'), .room = note_room});
    retry_later(KEY, 'a');
    fill(KEY);
    submit(1, "x");
    EXPECT("x1 x:done");
    assert_int_equal(probe('h')->runs, 0);
    assert_ok(lnw_cancel_jobs(sched, KEY));
    AWAIT(probe('h')->runs);
}

SCENARIO(a_max_jobs_that_was_set_is_exact, ONE_THREAD)
{
    START(.max_jobs = DEFAULT_MAX_JOBS);
    assert_ok(lnw_pause(sched, KEY));
    fill(KEY);
    assert_int_equal(stats().jobs, DEFAULT_MAX_JOBS);
}

SCENARIO(tuning_another_setting_keeps_the_quarter, ONE_THREAD)
{
    START();
    TUNE(max_timers, 10);
    assert_ok(lnw_pause(sched, KEY));
    expect_a_quarter_to_be_kept();
}

SCENARIO(a_key_that_waits_for_a_limit_leaves_the_last_quarter, ONE_THREAD)
{
    static const lnw_task single = PROBE_TASK(.limit.running = 1);
    START();
    SCRIPT("ab", .task = &single);
    pend(1, 'a');
    submit(KEY, "b");
    EXPECT("");
    expect_a_quarter_to_be_kept();
}

SCENARIO(a_submit_to_a_stuck_key_drops_nothing, ONE_THREAD)
{
    START();
    retry_later(KEY, 'a');
    fill(KEY);
    TUNE(when_full, LNW_FULL_DROP_OLDEST);
    submit(3, "y");
    assert_int_equal(offer(KEY, 'z'), LNW_EFULL);
    EXPECT("y1 y:done");
}

int main(void)
{
    return scenarios_run();
}
