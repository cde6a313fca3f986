/* What can be done to a key as a whole: hash it, cancel its jobs, pause it. */
#include <stdio.h>

#include "support/steps.h"

enum { STRIPES = 8, SAMPLES = 8000 };

static void expect_even_spread(lnw_key (*key_of)(uint64_t n))
{
    unsigned counts[STRIPES] = {0};
    for (uint64_t n = 0; n < SAMPLES; n++) {
        int stripe = lnw_stripe_of(sched, key_of(n));
        assert_in_range(stripe, 0, STRIPES - 1);
        counts[stripe]++;
    }
    for (size_t stripe = 0; stripe < STRIPES; stripe++)
        assert_in_range(counts[stripe], SAMPLES / STRIPES * 8 / 10, SAMPLES / STRIPES * 12 / 10);
}

static uint64_t stride;

static lnw_key multiple_of_stride(uint64_t n)
{
    return n * stride;
}

static lnw_key customer(uint64_t n)
{
    char name[32];
    int length = snprintf(name, sizeof name, "customer-%u", (unsigned)n);
    return lnw_key_of(name, (size_t)length);
}

SCENARIO(negative_even_aligned_and_top_bit_keys_spread_evenly, THREADED)
{
    static const uint64_t strides[] = {1,    UINT64_MAX,        2,
                                       4096, UINT64_C(1) << 32, UINT64_C(1) << 51};
    START(.stripes = STRIPES);
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        stride = strides[i];
        expect_even_spread(multiple_of_stride);
    }
    expect_even_spread(customer);
}

SCENARIO(a_names_key_depends_on_every_byte_and_on_the_length, VIRTUAL)
{
    char bytes[40] = {0};
    for (size_t length = 1; length <= sizeof bytes; length++) {
        lnw_key key = lnw_key_of(bytes, length);
        assert_int_not_equal(lnw_key_of(bytes, length - 1), key);
        for (size_t i = 0; i < length; i++) {
            bytes[i] = 1;
            assert_int_not_equal(lnw_key_of(bytes, length), key);
            bytes[i] = 0;
        }
    }
    assert_int_equal(lnw_key_of("alice", 5), lnw_key_of(&"malice"[1], 5));
}

SCENARIO(cancelled_jobs_are_handed_back_in_order_and_later_ones_run, EVERY_MODE)
{
    START();
    retry_later(KEY, 'a');
    submit(KEY, "bc");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    submit(KEY, "d");
    EXPECT("a:cancelled b:cancelled c:cancelled d1 d:done");
    assert_int_equal(probe('a')->end.attempts, 1);
    assert_int_equal(probe('b')->end.attempts, 0);
}

SCENARIO(cancelling_jobs_leaves_other_keys_and_the_keys_timers_alone, WITHOUT_THREADS)
{
    START();
    submit(KEY, "a");
    submit(KEY + 1, "x");
    after(KEY, 't', LNW_MS(1));
    assert_ok(lnw_cancel_jobs(sched, KEY));
    assert_ok(lnw_cancel_jobs(sched, KEY + 2));
    submit(KEY + 2, "y");
    AWAIT(stats().completed == 3);
    assert_int_equal(probe('a')->end.why, LNW_END_CANCELLED);
    AWAIT(stats().lanes == 0);
}

SCENARIO(a_second_cancel_takes_the_jobs_that_came_after_the_first, EVERY_MODE)
{
    START();
    pend(KEY, 'p');
    for (const char *name = "ab"; *name; name++) {
        assert_ok(offer(KEY, *name));
        assert_ok(lnw_cancel_jobs(sched, KEY));
    }
    submit(KEY, "c");
    EXPECT("");
    complete('p', lnw_again(0));
    EXPECT("p:cancelled a:cancelled b:cancelled c1 c:done");
}

SCENARIO(a_cancelled_attempt_in_progress_comes_first_and_its_result_stands, WITH_THREADS)
{
    START();
    block(KEY, 'a');
    submit(KEY, "b");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("");
    unblock('a');
    EXPECT("a:done b:cancelled");
}

