/* The slowest single call of each kind, in its thread's CPU time, while `live` others are live. */
#include <sys/prctl.h>

#include "common/subject.h"

#define HOUR (3600 * SECOND)

enum { BATCH = 64, POLL_BUDGET = 64 };

static size_t live;
static bool embedded;
static int64_t slowest_poll;

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void poll_once(void)
{
    int64_t cpu = thread_cpu();
    CHECK(lnw_poll(sched, POLL_BUDGET) >= 0);
    slowest_poll = larger(slowest_poll, thread_cpu() - cpu);
}

/* The CPU clock is a system call, so it is read once a batch. No call took more CPU time than its
 * batch did, or than the wall clock shows for it. `between` is optional. */
static void time_calls(const char *name, void (*call)(size_t index), void (*between)(void))
{
    int64_t slowest = 0;
    for (size_t i = 0; i < live;) {
        int64_t longest = 0;
        int64_t cpu = thread_cpu();
        int64_t last = now();
        do {
            call(i++);
            int64_t time = now();
            longest = larger(longest, time - last);
            last = time;
        } while (i % BATCH && i < live);
        if (longest > slowest) {
            cpu = thread_cpu() - cpu;
            slowest = larger(slowest, cpu < longest ? cpu : longest);
        }
        if (between)
            between();
    }
    report(name, (double)slowest / MICROSECOND);
}

static void poll_if_embedded(void)
{
    if (embedded)
        poll_once();
}

static void take_turn(void)
{
    if (embedded)
        poll_once();
    else
        sleep_for(MILLISECOND);
}

/* The first touch of a huge page takes as long as a stall would. A small page takes microseconds.
 */
static void start(void)
{
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    live = option_count("live");
    embedded = subject_mode() == LNW_EMBEDDED;
    subject_start((lnw_config){.mode = subject_mode(), .max_jobs = live + 1});
}

static void report_polls(const char *name)
{
    if (embedded)
        report(name, (double)slowest_poll / MICROSECOND);
    slowest_poll = 0;
}

static lnw_timer *handles;

static int64_t far_delay(size_t index)
{
    return HOUR + (int64_t)(draw(index) * 60 * SECOND);
}

static void arm(size_t index)
{
    CHECK(lnw_after(sched, index, &counted, NULL, far_delay(index), &handles[index]) == LNW_OK);
}

static void postpone(size_t index)
{
    CHECK(lnw_reset(sched, handles[index], HOUR + far_delay(index)) == LNW_OK);
}

static void cancel(size_t index)
{
    CHECK(lnw_cancel(sched, handles[index]) == LNW_OK);
}

static void arm_unique(size_t index)
{
    static const lnw_task task = {.run = count_run, .unique = LNW_UNIQUE_KEEP};
    CHECK(lnw_after(sched, index, &task, NULL, far_delay(index), &handles[index]) == LNW_OK);
}

static void make_due(size_t index)
{
    CHECK(lnw_reset(sched, handles[index], 0) == LNW_OK);
}

static void timers(void)
{
    start();
    handles = allocate(live, sizeof *handles);
    time_calls("arm", arm, poll_if_embedded);
    time_calls("postpone", postpone, poll_if_embedded);
    time_calls("cancel", cancel, poll_if_embedded);
    AWAIT(subject_stats().timers == 0, take_turn());
    time_calls("arm a unique timer", arm_unique, poll_if_embedded);
    report_polls("poll, beside timers");
    time_calls("reset to now", make_due, NULL);
    AWAIT(tally() == live, take_turn());
    report_polls("poll, with every timer due");
}

static lnw_group *group;

static lnw_next back_off(const lnw_call *call, void *arg)
{
    count_run(call, arg);
    return lnw_again(HOUR);
}

/* Such a job is in every table that the executor has. */
static void submit(size_t index)
{
    static const lnw_task task = {.run = back_off, .unique = LNW_UNIQUE_KEEP};
    CHECK(lnw_submit_job(sched, &(lnw_job){.key = index, .task = &task, .group = group}) == LNW_OK);
}

static void cancel_jobs(size_t index)
{
    CHECK(lnw_cancel_jobs(sched, index) == LNW_OK);
}

static void take_outcome(size_t index)
{
    (void)index;
    CHECK(lnw_group_wait_any(group, 0, NULL) == LNW_OK);
}

static void jobs(void)
{
    start();
    CHECK(lnw_group_create(sched, &group) == LNW_OK);
    time_calls("submit a unique job to a group", submit, poll_if_embedded);
    AWAIT(tally() == live, take_turn());
    time_calls("cancel a key's jobs", cancel_jobs, poll_if_embedded);
    AWAIT(subject_stats().jobs == 0, take_turn());
    report_polls("poll, beside keys in backoff");
    time_calls("take a group's outcome", take_outcome, NULL);
}

const struct workload workloads[] = {
    {"timers", timers, "mode=threaded live=1000000"},
    {"jobs", jobs, "mode=threaded live=1000000"},
    {0},
};
