/* Every call answers a NULL, zero, negative, huge, stale or foreign argument with a status, in each
 * mode, and runs no callback for work that it refuses. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include <lanewheel/lanewheel.h>

#include "support/testing.h"
#include "support/wait.h"

#define assert_ok(call) assert_int_equal(call, LNW_OK)
#define assert_invalid(call) assert_int_equal(call, LNW_EINVAL)
#define assert_stale(call) assert_int_equal(call, LNW_ESTALE)

/* Two schedulers of the mode under test. */
static lnw_mode mode;
static lnw_sched *sched, *other;
static atomic_uint runs, releases;

static lnw_next count_run(const lnw_call *call, void *ticket)
{
    if (ticket)
        *(lnw_ticket *)ticket = lnw_defer(call);
    runs++;
    return ticket ? LNW_PENDING : LNW_DONE;
}

static void count_release(const lnw_end *end, void *arg)
{
    (void)end;
    (void)arg;
    releases++;
}

static const lnw_task task = {.run = count_run, .release = count_release};
static const lnw_task unique = {.run = count_run, .unique = LNW_UNIQUE_KEEP};

static const lnw_retry bad_retries[] = {
    {.attempts = 2, .base = -1},
    {.attempts = 2, .base = 1, .cap = INT64_MIN},
    {.attempts = 2, .base = 1, .jitter = -0.1},
    {.attempts = 2, .base = 1, .jitter = 1.1},
    {.attempts = 2, .base = 1, .jitter = NAN},
};

static const lnw_limit bad_limits[] = {
    {.running = (unsigned)-1}, {.per_second = 1, .burst = (unsigned)-1},
    {.per_second = -1},        {.per_second = NAN},
    {.per_second = INFINITY},  {.per_second = 1.1e9},
    {.per_second = 0.9e-9},
};

static void count_last(void *arg)
{
    count_release(NULL, arg);
}

static int set_up(void **state)
{
    (void)state;
    runs = releases = 0;
    lnw_config config = {.mode = mode, .workers = 2};
    return lnw_create(&config, &sched) || lnw_create(&config, &other);
}

static int tear_down(void **state)
{
    (void)state;
    return lnw_destroy(sched) || lnw_destroy(other);
}

static bool reaches(lnw_sched *driven, const atomic_uint *counter, unsigned count)
{
    if (mode != LNW_THREADED)
        assert_true(lnw_poll(driven, INT_MAX) >= 0);
    return *counter == count;
}

static void assert_nothing_was_accepted(void)
{
    lnw_stats stats;
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    assert_ok(lnw_join(sched, HANG));
    assert_ok(lnw_stats_get(sched, &stats));
    assert_int_equal(stats.accepted + runs + releases, 0);
}

static void assert_work_is_invalid(lnw_sched *to, const lnw_task *work)
{
    lnw_timer timers[3];
    memset(timers, 0xff, sizeof timers);
    assert_invalid(lnw_submit(to, 0, work, NULL));
    assert_invalid(lnw_try_submit(to, 0, work, NULL));
    assert_invalid(lnw_submit_job(to, &(lnw_job){.task = work}));
    assert_invalid(lnw_after(to, 0, work, NULL, 0, &timers[0]));
    assert_invalid(lnw_at(to, 0, work, NULL, 0, &timers[1]));
    assert_invalid(lnw_every(to, 0, work, NULL, 0, 1, &timers[2]));
    assert_memory_equal(timers, (lnw_timer[3]){0}, sizeof timers);
}

static void assert_handle_is_refused(lnw_sched *by, lnw_timer timer, lnw_status answer)
{
    lnw_ns left;
    assert_int_equal(lnw_reset(by, timer, 0), answer);
    assert_int_equal(lnw_reset_at(by, timer, LNW_NEVER), answer);
    assert_int_equal(lnw_remaining(by, timer, &left), answer);
    assert_int_equal(lnw_cancel(by, timer), answer);
    assert_int_equal(lnw_cancel_wait(by, timer), answer);
}

