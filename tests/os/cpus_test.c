/* Counting CPUs. Each folder of cgroups/ stands for the root of one kind of system. */
#include "os/cpus.h"

#include <limits.h>
#include <sched.h>

#include "support/testing.h"

#define QUOTA_OF(system) cpus_quota(CGROUP_FIXTURES "/" system)

static void v2_quota_is_rounded_up(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("v2"), 3);
    assert_int_equal(QUOTA_OF("v2-container"), 1);
}

static void tighter_ancestor_wins(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("v2-parent"), 4);
}

static void v1_controller_counts_beside_a_v2_line(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("v1-hybrid"), 6);
}

static void container_finds_its_group_at_the_mount_point(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("v1-container"), 2);
}

static void no_usable_quota_is_no_limit(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("unlimited"), UINT_MAX);
    assert_int_equal(QUOTA_OF("garbled"), UINT_MAX);
    assert_int_equal(QUOTA_OF("missing"), UINT_MAX);
}

static void affinity_limits_the_count(void **state)
{
    (void)state;
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(cpus_allowed(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    unsigned cpus = (unsigned)CPU_COUNT(&all);
    assert_int_equal(cpus_allowed(), cpus < cpus_quota("") ? cpus : cpus_quota(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(v2_quota_is_rounded_up),
        cmocka_unit_test(tighter_ancestor_wins),
        cmocka_unit_test(v1_controller_counts_beside_a_v2_line),
        cmocka_unit_test(container_finds_its_group_at_the_mount_point),
        cmocka_unit_test(no_usable_quota_is_no_limit),
        cmocka_unit_test(affinity_limits_the_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
