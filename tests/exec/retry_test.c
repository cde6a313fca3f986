/* A job that retries keeps its place, and waits as long as the backoff formula says. */
#include "support/steps.h"

SCENARIO(a_failed_job_is_not_overtaken_while_it_retries, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .results = {LNW_FAILED});
    submit(KEY, "ab");
    EVENTUALLY("a1 a2 a:done b1 b:done");
    assert_true(probe('a')->seen[1].at - probe('a')->seen[0].at >= LNW_MS(10));
    assert_int_equal(probe('a')->end.attempts, 2);
}

SCENARIO(a_job_that_waits_to_retry_holds_its_line_but_no_worker_or_timer, EVERY_MODE)
{
    START(.workers = 1, .max_workers = 1);
    retry_later(KEY, 'a');
    submit(KEY, "b");
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
    after(KEY, 't', LNW_MS(1));
    EVENTUALLY("t1 t:done");
    EXPECT("");
}

SCENARIO(a_job_with_no_attempts_left_ends_as_failed_and_its_line_goes_on, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .results = {LNW_FAILED, LNW_FAILED, LNW_FAILED});
    submit(KEY, "ab");
    EVENTUALLY("a1 a2 a3 a:failed b1 b:done");
    assert_int_equal(probe('a')->end.attempts, 3);
}

SCENARIO(zero_attempts_and_one_both_mean_no_retry, EVERY_MODE)
{
    static const lnw_task once = PROBE_TASK(.retry.attempts = 1);
    START();
    SCRIPT("a", .results = {LNW_FAILED});
    SCRIPT("b", .task = &once, .results = {LNW_FAILED});
    submit(KEY, "ab");
    EXPECT("a1 a:failed b1 b:failed");
}

SCENARIO(stop_is_done_and_an_unknown_result_is_a_failure, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .results = {LNW_STOP});
    SCRIPT("b", .results = {-42});
    SCRIPT("c", .results = {INT64_MIN});
    submit(KEY, "abc");
    EXPECT("a1 a:done b1 b:failed c1 c:failed");
}

SCENARIO(giving_up_fails_a_job_though_it_has_attempts_left, EVERY_MODE)
{
    START();
    SCRIPT("ap", .task = &thrice, .results = {LNW_GIVE_UP});
    pend(KEY, 'p');
    submit(KEY, "a");
    complete('p', LNW_GIVE_UP);
    EXPECT("p:failed a1 a:failed");
}

SCENARIO(again_counts_as_a_run_but_not_as_a_failure, EVERY_MODE)
{
    START();
    lnw_next again = lnw_again(0);
    SCRIPT("a", .task = &thrice,
           .results = {again, again, again, LNW_FAILED, again, LNW_FAILED, LNW_FAILED});
    submit(KEY, "a");
    EVENTUALLY("a1 a2 a3 a4 a5 a6 a7 a:failed");
}

SCENARIO(again_waits_its_delay_and_at_least_for_the_next_tick, VIRTUAL)
{
    START();
    SCRIPT("a", .results = {lnw_again(LNW_MS(5)), lnw_again(0), lnw_again(-1), lnw_again(1)});
    submit(KEY, "a");
    advance(HOUR);
    EXPECT_RUNS_AT_MS('a', 0, 5, 6, 7, 8);
}

SCENARIO(again_never_holds_the_line_until_the_job_is_handed_back, VIRTUAL)
{
    START();
    SCRIPT("a", .results = {lnw_again(LNW_NEVER)});
    advance(HOUR);
    submit(KEY, "ab");
    advance(HOUR * 24 * 365 * 100);
    EXPECT("a1");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a:cancelled b:cancelled");
}

static lnw_next fail_always(const lnw_call *call, struct probe *self)
{
    (void)call;
    (void)self;
    return LNW_FAILED;
}

SCENARIO(the_wait_doubles_up_to_the_cap, VIRTUAL)
{
    static const lnw_task capped = PROBE_TASK(.retry = {6, LNW_MS(10), LNW_MS(50), 0});
    static const lnw_task uncapped = PROBE_TASK(.retry = {6, LNW_MS(10), 0, 0});
    START();
    SCRIPT("a", .task = &capped, .act = fail_always);
    SCRIPT("b", .task = &uncapped, .act = fail_always);
    submit(1, "a");
    submit(2, "b");
    advance(HOUR);
    EXPECT_RUNS_AT_MS('a', 0, 10, 30, 70, 120, 170);
    EXPECT_RUNS_AT_MS('b', 0, 10, 30, 70, 150, 310);
}

