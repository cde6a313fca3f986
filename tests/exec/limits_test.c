/* Limits act at the door, on work that is live from its acceptance until its release returns. */
#include "support/steps.h"

static size_t jobs_admitted(void)
{
    size_t count = 0;
    while (try_offer(KEY, 'z') == LNW_OK)
        count++;
    return count;
}

SCENARIO(a_quiet_scheduler_accepts_exactly_max_jobs, EVERY_MODE)
{
    static const size_t limits[] = {1, 2, 63, 1000};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        START(.workers = 4, .max_jobs = limits[i]);
        /* Room that other stripes have used must be within this key's reach too. */
        for (lnw_key key = 0; key < 16; key++) {
            submit(key, "a");
            flush();
        }
        assert_ok(lnw_pause(sched, KEY));
        assert_int_equal(jobs_admitted(), limits[i]);
        assert_int_equal(try_offer(KEY + 1, 'z'), LNW_EFULL);
        assert_int_equal(OFFER('z', .no_wait = true), LNW_EFULL);
        assert_int_equal(stats().jobs, limits[i]);
        scenario_destroy();
    }
}

SCENARIO(a_job_takes_room_until_its_release_has_returned, WITH_THREADS)
{
    START(.max_jobs = 1);
    SCRIPT("a", .release_blocks = true);
    submit(KEY, "a");
    EXPECT("a1 a:done");
    assert_int_equal(try_offer(KEY + 1, 'b'), LNW_EFULL);
    unblock('a');
    flush();
    assert_ok(try_offer(KEY + 1, 'b'));
}

SCENARIO(a_submit_sleeps_until_there_is_room, WITH_THREADS)
{
    START(.max_jobs = 1);
    pend(stranger_to(KEY), 'a');
    struct errand *submitter = errand_start_blocked(offer_on_errand, 'b');
    EXPECT("");
    complete('a', LNW_DONE);
    assert_ok(errand_finish(submitter));
    EXPECT("a:done b1 b:done");
}

SCENARIO(room_freed_ahead_of_a_blocked_job_reaches_a_waiting_submitter, WITH_THREADS)
{
    START(.workers = 1, .max_workers = 1, .max_jobs = 2);
    block(KEY, 'a');
    SCRIPT("b", .blocks = true);
    submit(KEY, "b");
    struct errand *submitter = errand_start_blocked(offer_on_errand, 'c');
    unblock('a');
    assert_ok(errand_finish(submitter));
    EXPECT("a:done b1");
}

static atomic_uint live, excess;

static void release_and_count(const lnw_end *end, void *arg)
{
    ledger_release(end, arg);
    live--;
}

static lnw_status submit_and_count(size_t key)
{
    static const lnw_task counted = {.run = ledger_run, .release = release_and_count};
    lnw_status status = LNW_OK;
    for (int i = 0; i < 300 && status == LNW_OK; i++) {
        status = offer_to_ledger(key, &counted);
        /* Counted after the door and before the release returns, so never too high. */
        excess += (int)++live > 3;
    }
    return status;
}

SCENARIO(waiting_submitters_all_get_in_and_never_pass_the_limit, WITH_THREADS)
{
    START(.max_jobs = 3);
    errands_start(submit_and_count, 8);
    assert_ok(errands_finish());
    expect_ledger_runs(UINT64_C(8) * 300);
    assert_int_equal(excess, 0);
}

static lnw_next submit_another(const lnw_call *call, struct probe *self)
{
    (void)offer(call->key, 'b');
    self->answer = offer(call->key + 1, 'c');
    return LNW_DONE;
}

SCENARIO(a_callbacks_second_submit_into_a_full_scheduler_is_refused, EVERY_MODE)
{
    START(.max_jobs = 1);
    SCRIPT("a", .act = submit_another);
    submit(KEY, "a");
    EXPECT("a1 a:done b1 b:done");
    assert_int_equal(probe('a')->answer, LNW_EFULL);
}