static void a_null_scheduler_is_invalid(void **state)
{
    (void)state;
    lnw_timer timer;
    assert_ok(lnw_at(sched, 0, &task, NULL, LNW_NEVER, &timer));
    assert_work_is_invalid(NULL, &task);
    assert_handle_is_refused(NULL, timer, LNW_EINVAL);
    assert_invalid(lnw_now(NULL));
    assert_invalid(lnw_config_get(NULL, &(lnw_config){0}));
    assert_invalid(lnw_reconfigure(NULL, &(lnw_config){0}));
    assert_invalid(lnw_set_workers(NULL, 1));
    assert_invalid(lnw_flush(NULL, 0));
    assert_invalid(lnw_stop(NULL, LNW_DRAIN));
    assert_invalid(lnw_join(NULL, 0));
    assert_invalid(lnw_shutdown(NULL, 0));
    assert_invalid(lnw_destroy(NULL));
    assert_invalid(lnw_fd(NULL));
    assert_invalid(lnw_poll(NULL, 1));
    assert_invalid(lnw_advance(NULL, 0));
    assert_invalid(lnw_jump(NULL, 0));
    assert_invalid(lnw_complete(NULL, (lnw_ticket){0}, LNW_DONE));
    assert_invalid(lnw_cancel_jobs(NULL, 0));
    assert_invalid(lnw_close_key(NULL, 0, count_last, NULL));
    assert_invalid(lnw_retry_now(NULL, 0));
    assert_invalid(lnw_pause(NULL, 0));
    assert_invalid(lnw_resume(NULL, 0));
    assert_invalid(lnw_stripe_of(NULL, 0));
    assert_invalid(lnw_find_unique(NULL, 0, &unique, &timer));
    assert_invalid(lnw_cancel_unique(NULL, 0, &unique));
    assert_invalid(lnw_group_create(NULL, &(lnw_group *){NULL}));
    assert_invalid(lnw_stats_get(NULL, &(lnw_stats){0}));
    assert_invalid(lnw_stripe_depth(NULL, 0, &(uint64_t){0}));
    assert_invalid(lnw_metrics_write(NULL, stdout));
}

static void other_null_pointers_are_invalid(void **state)
{
    (void)state;
    lnw_timer timer;
    assert_ok(lnw_at(sched, 0, &unique, NULL, LNW_NEVER, &timer));
    assert_invalid(lnw_create(NULL, NULL));
    assert_invalid(lnw_config_get(sched, NULL));
    assert_invalid(lnw_submit_job(sched, NULL));
    assert_invalid(lnw_remaining(sched, timer, NULL));
    assert_invalid(lnw_find_unique(sched, 0, &unique, NULL));
    assert_invalid(lnw_find_unique(sched, 0, NULL, &timer));
    assert_invalid(lnw_cancel_unique(sched, 0, NULL));
    assert_invalid(lnw_stats_get(sched, NULL));
    assert_invalid(lnw_stripe_depth(sched, 0, NULL));
    assert_invalid(lnw_metrics_write(sched, NULL));
    assert_invalid(lnw_group_create(sched, NULL));
    assert_invalid(lnw_group_wait_all(NULL, 0));
    assert_invalid(lnw_group_wait_any(NULL, 0, NULL));
    assert_invalid(lnw_group_outcome(NULL, 0, &(lnw_outcome){0}));
    assert_invalid(lnw_group_discard_outcomes(NULL));
    assert_invalid(lnw_group_limit(NULL, (lnw_limit){.running = 1}));
    assert_invalid(lnw_group_cancel(NULL));
    assert_invalid(lnw_close_key(sched, 0, NULL, NULL));
    lnw_group_destroy(NULL);
}

static void a_bad_task_is_invalid(void **state)
{
    (void)state;
    assert_work_is_invalid(sched, NULL);
    assert_work_is_invalid(sched, &(lnw_task){.release = count_release});
    assert_work_is_invalid(sched, &(lnw_task){.run = count_run, .unique = (lnw_unique)-1});
    for (size_t i = 0; i < COUNT_OF(bad_retries); i++)
        assert_work_is_invalid(sched, &(lnw_task){.run = count_run, .retry = bad_retries[i]});
    lnw_task odd_repeat = {.run = count_run, .repeat = LNW_REPEAT_DELAY + 1};
    assert_invalid(lnw_every(sched, 0, &odd_repeat, NULL, 0, 1, NULL));
    assert_invalid(lnw_submit_job(sched, &(lnw_job){.task = &unique, .unordered = true}));
    assert_nothing_was_accepted();
}

