/* lnw_close_key(): the last callback of a key. */
#include "support/steps.h"

/* A probe stands for the close: its run counts, blocks and acts as scripted, and "z." is traced. */
static void note_last(void *arg)
{
    struct probe *self = arg;
    if (self->script.on_release)
        self->script.on_release(self);
    self->runs++;
    trace_note((char[]){(char)('a' + (self - probe('a'))), '.', '\0'});
    if (self->script.blocks)
        gate_pass(&self->gate);
}

static void close_key(lnw_key key, int name)
{
    assert_ok(lnw_close_key(sched, key, note_last, probe(name)));
}

SCENARIO(an_idle_key_closes_outside_the_call_and_leaves_nothing, EVERY_MODE)
{
    START();
    assert_int_equal(lnw_close_key(sched, KEY, NULL, NULL), LNW_EINVAL);
    assert_int_equal(lnw_close_key(NULL, KEY, note_last, NULL), LNW_EINVAL);
    SCRIPT("z", .blocks = true);
    if (settings().mode != LNW_THREADED)
        unblock('z');
    close_key(KEY, 'z');
    EXPECT("z.");
    unblock('z');
    flush();
    AWAIT(stats().lanes + stats().jobs + stats().timers == 0);
    assert_int_equal(stats().accepted, 0);
    assert_int_equal(stats().completed, 0);
}

SCENARIO(the_keys_jobs_are_cancelled_in_order_before_it, EVERY_MODE)
{
    START();
    retry_later(KEY, 'a');
    submit(KEY, "bc");
    close_key(KEY, 'z');
    EXPECT("a:cancelled b:cancelled c:cancelled z.");
}

SCENARIO(it_waits_for_a_pending_attempt_whose_result_stands, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    submit(KEY, "b");
    close_key(KEY, 'z');
    EXPECT("");
    complete('a', LNW_DONE);
    EXPECT("a:done b:cancelled z.");
}

SCENARIO(it_waits_for_a_run_and_for_a_release, WITH_THREADS)
{
    START();
    SCRIPT("b", .release_blocks = true);
    block(KEY, 'a');
    submit(KEY, "b");
    close_key(KEY, 'z');
    EXPECT("");
    unblock('a');
    EXPECT("a:done b:cancelled");
    unblock('b');
    EXPECT("z.");
}

SCENARIO(it_lifts_the_pause_and_later_jobs_run_after_it, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "b");
    close_key(KEY, 'z');
    submit(KEY, "c");
    complete('a', LNW_FAILED);
    EXPECT("a:failed b:cancelled z. c1 c:done");
}

SCENARIO(a_later_pause_holds_later_jobs_but_not_the_close, EVERY_MODE)
{
    START();
    pend(KEY, 'a');
    close_key(KEY, 'z');
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "b");
    complete('a', LNW_DONE);
    EXPECT("a:done z.");
    assert_ok(lnw_resume(sched, KEY));
    EXPECT("b1 b:done");
}

SCENARIO(it_follows_the_release_of_timers_cancelled_before_it, EVERY_MODE)
{
    START();
    for (unsigned round = 1; round <= 200; round++) {
        assert_ok(lnw_cancel(sched, after(KEY, 't', HOUR)));
        close_key(KEY, 'z');
        EVENTUALLY("t:cancelled z.");
    }
}

SCENARIO(it_follows_a_cancelled_timer_that_is_running, WITH_THREADS)
{
    START();
    assert_int_equal(lnw_cancel(sched, block_timer(KEY, 't', HOUR)), LNW_RUNNING);
    close_key(KEY, 'z');
    EXPECT("");
    unblock('t');
    EXPECT("t:cancelled z.");
}

static lnw_next cancel_and_close(const lnw_call *call, struct probe *self)
{
    (void)lnw_cancel(sched, call->timer);
    self->answer = lnw_close_key(sched, call->key, note_last, probe('z'));
    return LNW_DONE;
}

SCENARIO(a_timer_may_cancel_itself_and_close_its_key, EVERY_MODE)
{
    START();
    SCRIPT("t", .act = cancel_and_close);
    every(KEY, 't', 0, HOUR);
    EVENTUALLY("t1 t:cancelled z.");
}

SCENARIO(a_job_may_close_its_own_key, EVERY_MODE)
{
    START();
    SCRIPT("a", .act = cancel_and_close);
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "ab");
    assert_ok(lnw_resume(sched, KEY));
    EXPECT("a1 a:done b:cancelled z.");
}

