/* A few seconds of storm.h on each kind of scheduler. */
#include "storm.h"
#include "support/testing.h"

enum { SCHEDULERS = 6, WAVES = 2 };

static void weather_storms(enum storm_kind kind)
{
    struct rng rng = rng_seeded();
    size_t accepted = 0;
    for (int i = 0; i < SCHEDULERS; i++) {
        struct storm *storm = storm_create(kind, &rng);
        for (int wave = 0; wave < i % (WAVES + 1); wave++)
            accepted += storm_blow(storm);
        accepted += storm_finish(storm);
    }
    print_message("%zu jobs and timers\n", accepted);
    assert_true(accepted > 0);
}

static void a_threaded_scheduler_keeps_its_books(void **state)
{
    (void)state;
    weather_storms(STORM_THREADED);
}

static void a_pinned_scheduler_keeps_its_books(void **state)
{
    (void)state;
    weather_storms(STORM_PINNED);
}

static void an_embedded_scheduler_keeps_its_books(void **state)
{
    (void)state;
    weather_storms(STORM_EMBEDDED);
}

static void a_virtual_scheduler_keeps_its_books(void **state)
{
    (void)state;
    weather_storms(STORM_VIRTUAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_threaded_scheduler_keeps_its_books),
        cmocka_unit_test(a_pinned_scheduler_keeps_its_books),
        cmocka_unit_test(an_embedded_scheduler_keeps_its_books),
        cmocka_unit_test(a_virtual_scheduler_keeps_its_books),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
