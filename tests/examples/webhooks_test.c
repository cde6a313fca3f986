/* examples/webhooks.c, stopped by a signal and by itself. */
#include <stdlib.h>

#include "child.h"
#include "support/testing.h"
#include "support/wait.h"

static void expect_every_message_accounted_for(struct child *child)
{
    assert_int_equal(child_count(child, " delivered") + child_count(child, " given up") +
                         child_count(child, " expired +") + child_count(child, " handed back"),
                     600);
    assert_true(child_said(child, " 0 out of order, 0 lost: ok"));
    assert_true(child_said(child, " 0 too soon: ok"));
    assert_false(child_said(child, "private")); /* the body of each response */
}

/* One customer is throttled to a message a second, so there is always some to hand back. */
static void sigterm_drains_and_then_hands_back(void **state)
{
    (void)state;
    struct child child;
    CHILD_START(&child, EXAMPLE, "600");
    WAIT_UNTIL(child_said(&child, "gave up on message 7 of customer 3 after 5 attempts"));
    child_terminate(&child);
    expect_every_message_accounted_for(&child);
    assert_true(child_count(&child, " handed back") > 0);
}

static void times_out_gives_up_and_expires(void **state)
{
    (void)state;
    struct child child;
    lnw_ns start = monotonic_now();
    CHILD_START(&child, EXAMPLE, "600");
    WAIT_UNTIL(child_said(&child, "the backlog of customer 1 has expired"));
    child_terminate(&child);

    expect_every_message_accounted_for(&child);
    assert_int_equal(child_count(&child, " answered 410"), 1);
    assert_true(child_said(&child, "gave up on message 9 of customer 4"));
    /* The table shows the throttled customer. */
    assert_true(child_said(&child, "|        1 | retrying |"));
    /* One customer has all the stalls, and only a timeout gets it from one to the next. */
    assert_true(child_count(&child, " stalled") > 1);
    /* Each of that customer's 50 messages costs a Retry-After of a second, unless it expires. */
    assert_true(child_count(&child, " answered 429") > 0);
    assert_true(child_count(&child, " expired +") >= 50 - (monotonic_now() - start) / LNW_SEC(1));
}

/* The proxy's address is malformed, so a request that tried to use it would fail at once. */
static void ends_by_itself_and_ignores_a_proxy(void **state)
{
    (void)state;
    struct child child;
    CHILD_START(&child, "env", "http_proxy=http://[", "no_proxy=", "NO_PROXY=", EXAMPLE, "1");
    child_expect_exit(&child, EXIT_SUCCESS);
    expect_every_message_accounted_for(&child);
    assert_true(child_count(&child, " delivered") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sigterm_drains_and_then_hands_back),
        cmocka_unit_test(times_out_gives_up_and_expires),
        cmocka_unit_test(ends_by_itself_and_ignores_a_proxy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
