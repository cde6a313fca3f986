/* The pool's backoff alone, on a clock that the test moves. */
#include "resource/backoff.h"

#include "support/testing.h"

/* Asks every 100 us, and fails each create at once. */
static unsigned count_creates(struct backoff *backoff, lnw_ns from, lnw_ns to)
{
    unsigned creates = 0;
    for (lnw_ns now = from; now < to; now += LNW_US(100)) {
        if (backoff_admit(backoff, now)) {
            backoff_fail(backoff, now);
            creates++;
        }
    }
    return creates;
}

static void outage_costs_4_to_8_creates_a_second(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct backoff backoff = {.random = seed};
        assert_in_range(count_creates(&backoff, 0, LNW_SEC(1)), 11, 16);
        for (int second = 1; second < 10; second++)
            assert_in_range(count_creates(&backoff, LNW_SEC(second), LNW_SEC(second + 1)), 3, 8);
    }
}

static void creates_that_fail_together_count_as_one(void **state)
{
    (void)state;
    struct backoff backoff = {0};
    for (int i = 0; i < 100; i++)
        backoff_fail(&backoff, 0);
    assert_false(backoff_admit(&backoff, BACKOFF_FIRST / 2));
    assert_true(backoff_admit(&backoff, BACKOFF_FIRST));
    assert_false(backoff_admit(&backoff, BACKOFF_FIRST));
}

static void success_admits_everyone_at_once(void **state)
{
    (void)state;
    struct backoff backoff = {0};
    count_creates(&backoff, 0, LNW_SEC(1));
    backoff_reset(&backoff);
    for (int i = 0; i < 100; i++)
        assert_true(backoff_admit(&backoff, LNW_SEC(1)));
}

static void pools_that_fail_together_retry_apart(void **state)
{
    (void)state;
    struct backoff one = {.random = 1};
    struct backoff other = {.random = 2};
    backoff_fail(&one, 0);
    backoff_fail(&other, 0);
    assert_int_not_equal(one.retry_at, other.retry_at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outage_costs_4_to_8_creates_a_second),
        cmocka_unit_test(creates_that_fail_together_count_as_one),
        cmocka_unit_test(success_admits_everyone_at_once),
        cmocka_unit_test(pools_that_fail_together_retry_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