static void assert_job_is_invalid(lnw_task work)
{
    work.run = count_run;
    work.release = count_release;
    assert_invalid(lnw_submit(sched, 0, &work, NULL));
    assert_invalid(lnw_try_submit(sched, 0, &work, NULL));
    assert_invalid(lnw_submit_job(sched, &(lnw_job){.task = &work, .unordered = true}));
}

static void a_bad_limit_timeout_or_expiry_is_invalid(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(bad_limits); i++)
        assert_job_is_invalid((lnw_task){.limit = bad_limits[i]});
    assert_job_is_invalid((lnw_task){.timeout = -1});
    assert_job_is_invalid((lnw_task){.timeout = INT64_MIN, .interrupt = count_last});
    assert_job_is_invalid((lnw_task){.expire_after = -1});
    assert_job_is_invalid((lnw_task){.expire_after = INT64_MIN, .timeout = 1});
    assert_job_is_invalid((lnw_task){.unique = LNW_UNIQUE_MERGE + 1});
    assert_nothing_was_accepted();
}

static void a_bad_group_limit_leaves_the_old_one(void **state)
{
    (void)state;
    lnw_group *group;
    assert_ok(lnw_group_create(sched, &group));
    assert_ok(lnw_group_limit(group, (lnw_limit){.per_second = 1e-9}));
    for (size_t i = 0; i < COUNT_OF(bad_limits); i++)
        assert_invalid(lnw_group_limit(group, bad_limits[i]));
    for (lnw_key key = 0; key < 2; key++)
        assert_ok(lnw_submit_job(sched, &(lnw_job){.key = key, .task = &task, .group = group}));
    assert_ok(lnw_group_wait_any(group, HANG, NULL));
    assert_int_equal(lnw_group_wait_all(group, LNW_MS(5)), LNW_ETIMEDOUT);
    assert_ok(lnw_group_cancel(group));
    assert_ok(lnw_group_wait_all(group, HANG));
    assert_int_equal(runs, 1);
    lnw_group_destroy(group);
}

static void the_largest_limits_and_times_work(void **state)
{
    (void)state;
    static const lnw_task tasks[] = {
        {.run = count_run, .limit = {INT_MAX, 1e9, INT_MAX}, .expire_after = LNW_NEVER},
        {.run = count_run, .limit = {1, 1e-9, INT_MAX}, .expire_after = LNW_NEVER - 1},
        {.run = count_run, .limit = {.burst = 1}, .timeout = LNW_NEVER, .interrupt = count_last},
        {.run = count_run, .timeout = LNW_NEVER - 1, .interrupt = count_last},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(tasks); i++)
        assert_ok(lnw_submit(sched, UINT64_MAX, &tasks[i / 2], NULL));
    assert_ok(lnw_retry_now(sched, UINT64_MAX));
    assert_ok(lnw_shutdown(sched, LNW_NEVER - 1));
    assert_int_equal(runs, 2 * COUNT_OF(tasks));
    assert_int_equal(releases, 0);
}

static void a_group_without_outcomes_refuses_to_tell_of_them(void **state)
{
    (void)state;
    lnw_group *tenant, *used;
    assert_ok(lnw_group_create(sched, &tenant));
    assert_ok(lnw_group_create(sched, &used));
    assert_ok(lnw_group_discard_outcomes(tenant));
    assert_ok(lnw_submit_job(sched, &(lnw_job){.task = &task, .group = tenant}));
    assert_ok(lnw_submit_job(sched, &(lnw_job){.task = &task, .group = used}));
    assert_invalid(lnw_group_discard_outcomes(used));
    assert_ok(lnw_flush(sched, HANG));
    assert_invalid(lnw_group_wait_any(tenant, 0, NULL));
    assert_invalid(lnw_group_outcome(tenant, 0, &(lnw_outcome){0}));
    assert_ok(lnw_group_outcome(used, 0, &(lnw_outcome){0}));
    lnw_group_destroy(tenant);
    lnw_group_destroy(used);
}