SCENARIO(two_hundred_attempts_sit_at_the_cap, VIRTUAL)
{
    static const lnw_task dogged = PROBE_TASK(.retry = {201, LNW_SEC(1), LNW_SEC(2), 0});
    START();
    SCRIPT("a", .task = &dogged, .act = fail_always);
    submit(KEY, "a");
    flush();
    assert_int_equal(probe('a')->end.attempts, 201);
    assert_int_equal(lnw_now(sched), LNW_SEC(1 + 199 * 2));
}

SCENARIO(the_formula_saturates_and_never_wraps, VIRTUAL)
{
    const lnw_retry capped = {.base = 3, .cap = HOUR};
    const lnw_retry uncapped = {.base = 3};
    static const uint32_t late[] = {63, 64, 65, 66, 200, UINT32_MAX};
    for (uint32_t attempt = 1; attempt <= 62; attempt++)
        assert_int_equal(lnw_backoff(NULL, &uncapped, attempt), INT64_C(3) << (attempt - 1));
    for (size_t i = 0; i < COUNT_OF(late); i++) {
        assert_int_equal(lnw_backoff(NULL, &capped, late[i]), HOUR);
        assert_int_equal(lnw_backoff(NULL, &uncapped, late[i]), LNW_NEVER);
        assert_int_equal(lnw_backoff(NULL, &(lnw_retry){0}, late[i]), 0);
    }
    assert_int_equal(lnw_backoff(NULL, &(lnw_retry){.base = 8, .jitter = 1}, 1), 8);
    assert_int_equal(lnw_backoff(NULL, &(lnw_retry){.base = -1}, 1), 0);
    assert_int_equal(lnw_backoff(NULL, NULL, 1), 0);
}

enum { DRAWS = 2000, QUARTERS = 4 };
static const lnw_task jittery = {.run = probe_run, .retry = {2, LNW_MS(800), 0, 0.5}};
static unsigned draws[QUARTERS + 1];

/* Sorts waits into the quarters of 400 to 800 ms, and a last place for those outside. */
static void count_draw(lnw_ns wait)
{
    bool inside = wait >= LNW_MS(400) && wait <= LNW_MS(800);
    draws[inside ? (wait - LNW_MS(400)) / (LNW_MS(100) + 1) : QUARTERS]++;
}

static void expect_even_draws(void)
{
    assert_int_equal(draws[QUARTERS], 0);
    for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
        assert_in_range(draws[quarter], DRAWS / QUARTERS * 7 / 10, DRAWS / QUARTERS * 13 / 10);
        draws[quarter] = 0;
    }
}

static lnw_next fail_once_and_count_the_wait(const lnw_call *call, struct probe *self)
{
    (void)self;
    if (call->attempt == 2)
        count_draw(lnw_now(sched));
    return LNW_FAILED;
}

SCENARIO(jitter_spreads_retries_evenly_over_its_share_of_the_wait, VIRTUAL)
{
    START();
    SCRIPT("a", .act = fail_once_and_count_the_wait);
    for (lnw_key key = 0; key < DRAWS; key++)
        assert_ok(lnw_submit(sched, key, &jittery, probe('a')));
    flush();
    expect_even_draws();
}

static lnw_next draw_waits(const lnw_call *call, struct probe *self)
{
    for (int i = 0; i < DRAWS; i++)
        count_draw(lnw_backoff(call, &jittery.retry, 1));
    self->answer = lnw_backoff(call, &jittery.retry, UINT32_MAX);
    return LNW_DONE;
}

SCENARIO(a_callback_can_draw_from_the_formula, EVERY_MODE)
{
    START();
    SCRIPT("a", .act = draw_waits);
    submit(KEY, "a");
    flush();
    expect_even_draws();
    assert_true(probe('a')->answer >= LNW_NEVER / 2 - 1024);
}

static lnw_next fail_first_attempt(const lnw_call *call, void *arg)
{
    ledger_run(call, arg);
    return call->attempt == 1 ? LNW_FAILED : LNW_DONE;
}

SCENARIO(many_keys_in_backoff_keep_their_order_and_leave_no_lane_behind, EVERY_MODE)
{
    static const lnw_task flaky = {
        .run = fail_first_attempt, .release = ledger_release, .retry = {2, LNW_MS(2), 0, 1}};
    START();
    fill_ledger(&flaky, LEDGER_KEYS, 3);
    expect_ledger_runs((uint64_t)LEDGER_KEYS * 3 * 2);
    AWAIT(stats().lanes == 0);
}

int main(void)
{
    return scenarios_run();
}
