/* Driving a scheduler that has no threads: the poll, and the descriptor that asks for one. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "support/process.h"
#include "support/steps.h"

static bool readable_within(lnw_ns timeout)
{
    struct pollfd watched = {.fd = lnw_fd(sched), .events = POLLIN};
    assert_true(watched.fd >= 0);
    return poll(&watched, 1, (int)(timeout / LNW_MS(1))) == 1;
}

/* As an event loop does: polls only when the descriptor says so. */
static void loop_until_released(int name)
{
    for (int turns = 0; probe(name)->releases < probe(name)->accepted; turns++) {
        assert_in_range(turns, 0, 20);
        assert_true(readable_within(HANG));
        assert_true(lnw_poll(sched, 100) >= 0);
    }
}

SCENARIO(no_thread_is_started_and_callbacks_run_on_the_driver, WITHOUT_THREADS)
{
    size_t threads = process_threads();
    START(.workers = 4);
    submit(KEY, "a");
    after(KEY, 't', LNW_MS(1));
    AWAIT(stats().completed == 2);
    assert_true(process_threads() <= threads);
    assert_int_equal(stats().workers + stats().base_workers, 0);
    assert_int_equal(probe('a')->seen[0].thread, gettid());
    assert_int_equal(probe('t')->release_thread, gettid());
}

SCENARIO(a_poll_keeps_to_its_budget_of_runs_and_releases, WITHOUT_THREADS)
{
    START();
    assert_int_equal(lnw_poll(sched, 1), 0);
    assert_int_equal(lnw_poll(sched, 0), LNW_EINVAL);
    submit(KEY, "abc");
    assert_int_equal(lnw_poll(sched, 3), 3);
    assert_string_equal(trace_read().text, "a1 a:done b1 ");
    assert_int_equal(lnw_poll(sched, 100), 3);
    at(KEY, 't', 0);
    assert_int_equal(lnw_poll(sched, 1), 1);
    assert_int_equal(probe('t')->releases, 0);
    assert_int_equal(lnw_poll(sched, 1), 1);
}

SCENARIO(a_poll_counts_only_callbacks_that_exist, WITHOUT_THREADS)
{
    static const lnw_task bare = {.run = probe_run};
    START();
    lnw_timer timer;
    assert_ok(lnw_after(sched, KEY, &bare, probe('t'), HOUR, &timer));
    assert_ok(lnw_cancel(sched, timer));
    assert_ok(lnw_submit(sched, KEY, &bare, probe('a')));
    assert_int_equal(lnw_poll(sched, 100), 1);
    assert_int_equal(stats().jobs + stats().timers, 0);
}

SCENARIO(the_descriptor_is_readable_exactly_while_work_remains, EMBEDDED)
{
    START();
    assert_false(readable_within(0));
    submit(KEY, "ab");
    for (int callback = 0; callback < 4; callback++) {
        assert_true(readable_within(0));
        assert_int_equal(lnw_poll(sched, 1), 1);
    }
    assert_int_equal(lnw_poll(sched, 1), 0);
    assert_false(readable_within(0));
}

SCENARIO(far_timers_retries_and_pending_jobs_leave_the_descriptor_quiet, EMBEDDED)
{
    START();
    lnw_timer timer = after(1, 't', HOUR);
    retry_later(2, 'a');
    pend(3, 'p');
    assert_ok(lnw_reset(sched, timer, 2 * HOUR));
    assert_false(readable_within(LNW_MS(20)));
}

SCENARIO(the_descriptor_announces_deadlines_and_retries, EMBEDDED)
{
    START();
    after(KEY, 't', LNW_MS(3));
    loop_until_released('t');
    SCRIPT("a", .results = {lnw_again(LNW_MS(3))});
    submit(KEY, "a");
    loop_until_released('a');
    SCRIPT("u", .results = {LNW_DONE, LNW_DONE, LNW_STOP});
    every(KEY, 'u', 0, LNW_MS(2));
    loop_until_released('u');
}

SCENARIO(the_descriptor_announces_resets_cancels_completions_and_resumes, EMBEDDED)
{
    START();
    after(1, 'r', HOUR);
    after(2, 'c', HOUR);
    assert_ok(lnw_pause(sched, KEY));
    submit(KEY, "a");
    pend(3, 'p');
    assert_ok(lnw_reset(sched, probe('r')->timer, LNW_MS(1)));
    loop_until_released('r');
    assert_ok(lnw_cancel(sched, probe('c')->timer));
    loop_until_released('c');
    complete('p', LNW_DONE);
    loop_until_released('p');
    assert_ok(lnw_resume(sched, KEY));
    loop_until_released('a');
}

SCENARIO(the_descriptor_announces_releases_owed_after_a_stop, EMBEDDED)
{
    START();
    after(1, 't', HOUR);
    retry_later(2, 'a');
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    loop_until_released('a');
    loop_until_released('t');
    assert_ok(lnw_join(sched, 0));
}

SCENARIO(the_descriptor_announces_work_that_a_wait_left_behind, EMBEDDED)
{
    START();
    after(KEY, 't', LNW_MS(10));
    submit(KEY, "a");
    flush();
    loop_until_released('t');
}

static lnw_status feed(size_t key)
{
    lnw_status status = LNW_OK;
    for (int i = 0; i < 2000 && status == LNW_OK; i++)
        status = i % 2 ? offer(key, (int)('a' + key)) : offer_timer(key, (int)('a' + key), 0);
    return status;
}

