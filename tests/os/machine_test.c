/* MIN_OF() and MAX_OF(). */
#include "os/machine.h"

#include "support/testing.h"

static void each_argument_is_evaluated_once(void **state)
{
    (void)state;
    int low = 1;
    int middle = 5;
    int high = 9;
    assert_int_equal(MIN_OF(MAX_OF(low++, middle++), high++), 5);
    assert_int_equal(MAX_OF(low++, MIN_OF(high++, middle++)), 6);
    assert_int_equal(low, 3);
    assert_int_equal(middle, 7);
    assert_int_equal(high, 11);
}

static void the_result_has_the_wider_type(void **state)
{
    (void)state;
    assert_int_equal(MAX_OF(1, UINT64_MAX), UINT64_MAX);
    assert_true(MIN_OF(1, 0.5) == 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_argument_is_evaluated_once),
        cmocka_unit_test(the_result_has_the_wider_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
