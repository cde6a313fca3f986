/* The words for statuses. */
#include <lanewheel/base.h>

#include "support/testing.h"

static void each_status_has_a_description_of_its_own(void **state)
{
    (void)state;
    /* The number after the last stands for every unknown one. */
    for (int status = LNW_EIO; status <= LNW_RUNNING; status++)
        for (int other = status + 1; other <= LNW_RUNNING + 1; other++)
            assert_string_not_equal(lnw_strerror(status), lnw_strerror(other));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_status_has_a_description_of_its_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