static void a_bad_grace_stops_nothing(void **state)
{
    (void)state;
    assert_invalid(lnw_shutdown(sched, -1));
    assert_invalid(lnw_shutdown(sched, INT64_MIN));
    assert_ok(lnw_submit(sched, 0, &task, NULL));
}

static void numbers_out_of_range_are_invalid(void **state)
{
    (void)state;
    static const lnw_ns negatives[] = {-1, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(negatives); i++) {
        assert_invalid(lnw_every(sched, 0, &task, NULL, 0, negatives[i], NULL));
        assert_invalid(lnw_flush(sched, negatives[i]));
        assert_invalid(lnw_join(sched, negatives[i]));
        assert_invalid(lnw_advance(sched, negatives[i]));
        assert_invalid(lnw_jump(sched, negatives[i]));
    }
    assert_invalid(lnw_every(sched, 0, &task, NULL, 0, 0, NULL));
    assert_invalid(lnw_poll(sched, 0));
    assert_invalid(lnw_poll(sched, INT_MIN));
    assert_invalid(lnw_stop(sched, LNW_DISCARD + 1));
    assert_invalid(lnw_stop(sched, (lnw_stop_mode)-1));
    assert_invalid(lnw_set_workers(sched, LNW_WORKERS_MAX + 1));
    assert_invalid(lnw_set_workers(sched, UINT_MAX));
    assert_invalid(lnw_stripe_depth(sched, mode == LNW_THREADED ? 2 : 1, &(uint64_t){0}));
    assert_invalid(lnw_stripe_depth(sched, UINT_MAX, &(uint64_t){0}));
    assert_nothing_was_accepted();
}

static void calls_of_another_mode_are_invalid(void **state)
{
    (void)state;
    if (mode == LNW_THREADED) {
        assert_invalid(lnw_poll(sched, 1));
    } else {
        assert_invalid(lnw_set_workers(sched, 1));
        assert_invalid(lnw_submit_job(sched, &(lnw_job){.task = &task, .transfer = true}));
    }
    if (mode != LNW_EMBEDDED)
        assert_invalid(lnw_fd(sched));
    if (mode != LNW_VIRTUAL) {
        assert_invalid(lnw_advance(sched, 1));
        assert_invalid(lnw_jump(sched, 1));
    }
    assert_nothing_was_accepted();
}

static void assert_create_is_invalid(lnw_config config)
{
    lnw_sched *made = sched;
    assert_invalid(lnw_create(&config, &made));
    assert_null(made);
}

static void bad_fixed_settings_are_invalid(void **state)
{
    (void)state;
    assert_create_is_invalid((lnw_config){.mode = LNW_VIRTUAL + 1});
    assert_create_is_invalid((lnw_config){.mode = (lnw_mode)-1});
    assert_create_is_invalid((lnw_config){mode, .tick = INT64_MIN});
    assert_create_is_invalid((lnw_config){mode, .tick = LNW_US(10) - 1});
    assert_create_is_invalid((lnw_config){mode, .tick = LNW_SEC(10) + 1});
    assert_create_is_invalid((lnw_config){mode, .stall_after = -1});
    assert_create_is_invalid((lnw_config){.stripes = LNW_WORKERS_MAX + 1});
    assert_create_is_invalid((lnw_config){.stack_size = 1});
    assert_create_is_invalid((lnw_config){.cpu_count = 1});
    assert_create_is_invalid((lnw_config){.cpus = &(unsigned){UINT_MAX}, .cpu_count = 1});
    assert_create_is_invalid((lnw_config){.pinned = true, .when_full = LNW_FULL_RUN_ON_CALLER});
    lnw_sched *made;
    assert_true(lnw_create(&(lnw_config){.stack_size = SIZE_MAX / 2}, &made) < 0);
}

