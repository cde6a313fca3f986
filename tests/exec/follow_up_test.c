/* Follow-ups: what a job's callbacks may submit during a drain, and when there is no room. */
#include "support/steps.h"

/* Submits the next letter's probe under the next key, unless that has no script. */
static void submit_next(struct probe *self)
{
    int name = 'a' + (int)(self - probe('a'));
    self->answer = offer((lnw_key)name + 1, name + 1);
}

static lnw_next run_submit_next(const lnw_call *call, struct probe *self)
{
    (void)call;
    submit_next(self);
    return LNW_DONE;
}

static void drain_behind_a_pending_job(const char *names)
{
    pend(KEY, 'p');
    submit(KEY, names);
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    complete('p', LNW_DONE);
    assert_ok(lnw_join(sched, HANG));
}

SCENARIO(a_drain_runs_eight_stages_of_follow_ups_from_runs_and_releases, EVERY_MODE)
{
    START();
    SCRIPT("aceg", .act = run_submit_next);
    SCRIPT("bdfh", .on_release = submit_next);
    drain_behind_a_pending_job("a");
    assert_int_equal(probe('i')->runs, 1);
}

SCENARIO(a_job_that_always_resubmits_itself_does_not_keep_a_drain_alive, EVERY_MODE)
{
    START();
    SCRIPT("a", .act = submit_itself);
    drain_behind_a_pending_job("a");
    assert_int_equal(probe('a')->runs, 9);
}

SCENARIO(a_drain_refuses_timers_submits_and_those_from_outside, EVERY_MODE)
{
    START();
    pend(KEY, 'p');
    SCRIPT("a", .act = run_submit_next, .blocks = settings().mode == LNW_THREADED);
    after(1, 'a', 0);
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    unblock('a');
    EVENTUALLY("a1 a:done");
    assert_int_equal(probe('a')->answer, LNW_ESTOPPED);
    assert_int_equal(offer(1, 'c'), LNW_ESTOPPED);
}

SCENARIO(a_discard_refuses_follow_ups, EVERY_MODE)
{
    START();
    SCRIPT("a", .on_release = submit_next);
    pend(KEY, 'a');
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    complete('a', LNW_DONE);
    EXPECT("a:done");
    assert_int_equal(probe('a')->answer, LNW_ESTOPPED);
}

SCENARIO(a_pipeline_runs_in_the_room_of_one_job_during_a_drain_too, EVERY_MODE)
{
    START(.max_jobs = 1);
    SCRIPT("ac", .act = run_submit_next);
    SCRIPT("bd", .on_release = submit_next);
    submit(KEY, "a");
    assert_ok(lnw_shutdown(sched, HANG));
    assert_int_equal(probe('e')->runs, 1);
}

static lnw_next submit_two(const lnw_call *call, struct probe *self)
{
    (void)offer(call->key, 'b');
    self->answer = offer(call->key, 'c');
    return LNW_DONE;
}

SCENARIO(only_the_first_follow_up_takes_over_its_parents_room, EVERY_MODE)
{
    START(.max_jobs = 1);
    SCRIPT("a", .act = submit_two);
    SCRIPT("b", .results = {LNW_PENDING});
    submit(KEY, "a");
    EXPECT("a1 a:done b1");
    assert_int_equal(probe('a')->answer, LNW_EFULL);
    assert_int_equal(try_offer(1, 'd'), LNW_EFULL);
    complete('b', LNW_DONE);
    EXPECT("b:done");
    pend(1, 'd');
    assert_int_equal(try_offer(2, 'e'), LNW_EFULL);
}

SCENARIO(a_follow_up_drops_no_other_job, EVERY_MODE)
{
    START(.max_jobs = 2, .when_full = LNW_FULL_DROP_OLDEST);
    assert_ok(lnw_pause(sched, 1));
    submit(1, "x");
    SCRIPT("a", .act = run_submit_next);
    submit(KEY, "a");
    AWAIT(probe('b')->releases);
    assert_int_equal(probe('x')->releases, 0);
}

static lnw_sched *pair[2];
static struct gate both_are_full;
static atomic_uint crossed;

static lnw_next count_crossing(const lnw_call *call, void *unused)
{
    (void)call, (void)unused;
    crossed++;
    return LNW_DONE;
}

static lnw_next submit_to_the_other(const lnw_call *call, void *unused)
{
    static const lnw_task crossing = {.run = count_crossing};
    (void)unused;
    gate_pass(&both_are_full);
    (void)lnw_submit(pair[call->sched == pair[0]], KEY, &crossing, NULL);
    return LNW_DONE;
}

SCENARIO(two_full_schedulers_that_submit_to_each_other_lose_nothing, WITH_THREADS)
{
    static const lnw_task sender = {.run = submit_to_the_other};
    START(.max_jobs = 1);
    lnw_config config = settings();
    pair[0] = sched;
    assert_ok(lnw_create(&config, &pair[1]));
    both_are_full = (struct gate){0};
    crossed = 0;
    for (int i = 0; i < 2; i++)
        assert_ok(lnw_submit(pair[i], KEY, &sender, NULL));
    gate_await(&both_are_full, 2);
    gate_open(&both_are_full);
    AWAIT(crossed == 2);
    assert_ok(lnw_destroy(pair[1]));
}

int main(void)
{
    return scenarios_run();
}
