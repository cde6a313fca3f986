/* A callback that blocks delays only its own key, unless the scheduler is pinned. */
#include "support/steps.h"

SCENARIO(a_blocked_run_does_not_delay_its_stripe, THREADED)
{
    START(.workers = 1);
    block(KEY, 'a');
    submit(KEY, "b");
    submit(neighbour_of(KEY), "xy");
    EXPECT("x1 x:done y1 y:done");
    unblock('a');
    EXPECT("a:done b1 b:done");
}

SCENARIO(a_blocked_run_does_not_delay_work_that_was_already_behind_it, THREADED)
{
    START(.workers = 1, .max_workers = 1);
    block(1, 'g');
    SCRIPT("a", .blocks = true);
    submit(KEY, "ab");
    submit(neighbour_of(KEY), "x");
    unblock('g');
    EXPECT("g:done a1");
    TUNE(max_workers, 2);
    EXPECT("x1 x:done");
}

SCENARIO(a_blocked_release_does_not_delay_its_stripe, THREADED)
{
    START(.workers = 1);
    SCRIPT("a", .release_blocks = true);
    submit(KEY, "ab");
    EXPECT("a1 a:done");
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
}

SCENARIO(a_blocked_timer_does_not_delay_other_keys_jobs_or_timers, THREADED)
{
    START(.workers = 1);
    block_timer(KEY, 't', 0);
    after(neighbour_of(KEY), 'u', LNW_MS(1));
    EXPECT("u1 u:done");
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
}

SCENARIO(a_blocked_retry_does_not_delay_other_keys, THREADED)
{
    START(.workers = 1);
    SCRIPT("a", .blocks = true, .results = {lnw_again(0)});
    pend(1, 'p');
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "a");
    assert_ok(lnw_resume(sched, KEY));
    EXPECT("a1");
    complete('p', lnw_again(0));
    EXPECT("p2 p:done");
    unblock('a');
    EXPECT("a2 a:done");
}

SCENARIO(work_that_arrives_long_after_the_block_began_still_moves_on, THREADED)
{
    START(.workers = 1);
    block(KEY, 'a');
    sleep_for(LNW_MS(150));
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
}

SCENARIO(each_blocked_key_gets_a_worker_until_max_workers_are_in_use, THREADED)
{
    START(.workers = 1, .max_workers = 8);
    for (int name = 'a'; name <= 'h'; name++)
        block((lnw_key)name, name);
    submit(KEY, "x");
    sleep_for(LNW_MS(20));
    EXPECT("");
    assert_int_equal(stats().workers, 8);
    unblock('d');
    AWAIT(probe('x')->releases);
}

static void expect_other_keys_to_get_their_turn(void)
{
    AWAIT(probe('a')->runs > 10);
    submit(neighbour_of(KEY), "x");
    after(neighbour_of(KEY), 't', 0);
    AWAIT(probe('x')->releases && probe('t')->releases);
}

SCENARIO(a_key_that_always_has_work_does_not_starve_the_rest, REAL_TIME)
{
    START(.workers = 1, .max_workers = 1);
    SCRIPT("a", .act = submit_itself);
    submit(KEY, "aaaa");
    expect_other_keys_to_get_their_turn();
}

SCENARIO(a_busy_key_with_a_lane_does_not_starve_the_rest, REAL_TIME)
{
    START(.workers = 1, .max_workers = 1);
    SCRIPT("a", .act = submit_itself);
    pend(KEY, 'p');
    submit(KEY, "aaaa");
    complete('p', LNW_DONE);
    expect_other_keys_to_get_their_turn();
}

SCENARIO(a_timer_that_is_always_due_does_not_starve_the_rest, REAL_TIME)
{
    static const lnw_task relentless = PROBE_TASK(.repeat = LNW_REPEAT_CATCH_UP);
    START(.workers = 1, .max_workers = 1);
    SCRIPT("a", .task = &relentless);
    every(KEY, 'a', 0, 1);
    expect_other_keys_to_get_their_turn();
}

SCENARIO(a_busy_stripe_does_not_starve_a_key_with_a_lane, REAL_TIME)
{
    START(.workers = 1, .max_workers = 1);
    SCRIPT("a", .act = submit_itself);
    pend(neighbour_of(KEY), 'p');
    submit(KEY, "aaaa");
    complete('p', lnw_again(0));
    AWAIT(probe('p')->releases);
}

SCENARIO(a_pinned_key_always_runs_on_the_same_thread, PINNED)
{
    START(.workers = 4);
    SCRIPT("a", .results = {lnw_again(0), LNW_PENDING});
    submit(KEY, "ab");
    EXPECT("a1 a2");
    after(KEY, 't', 0);
    EXPECT("t1 t:done");
    complete('a', LNW_DONE);
    EXPECT("a:done b1 b:done");
    pid_t thread = probe('a')->seen[0].thread;
    assert_int_equal(probe('a')->seen[1].thread, thread);
    for (const char *name = "abt"; *name; name++) {
        assert_int_equal(probe(*name)->seen[0].thread, thread);
        assert_int_equal(probe(*name)->release_thread, thread);
    }
}

SCENARIO(a_pinned_block_delays_its_stripe_and_no_other, PINNED)
{
    START();
    block(KEY, 'a');
    submit(neighbour_of(KEY), "b");
    submit(stranger_to(KEY), "x");
    sleep_for(LNW_MS(20));
    EXPECT("x1 x:done");
    assert_int_equal(stats().workers, 2);
    unblock('a');
    EXPECT("a:done b1 b:done");
}

SCENARIO(a_keys_own_timers_do_not_starve_its_jobs, REAL_TIME)
{
    START(.workers = 1, .max_workers = 1);
    for (lnw_key key = 100; key < 150; key++)
        assert_ok(lnw_submit(sched, key, &restless, (void *)LNW_US(100)));
    every(KEY, 't', 0, LNW_MS(1));
    SCRIPT("a", .results = {lnw_again(0), lnw_again(0), lnw_again(0), lnw_again(0)});
    submit(KEY, "a");
    AWAIT(probe('a')->releases || stats().retried > 5000);
    assert_int_equal(probe('a')->releases, 1);
}

int main(void)
{
    return scenarios_run();
}