static void assert_tuning_is_invalid(lnw_config config)
{
    config.mode = mode;
    config.max_jobs = 1;
    assert_create_is_invalid(config);
    assert_invalid(lnw_reconfigure(sched, &config));
    assert_ok(lnw_config_get(sched, &config));
    assert_int_equal(config.max_jobs, 1 << 20);
}

static void bad_live_settings_are_invalid_and_change_nothing(void **state)
{
    (void)state;
    assert_tuning_is_invalid((lnw_config){.when_full = LNW_FULL_DROP_OLDEST + 1});
    assert_tuning_is_invalid((lnw_config){.placement = (lnw_placement)-1});
    assert_tuning_is_invalid((lnw_config){.full_timeout = -1});
    assert_tuning_is_invalid((lnw_config){.keep_alive = INT64_MIN});
    assert_tuning_is_invalid((lnw_config){.cpu_low = -1});
    assert_tuning_is_invalid((lnw_config){.cpu_low = NAN});
    assert_tuning_is_invalid((lnw_config){.cpu_high = INFINITY});
    assert_tuning_is_invalid((lnw_config){.cpu_low = 0.9, .cpu_high = 0.5});
    assert_tuning_is_invalid((lnw_config){.workers = UINT_MAX});
    assert_tuning_is_invalid((lnw_config){.workers = 3, .max_workers = 2});
    assert_tuning_is_invalid((lnw_config){.timer_reserve = UINT_MAX});
    assert_tuning_is_invalid((lnw_config){.workers = 2, .max_workers = 3, .timer_reserve = 2});
    assert_tuning_is_invalid((lnw_config){.max_workers = 2, .timer_reserve = 2});
}

static void the_largest_settings_work(void **state)
{
    (void)state;
    lnw_config config = {mode,
                         .max_workers = UINT_MAX,
                         .max_jobs = SIZE_MAX,
                         .max_per_key = SIZE_MAX,
                         .max_timers = SIZE_MAX,
                         .urgent_reserve = SIZE_MAX,
                         .full_timeout = LNW_NEVER - 1,
                         .keep_alive = LNW_NEVER,
                         .stall_after = LNW_NEVER};
    assert_ok(lnw_destroy(sched));
    assert_ok(lnw_create(&config, &sched));
    assert_ok(lnw_reconfigure(sched, &config));
    assert_ok(lnw_submit(sched, UINT64_MAX, &task, NULL));
    assert_ok(lnw_submit_job(sched, &(lnw_job){.task = &task, .urgent = true}));
    assert_ok(lnw_flush(sched, LNW_NEVER - 1));
    assert_ok(lnw_at(sched, UINT64_MAX, &task, NULL, 0, NULL));
    WAIT_UNTIL(reaches(sched, &releases, 3));
}

static void extreme_times_saturate(void **state)
{
    (void)state;
    lnw_timer far;
    lnw_ns left;
    assert_ok(lnw_after(sched, 0, &task, NULL, LNW_NEVER - 1, NULL));
    assert_ok(lnw_at(sched, 0, &task, NULL, LNW_NEVER - 1, NULL));
    assert_ok(lnw_every(sched, 0, &task, NULL, LNW_NEVER, LNW_NEVER, &far));
    assert_ok(lnw_remaining(sched, far, &left));
    assert_int_equal(left, LNW_NEVER);
    assert_ok(lnw_reset(sched, far, LNW_NEVER - 1));

    assert_ok(lnw_after(sched, 0, &task, NULL, INT64_MIN, NULL));
    assert_ok(lnw_at(sched, 0, &task, NULL, INT64_MIN, NULL));
    WAIT_UNTIL(reaches(sched, &releases, 2));
    assert_int_equal(runs, 2);
    assert_ok(lnw_reset_at(sched, far, INT64_MIN));
    WAIT_UNTIL(reaches(sched, &runs, 3));
}

static void the_virtual_clock_saturates(void **state)
{
    (void)state;
    assert_ok(lnw_at(sched, 0, &task, NULL, LNW_NEVER, NULL));
    assert_ok(lnw_at(sched, 0, &task, NULL, LNW_NEVER / 2, NULL));
    assert_ok(lnw_advance(sched, LNW_NEVER));
    assert_ok(lnw_jump(sched, LNW_NEVER));
    assert_ok(lnw_advance(sched, LNW_NEVER));
    assert_true(lnw_now(sched) >= LNW_NEVER - 1);
    assert_ok(lnw_submit(sched, 0, &task, NULL));
    assert_ok(lnw_flush(sched, 1));
    assert_int_equal(runs, 2);
}

