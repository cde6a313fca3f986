/* examples/virtual_time.c, which is itself a test. */
#include <stdlib.h>

#include "child.h"
#include "support/testing.h"

static void gets_through_its_day(void **state)
{
    (void)state;
    struct child child;
    CHILD_START(&child, EXAMPLE);
    child_expect_exit(&child, EXIT_SUCCESS);
    assert_true(child_said(&child, "dials in the whole day: 21"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(gets_through_its_day)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
