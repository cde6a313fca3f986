/* examples/webhooks.c, stopped by a signal and by itself. */
#include <stdlib.h>

#include "child.h"
#include "support/testing.h"
#include "support/wait.h"

/* One customer is throttled to a message a second, so there is always some to hand back. */
static void expect_every_message_accounted_for(struct child *child)
{
    long handed_back = child_count(child, " handed back");
    assert_true(handed_back > 0);
    assert_int_equal(
        child_count(child, " delivered") + child_count(child, " given up") + handed_back, 600);
    assert_true(child_said(child, " 0 out of order, 0 lost: ok"));
}

static void sigterm_drains_and_then_hands_back(void **state)
{
    (void)state;
    struct child child;
    lnw_ns start = monotonic_now();
    CHILD_START(&child, EXAMPLE, "600");
    WAIT_UNTIL(child_said(&child, "gave up on message 7 of customer 3 after 5 attempts"));
    child_terminate(&child);

    assert_true(child_said(&child, "draining"));
    expect_every_message_accounted_for(&child);
    assert_true(child_count(&child, " answered 500") > 0);
    assert_true(child_count(&child, " stalled") > 0);
    /* Each 429 costs its Retry-After of a second, or at least the request's timeout of half. */
    assert_in_range(child_count(&child, " answered 429"), 1,
                    1 + (monotonic_now() - start) / LNW_MS(500));
}

/* The proxy's address is malformed, so a request that tried to use it would fail at once. */
static void ends_by_itself_and_ignores_a_proxy(void **state)
{
    (void)state;
    struct child child;
    CHILD_START(&child, "env", "http_proxy=http://[", "no_proxy=", "NO_PROXY=", EXAMPLE);
    child_expect_exit(&child, EXIT_SUCCESS);
    expect_every_message_accounted_for(&child);
    assert_true(child_count(&child, " delivered") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sigterm_drains_and_then_hands_back),
        cmocka_unit_test(ends_by_itself_and_ignores_a_proxy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
