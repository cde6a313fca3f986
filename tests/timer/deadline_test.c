/* A timer fires once, never early, on its first possible tick, and ahead of queued jobs. */
#include <string.h>

#include "support/rng.h"
#include "support/steps.h"
#include "timer/wheel.h"

static const lnw_ns TICK = LNW_US(10);
static atomic_uint fired, mistimed;

static void start_counting(lnw_ns tick)
{
    START(.tick = tick);
    fired = 0;
    mistimed = 0;
}

static void expect_all_fired(size_t count)
{
    AWAIT(fired == count);
    assert_int_equal(mistimed, 0);
}

static lnw_ns round_up(lnw_ns time)
{
    return (time + TICK - 1) / TICK * TICK;
}

static lnw_next check_exact_tick(const lnw_call *call, void *arg)
{
    const lnw_ns *earliest = arg;
    lnw_ns tick = round_up(call->due);
    mistimed += call->due != (lnw_ns)call->key;
    mistimed += lnw_now(sched) != (tick > *earliest ? tick : *earliest);
    fired++;
    return LNW_DONE;
}

enum { LONGEST_BIT = 42 };
static lnw_ns not_before;

/* Arms timers one tick and one nanosecond around each power of two ticks, counted both from now and
 * from the last multiple of that power. Each one's key is its deadline. */
static unsigned arm_around_every_boundary(void)
{
    static const lnw_task exact = {.run = check_exact_tick};
    const lnw_ns nudges[] = {-TICK, -1, 0, 1, TICK};
    lnw_ns now = lnw_now(sched);
    unsigned count = 0;
    for (lnw_ns span = TICK; span <= TICK << LONGEST_BIT; span *= 2) {
        for (size_t i = 0; i < 2 * COUNT_OF(nudges); i++) {
            lnw_ns when = (i % 2 ? now : now / span * span) + span + nudges[i / 2];
            if (when <= now)
                continue;
            assert_ok(lnw_after(sched, (lnw_key)when, &exact, &not_before, when - now, NULL));
            count++;
        }
    }
    return count;
}

static void check_boundaries_from(lnw_ns start, lnw_ns jump)
{
    start_counting(TICK);
    advance(start);
    unsigned armed = arm_around_every_boundary();
    not_before = start + jump;
    assert_ok(lnw_jump(sched, jump));
    advance(TICK << (LONGEST_BIT + 1));
    assert_int_equal(fired, armed);
    assert_int_equal(mistimed, 0);
    scenario_destroy();
}

SCENARIO(from_any_position_each_boundary_fires_on_its_first_possible_tick, VIRTUAL)
{
    struct rng rng = rng_seeded();
    for (lnw_ns position = 0; position <= (1 << WHEEL_LEVEL_BITS) + 1; position++)
        check_boundaries_from(position * TICK, 0);
    for (int bit = 9; bit < LONGEST_BIT; bit++) {
        check_boundaries_from((TICK << bit) - 1, 0);
        check_boundaries_from((lnw_ns)rng_below(&rng, (uint64_t)TICK << bit), 0);
    }
}

SCENARIO(a_long_jump_fires_what_it_passed_and_disturbs_nothing_else, VIRTUAL)
{
    for (int bit = 0; bit <= LONGEST_BIT; bit++)
        check_boundaries_from(TICK * 37, (TICK << bit) + TICK * (bit % 3));
}

static lnw_next check_not_early(const lnw_call *call, void *arg)
{
    lnw_ns now = monotonic_now();
    mistimed += now < call->due || call->due < *(const lnw_ns *)arg;
    fired++;
    return LNW_DONE;
}

SCENARIO(no_timer_is_early_by_the_monotonic_clock, REAL_TIME)
{
    static const lnw_task punctual = {.run = check_not_early};
    static lnw_ns deadlines[3000];
    struct rng rng = rng_seeded();
    start_counting(TICK);
    for (size_t i = 0; i < COUNT_OF(deadlines); i++) {
        lnw_ns delay = (lnw_ns)rng_below(&rng, i % 3 ? LNW_MS(20) : LNW_US(50));
        deadlines[i] = monotonic_now() + delay;
        assert_ok(i % 2 ? lnw_after(sched, i, &punctual, &deadlines[i], delay, NULL)
                        : lnw_at(sched, i, &punctual, &deadlines[i], deadlines[i], NULL));
    }
    expect_all_fired(COUNT_OF(deadlines));
}

