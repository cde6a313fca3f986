/* The Prometheus text that a scheduler and a resource pool write. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <lanewheel/lanewheel.h>

#include "metrics/exposition.h"
#include "support/testing.h"

#define AWKWARD_NAME "a\"b\\c\nd\xFF"
#define AWKWARD_LABEL "\"a\\\"b\\\\c\\nd\xEF\xBF\xBD\""
#define REPLACED "\xEF\xBF\xBD"

struct page {
    FILE *stream;
    char *text;
    size_t length;
};

static struct page page;

static int open_page(void **state)
{
    (void)state;
    page.stream = open_memstream(&page.text, &page.length);
    return page.stream ? 0 : -1;
}

static int close_page(void **state)
{
    (void)state;
    fclose(page.stream);
    free(page.text);
    return 0;
}

static void assert_has(const char *text)
{
    if (!strstr(page.text, text))
        fail_msg("no \"%s\" in:\n%s", text, page.text);
}

/* promtool comes with the Prometheus server, which only the full tests ask for. */
#ifndef PROMTOOL
#define PROMTOOL ""
#endif

static bool promtool_accepts_page(void)
{
    signal(SIGPIPE, SIG_IGN);
    FILE *promtool = popen("'" PROMTOOL "' check metrics", "w"); /* NOLINT(cert-env33-c): fixed */
    assert_non_null(promtool);
    fputs(page.text, promtool);
    return pclose(promtool) == 0;
}

static lnw_next finish_as_told(const lnw_call *call, void *result)
{
    (void)call;
    return (intptr_t)result;
}

/* It has ended one job as failed and one timer that ran 40 us late, and has a job queued. */
static lnw_sched *make_used_sched(const char *name)
{
    static const lnw_task task = {.run = finish_as_told};
    lnw_sched *sched;
    assert_int_equal(lnw_create(&(lnw_config){.mode = LNW_VIRTUAL, .name = name}, &sched), LNW_OK);
    assert_int_equal(lnw_submit(sched, 1, &task, (void *)LNW_FAILED), LNW_OK);
    assert_int_equal(lnw_after(sched, 2, &task, NULL, LNW_US(960), NULL), LNW_OK);
    assert_int_equal(lnw_advance(sched, LNW_MS(5)), LNW_OK);
    assert_int_equal(lnw_submit(sched, 3, &task, NULL), LNW_OK);
    return sched;
}

static void *create(void *user)
{
    return user;
}

static void destroy(void *resource, void *user)
{
    assert_ptr_equal(resource, user);
}

static lnw_respool *make_pool(const char *name)
{
    lnw_respool_config config = {
        .create = create, .destroy = destroy, .user = &page, .min_idle = 2, .max = 5, .name = name};
    lnw_respool *pool;
    assert_int_equal(lnw_respool_create(&config, &pool), LNW_OK);
    return pool;
}

static void scheduler_reports_its_work(void **state)
{
    (void)state;
    lnw_sched *sched = make_used_sched(NULL);
    assert_int_equal(lnw_metrics_write(sched, page.stream), LNW_OK);
    assert_has("\nlanewheel_accepted_total{scheduler=\"lnw\"} 3\n");
    assert_has("\nlanewheel_ended_total{scheduler=\"lnw\",why=\"failed\"} 1\n");
    assert_has("\nlanewheel_ended_total{scheduler=\"lnw\",why=\"expired\"} 0\n");
    assert_has("\nlanewheel_stripe_queued_jobs{scheduler=\"lnw\",stripe=\"0\"} 1\n");
    assert_has("lateness_seconds_bucket{scheduler=\"lnw\",le=\"0.000032768\"} 0\n");
    assert_has("lateness_seconds_bucket{scheduler=\"lnw\",le=\"0.000065536\"} 1\n");
    assert_has("lateness_seconds_bucket{scheduler=\"lnw\",le=\"+Inf\"} 1\n");
    assert_has("lateness_seconds_sum{scheduler=\"lnw\"} 0.000040000\n");
    assert_has("lateness_seconds_count{scheduler=\"lnw\"} 1\n");
    assert_int_equal(lnw_destroy(sched), LNW_OK);
}

static void pool_reports_its_resources(void **state)
{
    (void)state;
    lnw_respool *pool = make_pool(NULL);
    assert_int_equal(lnw_respool_metrics_write(pool, page.stream), LNW_OK);
    assert_has("\nlanewheel_respool_resources{pool=\"pool\",state=\"idle\"} 2\n");
    assert_has("\nlanewheel_respool_max_resources{pool=\"pool\"} 5\n");
    assert_int_equal(lnw_respool_destroy(pool, 0), LNW_OK);
}

