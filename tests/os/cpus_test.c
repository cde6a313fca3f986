/* Counting CPUs. Each folder of cgroups/ stands for the root of one kind of system. */
#include "os/cpus.h"

#include <limits.h>
#include <pthread.h>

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

static void v1_is_found_wherever_it_is_mounted(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("v1-joint"), 5);
}

static void subgroup_of_a_container_counts(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("v1-subgroup"), 3);
}

static void no_usable_quota_is_no_limit(void **state)
{
    (void)state;
    assert_int_equal(QUOTA_OF("unlimited"), UINT_MAX);
    assert_int_equal(QUOTA_OF("garbled"), UINT_MAX);
    assert_int_equal(QUOTA_OF("missing"), UINT_MAX);
}

static void *count_while_bound(void *count)
{
    cpu_set_t all;
    cpu_set_t one;
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    *(unsigned *)count = cpus_allowed();
    sched_setaffinity(0, sizeof all, &all);
    return NULL;
}

static void affinity_of_the_process_limits_the_count_and_a_threads_does_not(void **state)
{
    (void)state;
    unsigned count = 0;
    count_while_bound(&count);
    assert_int_equal(count, 1);

    pthread_t thread;
    cpu_set_t all;
    assert_int_equal(pthread_create(&thread, NULL, count_while_bound, &count), 0);
    pthread_join(thread, NULL);
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    unsigned cpus = (unsigned)CPU_COUNT(&all);
    assert_int_equal(count, cpus < cpus_quota("") ? cpus : cpus_quota(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(v2_quota_is_rounded_up),
        cmocka_unit_test(tighter_ancestor_wins),
        cmocka_unit_test(v1_controller_counts_beside_a_v2_line),
        cmocka_unit_test(container_finds_its_group_at_the_mount_point),
        cmocka_unit_test(v1_is_found_wherever_it_is_mounted),
        cmocka_unit_test(subgroup_of_a_container_counts),
        cmocka_unit_test(no_usable_quota_is_no_limit),
        cmocka_unit_test(affinity_of_the_process_limits_the_count_and_a_threads_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