SCENARIO(the_schedulers_clock_is_the_monotonic_clock, REAL_TIME)
{
    START();
    lnw_ns before = monotonic_now();
    lnw_ns now = lnw_now(sched);
    assert_in_range(now, before, monotonic_now());
}

SCENARIO(a_run_is_told_its_handle_and_its_deadline_unrounded, EVERY_MODE)
{
    START();
    lnw_ns when = lnw_now(sched) + LNW_US(1500) + 1;
    lnw_timer timer = at(KEY, 't', when);
    EVENTUALLY("t1 t:done");
    const lnw_call *call = &probe('t')->seen[0].call;
    assert_memory_equal(&call->timer, &timer, sizeof timer);
    assert_int_equal(call->due, when);
    assert_int_equal(call->key, KEY);
    assert_int_equal(call->missed, 0);
}

static lnw_next compare_handles(const lnw_call *call, void *arg)
{
    mistimed += memcmp(&call->timer, arg, sizeof call->timer) != 0;
    fired++;
    return LNW_DONE;
}

SCENARIO(the_handle_is_written_before_the_timer_can_fire, WITH_THREADS)
{
    static const lnw_task comparing = {.run = compare_handles};
    static lnw_timer handles[2000];
    start_counting(TICK);
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        assert_ok(lnw_at(sched, i, &comparing, &handles[i], 0, &handles[i]));
    expect_all_fired(COUNT_OF(handles));
}

SCENARIO(a_deadline_in_the_past_fires_promptly, EVERY_MODE)
{
    static const lnw_ns past[] = {-1, -HOUR, INT64_MIN};
    START();
    for (size_t i = 0; i < COUNT_OF(past); i++) {
        after(KEY, 't', past[i]);
        EXPECT("t1 t:done");
        at(KEY, 't', past[i]);
        EXPECT("t1 t:done");
    }
}

SCENARIO(the_largest_delays_never_fire_and_hide_no_near_timer, EVERY_MODE)
{
    START();
    AWAIT(lnw_now(sched) > 1);
    lnw_timer far[] = {after(KEY, 'a', LNW_NEVER), after(KEY, 'b', LNW_NEVER - 1),
                       at(KEY, 'c', LNW_NEVER - 1), every(KEY, 'd', LNW_NEVER, LNW_NEVER),
                       every(KEY, 'e', 0, LNW_NEVER)};
    EVENTUALLY("e1");
    after(KEY, 't', LNW_MS(2));
    EVENTUALLY("t1 t:done");
    EXPECT("");
    for (size_t i = 0; i < COUNT_OF(far); i++)
        assert_ok(lnw_cancel(sched, far[i]));
}

SCENARIO(never_does_not_come_even_at_the_end_of_time, VIRTUAL)
{
    START();
    after(KEY, 'n', LNW_NEVER);
    after(KEY, 't', LNW_NEVER / 2);
    advance(LNW_NEVER);
    advance(LNW_NEVER);
    assert_true(lnw_now(sched) > LNW_NEVER / 2);
    EXPECT("t1 t:done");
}

/* The argument is the timer's place among its key's. */
static lnw_next check_turn(const lnw_call *call, void *arg)
{
    (void)call;
    mistimed += (uintptr_t)arg != fired++;
    return LNW_DONE;
}

static const lnw_task in_turn = {.run = check_turn};

SCENARIO(a_keys_timers_run_by_tick_even_when_all_are_overdue, VIRTUAL)
{
    start_counting(0);
    for (uintptr_t i = 0; i < 23; i++) {
        uintptr_t turn = i * 7 % 23;
        assert_ok(lnw_after(sched, KEY, &in_turn, (void *)turn, LNW_MS(1) << turn, NULL));
    }
    assert_ok(lnw_jump(sched, 2 * HOUR));
    expect_all_fired(23);
}

