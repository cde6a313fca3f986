/* Each trouble is staged and scraped, and promtool runs the shipped rules on those very pages.
 *
 * Pages count as a minute apart. A virtual clock really moves that far between them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "page.h"
#include "support/steps.h"

enum { PAGES = 12, TENANTS = 50, DEAD_TENANT = 3 };

#define MINUTE LNW_SEC(60)

static char *pages[PAGES];

static void scrape_after_each(void (*minute)(void))
{
    for (int page = 0; page < PAGES; page++) {
        minute();
        pages[page] = page_of(sched);
    }
}

/* `series` is the start of a line of the last page, from the newline before it to the space. */
static void write_series(FILE *test, const char *series)
{
    fprintf(test, "      - series: '%.*s'\n        values: '", (int)strlen(series) - 2, series + 1);
    for (int page = 0; page < PAGES; page++) {
        const char *line = strstr(pages[page], series);
        const char *value = line ? line + strlen(series) : "_";
        fprintf(test, "%s%.*s", page ? " " : "", (int)strcspn(value, "\n"), value);
    }
    fputs("'\n", test);
}

static void write_test(FILE *test, const char *alert)
{
    fputs("rule_files: ['" RULES "']\ntests:\n  - interval: 1m\n    input_series:\n", test);
    for (const char *line = pages[PAGES - 1]; (line = strstr(line + 1, "\nlanewheel_"));) {
        char *series = strndup(line, strcspn(line, " ") + 1);
        write_series(test, series);
        free(series);
    }
    /* Every alert that has fired at any time. */
    fprintf(test,
            "    promql_expr_test:\n"
            "      - expr: 'group by (alertname, scheduler) "
            "(count_over_time(ALERTS{alertstate=\"firing\"}[1h]))'\n"
            "        eval_time: %dm\n"
            "        exp_samples: [",
            PAGES - 1);
    if (alert)
        fprintf(test, "{labels: '{alertname=\"%s\",scheduler=\"lnw\"}', value: 1}", alert);
    fputs("]\n", test);
}

/* NULL for none at all. */
static void expect_only(const char *alert)
{
    char path[] = "alerts-XXXXXX";
    char command[sizeof PROMTOOL + 64];
    FILE *test = fdopen(mkstemp(path), "w");
    assert_non_null(test);
    write_test(test, alert);
    assert_int_equal(fclose(test), 0);
    for (int page = 0; page < PAGES; page++)
        free(pages[page]);
    snprintf(command, sizeof command, "'%s' test rules %s", PROMTOOL, path);
    int status = system(command); /* NOLINT(cert-env33-c): fixed */
    unlink(path);
    assert_int_equal(status, 0);
}

static enum { ALL_UP, ONE_DEAD, ALL_DEAD } tenants;

static lnw_next deliver(const lnw_call *call, void *arg)
{
    (void)arg;
    bool is_dead = tenants == ALL_DEAD || (tenants == ONE_DEAD && call->key == DEAD_TENANT);
    bool has_hiccup = call->key % 10 == 0 && call->attempt == 1;
    return is_dead || has_hiccup ? LNW_FAILED : LNW_DONE;
}

static const lnw_task delivery = {
    .name = "deliver", .run = deliver, .retry = {1000, LNW_SEC(1), LNW_SEC(30), 0.5}};

static void serve_tenants(void)
{
    for (int second = 0; second < 60; second += 10) {
        advance(LNW_SEC(10));
        for (lnw_key tenant = 0; tenant < TENANTS; tenant++)
            assert_ok(lnw_submit(sched, tenant, &delivery, NULL));
        assert_ok(lnw_after(sched, 1, &delivery, NULL, LNW_SEC(1), NULL));
    }
    advance(0);
}

SCENARIO(a_healthy_service_raises_nothing, VIRTUAL)
{
    START();
    tenants = ALL_UP;
    scrape_after_each(serve_tenants);
    expect_only(NULL);
}

SCENARIO(a_dead_tenant_is_a_stuck_key, VIRTUAL)
{
    lnw_troubled_key worst;
    size_t count;
    START();
    tenants = ONE_DEAD;
    scrape_after_each(serve_tenants);
    expect_only("LanewheelKeyStuck");
    assert_ok(lnw_troubled_keys(sched, &worst, 1, &count));
    assert_int_equal(worst.key, DEAD_TENANT);
}

SCENARIO(an_outage_is_no_stuck_key, VIRTUAL)
{
    START();
    tenants = ALL_DEAD;
    scrape_after_each(serve_tenants);
    expect_only("LanewheelOutage");
}

/* More comes in than a minute's poll may run. */
static void outrun_the_poll(void)
{
    for (int job = 0; job < 2000; job++)
        lnw_try_submit(sched, 1, &delivery, NULL);
    assert_ok(lnw_jump(sched, MINUTE));
    assert_true(lnw_poll(sched, 20) > 0);
}

SCENARIO(a_flood_is_no_outage, VIRTUAL)
{
    START(.max_jobs = 1000);
    tenants = ALL_UP;
    scrape_after_each(outrun_the_poll);
    expect_only("LanewheelFlood");
}

SCENARIO(a_hot_key_is_a_backlog_and_no_stuck_key, VIRTUAL)
{
    START();
    tenants = ALL_UP;
    scrape_after_each(outrun_the_poll);
    expect_only("LanewheelBacklog");
}

static void poll_a_minute_late(void)
{
    after(KEY, 't', 0);
    assert_ok(lnw_jump(sched, MINUTE));
    advance(0);
}

SCENARIO(timers_that_run_late_are_not_overdue, VIRTUAL)
{
    START();
    scrape_after_each(poll_a_minute_late);
    expect_only("LanewheelTimersLate");
}

static void let_a_moment_pass(void)
{
    sleep_for(LNW_MS(1));
}

SCENARIO(a_stuck_submitter_is_no_flood, THREADED)
{
    START(.max_jobs = 1);
    pend(KEY, 'p');
    struct errand *submitter = errand_start_blocked(offer_on_errand, 'a');
    scrape_after_each(let_a_moment_pass);
    complete('p', LNW_DONE);
    assert_ok(errand_finish(submitter));
    expect_only("LanewheelSubmitterStuck");
}

SCENARIO(a_heartbeat_behind_a_blocked_job_is_overdue, THREADED)
{
    START();
    fire_behind('a', 't');
    AWAIT(stats().overdue_timer > LNW_SEC(1));
    scrape_after_each(let_a_moment_pass);
    expect_only("LanewheelTimerOverdue");
}

SCENARIO(workers_that_run_out_are_reported, THREADED)
{
    START(.workers = 1, .max_workers = 2);
    block(1, 'a');
    block(2, 'b');
    AWAIT(stats().blocked_workers == 2);
    scrape_after_each(let_a_moment_pass);
    expect_only("LanewheelWorkersBlocked");
}

int main(void)
{
    return scenarios_run();
}