SCENARIO(timers_that_are_still_armed_go_on, EVERY_MODE)
{
    START();
    lnw_timer timer = after(KEY, 't', HOUR);
    close_key(KEY, 'z');
    EXPECT("z.");
    assert_ok(lnw_reset(sched, timer, 0));
    EVENTUALLY("t1 t:done");
}

SCENARIO(no_other_callback_of_the_key_overlaps_it, WITH_THREADS)
{
    START();
    SCRIPT("z", .blocks = true);
    close_key(KEY, 'z');
    EXPECT("z.");
    after(KEY, 't', 0);
    sleep_for(LNW_MS(5));
    EXPECT("");
    unblock('z');
    EXPECT("t1 t:done");
}

SCENARIO(no_limit_refuses_it_and_it_takes_no_room, EVERY_MODE)
{
    START(.max_jobs = 2, .max_per_key = 1, .max_timers = 1);
    after(1, 't', HOUR);
    pend(KEY, 'a');
    close_key(KEY, 'y');
    pend(1, 'p');
    close_key(KEY, 'z');
    complete('a', LNW_DONE);
    EXPECT("a:done y. z.");
    pend(KEY, 'b');
    assert_int_equal(try_offer(2, 'c'), LNW_EFULL);
}

SCENARIO(no_later_cancel_close_drop_or_discard_skips_it, EVERY_MODE)
{
    START(.max_jobs = 2, .when_full = LNW_FULL_DROP_OLDEST);
    pend(KEY, 'a');
    close_key(KEY, 'y');
    submit(KEY, "bc");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    close_key(KEY, 'z');
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    complete('a', LNW_DONE);
    EXPECT("a:done y. b:dropped c:cancelled z.");
}

SCENARIO(it_works_after_a_stop_and_after_the_join, EVERY_MODE)
{
    START();
    pend(1, 'p');
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    close_key(KEY, 'y');
    EXPECT("y.");
    complete('p', LNW_DONE);
    assert_ok(lnw_join(sched, HANG));
    close_key(KEY, 'z');
    scenario_destroy();
    EXPECT("p:done z.");
}

static void close_from_release(struct probe *self)
{
    self->answer = lnw_close_key(sched, KEY, note_last, probe('z'));
}

SCENARIO(a_timer_that_the_stop_ends_may_close_its_key, EVERY_MODE)
{
    START();
    SCRIPT("t", .on_release = close_from_release);
    after(KEY, 't', HOUR);
    assert_ok(lnw_shutdown(sched, HANG));
    assert_int_equal(probe('z')->runs, 1);
    EXPECT("t:shutdown z.");
}

SCENARIO(a_flush_waits_for_it, EVERY_MODE)
{
    START();
    close_key(KEY, 'z');
    flush();
    assert_int_equal(probe('z')->runs, 1);
}

SCENARIO(a_unique_job_of_the_keys_next_user_is_no_twin, EVERY_MODE)
{
    START();
    SCRIPT("ab", .task = &keeping);
    pend(KEY, 'a');
    close_key(KEY, 'z');
    submit(KEY, "b");
    complete('a', LNW_DONE);
    EXPECT("a:done z. b1 b:done");
}

static void submit_again(void *self)
{
    ((struct probe *)self)->answer = offer(KEY, 'a');
}

static lnw_next close_to_submit_again(const lnw_call *call, struct probe *self)
{
    (void)lnw_close_key(sched, call->key, submit_again, self);
    return LNW_DONE;
}

SCENARIO(a_job_that_reconnects_from_its_close_cannot_keep_a_drain_alive, EVERY_MODE)
{
    START();
    pend(KEY, 'p');
    SCRIPT("a", .act = close_to_submit_again);
    submit(KEY, "a");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    complete('p', LNW_DONE);
    AWAIT(probe('a')->answer == LNW_ESTOPPED || probe('a')->runs > 100);
    assert_in_range(probe('a')->runs, 1, 9);
}

static void submit_b(struct probe *self)
{
    self->answer = offer(KEY, 'b');
}

SCENARIO(a_close_that_follows_the_last_job_and_timer_can_start_no_job, EVERY_MODE)
{
    START();
    SCRIPT("t", .on_release = close_from_release);
    SCRIPT("z", .on_release = submit_b);
    SCRIPT("b", .results = {lnw_again(LNW_MS(5))});
    after(KEY, 't', HOUR);
    scenario_destroy();
    assert_int_equal(probe('z')->answer, LNW_ESTOPPED);
}

int main(void)
{
    return scenarios_run();
}