static lnw_next cancel_own_key_and_fail(const lnw_call *call, struct probe *self)
{
    self->answer = lnw_cancel_jobs(sched, call->key);
    return LNW_FAILED;
}

SCENARIO(a_job_can_cancel_its_own_line_and_then_gets_no_retry, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .act = cancel_own_key_and_fail);
    pend(KEY, 'p');
    submit(KEY, "ab");
    complete('p', LNW_DONE);
    EXPECT("p:done a1 a:cancelled b:cancelled");
    submit(KEY, "a");
    EXPECT("a1 a:cancelled");
}

SCENARIO(a_paused_key_starts_no_job_but_its_timers_and_neighbours_run, EVERY_MODE)
{
    START();
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "ab");
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
    after(KEY, 't', 0);
    EXPECT("t1 t:done");
    assert_ok(lnw_resume(sched, KEY));
    EXPECT("a1 a:done b1 b:done");
}

SCENARIO(a_pause_lets_the_running_job_end_and_holds_those_already_queued, WITH_THREADS)
{
    START();
    block(KEY, 'a');
    submit(KEY, "b");
    assert_ok(lnw_pause(sched, KEY));
    unblock('a');
    EXPECT("a:done");
}

SCENARIO(a_pause_holds_a_retry_and_a_resume_does_not_hurry_one, VIRTUAL)
{
    START();
    SCRIPT("a", .results = {lnw_again(LNW_MS(10)), lnw_again(LNW_MS(10))});
    submit(KEY, "a");
    for (lnw_ns pause = LNW_MS(50); pause > 0; pause -= LNW_MS(45)) {
        advance(0);
        assert_ok(lnw_pause(sched, KEY));
        advance(pause);
        assert_ok(lnw_resume(sched, KEY));
    }
    advance(HOUR);
    EXPECT_RUNS_AT_MS('a', 0, 50, 60);
}

SCENARIO(pauses_do_not_nest_and_any_key_may_be_resumed, EVERY_MODE)
{
    START();
    assert_ok(lnw_resume(sched, KEY));
    assert_ok(lnw_pause(sched, KEY));
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "a");
    EXPECT("");
    assert_ok(lnw_resume(sched, KEY));
    EXPECT("a1 a:done");
    AWAIT(stats().lanes == 0);
}

SCENARIO(a_paused_key_hands_cancelled_jobs_back_and_stays_paused, EVERY_MODE)
{
    START();
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "ab");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a:cancelled b:cancelled");
    submit(KEY, "c");
    EXPECT("");
}

SCENARIO(a_drain_hands_a_paused_keys_jobs_back, EVERY_MODE)
{
    START();
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "a");
    EXPECT("");
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    EXPECT("a:shutdown");
    assert_ok(lnw_join(sched, HANG));
    assert_int_equal(lnw_pause(sched, KEY), LNW_ESTOPPED);
}

#ifndef FRESH_KEYS
#define FRESH_KEYS 100000
#endif

static lnw_next retry_every_eighth_key(const lnw_call *call, void *arg)
{
    (void)arg;
    return call->attempt == 1 && call->key % 8 == 0 ? lnw_again(0) : LNW_DONE;
}

static void run_fresh_keys(lnw_key first, lnw_key end)
{
    static const lnw_task tracked = {.run = retry_every_eighth_key, .unique = LNW_UNIQUE_KEEP};
    for (lnw_key key = first; key < end; key++) {
        assert_ok(lnw_submit(sched, key, &tracked, NULL));
        if (key % 1000 == 0)
            flush();
    }
    flush();
}

SCENARIO(keys_that_have_drained_leave_nothing_behind, VIRTUAL)
{
    START(.max_per_key = 1);
    run_fresh_keys(0, 10000);
    lnw_stats before = stats();
    run_fresh_keys(10000, FRESH_KEYS);
    assert_int_equal(stats().lanes, 0);
    assert_true(stats().pool_bytes <= before.pool_bytes);
    assert_true(stats().allocator_bytes <= before.allocator_bytes + (1 << 20));
}

int main(void)
{
    return scenarios_run();
}
