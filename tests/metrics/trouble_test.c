/* Trouble shows while it lasts, and names its key. */
#include <stdlib.h>
#include <string.h>

#include "page.h"
#include "support/steps.h"

enum { MOST_LISTED = 8 };

static lnw_troubled_key listed[MOST_LISTED];

static size_t list(size_t capacity)
{
    size_t count;
    assert_ok(lnw_troubled_keys(sched, listed, capacity, &count));
    return count;
}

static void assert_listed(size_t rank, lnw_key key, const char *state, uint64_t backlog,
                          uint32_t attempt)
{
    assert_int_equal(listed[rank].key, key);
    assert_string_equal(lnw_key_state_name(listed[rank].state), state);
    assert_int_equal(listed[rank].backlog, backlog);
    assert_int_equal(listed[rank].attempt, attempt);
}

SCENARIO(the_limits_in_force_are_gauges, THREADED)
{
    START(.max_jobs = 50, .max_workers = 9);
    TUNE(max_jobs, 70);
    assert_int_equal(page_value(sched, "max_jobs{scheduler=\"lnw\"}"), 70);
    assert_int_equal(page_value(sched, "max_workers{scheduler=\"lnw\"}"), 9);
}

SCENARIO(a_submitter_counts_while_it_waits, WITH_THREADS)
{
    START(.max_jobs = 1);
    pend(KEY, 'p');
    struct errand *submitter = errand_start_blocked(offer_on_errand, 'a');
    AWAIT(stats().waiting_submitters == 1);
    complete('p', LNW_DONE);
    assert_ok(errand_finish(submitter));
    assert_int_equal(stats().waiting_submitters, 0);
}

SCENARIO(held_keys_are_counted_by_state_until_they_recover, EVERY_MODE)
{
    static const lnw_task alone = PROBE_TASK(.limit.running = 1);
    START();
    SCRIPT("pl", .task = &alone);
    retry_later(1, 'r');
    pend(2, 'p');
    for (lnw_key key = 3; key < 5; key++)
        submit(key, "l");
    for (lnw_key key = 5; key < 8; key++)
        assert_ok(lnw_pause(sched, key));
    AWAIT(stats().limited_keys == 2);
    assert_int_equal(page_value(sched, "held_keys{scheduler=\"lnw\",state=\"retrying\"}"), 1);
    assert_int_equal(stats().pending_keys, 1);
    assert_int_equal(stats().paused_keys, 3);
    assert_int_equal(list(MOST_LISTED), 7);
    assert_ok(lnw_cancel_jobs(sched, 1));
    complete('p', LNW_DONE);
    for (lnw_key key = 5; key < 8; key++)
        assert_ok(lnw_resume(sched, key));
    flush();
    AWAIT(list(MOST_LISTED) == 0);
    assert_int_equal(stats().oldest_job, 0);
}

SCENARIO(keys_are_listed_oldest_first_with_what_holds_them, VIRTUAL)
{
    static const lnw_task deliver = PROBE_TASK(.name = "deliver");
    START();
    SCRIPT("r", .task = &deliver);
    retry_later(1, 'r');
    advance(LNW_SEC(10));
    submit(1, "ab");
    pend(2, 'p');
    advance(LNW_SEC(5));
    assert_ok(lnw_pause(sched, 3));
    submit(3, "cd");
    advance(LNW_SEC(1));
    assert_int_equal(list(MOST_LISTED), 3);
    assert_listed(0, 1, "retrying", 3, 1);
    assert_listed(1, 2, "pending", 1, 1);
    assert_listed(2, 3, "paused", 2, 0);
    assert_string_equal(listed[0].task, "deliver");
    assert_string_equal(listed[1].task, "probe");
    assert_int_equal(listed[1].age, LNW_SEC(6));
    assert_int_equal(stats().oldest_job, LNW_SEC(16));
    assert_ok(lnw_cancel_jobs(sched, 1));
    advance(0);
    assert_int_equal(stats().oldest_job, LNW_SEC(6));
}

static lnw_next wait_an_hour(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    return lnw_again(HOUR);
}

SCENARIO(a_short_list_has_the_worst_of_many, VIRTUAL)
{
    enum { KEYS = 1000, STRIDE = 37 };
    static const lnw_task task = {.run = wait_an_hour};
    START();
    for (lnw_key i = 0; i < KEYS; i++)
        for (lnw_key key = i * STRIDE % KEYS, job = 0; job <= key / 4 + (key == 500) * KEYS; job++)
            assert_ok(lnw_submit(sched, key, &task, NULL));
    advance(LNW_SEC(1));
    assert_int_equal(list(MOST_LISTED), MOST_LISTED);
    assert_int_equal(listed[0].key, 500);
    for (size_t rank = 1; rank < MOST_LISTED; rank++)
        assert_int_equal(listed[rank].backlog, KEYS / 4 - (rank - 1) / 4);
    assert_int_equal(stats().retrying_keys, KEYS);
    assert_int_equal(list(0), 0);
}