SCENARIO(timers_with_one_deadline_run_in_the_order_armed_however_far_apart, VIRTUAL)
{
    start_counting(0);
    uintptr_t turn = 0;
    for (lnw_ns left = HOUR; left > LNW_MS(1); left /= 2) {
        for (int i = 0; i < 300; i++)
            assert_ok(lnw_at(sched, KEY, &in_turn, (void *)turn++, HOUR, NULL));
        advance(left / 2);
    }
    expect_all_fired(turn);
}

SCENARIO(timers_with_one_delay_run_in_the_order_armed, EVERY_MODE)
{
    start_counting(0);
    for (uintptr_t turn = 0; turn < 3000; turn++)
        assert_ok(lnw_after(sched, KEY, &in_turn, (void *)turn, LNW_MS(70), NULL));
    expect_all_fired(3000);
}

SCENARIO(a_timer_is_kept_however_full_the_executor_is, WITH_THREADS)
{
    START(.workers = 1, .max_workers = 1, .max_jobs = 1, .max_per_key = 1);
    block(KEY, 'a');
    for (int i = 0; i < 5000; i++)
        after(KEY, 't', 0);
    sleep_for(LNW_MS(5));
    EXPECT("");
    unblock('a');
    AWAIT(probe('t')->releases == 5000);
    assert_int_equal(probe('t')->runs, 5000);
}

static atomic_uint jobs_run;

static lnw_next count_job(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    jobs_run++;
    return LNW_DONE;
}

static lnw_next note_jobs_run(const lnw_call *call, struct probe *self)
{
    (void)call;
    self->answer = jobs_run;
    return LNW_DONE;
}

static void queue_jobs_and_two_due_timers(void)
{
    static const lnw_task counting = {.run = count_job};
    jobs_run = 0;
    SCRIPT("tu", .act = note_jobs_run);
    for (lnw_key i = 0; i < 5000; i++)
        assert_ok(lnw_submit(sched, i % 2 ? KEY : i, &counting, NULL));
    at(KEY, 't', 0);
    at(KEY + 1, 'u', 0);
}

static void expect_timers_to_go_ahead(void)
{
    AWAIT(probe('t')->releases && probe('u')->releases);
    assert_in_range(probe('t')->answer, 0, 256);
    assert_in_range(probe('u')->answer, 0, 256);
}

SCENARIO(a_due_timer_waits_for_at_most_256_jobs, WITHOUT_THREADS)
{
    START();
    queue_jobs_and_two_due_timers();
    expect_timers_to_go_ahead();
}

static void expect_timers_to_go_ahead_on_one_worker(unsigned stripes)
{
    START(.workers = 1, .max_workers = 1, .stripes = stripes);
    block(KEY, 'g');
    queue_jobs_and_two_due_timers();
    sleep_for(LNW_MS(5));
    EXPECT("");
    unblock('g');
    expect_timers_to_go_ahead();
}

SCENARIO(a_due_timer_waits_for_at_most_256_of_a_workers_jobs, WITH_THREADS)
{
    expect_timers_to_go_ahead_on_one_worker(1);
}

SCENARIO(a_due_timer_waits_for_at_most_256_jobs_of_a_workers_other_stripes, THREADED)
{
    expect_timers_to_go_ahead_on_one_worker(32);
}

static lnw_next arm_a_due_timer(const lnw_call *call, struct probe *self)
{
    (void)self;
    (void)offer_timer(call->key + 1, 't', 0);
    sleep_for(LNW_MS(2));
    return LNW_DONE;
}

SCENARIO(a_timer_that_comes_due_during_a_long_poll_goes_ahead_too, EMBEDDED)
{
    START();
    SCRIPT("a", .act = arm_a_due_timer);
    submit(KEY, "a");
    queue_jobs_and_two_due_timers();
    assert_true(lnw_poll(sched, 100000) > 5000);
    assert_int_equal(probe('t')->runs, 2);
    expect_timers_to_go_ahead();
}

SCENARIO(a_past_deadline_does_not_wait_for_a_coarse_tick, REAL_TIME)
{
    START(.tick = LNW_SEC(10));
    /* Five ticks are longer than a hang. */
    lnw_ns start = monotonic_now();
    for (int i = 0; i < 5; i++) {
        after(KEY, 't', -1);
        EXPECT("t1 t:done");
        assert_true(monotonic_now() - start < HANG);
    }
}

int main(void)
{
    return scenarios_run();
}
