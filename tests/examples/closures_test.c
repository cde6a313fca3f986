/* examples/closures.cpp. */
#include <stdlib.h>

#include "child.h"
#include "support/testing.h"

static void keeps_order_through_a_retry_and_reports_the_exception(void **state)
{
    (void)state;
    struct child child;
    CHILD_START(&child, EXAMPLE);
    child_expect_exit(&child, EXIT_SUCCESS);
    assert_true(child_said(&child, "gave up after 3 attempts: rejected"));
    assert_true(child_said(&child, "transcript: hello, how are you? bye"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_order_through_a_retry_and_reports_the_exception),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