SCENARIO(no_wake_up_from_another_thread_is_lost, EMBEDDED)
{
    START(.tick = LNW_US(10));
    errands_start(feed, 2);
    while (probe('a')->releases + probe('b')->releases < 4000) {
        assert_true(readable_within(HANG));
        assert_true(lnw_poll(sched, 7) >= 0);
    }
    assert_ok(errands_finish());
}

SCENARIO(each_poll_that_leaves_work_makes_a_new_edge, EMBEDDED)
{
    START(.tick = LNW_US(10));
    int set = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    assert_int_equal(epoll_ctl(set, EPOLL_CTL_ADD, lnw_fd(sched), &event), 0);
    SCRIPT("t", .results = {LNW_DONE, LNW_DONE, LNW_STOP});
    every(KEY, 't', LNW_MS(5), LNW_MS(5));
    errands_start(feed, 2);
    while (probe('a')->releases + probe('b')->releases + probe('t')->releases < 4001) {
        assert_int_equal(epoll_wait(set, &event, 1, HANG / LNW_MS(1)), 1);
        assert_true(lnw_poll(sched, 1) >= 0);
    }
    assert_ok(errands_finish());
    close(set);
}

SCENARIO(the_timeout_is_the_time_until_there_is_work, EMBEDDED)
{
    START();
    assert_int_equal(lnw_poll_timeout(sched), INT_MAX);
    lnw_timer timer = after(KEY, 't', HOUR);
    assert_in_range(lnw_poll_timeout(sched), (HOUR - HANG) / LNW_MS(1), HOUR / LNW_MS(1) + 2);
    submit(KEY, "a");
    assert_int_equal(lnw_poll_timeout(sched), 0);
    assert_int_equal(lnw_poll(sched, 1), 1);
    assert_int_equal(lnw_poll_timeout(sched), 0);
    assert_int_equal(lnw_poll(sched, 2), 1);
    assert_true(lnw_poll_timeout(sched) > 1000);
    assert_ok(lnw_reset(sched, timer, LNW_MS(3)));
    assert_int_equal(poll(NULL, 0, lnw_poll_timeout(sched)), 0);
    assert_int_equal(lnw_poll(sched, 100), 2);
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDOUT_FILENO);
    close(descriptor);
    return descriptor;
}

SCENARIO(the_descriptor_is_opened_on_demand_and_shows_earlier_work, EMBEDDED)
{
    int lowest = lowest_free_descriptor();
    START();
    after(KEY, 't', LNW_MS(20));
    assert_true(lnw_poll(sched, 1) >= 0);
    submit(KEY, "a");
    assert_int_equal(lowest_free_descriptor(), lowest);
    loop_until_released('a');
    loop_until_released('t');
}

SCENARIO(a_cancel_that_waits_runs_no_other_keys_callbacks, WITHOUT_THREADS)
{
    START();
    at(1, 'u', 0);
    submit(2, "a");
    assert_ok(lnw_cancel(sched, after(3, 'v', HOUR)));
    assert_ok(lnw_cancel_wait(sched, after(KEY, 't', HOUR)));
    assert_string_equal(trace_read().text, "t:cancelled ");
    assert_int_equal(lnw_poll(sched, 100), 5);
}

SCENARIO(the_descriptor_is_closed_on_exec_and_by_destroy, EMBEDDED)
{
    START();
    int descriptor = lnw_fd(sched);
    assert_int_equal(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    scenario_destroy();
    assert_int_equal(fcntl(descriptor, F_GETFD), -1);
}

static lnw_status poll_once(size_t unused)
{
    (void)unused;
    return lnw_poll(sched, 1) == 1 ? LNW_OK : LNW_EINVAL;
}

SCENARIO(one_thread_drives_at_a_time_and_the_others_may_still_add_work, WITHOUT_THREADS)
{
    START();
    SCRIPT("a", .blocks = true);
    submit(KEY, "a");
    struct errand *driver = errand_start(poll_once, 0);
    gate_await(&probe('a')->gate, 1);
    assert_int_equal(lnw_poll(sched, 1), LNW_EINVAL);
    assert_int_equal(lnw_flush(sched, LNW_MS(1)), LNW_EINVAL);
    assert_int_equal(lnw_advance(sched, 1), LNW_EINVAL);
    submit(KEY, "b");
    assert_ok(lnw_reset(sched, after(1, 't', HOUR), HOUR / 2));
    unblock('a');
    assert_ok(errand_finish(driver));
    EXPECT("a1 a:done b1 b:done");
}

SCENARIO(each_mode_refuses_the_calls_of_the_others, REAL_TIME)
{
    START();
    assert_int_equal(lnw_advance(sched, 1), LNW_EINVAL);
    assert_int_equal(lnw_jump(sched, 1), LNW_EINVAL);
    bool embedded = settings().mode == LNW_EMBEDDED;
    assert_int_equal(lnw_poll(sched, 1), embedded ? 0 : LNW_EINVAL);
    assert_int_equal(lnw_fd(sched) == LNW_EINVAL, !embedded);
    assert_int_equal(lnw_poll_timeout(sched), embedded ? INT_MAX : LNW_EINVAL);
}

int main(void)
{
    return scenarios_run();
}
