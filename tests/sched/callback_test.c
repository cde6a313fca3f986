/* What a callback may call, and what it can find out. */
#include "support/steps.h"

static void count_deadlock_refusals(struct probe *self)
{
    const int answers[] = {
        lnw_cancel_wait(sched, probe('u')->timer),
        lnw_flush(sched, LNW_NEVER),
        lnw_flush(sched, 0),
        lnw_join(sched, LNW_NEVER),
        lnw_destroy(sched),
        lnw_poll(sched, 1),
        lnw_advance(sched, HOUR),
        lnw_jump(sched, HOUR),
    };
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        self->answer += answers[i] == LNW_EDEADLK;
}

static lnw_next run_and_count_refusals(const lnw_call *call, struct probe *self)
{
    (void)call;
    count_deadlock_refusals(self);
    return LNW_DONE;
}

SCENARIO(calls_that_wait_or_drive_are_refused_in_any_callback_and_do_nothing, EVERY_MODE)
{
    START();
    lnw_timer untouched = after(1, 'u', HOUR);
    SCRIPT("at", .act = run_and_count_refusals, .on_release = count_deadlock_refusals);
    submit(KEY, "a");
    EXPECT("a1 a:done");
    after(KEY, 't', 0);
    EXPECT("t1 t:done");
    assert_int_equal(probe('a')->answer, 2 * 8);
    assert_int_equal(probe('t')->answer, 2 * 8);
    assert_ok(lnw_cancel(sched, untouched));
}

static lnw_next call_everything_else(const lnw_call *call, struct probe *self)
{
    lnw_stats now;
    lnw_config config;
    self->answer = offer(call->key, 'b') || offer_timer(call->key, 't', HOUR) ||
                   lnw_reset(sched, probe('t')->timer, HOUR) ||
                   lnw_cancel(sched, probe('t')->timer) || lnw_pause(sched, call->key) ||
                   lnw_resume(sched, call->key) || lnw_cancel_jobs(sched, call->key + 1) ||
                   lnw_complete(sched, probe_ticket('p'), LNW_DONE) || lnw_stats_get(sched, &now) ||
                   lnw_config_get(sched, &config) || lnw_reconfigure(sched, &config) ||
                   lnw_stop(sched, LNW_DRAIN);
    return LNW_DONE;
}

SCENARIO(a_callback_may_call_everything_else, EVERY_MODE)
{
    START();
    pend(1, 'p');
    SCRIPT("a", .act = call_everything_else);
    submit(KEY, "a");
    assert_ok(lnw_join(sched, HANG));
    assert_ok(probe('a')->answer);
    assert_int_equal(probe('b')->runs, 1);
}

static lnw_next use_another_scheduler(const lnw_call *call, struct probe *self)
{
    static const lnw_task inner = {.run = probe_run};
    lnw_sched *other;
    const lnw_config config = {.mode = (lnw_mode)call->key, .workers = 1};
    self->answer = lnw_create(&config, &other) || lnw_submit(other, 0, &inner, probe('i')) ||
                   lnw_flush(other, HANG) || lnw_destroy(other) ||
                   lnw_flush(sched, 0) != LNW_EDEADLK;
    return LNW_DONE;
}

SCENARIO(a_callback_may_wait_for_and_drive_another_scheduler, EVERY_MODE)
{
    START();
    SCRIPT("a", .act = use_another_scheduler);
    for (lnw_key mode = LNW_THREADED; mode <= LNW_VIRTUAL; mode++) {
        submit(mode, "a");
        EXPECT("a1 i1 a:done");
        assert_ok(probe('a')->answer);
    }
}

static lnw_next flush_the_outer_scheduler(const lnw_call *call, void *arg)
{
    (void)call;
    ((struct probe *)arg)->answer = lnw_flush(sched, 0);
    return LNW_DONE;
}

static lnw_next drive_an_inner_scheduler(const lnw_call *call, struct probe *self)
{
    static const lnw_task inner = {.run = flush_the_outer_scheduler};
    lnw_sched *other;
    if (lnw_create(&(lnw_config){.mode = LNW_VIRTUAL}, &other) != LNW_OK)
        return LNW_FAILED;
    (void)lnw_submit(other, call->key, &inner, self);
    return lnw_destroy(other);
}

SCENARIO(a_callback_nested_in_another_schedulers_is_still_a_callback, EVERY_MODE)
{
    START();
    SCRIPT("a", .act = drive_an_inner_scheduler);
    submit(KEY, "a");
    EXPECT("a1 a:done");
    assert_int_equal(probe('a')->answer, LNW_EDEADLK);
}

static lnw_status (*interruption)(const lnw_call *call);

static lnw_next look_before_and_after(const lnw_call *call, struct probe *self)
{
    bool before = lnw_interrupted(call);
    self->answer = interruption(call);
    trace_note(before ? "early" : lnw_interrupted(call) ? "interrupted" : "undisturbed");
    return LNW_DONE;
}

static lnw_status cancel_timer(const lnw_call *call)
{
    return lnw_cancel(sched, call->timer);
}

static lnw_status cancel_jobs(const lnw_call *call)
{
    return lnw_cancel_jobs(sched, call->key);
}

static lnw_status submit_twin(const lnw_call *call)
{
    return offer(call->key, 'x');
}

static lnw_status arm_twin(const lnw_call *call)
{
    return offer_timer(call->key, 'x', HOUR);
}

static lnw_status drain(const lnw_call *call)
{
    return lnw_stop(call->sched, LNW_DRAIN);
}

static void start_to_be_interrupted_by(lnw_status (*what)(const lnw_call *call))
{
    START();
    probes_clear();
    SCRIPT("a", .task = &replacing, .act = look_before_and_after);
    SCRIPT("x", .task = &replacing);
    interruption = what;
}

static void expect_of_a_job(lnw_status (*what)(const lnw_call *call), const char *events)
{
    start_to_be_interrupted_by(what);
    submit(KEY, "a");
    EVENTUALLY(events);
    scenario_destroy();
}

static void expect_of_a_timer(lnw_status (*what)(const lnw_call *call), const char *events)
{
    start_to_be_interrupted_by(what);
    after(KEY, 'a', 0);
    EVENTUALLY(events);
    scenario_destroy();
}

SCENARIO(a_job_learns_that_it_is_cancelled_replaced_or_stopped, EVERY_MODE)
{
    expect_of_a_job(cancel_jobs, "a1 interrupted");
    expect_of_a_job(submit_twin, "a1 interrupted");
    expect_of_a_job(drain, "a1 interrupted");
    expect_of_a_job(arm_twin, "a1 undisturbed");
}

SCENARIO(a_timer_learns_that_it_is_cancelled_replaced_or_stopped, EVERY_MODE)
{
    expect_of_a_timer(cancel_timer, "a1 interrupted");
    expect_of_a_timer(arm_twin, "a1 interrupted");
    expect_of_a_timer(drain, "a1 interrupted");
    expect_of_a_timer(cancel_jobs, "a1 undisturbed");
}

static lnw_next wait_for_an_interruption(const lnw_call *call, struct probe *self)
{
    (void)self;
    WAIT_UNTIL(lnw_interrupted(call));
    return lnw_again(0);
}

SCENARIO(a_plain_job_sees_a_cancel_from_another_thread, WITH_THREADS)
{
    START();
    SCRIPT("a", .act = wait_for_an_interruption);
    submit(KEY, "a");
    EVENTUALLY("a1");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a:cancelled");
}

int main(void)
{
    return scenarios_run();
}
