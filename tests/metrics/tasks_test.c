/* The figures by task. */
#include <string.h>

#include "page.h"
#include "support/steps.h"

static double figure(const char *metric, const char *task, const char *more_labels)
{
    char series[200];
    snprintf(series, sizeof series, "task_%s{scheduler=\"lnw\",task=\"%s\"%s}", metric, task,
             more_labels);
    return page_value(sched, series);
}

static double done(const char *task)
{
    return figure("ended_total", task, ",why=\"done\"");
}

static lnw_next take_time(const lnw_call *call, void *duration)
{
    (void)call;
    spin_for((intptr_t)duration);
    return LNW_DONE;
}

static void run_one_named(const char *name)
{
    lnw_task task = {.name = name, .run = take_time};
    assert_ok(lnw_submit(sched, KEY, &task, NULL));
    flush();
}

SCENARIO(ends_and_retries_of_jobs_and_timers_count_under_their_task, EVERY_MODE)
{
    static const lnw_task mail = PROBE_TASK(.name = "mail", .retry.attempts = 3);
    static const lnw_task beat = {.name = "beat", .run = take_time};
    START();
    SCRIPT("dc", .task = &mail);
    SCRIPT("ft", .task = &mail, .results = {LNW_FAILED, LNW_FAILED, LNW_FAILED});
    run_one_named(NULL);
    submit(KEY, "dxdfx");
    after(KEY, 't', 0);
    assert_ok(lnw_cancel(sched, after(KEY, 'c', HOUR)));
    assert_ok(lnw_after(sched, KEY, &beat, NULL, 0, NULL));
    AWAIT(stats().jobs + stats().timers == 0);
    assert_int_equal(done("mail"), 2);
    assert_int_equal(figure("ended_total", "mail", ",why=\"failed\""), 2);
    assert_int_equal(figure("ended_total", "mail", ",why=\"cancelled\""), 1);
    assert_int_equal(figure("retries_total", "mail", ""), 4);
    assert_int_equal(done("beat"), 1);
    assert_int_equal(done("(unnamed)"), 1);
    assert_true(done("(other)") < 0);
}

SCENARIO(an_expired_job_is_counted, VIRTUAL)
{
    static const lnw_task brief = PROBE_TASK(.name = "brief", .expire_after = LNW_SEC(1));
    START();
    SCRIPT("a", .task = &brief);
    retry_later(KEY, 'a');
    advance(LNW_SEC(2));
    assert_int_equal(figure("ended_total", "brief", ",why=\"expired\""), 1);
    assert_int_equal(page_value(sched, "ended_total{scheduler=\"lnw\",why=\"expired\"}"), 1);
}

SCENARIO(a_job_that_ran_on_its_caller_is_counted, THREADED)
{
    static const lnw_task task = {.name = "inline", .run = take_time};
    START(.max_jobs = 1, .when_full = LNW_FULL_RUN_ON_CALLER);
    pend(KEY, 'p');
    assert_ok(lnw_submit(sched, stranger_to(KEY), &task, NULL));
    assert_int_equal(stats().caller_runs, 1);
    assert_int_equal(done("inline"), 1);
}

SCENARIO(a_wait_lasts_from_acceptance_to_the_first_attempt, VIRTUAL)
{
    static const lnw_task late = PROBE_TASK(.name = "late");
    START();
    SCRIPT("a", .task = &late);
    pend(KEY, 'p');
    submit(KEY, "aa");
    advance(LNW_SEC(2));
    complete('p', LNW_DONE);
    flush();
    assert_int_equal(figure("wait_seconds_bucket", "late", ",le=\"1.073741824\""), 0);
    assert_int_equal(figure("wait_seconds_bucket", "late", ",le=\"4.294967296\""), 2);
    assert_int_equal(figure("wait_seconds_sum", "late", ""), 4);
}

SCENARIO(every_long_run_is_timed, REAL_TIME)
{
    static const lnw_task slow = {.name = "slow", .run = take_time};
    START();
    for (int i = 0; i < 10; i++)
        assert_ok(lnw_submit(sched, KEY, &slow, (void *)LNW_MS(2)));
    flush();
    assert_int_equal(figure("run_seconds_count", "slow", ""), 10);
    assert_int_equal(figure("run_seconds_bucket", "slow", ",le=\"0.001048576\""), 0);
    assert_true(figure("run_seconds_sum", "slow", "") >= 0.02);
}

SCENARIO(names_beyond_the_bound_share_a_label_and_an_address_may_be_used_again, EVERY_MODE)
{
    char name[32];
    START();
    for (int i = 0; i < 100; i++) {
        snprintf(name, sizeof name, "task %d", i);
        run_one_named(name);
    }
    assert_int_equal(done("task 0"), 1);
    assert_int_equal(done("task 63"), 1);
    assert_true(done("task 64") < 0);
    assert_int_equal(done("(other)"), 36);
}

SCENARIO(names_are_escaped_and_never_give_two_series_one_label, VIRTUAL)
{
    char name[LNW_TASK_NAME_SIZE + 8] = "";
    START();
    run_one_named("a\"\n\xFE");
    run_one_named("a\"\n\xFF");
    assert_int_equal(done("a\\\"\\n\xEF\xBF\xBD"), 2);
    memset(name, 'n', LNW_TASK_NAME_SIZE - 2);
    memcpy(name + LNW_TASK_NAME_SIZE - 2, "\xE2\x82\xAC", sizeof "\xE2\x82\xAC");
    run_one_named(name);
    name[LNW_TASK_NAME_SIZE - 2] = '\0';
    assert_int_equal(done(name), 1);
}

int main(void)
{
    return scenarios_run();
}
