/* examples/event_loop.c. */
#include <stdio.h>
#include <stdlib.h>

#include "child.h"
#include "support/testing.h"

static void writes_every_line_in_order_and_ends(void **state)
{
    (void)state;
    char expected[256];
    size_t length = 0;
    for (int line = 1; line <= 20; line++)
        length += (size_t)snprintf(expected + length, sizeof expected - length, "line %d\n", line);

    struct child child;
    CHILD_START(&child, EXAMPLE);
    child_expect_exit(&child, EXIT_SUCCESS);
    assert_string_equal(child.output, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(writes_every_line_in_order_and_ends)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