SCENARIO(a_blocked_key_is_named_with_its_task, THREADED)
{
    static const lnw_task reader = PROBE_TASK(.name = "reader");
    START();
    SCRIPT("a", .task = &reader);
    lnw_ns began = monotonic_now();
    block(KEY, 'a');
    submit(KEY, "bc");
    AWAIT(stats().blocked_keys == 1 && list(1) == 1 && listed[0].backlog == 3);
    assert_listed(0, KEY, "blocked", 3, 1);
    assert_string_equal(listed[0].task, "reader");
    AWAIT(stats().oldest_job > LNW_MS(20));
    assert_true(stats().oldest_job < monotonic_now() - began);
    unblock('a');
    flush();
    assert_int_equal(stats().blocked_keys, 0);
}

SCENARIO(a_job_ages_unread_while_every_worker_is_blocked, THREADED)
{
    START(.workers = 1, .max_workers = 1);
    block(1, 'a');
    SCRIPT("c", .blocks = true);
    submit(2, "b");
    submit(3, "c");
    sleep_for(LNW_MS(600));
    unblock('a');
    gate_await(&probe('c')->gate, 1);
    assert_true(stats().oldest_job > LNW_MS(100));
}

SCENARIO(a_job_ages_until_a_poll, VIRTUAL)
{
    START();
    submit(1, "a");
    assert_ok(lnw_jump(sched, LNW_SEC(6)));
    assert_int_equal(stats().oldest_job, LNW_SEC(6));
}

SCENARIO(a_timer_behind_its_key_is_overdue_until_it_is_cancelled, WITH_THREADS)
{
    START();
    lnw_ns began = monotonic_now();
    lnw_timer timer = fire_behind('a', 't');
    AWAIT(stats().overdue_timer > LNW_MS(20));
    assert_true(stats().overdue_timer < monotonic_now() - began);
    assert_ok(lnw_cancel(sched, timer));
    AWAIT(stats().overdue_timer == 0);
}

SCENARIO(a_timer_that_has_begun_is_not_overdue, THREADED)
{
    START();
    block_timer(KEY, 't', 0);
    AWAIT(list(1) == 1 && listed[0].state == LNW_KEY_BLOCKED);
    assert_listed(0, KEY, "blocked", 0, 1);
    assert_true(listed[0].age > 0);
    assert_int_equal(stats().overdue_timer, 0);
}

SCENARIO(a_timer_is_overdue_until_a_poll, VIRTUAL)
{
    START();
    after(KEY, 't', LNW_MS(10));
    advance(LNW_MS(5));
    assert_int_equal(stats().overdue_timer, 0);
    assert_ok(lnw_jump(sched, LNW_SEC(4)));
    assert_in_range(stats().overdue_timer, LNW_MS(3995), LNW_SEC(4));
    advance(0);
    assert_int_equal(stats().overdue_timer, 0);
}

/* A task in a block of its own, which its release frees. */
struct owned_task {
    lnw_task task;
    char name[8];
};

static lnw_next work_and_retry_once(const lnw_call *call, void *arg)
{
    (void)arg;
    spin_for(LNW_US(3));
    return call->attempt == 1 && call->key % 2 ? lnw_again(0) : LNW_DONE;
}

static void free_task(const lnw_end *end, void *arg)
{
    (void)end;
    struct owned_task *owned = arg;
    strcpy(owned->name, "freed");
    free(owned);
}

static lnw_status submit_owned_tasks(size_t count)
{
    lnw_status status = LNW_OK;
    for (size_t i = 0; i < count && status == LNW_OK; i++) {
        struct owned_task *owned = malloc(sizeof *owned);
        *owned = (struct owned_task){
            {.name = owned->name, .run = work_and_retry_once, .release = free_task}, "owned"};
        status = i % 5 ? lnw_submit(sched, i % 8, &owned->task, owned)
                       : lnw_after(sched, i % 8, &owned->task, owned, 0, NULL);
    }
    return status;
}

SCENARIO(listing_under_load_reads_no_task_that_has_been_freed, WITH_THREADS)
{
    START();
    struct errand *submitter = errand_start(submit_owned_tasks, 10000);
    while (!errand_returned(submitter) || stats().jobs + stats().timers > 0)
        for (size_t rank = list(MOST_LISTED); rank-- > 0;)
            assert_true(!*listed[rank].task || strcmp(listed[rank].task, "owned") == 0);
    assert_ok(errand_finish(submitter));
    assert_int_equal(
        page_value(sched, "task_ended_total{scheduler=\"lnw\",task=\"owned\",why=\"done\"}"),
        10000);
}

SCENARIO(bad_arguments_get_a_status, VIRTUAL)
{
    size_t count = 1;
    START();
    assert_int_equal(lnw_troubled_keys(NULL, listed, 1, &count), LNW_EINVAL);
    assert_int_equal(count, 0);
    assert_int_equal(lnw_troubled_keys(sched, NULL, 1, &count), LNW_EINVAL);
    assert_int_equal(lnw_troubled_keys(sched, listed, 1, NULL), LNW_EINVAL);
}

int main(void)
{
    return scenarios_run();
}
