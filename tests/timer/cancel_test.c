/* Cancel tells the truth, and a handle stays harmless after its timer. */
#include <stdlib.h>

#include "support/steps.h"

static void expect_stale(lnw_timer timer)
{
    lnw_ns left;
    assert_int_equal(lnw_cancel(sched, timer), LNW_ESTALE);
    assert_int_equal(lnw_reset(sched, timer, 0), LNW_ESTALE);
    assert_int_equal(lnw_reset_at(sched, timer, LNW_NEVER), LNW_ESTALE);
    assert_int_equal(lnw_remaining(sched, timer, &left), LNW_ESTALE);
}

SCENARIO(a_cancelled_timer_is_released_soon_not_at_its_deadline, EVERY_MODE)
{
    START();
    lnw_timer timer = after(KEY, 't', HOUR);
    EXPECT("");
    assert_ok(lnw_cancel(sched, timer));
    expect_stale(timer);
    EXPECT("t:cancelled");
    assert_int_equal(probe('t')->end.attempts, 0);
}

SCENARIO(the_next_poll_releases_a_cancelled_timer, WITHOUT_THREADS)
{
    START();
    lnw_timer timer = after(KEY, 't', LNW_NEVER);
    EXPECT("");
    assert_ok(lnw_cancel(sched, timer));
    assert_int_equal(lnw_poll(sched, 10), 1);
}

SCENARIO(a_timer_cancelled_after_it_fired_into_a_blocked_key_never_runs, WITH_THREADS)
{
    START();
    lnw_timer timer = fire_behind('a', 't');
    assert_ok(lnw_cancel(sched, timer));
    unblock('a');
    AWAIT(probe('t')->releases);
    assert_int_equal(probe('t')->runs, 0);
}

static lnw_next cancel_u(const lnw_call *call, struct probe *self)
{
    self->answer = lnw_cancel(call->sched, probe('u')->timer);
    return LNW_DONE;
}

SCENARIO(a_timer_can_cancel_another_that_is_due_in_the_same_tick, VIRTUAL)
{
    START();
    SCRIPT("t", .act = cancel_u);
    after(KEY, 't', LNW_MS(1));
    after(KEY, 'u', LNW_MS(1));
    advance(LNW_MS(1));
    EXPECT("t1 t:done u:cancelled");
    assert_ok(probe('t')->answer);
}

SCENARIO(a_cancel_during_a_run_says_so_and_no_run_follows, WITH_THREADS)
{
    const lnw_next results[] = {LNW_DONE, LNW_STOP, LNW_FAILED, lnw_again(0)};
    START();
    for (size_t i = 0; i < 2 * COUNT_OF(results); i++) {
        int name = (int)('a' + i);
        probe(name)->script = (struct script){.task = &thrice, .results = {results[i / 2]}};
        lnw_timer timer = block_timer(KEY, name, i % 2 ? LNW_MS(1) : 0);
        assert_int_equal(lnw_cancel(sched, timer), LNW_RUNNING);
        expect_stale(timer);
        EXPECT("");
        unblock(name);
        char release[] = "?:cancelled";
        release[0] = (char)name;
        EXPECT(release);
        assert_int_equal(probe(name)->end.attempts, 1);
    }
}

static lnw_next cancel_itself(const lnw_call *call, void *arg)
{
    *(lnw_status *)arg = lnw_cancel(call->sched, call->timer);
    return LNW_DONE;
}

static void free_answer(const lnw_end *end, void *arg)
{
    bool right = end->why == LNW_END_CANCELLED && *(lnw_status *)arg == LNW_RUNNING;
    free(arg);
    trace_note(right ? "freed" : "wrong");
}

SCENARIO(a_callback_cancels_itself_and_release_frees_its_argument, EVERY_MODE)
{
    static const lnw_task quitting = {.run = cancel_itself, .release = free_answer};
    START();
    assert_ok(lnw_every(sched, KEY, &quitting, malloc(sizeof(lnw_status)), 0, 1, NULL));
    EXPECT("freed");
}