SCENARIO(without_threads_a_submit_never_waits, WITHOUT_THREADS)
{
    START(.max_jobs = 1);
    submit(KEY, "a");
    assert_int_equal(offer(KEY, 'b'), LNW_EFULL);
    EXPECT("a1 a:done");
}

SCENARIO(max_per_key_refuses_at_once_and_only_that_key, EVERY_MODE)
{
    START(.max_per_key = 2);
    after(KEY, 't', HOUR);
    pend(KEY, 'a');
    submit(KEY, "b");
    assert_int_equal(offer(KEY, 'c'), LNW_EKEYFULL);
    assert_int_equal(try_offer(KEY, 'c'), LNW_EKEYFULL);
    after(KEY, 'u', HOUR);
    submit(neighbour_of(KEY), "xx");
    complete('a', LNW_DONE);
    flush();
    assert_ok(lnw_pause(sched, KEY));
    assert_int_equal(jobs_admitted(), 2);
}

SCENARIO(a_full_key_does_not_wait_for_room_in_a_full_scheduler, WITH_THREADS)
{
    START(.max_jobs = 1, .max_per_key = 1, .full_timeout = HANG);
    pend(KEY, 'a');
    assert_int_equal(offer(KEY, 'b'), LNW_EKEYFULL);
}

SCENARIO(refusals_for_a_key_or_a_twin_use_up_no_room, EVERY_MODE)
{
    START(.max_jobs = 5, .max_per_key = 1);
    SCRIPT("a", .task = &keeping);
    pend(1, 'a');
    for (int i = 0; i < 10; i++)
        assert_int_equal(offer(1, 'b'), LNW_EKEYFULL);
    TUNE(max_per_key, 0);
    for (int i = 0; i < 10; i++)
        assert_int_equal(offer(1, 'a'), LNW_EEXIST);
    assert_ok(lnw_pause(sched, KEY));
    assert_int_equal(jobs_admitted(), 4);
}

SCENARIO(a_quiet_scheduler_accepts_exactly_max_timers, EVERY_MODE)
{
    START(.workers = 4, .max_timers = 100, .max_jobs = 1);
    for (lnw_key key = 0; key < 100; key++)
        after(key % 8, (int)('a' + key % 8), 0);
    AWAIT(stats().timers == 0);
    for (int i = 0; i < 100; i++)
        after(KEY, 'u', HOUR);
    lnw_timer last = probe('u')->timer;
    assert_int_equal(offer_timer(KEY + 1, 'u', 0), LNW_EFULL);
    assert_memory_equal(&probe('u')->timer, &(lnw_timer){0}, sizeof last);
    assert_ok(lnw_cancel_wait(sched, last));
    after(KEY + 1, 'v', HOUR);
    submit(KEY, "j");
}

SCENARIO(a_timer_takes_room_until_its_release_has_returned, WITH_THREADS)
{
    START(.max_timers = 1);
    SCRIPT("t", .release_blocks = true);
    after(KEY, 't', 0);
    EXPECT("t1 t:done");
    assert_int_equal(offer_timer(KEY + 1, 'u', 0), LNW_EFULL);
}

SCENARIO(a_retry_needs_no_room_among_the_timers, EVERY_MODE)
{
    START(.max_timers = 1);
    after(KEY, 't', HOUR);
    SCRIPT("a", .results = {lnw_again(LNW_MS(1))});
    submit(KEY, "a");
    EVENTUALLY("a1 a2 a:done");
}

SCENARIO(memory_follows_use_and_not_the_limits, EVERY_MODE)
{
    START(.max_jobs = SIZE_MAX, .max_per_key = SIZE_MAX, .max_timers = SIZE_MAX);
    submit(KEY, "a");
    after(KEY, 't', HOUR);
    EXPECT("a1 a:done");
    assert_in_range(stats().pool_bytes, 1, 16 << 20);
}

int main(void)
{
    return scenarios_run();
}
