/* The host's settings for its own jemalloc do not reach the private copy. CTest sets a MALLOC_CONF
 * that would start a thread, print and abort. */
#include <stdlib.h>

#include <lanewheel/lanewheel.h>

#include "support/process.h"
#include "support/testing.h"

static void the_private_jemalloc_ignores_malloc_conf(void **state)
{
    (void)state;
    assert_non_null(getenv("MALLOC_CONF"));
    lnw_sched *sched;
    assert_int_equal(lnw_create(&(lnw_config){.mode = LNW_EMBEDDED}, &sched), LNW_OK);
    assert_int_equal(process_census("").threads, 1);
    assert_int_equal(lnw_destroy(sched), LNW_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_private_jemalloc_ignores_malloc_conf)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