SCENARIO(a_periodic_timer_cancelled_between_runs_is_released_and_shutdown_ends, EVERY_MODE)
{
    START();
    lnw_timer timer = every(KEY, 't', 0, HOUR);
    EXPECT("t1");
    assert_true(lnw_cancel(sched, timer) >= LNW_OK);
    scenario_destroy();
    EXPECT("t:cancelled");
}

SCENARIO(zero_ended_and_recycled_handles_touch_no_other_timer, EVERY_MODE)
{
    lnw_timer old[300] = {0};
    START();
    for (size_t i = 1; i < COUNT_OF(old); i++)
        old[i] = after(KEY, 't', 0);
    AWAIT(stats().timers == 0);
    for (int i = 0; i < 2000; i++)
        after(KEY, 'u', HOUR);
    for (size_t i = 0; i < COUNT_OF(old); i++) {
        expect_stale(old[i]);
        assert_int_equal(lnw_cancel_wait(sched, old[i]), LNW_ESTALE);
    }
    scenario_destroy();
    assert_int_equal(probe('u')->runs, 0);
    assert_int_equal(probe('u')->end.why, LNW_END_SHUTDOWN);
}

SCENARIO(cancel_wait_returns_after_the_release, EVERY_MODE)
{
    START();
    assert_ok(lnw_cancel_wait(sched, after(KEY, 't', HOUR)));
    assert_int_equal(probe('t')->releases, 1);
    assert_ok(lnw_cancel(sched, after(KEY, 'u', HOUR)));
    assert_int_equal(lnw_cancel_wait(sched, probe('u')->timer), LNW_ESTALE);
    assert_int_equal(probe('u')->releases, 1);
}

static lnw_status cancel_and_wait(size_t name)
{
    return lnw_cancel_wait(sched, probe((int)name)->timer);
}

SCENARIO(cancel_wait_sits_out_a_run_in_progress, WITH_THREADS)
{
    START();
    block_timer(KEY, 't', LNW_MS(1));
    struct errand *canceller = errand_start_blocked(cancel_and_wait, 't');
    unblock('t');
    assert_ok(errand_finish(canceller));
    assert_string_equal(trace_read().text, "t:cancelled ");
}

SCENARIO(cancel_wait_sits_out_the_release_of_a_timer_that_has_ended, WITH_THREADS)
{
    START();
    SCRIPT("t", .release_blocks = true);
    lnw_timer timer = after(KEY, 't', 0);
    EXPECT("t1 t:done");
    expect_stale(timer);
    struct errand *canceller = errand_start_blocked(cancel_and_wait, 't');
    unblock('t');
    assert_int_equal(errand_finish(canceller), LNW_ESTALE);
}

enum { CONTESTS = 100000 };

static struct contest {
    lnw_timer timer;
    lnw_ns deadline;
    bool cancelled; /* the canceller */
    unsigned runs;  /* the timer's callbacks */
    unsigned endings;
} contests[CONTESTS];
static atomic_size_t contests_armed;

static lnw_next count_run(const lnw_call *call, void *arg)
{
    (void)call;
    ((struct contest *)arg)->runs++;
    return LNW_DONE;
}

static void count_ending(const lnw_end *end, void *arg)
{
    (void)end;
    ((struct contest *)arg)->endings++;
}

static const lnw_task bare = {.run = count_run};

static lnw_status cancel_near_the_deadlines(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        WAIT_UNTIL(contests_armed > i && monotonic_now() >= contests[i].deadline);
        contests[i].cancelled = lnw_cancel(sched, contests[i].timer) == LNW_OK;
    }
    return LNW_OK;
}

SCENARIO(each_timer_either_runs_or_is_cancelled_and_no_room_is_lost, THREADED)
{
    static const lnw_task contested = {.run = count_run, .release = count_ending};
    START(.tick = LNW_US(10), .max_timers = CONTESTS);
    errand_start(cancel_near_the_deadlines, CONTESTS);
    for (size_t i = 0; i < CONTESTS; i++) {
        struct contest *next = &contests[i];
        next->deadline = monotonic_now() + LNW_US(500);
        assert_ok(lnw_at(sched, i, &contested, next, next->deadline, &next->timer));
        contests_armed++;
    }
    assert_ok(errands_finish());
    AWAIT(stats().timers == 0);
    size_t room = 0;
    while (lnw_at(sched, room, &bare, NULL, LNW_NEVER, NULL) == LNW_OK)
        room++;
    assert_int_equal(room, CONTESTS);
    scenario_destroy();
    for (size_t i = 0; i < CONTESTS; i++) {
        assert_int_equal(contests[i].cancelled + contests[i].runs, 1);
        assert_int_equal(contests[i].endings, 1);
    }
}

