/* examples/keepalive.c, under three open-file limits. */
#include <stdlib.h>

#include "child.h"
#include "support/testing.h"

static struct child usual, cramped;

/* A run is mostly waiting, so the two long ones go side by side. */
static int start_both(void **state)
{
    (void)state;
    CHILD_START(&usual, "prlimit", "--nofile=1024:", EXAMPLE);
    CHILD_START(&cramped, "prlimit", "--nofile=256", EXAMPLE);
    return 0;
}

static void expect_a_right_run(struct child *child, long clients)
{
    child_expect_exit(child, EXIT_SUCCESS);
    assert_int_equal(child_count(child, " clients connect"), clients);
    assert_true(child_count(child, " silent clients") > 0);
    assert_true(child_said(child, " 0 early, 0 missed: ok"));
    assert_true(child_said(child, "lateness: p50 "));

    /* One client in twenty asks four times, but for the first, which is among the slow ones. */
    long queries = 4 * ((clients + 14) / 20 - 1);
    assert_int_equal(child_count(child, " queries of other clients"), queries);
    assert_true(child_said(child, " 0 unanswered: ok"));

    /* Two timers and a farewell for each connection, eight requests, the flood and its query. */
    long work = 3 * clients + 8 + queries + child_count(child, " uploads.") + 1;
    assert_int_equal(child_count(child, " accepted"), work);
    assert_int_equal(child_count(child, " released"), work);
}

static void raises_a_low_soft_limit_and_serves_thousands(void **state)
{
    (void)state;
    expect_a_right_run(&usual, 3000);
}

static void serves_fewer_under_a_low_hard_limit(void **state)
{
    (void)state;
    expect_a_right_run(&cramped, 224);
}

static void explains_a_limit_that_is_too_low(void **state)
{
    (void)state;
    struct child child;
    CHILD_START(&child, "prlimit", "--nofile=64", EXAMPLE);
    child_expect_exit(&child, EXIT_FAILURE);
    assert_true(child_said(&child, "ulimit -n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(raises_a_low_soft_limit_and_serves_thousands),
        cmocka_unit_test(serves_fewer_under_a_low_hard_limit),
        cmocka_unit_test(explains_a_limit_that_is_too_low),
    };
    return cmocka_run_group_tests(tests, start_both, NULL);
}
