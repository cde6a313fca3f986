/* The hook that reports callbacks that run too long. */
#include <stdio.h>
#include <unistd.h>

#include "support/steps.h"

static const lnw_ns THRESHOLD = LNW_MS(20);
static const lnw_task named = PROBE_TASK(.name = "upload");
static const lnw_task nameless = PROBE_TASK(.name = NULL);

/* Probe h stands for the hook: it counts the reports under KEY, and its script may block them. */
static struct {
    char task[16];
    lnw_ns duration;
    pid_t thread;
} report;

static void note_stall(const lnw_stall *stall, void *user)
{
    struct probe *hook = user;
    if (stall->key != KEY)
        return;
    (void)snprintf(report.task, sizeof report.task, "%s", stall->task);
    report.duration = stall->duration;
    report.thread = gettid();
    hook->runs++;
    if (hook->script.blocks)
        gate_pass(&hook->gate);
}

static void start_watching(lnw_ns threshold)
{
    START(.workers = 1, .max_workers = 1, .stall_after = threshold,
          .hooks = {.user = probe('h'), .stall = note_stall});
}

SCENARIO(a_stall_is_reported_once_though_every_worker_is_stuck, WITH_THREADS)
{
    start_watching(THRESHOLD);
    SCRIPT("a", .task = &named);
    lnw_ns start = monotonic_now();
    block(KEY, 'a');
    AWAIT(probe('h')->runs);
    assert_string_equal(report.task, "upload");
    assert_in_range(report.duration, THRESHOLD, monotonic_now() - start);
    assert_int_not_equal(report.thread, probe('a')->seen[0].thread);
    sleep_for(3 * THRESHOLD);
    assert_int_equal(probe('h')->runs, 1);
}

SCENARIO(a_stalled_timer_is_reported_and_a_task_needs_no_name, WITH_THREADS)
{
    start_watching(THRESHOLD);
    SCRIPT("t", .task = &nameless);
    block_timer(KEY, 't', 0);
    AWAIT(probe('h')->runs);
    assert_string_equal(report.task, "");
}

SCENARIO(a_stalled_release_is_reported_and_so_is_the_next_stall, WITH_THREADS)
{
    start_watching(THRESHOLD);
    SCRIPT("a", .release_blocks = true);
    SCRIPT("b", .blocks = true);
    submit(KEY, "ab");
    AWAIT(probe('a')->releases && probe('h')->runs);
    unblock('a');
    AWAIT(probe('h')->runs >= 2);
}

SCENARIO(a_callback_under_the_threshold_is_not_reported, WITH_THREADS)
{
    start_watching(HOUR);
    block(KEY, 'a');
    sleep_for(THRESHOLD);
    unblock('a');
    scenario_destroy();
    assert_int_equal(probe('h')->runs, 0);
}

SCENARIO(a_hook_that_blocks_delays_no_timer_and_no_take_over, THREADED)
{
    start_watching(THRESHOLD);
    TUNE(max_workers, 4);
    SCRIPT("h", .blocks = true);
    block(KEY, 'a');
    AWAIT(probe('h')->runs);
    block(1, 'b');
    after(2, 't', LNW_MS(1));
    EXPECT("t1 t:done");
}

int main(void)
{
    return scenarios_run();
}
