/* The hooks that carry a submitter's context, such as a trace id, to its callbacks. */
#include <stdio.h>

#include "support/steps.h"

/* A context is a string. */
static _Thread_local const char *context;
static char user;

static void note(const char *verb, const char *subject, const void *given_user)
{
    char event[32];
    (void)snprintf(event, sizeof event, "%s%s", given_user == &user ? verb : "wrong user", subject);
    trace_note(event);
}

static void *capture(void *given_user)
{
    return given_user == &user ? (void *)context : NULL;
}

static void enter(void *captured, void *given_user)
{
    context = captured;
    note("+", captured, given_user);
}

static void leave(void *captured, void *given_user)
{
    note("-", captured, given_user);
    context = "none";
}

static void drop(void *captured, void *given_user)
{
    note("~", captured, given_user);
}

static void start_in_context(const char *name)
{
    START(.hooks = {
              .user = &user, .capture = capture, .enter = enter, .leave = leave, .drop = drop});
    context = name;
}

SCENARIO(each_attempt_and_the_release_of_a_job_run_in_its_context, EVERY_MODE)
{
    start_in_context("X");
    SCRIPT("a", .results = {lnw_again(0), LNW_PENDING});
    submit(KEY, "a");
    context = "Y";
    submit(KEY, "b");
    EVENTUALLY("+X a1 -X +X a2 -X");
    complete('a', LNW_DONE);
    EXPECT("+X a:done -X ~X +Y b1 -Y +Y b:done -Y ~Y");
}

SCENARIO(each_beat_and_the_release_of_a_timer_run_in_its_context, EVERY_MODE)
{
    start_in_context("X");
    SCRIPT("t", .results = {LNW_DONE, LNW_STOP});
    every(KEY, 't', 0, LNW_MS(1));
    EVENTUALLY("+X t1 -X +X t1 -X +X t:done -X ~X");
}

static lnw_next arm_t(const lnw_call *call, struct probe *self)
{
    self->answer = offer_timer(call->key, 't', HOUR);
    return LNW_DONE;
}

SCENARIO(nested_work_inherits_the_context_and_is_handed_back_in_it, EVERY_MODE)
{
    start_in_context("X");
    SCRIPT("a", .act = arm_t);
    submit(KEY, "a");
    context = "Y";
    EXPECT("+X a1 -X +X a:done -X ~X");
    scenario_destroy();
    EXPECT("+X t:shutdown -X ~X");
}

SCENARIO(a_context_is_dropped_though_the_task_has_no_release, EVERY_MODE)
{
    static const lnw_task bare = {.run = probe_run};
    start_in_context("X");
    assert_ok(
        lnw_submit_job(sched, &(lnw_job){.task = &bare, .arg = probe('a'), .unordered = true}));
    EXPECT("+X a1 -X ~X");
    context = "Y";
    lnw_timer timer;
    assert_ok(lnw_after(sched, KEY, &bare, probe('t'), HOUR, &timer));
    assert_ok(lnw_cancel(sched, timer));
    EXPECT("~Y");
}

static atomic_int contexts;

static void *count_capture(void *given_user)
{
    contexts++;
    return given_user;
}

static void count_drop(void *captured, void *given_user)
{
    (void)captured;
    (void)given_user;
    contexts--;
}

SCENARIO(refused_work_keeps_no_context_even_a_null_one, EVERY_MODE)
{
    START(.max_jobs = 2, .max_timers = 2, .hooks = {.capture = count_capture, .drop = count_drop});
    SCRIPT("at", .task = &keeping);
    retry_later(KEY, 'a');
    after(KEY, 't', HOUR);
    assert_int_equal(offer(KEY, 'a'), LNW_EEXIST);
    assert_int_equal(offer_timer(KEY, 't', 0), LNW_EEXIST);
    submit(KEY, "b");
    after(KEY, 'u', HOUR);
    assert_int_equal(try_offer(KEY, 'b'), LNW_EFULL);
    assert_int_equal(offer_timer(KEY, 'u', 0), LNW_EFULL);
    assert_int_equal(contexts, 4);
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    assert_int_equal(offer(KEY, 'b'), LNW_ESTOPPED);
    assert_int_equal(offer_timer(KEY, 'u', 0), LNW_ESTOPPED);
    scenario_destroy();
    assert_int_equal(contexts, 0);
}

SCENARIO(a_run_on_the_caller_enters_its_context_too, THREADED)
{
    start_in_context("X");
    TUNE(max_jobs, 1);
    TUNE(when_full, LNW_FULL_RUN_ON_CALLER);
    assert_ok(lnw_pause(sched, 1));
    submit(1, "p");
    context = "Y";
    submit(KEY, "a");
    EXPECT("+Y a1 -Y +Y a:done -Y ~Y");
}

int main(void)
{
    return scenarios_run();
}
