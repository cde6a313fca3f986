/* The clock's upper bound, and time arithmetic. The long build sets READINGS, which is for
 * each of two threads, and IDLE_MS. */
#include "os/clock.h"

#include <pthread.h>
#include <sched.h>

#include "os/lock.h"
#include "support/testing.h"
#include "support/wait.h"

#ifndef READINGS
#define READINGS 1000000
#define IDLE_MS 50
#endif

struct tally {
    uint64_t early, backward, far_ahead;
    lnw_ns last;
};

/* The latest time that any thread has read. */
static _Atomic(lnw_ns) published;

static void take_reading(struct tally *tally, lnw_ns earlier)
{
    lnw_ns bound = clock_upper_bound();
    tally->early += bound < earlier;
    tally->backward += bound < tally->last;
    tally->last = bound;
}

static void read_repeatedly(struct tally *tally, unsigned times)
{
    for (unsigned i = 0; i < times; i++) {
        take_reading(tally, atomic_load(&published));
        lnw_ns now = clock_now();
        tally->far_ahead += tally->last > now + LNW_US(5);
        take_reading(tally, now);
        atomic_store_explicit(&published, now, memory_order_release);
    }
}

static void assert_flawless(const struct tally *tally)
{
    assert_int_equal(tally->early, 0);
    assert_int_equal(tally->backward, 0);
    assert_int_equal(tally->far_ahead, 0);
}

static void move_to_next_cpu(const cpu_set_t *allowed)
{
    int cpu = sched_getcpu();
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, allowed));
    cpu_set_t next;
    CPU_ZERO(&next);
    CPU_SET(cpu, &next);
    sched_setaffinity(0, sizeof next, &next);
}

static void *read_while_moving(void *tally)
{
    enum { MOVES = 200 };
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (unsigned move = 0; move < MOVES; move++) {
        read_repeatedly(tally, READINGS / MOVES / 2);
        move_to_next_cpu(&allowed);
    }
    return NULL;
}

static void bound_is_never_early_across_cores(void **state)
{
    (void)state;
    struct tally tallies[2] = {0};
    pthread_t threads[COUNT_OF(tallies)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_while_moving, &tallies[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_flawless(&tallies[0]);
    assert_flawless(&tallies[1]);
}

static void bound_is_never_early_after_an_idle(void **state)
{
    (void)state;
    struct tally tally = {0};
    for (lnw_ns idle = LNW_MS(IDLE_MS); idle > 0; idle /= 4) {
        read_repeatedly(&tally, 1000);
        sleep_for(idle);
        take_reading(&tally, clock_now());
    }
    assert_flawless(&tally);
}

static void bound_survives_a_counter_that_jumps(void **state)
{
    (void)state;
    static const int64_t jumps[] = {1 << 20, -(1 << 20), INT64_C(1) << 62, -(INT64_C(1) << 62)};
    struct tally tally = {0};
    for (size_t i = 0; i < 100 * COUNT_OF(jumps); i++) {
        clock_anchor.cycles += (uint64_t)jumps[i % COUNT_OF(jumps)];
        clock_anchor.cycles_after += (uint64_t)jumps[i % COUNT_OF(jumps)];
        read_repeatedly(&tally, 500);
    }
    assert_flawless(&tally);
}

static void now_is_the_monotonic_clock(void **state)
{
    (void)state;
    lnw_ns before = monotonic_now();
    lnw_ns now = clock_now();
    assert_in_range(now, before, monotonic_now());
}

static void arithmetic_saturates(void **state)
{
    (void)state;
    assert_true(time_add(3, -5) == -2);
    assert_true(time_add(1, LNW_NEVER) == LNW_NEVER);
    assert_true(time_add(-1, INT64_MIN) == INT64_MIN);
    assert_int_equal(time_to_timespec(-1).tv_nsec, 0);
    assert_int_equal(time_to_timespec(LNW_MS(2500)).tv_sec, 2);
    assert_int_equal(time_to_timespec(LNW_MS(2500)).tv_nsec, LNW_MS(500));
}

/* The checks forbid reading a file there. */
static void first_bound_may_be_taken_under_a_spin_lock(void **state)
{
    (void)state;
    struct lock lock = {0};
    lnw_ns before = clock_now();
    lock_acquire(&lock);
    lnw_ns bound = clock_upper_bound();
    lock_release(&lock);
    assert_true(bound >= before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_bound_may_be_taken_under_a_spin_lock),
        cmocka_unit_test(bound_is_never_early_across_cores),
        cmocka_unit_test(bound_is_never_early_after_an_idle),
        cmocka_unit_test(bound_survives_a_counter_that_jumps),
        cmocka_unit_test(now_is_the_monotonic_clock),
        cmocka_unit_test(arithmetic_saturates),
    };
    clock_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
