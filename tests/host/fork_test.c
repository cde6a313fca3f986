/* A host that forks while the library's threads are at work and hold whatever locks they hold. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"
#include "support/testing.h"
#include "support/wait.h"

enum { FORKS = 20 };

/* A failed CMocka assertion would run the remaining tests in the child. */
#define CHILD_EXPECTS(condition) child_expects(condition, #condition)

static void child_expects(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "In the child, this is false: %s\n", condition);
    _exit(1);
}

static void run_in_child(void (*body)(lnw_sched *), lnw_sched *inherited)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(HANG / LNW_SEC(1));
        body(inherited);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_DONE;
}

static const lnw_task idle = {.run = do_nothing};
static const lnw_task unique = {.run = do_nothing, .unique = LNW_UNIQUE_KEEP};

/* Made before the fork, on the scheduler that the child inherits. */
static lnw_timer timer;
static lnw_group *group;

static void jobs_are_refused(lnw_sched *sched)
{
    CHILD_EXPECTS(lnw_submit(sched, 1, &idle, NULL) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_try_submit(sched, 1, &idle, NULL) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_submit_job(sched, &(lnw_job){.task = &idle}) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_complete(sched, (lnw_ticket){0}, LNW_DONE) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_cancel_jobs(sched, 1) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_pause(sched, 1) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_resume(sched, 1) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_group_wait_all(group, LNW_NEVER) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_group_wait_any(group, LNW_NEVER, NULL) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_group_create(sched, &group) == LNW_EFORKED);
}

static void timers_are_refused(lnw_sched *sched)
{
    CHILD_EXPECTS(lnw_after(sched, 1, &idle, NULL, 0, NULL) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_at(sched, 1, &idle, NULL, 0, NULL) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_every(sched, 1, &idle, NULL, 0, LNW_MS(1), NULL) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_reset(sched, timer, 0) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_reset_at(sched, timer, 0) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_remaining(sched, timer, &(lnw_ns){0}) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_cancel(sched, timer) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_cancel_wait(sched, timer) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_find_unique(sched, 1, &unique, &(lnw_timer){0}) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_cancel_unique(sched, 1, &unique) == LNW_EFORKED);
}

static void control_is_refused(lnw_sched *sched)
{
    CHILD_EXPECTS(lnw_stats_get(sched, &(lnw_stats){0}) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_metrics_write(sched, stderr) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_reconfigure(sched, &(lnw_config){0}) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_set_workers(sched, 1) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_fd(sched) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_poll(sched, 1) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_advance(sched, 1) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_jump(sched, 1) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_flush(sched, LNW_NEVER) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_stop(sched, LNW_DISCARD) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_join(sched, LNW_NEVER) == LNW_EFORKED);
    CHILD_EXPECTS(lnw_destroy(sched) == LNW_EFORKED);
}

static void everything_is_refused(lnw_sched *sched)
{
    jobs_are_refused(sched);
    timers_are_refused(sched);
    control_is_refused(sched);
}

static void expect_refusals_in_child(lnw_sched *sched)
{
    assert_int_equal(lnw_after(sched, 1, &unique, NULL, LNW_SEC(3600), &timer), LNW_OK);
    assert_int_equal(lnw_group_create(sched, &group), LNW_OK);
    run_in_child(everything_is_refused, sched);
    lnw_group_destroy(group);
    assert_int_equal(lnw_cancel_wait(sched, timer), LNW_OK);
}

static void a_busy_scheduler_refuses_the_child_and_serves_the_parent(void **state)
{
    (void)state;
    struct load load;
    assert_true(load_start(&load));
    for (int i = 0; i < FORKS; i++) {
        expect_refusals_in_child(load.sched);
        load_await_progress(&load);
    }
    assert_true(load_finish(&load));
}

static void schedulers_without_threads_refuse_the_child_too(void **state)
{
    (void)state;
    static const lnw_mode modes[] = {LNW_EMBEDDED, LNW_VIRTUAL};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        lnw_sched *sched;
        assert_int_equal(lnw_create(&(lnw_config){.mode = modes[i]}, &sched), LNW_OK);
        expect_refusals_in_child(sched);
        assert_int_equal(lnw_destroy(sched), LNW_OK);
    }
}

static void carry_a_new_load(lnw_sched *inherited)
{
    struct load load;
    CHILD_EXPECTS(load_start(&load));
    load_await_progress(&load);
    CHILD_EXPECTS(lnw_submit(inherited, 1, &idle, NULL) == LNW_EFORKED);
    CHILD_EXPECTS(load_finish(&load));
}

/* Holds the allocator's locks, and those of the list of pools, as often as it can. */
static void *create_and_destroy(void *arg)
{
    struct load *load = arg;
    while (!load->finishing) {
        lnw_sched *sched;
        load->faults += lnw_create(&(lnw_config){.mode = LNW_VIRTUAL}, &sched) != LNW_OK ||
                        lnw_after(sched, 1, &idle, NULL, 1, NULL) != LNW_OK ||
                        lnw_destroy(sched) != LNW_OK;
    }
    return NULL;
}

static void new_schedulers_work_in_the_child(void **state)
{
    (void)state;
    struct load load;
    pthread_t creator;
    assert_true(load_start(&load));
    assert_int_equal(pthread_create(&creator, NULL, create_and_destroy, &load), 0);
    for (int i = 0; i < FORKS; i++)
        run_in_child(carry_a_new_load, load.sched);
    load.finishing = true;
    pthread_join(creator, NULL);
    assert_true(load_finish(&load));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_scheduler_refuses_the_child_and_serves_the_parent),
        cmocka_unit_test(schedulers_without_threads_refuse_the_child_too),
        cmocka_unit_test(new_schedulers_work_in_the_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