static void promtool_accepts_both_on_one_page_whatever_their_names(void **state)
{
    (void)state;
    if (!*PROMTOOL)
        skip();
    lnw_sched *sched = make_used_sched(AWKWARD_NAME);
    lnw_respool *pool = make_pool(AWKWARD_NAME);
    assert_int_equal(lnw_metrics_write(sched, page.stream), LNW_OK);
    assert_int_equal(lnw_respool_metrics_write(pool, page.stream), LNW_OK);
    assert_has("{scheduler=" AWKWARD_LABEL "}");
    assert_has("{pool=" AWKWARD_LABEL "}");
    assert_true(promtool_accepts_page());
    assert_int_equal(lnw_respool_destroy(pool, 0), LNW_OK);
    assert_int_equal(lnw_destroy(sched), LNW_OK);

    fputs("unescaped{name=\"" AWKWARD_NAME "\"} 1\n", page.stream);
    fflush(page.stream);
    assert_false(promtool_accepts_page());
}

static void several_of_each_share_a_page_unless_their_names_clash(void **state)
{
    (void)state;
    lnw_sched *scheds[] = {make_used_sched("b"), make_used_sched("\xFE"), make_used_sched("\xFF")};
    lnw_respool *pools[] = {make_pool("b"), make_pool("c"), make_pool("c")};
    assert_int_equal(lnw_metrics_write_all(scheds, 3, pools, 2, page.stream), LNW_EINVAL);
    assert_int_equal(lnw_metrics_write_all(scheds, 2, pools, 3, page.stream), LNW_EINVAL);
    assert_int_equal(lnw_metrics_write_all(NULL, 1, NULL, 0, page.stream), LNW_EINVAL);
    assert_int_equal(ftell(page.stream), 0);
    assert_int_equal(lnw_metrics_write_all(scheds, 2, pools, 2, page.stream), LNW_OK);
    assert_has("\nlanewheel_jobs{scheduler=\"b\"} 1\nlanewheel_jobs{scheduler=\"" REPLACED
               "\"} 1\n");
    assert_has("{pool=\"b\"} 5\nlanewheel_respool_max_resources{pool=\"c\"} 5\n");
    assert_true(!*PROMTOOL || promtool_accepts_page());
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(lnw_respool_destroy(pools[i], 0), LNW_OK);
        assert_int_equal(lnw_destroy(scheds[i]), LNW_OK);
    }
}

static void only_well_formed_utf8_passes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80", "\"\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80\""},
        {"cut \xE2\x82", "\"cut " REPLACED REPLACED "\""},
        {"long \xC0\xA2", "\"long " REPLACED REPLACED "\""},
        {"half \xED\xA0\x80", "\"half " REPLACED REPLACED REPLACED "\""},
        {"high \xF4\x90\x80\x80", "\"high " REPLACED REPLACED REPLACED REPLACED "\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct exposition out = {page.stream, "", {"name", cases[i][0]}, .family = "metric"};
        exposition_sample(&out, NO_LABEL, 1);
        assert_int_equal(exposition_finish(page.stream), LNW_OK);
        assert_has(cases[i][1]);
    }
}

static void largest_numbers_are_exact(void **state)
{
    (void)state;
    struct exposition out = {page.stream, "", {"name", ""}, .family = "metric"};
    exposition_summary(&out, UINT64_MAX, LNW_NEVER);
    assert_int_equal(exposition_finish(page.stream), LNW_OK);
    assert_has("metric_sum{name=\"\"} 9223372036.854775807\n");
    assert_has("metric_count{name=\"\"} 18446744073709551615\n");
}

static void bad_streams_and_arguments_get_a_status(void **state)
{
    (void)state;
    lnw_sched *sched = make_used_sched(NULL);
    lnw_respool *pool = make_pool(NULL);
    FILE *full = fopen("/dev/full", "w");
    assert_int_equal(lnw_metrics_write(sched, full), LNW_EIO);
    clearerr(full);
    assert_int_equal(lnw_respool_metrics_write(pool, full), LNW_EIO);
    fclose(full);
    assert_int_equal(lnw_metrics_write(NULL, page.stream), LNW_EINVAL);
    assert_int_equal(lnw_metrics_write(sched, NULL), LNW_EINVAL);
    assert_int_equal(lnw_respool_metrics_write(pool, NULL), LNW_EINVAL);
    assert_int_equal(lnw_respool_destroy(pool, 0), LNW_OK);
    assert_int_equal(lnw_destroy(sched), LNW_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(scheduler_reports_its_work, open_page, close_page),
        cmocka_unit_test_setup_teardown(pool_reports_its_resources, open_page, close_page),
        cmocka_unit_test_setup_teardown(promtool_accepts_both_on_one_page_whatever_their_names,
                                        open_page, close_page),
        cmocka_unit_test_setup_teardown(several_of_each_share_a_page_unless_their_names_clash,
                                        open_page, close_page),
        cmocka_unit_test_setup_teardown(only_well_formed_utf8_passes, open_page, close_page),
        cmocka_unit_test_setup_teardown(largest_numbers_are_exact, open_page, close_page),
        cmocka_unit_test_setup_teardown(bad_streams_and_arguments_get_a_status, open_page,
                                        close_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