static void zero_ended_and_foreign_handles_touch_nothing(void **state)
{
    (void)state;
    lnw_timer ended, own, foreign;
    assert_ok(lnw_at(sched, 0, &task, NULL, LNW_NEVER, &ended));
    assert_ok(lnw_cancel_wait(sched, ended));
    assert_ok(lnw_at(sched, 0, &task, NULL, LNW_NEVER, &own));
    assert_ok(lnw_at(other, 0, &task, NULL, LNW_NEVER, &foreign));

    assert_handle_is_refused(sched, (lnw_timer){0}, LNW_ESTALE);
    assert_handle_is_refused(sched, ended, LNW_ESTALE);
    assert_handle_is_refused(sched, foreign, LNW_ESTALE);
    assert_stale(lnw_find_unique(sched, 0, &unique, &ended));
    assert_stale(lnw_cancel_unique(sched, 0, &unique));
    assert_true(lnw_cancel_unique(sched, 0, &task) < 0);

    assert_ok(lnw_cancel_wait(sched, own));
    assert_ok(lnw_cancel_wait(other, foreign));
    assert_int_equal(runs, 0);
}

static void a_handle_may_outlive_its_scheduler(void **state)
{
    (void)state;
    lnw_timer orphan, own;
    assert_ok(lnw_at(other, 0, &task, NULL, LNW_NEVER, &orphan));
    assert_ok(lnw_destroy(other));
    assert_ok(lnw_create(&(lnw_config){mode, .workers = 2}, &other));
    assert_ok(lnw_at(other, 0, &task, NULL, LNW_NEVER, &own));
    assert_handle_is_refused(sched, orphan, LNW_ESTALE);
    assert_handle_is_refused(other, orphan, LNW_ESTALE);
    assert_ok(lnw_cancel(other, own));
}

static void zero_used_and_foreign_tickets_complete_nothing(void **state)
{
    (void)state;
    lnw_ticket own, foreign, next;
    assert_ok(lnw_submit(sched, 0, &task, &own));
    assert_ok(lnw_submit(sched, 0, &task, &next));
    WAIT_UNTIL(reaches(sched, &runs, 1));
    assert_ok(lnw_submit(other, 0, &task, &foreign));
    WAIT_UNTIL(reaches(other, &runs, 2));

    lnw_status crossed = lnw_complete(sched, foreign, LNW_DONE);
    assert_stale(lnw_complete(sched, (lnw_ticket){0}, LNW_DONE));
    assert_invalid(lnw_complete(sched, own, LNW_PENDING));
    lnw_status rightful = lnw_complete(sched, own, INT64_MIN);
    WAIT_UNTIL(reaches(sched, &runs, 3));
    assert_stale(lnw_complete(sched, own, LNW_DONE));

    assert_ok(lnw_complete(sched, next, LNW_DONE));
    assert_ok(lnw_complete(other, foreign, LNW_DONE));
    assert_stale(crossed); /* only now, since a pending job would hang the tear-down */
    assert_ok(rightful);
}

static void a_group_refuses_strangers_and_bad_numbers(void **state)
{
    (void)state;
    lnw_group *group;
    lnw_outcome outcome;
    assert_ok(lnw_group_create(other, &group));
    assert_invalid(lnw_submit_job(sched, &(lnw_job){.task = &task, .group = group}));
    assert_nothing_was_accepted();
    assert_invalid(lnw_group_outcome(group, 0, &outcome));
    assert_stale(lnw_group_wait_any(group, LNW_NEVER, NULL));

    assert_ok(lnw_submit_job(other, &(lnw_job){.task = &task, .group = group}));
    assert_invalid(lnw_group_wait_all(group, -1));
    assert_invalid(lnw_group_wait_any(group, INT64_MIN, &outcome));
    assert_ok(lnw_group_wait_all(group, LNW_NEVER - 1));
    assert_invalid(lnw_group_outcome(group, SIZE_MAX, &outcome));
    assert_invalid(lnw_group_outcome(group, 0, NULL));
    lnw_group_destroy(group);
}

