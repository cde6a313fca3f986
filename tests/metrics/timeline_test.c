/* A timeline dates every job closely, in fixed memory. */
#include "exec/timeline.h"
#include "support/testing.h"

static void check_ages_of_steady_stream(lnw_ns gap, uint64_t jobs)
{
    static struct timeline timeline;
    timeline = (struct timeline){0};
    for (uint64_t job = 0; job < jobs; job++)
        timeline_note(&timeline, 0, job + 1, (lnw_ns)job * gap);
    lnw_ns now = (lnw_ns)jobs * gap;
    for (uint64_t job = 0; job < jobs; job++) {
        lnw_ns age = now - (lnw_ns)job * gap;
        assert_in_range(timeline_age(&timeline, job, now), age,
                        age + MAX_OF(LNW_MS(250), age / 20));
    }
}

static void ages_stay_close_over_seconds_and_over_a_day(void **state)
{
    (void)state;
    check_ages_of_steady_stream(LNW_US(20), 500000);
    check_ages_of_steady_stream(LNW_MS(1), 500000);
    check_ages_of_steady_stream(LNW_MS(100), 864000);
}

static void a_stamp_dates_only_the_jobs_before_it(void **state)
{
    (void)state;
    static struct timeline timeline;
    timeline_stamp(&timeline, 1, LNW_SEC(1));
    timeline_note(&timeline, 0, 2, LNW_SEC(3));
    timeline_note(&timeline, 0, 3, LNW_SEC(4));
    for (uint64_t job = 0; job < 4; job++)
        assert_int_equal(timeline_age(&timeline, job, LNW_SEC(5)), LNW_SEC(4 >> job));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ages_stay_close_over_seconds_and_over_a_day),
        cmocka_unit_test(a_stamp_dates_only_the_jobs_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