static void arm_and_cancel(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        for (lnw_key key = 0; key < 50000; key++) {
            lnw_timer timer;
            assert_ok(lnw_after(sched, key, &bare, NULL, HOUR, &timer));
            assert_ok(lnw_cancel(sched, timer));
        }
        AWAIT(stats().timers == 1);
    }
}

SCENARIO(arming_and_cancelling_far_timers_does_not_pile_up_memory, THREADED)
{
    START();
    after(KEY, 't', HOUR);
    arm_and_cancel(20);
    /* A million timers would need several times this. */
    assert_in_range(stats().pool_bytes, 0, 24 << 20);
}

SCENARIO(cancelling_most_far_timers_disturbs_none_of_the_rest, VIRTUAL)
{
    static lnw_timer timers[20000];
    START();
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        timers[i] = after(KEY, 't', HOUR + LNW_SEC((lnw_ns)i));
    EXPECT("");
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        if (i % 100 != 0)
            assert_ok(lnw_cancel(sched, timers[i]));
    AWAIT(stats().timers == COUNT_OF(timers) / 100);
    advance(24 * HOUR);
    assert_int_equal(probe('t')->runs, COUNT_OF(timers) / 100);
}

static lnw_timer targets[5000];
static atomic_size_t latest_target;

static lnw_status keep_postponing_the_latest(size_t unused)
{
    (void)unused;
    for (size_t latest; (latest = latest_target) < COUNT_OF(targets);)
        (void)lnw_reset(sched, targets[latest], 2 * HOUR);
    return LNW_OK;
}

static lnw_status arm_and_cancel_the_next(size_t next)
{
    lnw_status status = offer_timer(KEY, 't', HOUR);
    targets[next] = probe('t')->timer;
    latest_target = next;
    return status ? status : lnw_cancel_wait(sched, targets[next]);
}

static lnw_status cancel_targets_for(size_t milliseconds)
{
    lnw_status status = LNW_OK;
    lnw_ns end = monotonic_now() + LNW_MS((lnw_ns)milliseconds);
    for (size_t i = 1; i < COUNT_OF(targets) && status == LNW_OK && monotonic_now() < end; i++)
        status = arm_and_cancel_the_next(i);
    latest_target = COUNT_OF(targets);
    return status;
}

/* A release that is put off to the next tick takes seconds, or for ever in virtual time. */
SCENARIO(resets_that_race_a_cancel_do_not_put_its_release_off, THREADED | WITHOUT_THREADS)
{
    START(.tick = LNW_SEC(10));
    latest_target = 0;
    lnw_ns start = monotonic_now();
    errand_start(keep_postponing_the_latest, 0);
    errand_start(cancel_targets_for, 200);
    assert_ok(errands_finish());
    assert_true(monotonic_now() - start < LNW_SEC(5));
}

SCENARIO(cancelled_timers_with_no_release_do_not_pile_up_between_polls, WITHOUT_THREADS)
{
    START();
    for (int round = 0; round < 3; round++) {
        for (lnw_key key = 0; key < COUNT_OF(targets); key++)
            assert_ok(lnw_after(sched, key, &bare, NULL, HOUR, &targets[key]));
        EXPECT("");
        for (size_t i = 0; i < COUNT_OF(targets); i++)
            assert_ok(lnw_cancel(sched, targets[i]));
    }
    for (lnw_key key = 0; key < 300000; key++) {
        assert_ok(lnw_after(sched, key, &bare, NULL, HOUR, targets));
        assert_ok(lnw_cancel(sched, targets[0]));
    }
    assert_in_range(stats().pool_bytes, 0, 8 << 20);
}

int main(void)
{
    return scenarios_run();
}