static void a_stream_that_cannot_be_written_is_reported(void **state)
{
    (void)state;
    char text[16];
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_int_equal(lnw_metrics_write(sched, stream), LNW_EIO);
    fclose(stream);
}

static void plain_functions_take_anything(void **state)
{
    (void)state;
    static const lnw_retry steep = {.base = LNW_NEVER / 2};
    assert_non_null(lnw_strerror((lnw_status)INT_MIN));
    assert_non_null(lnw_strerror((lnw_status)INT_MAX));
    assert_int_equal(lnw_key_of(NULL, 0), lnw_key_of("", 0));
    assert_int_equal(lnw_spread(1, 0), 0);
    assert_int_equal(lnw_spread(1, INT64_MIN), 0);
    assert_in_range(lnw_spread(UINT64_MAX, LNW_NEVER), 0, LNW_NEVER - 1);
    assert_int_equal(lnw_again(INT64_MIN), lnw_again(0));
    assert_int_equal(lnw_backoff(NULL, NULL, 1), 0);
    assert_in_range(lnw_backoff(NULL, &steep, 0), 0, steep.base);
    assert_int_equal(lnw_backoff(NULL, &steep, UINT32_MAX), LNW_NEVER);
    for (size_t i = 0; i < COUNT_OF(bad_retries); i++)
        assert_int_equal(lnw_backoff(NULL, &bad_retries[i], 1), 0);
    assert_false(lnw_interrupted(NULL));
    assert_false(lnw_interrupted(&(lnw_call){0}));
    assert_stale(lnw_complete(sched, lnw_defer(NULL), LNW_DONE));
    assert_stale(lnw_complete(sched, lnw_defer(&(lnw_call){0}), LNW_DONE));
}

#define MISUSE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    static const char *const mode_names[] = {"threaded", "embedded", "virtual"};
    const struct CMUnitTest in_each_mode[] = {
        MISUSE_TEST(other_null_pointers_are_invalid),
        MISUSE_TEST(a_bad_task_is_invalid),
        MISUSE_TEST(a_bad_limit_timeout_or_expiry_is_invalid),
        MISUSE_TEST(a_bad_group_limit_leaves_the_old_one),
        MISUSE_TEST(the_largest_limits_and_times_work),
        MISUSE_TEST(a_group_without_outcomes_refuses_to_tell_of_them),
        MISUSE_TEST(a_bad_grace_stops_nothing),
        MISUSE_TEST(numbers_out_of_range_are_invalid),
        MISUSE_TEST(calls_of_another_mode_are_invalid),
        MISUSE_TEST(bad_fixed_settings_are_invalid),
        MISUSE_TEST(bad_live_settings_are_invalid_and_change_nothing),
        MISUSE_TEST(the_largest_settings_work),
        MISUSE_TEST(extreme_times_saturate),
        MISUSE_TEST(zero_ended_and_foreign_handles_touch_nothing),
        MISUSE_TEST(a_handle_may_outlive_its_scheduler),
        MISUSE_TEST(zero_used_and_foreign_tickets_complete_nothing),
        MISUSE_TEST(a_group_refuses_strangers_and_bad_numbers),
    };
    const struct CMUnitTest in_virtual_mode[] = {
        MISUSE_TEST(a_null_scheduler_is_invalid),
        MISUSE_TEST(the_virtual_clock_saturates),
        MISUSE_TEST(a_stream_that_cannot_be_written_is_reported),
        MISUSE_TEST(plain_functions_take_anything),
    };
    int failures = 0;
    for (mode = LNW_THREADED; mode <= LNW_VIRTUAL; mode++) {
        print_message("%s mode\n", mode_names[mode]);
        failures += cmocka_run_group_tests(in_each_mode, NULL, NULL);
    }
    mode = LNW_VIRTUAL;
    return failures + cmocka_run_group_tests(in_virtual_mode, NULL, NULL);
}
