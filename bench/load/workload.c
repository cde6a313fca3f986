/* Workloads that use lanewheel directly, because no C peer has their counterpart. */
#include <poll.h>
#include <stdatomic.h>

#include "common/race.h"
#include "common/subject.h"
#include "jobs/stream.h"

#define HOUR (3600 * SECOND)

static size_t crowd_step(void *unused)
{
    (void)unused;
    enum { STEP = 256 };
    const lnw_job job = {.task = &counted, .unordered = true};
    for (size_t i = 0; i < STEP; i++)
        CHECK(lnw_submit_job(sched, &job) == LNW_OK);
    return STEP;
}

/* Many producers and little room. `full` is wait or caller. */
static void crowd(void)
{
    CHECK(option_is("full", "wait") || option_is("full", "caller"));
    subject_start((lnw_config){.max_jobs = option_count("room"),
                               .when_full = option_is("full", "wait") ? LNW_FULL_WAIT
                                                                      : LNW_FULL_RUN_ON_CALLER});
    struct race race = {.threads = option_count("producers"), .step = crowd_step, .tallied = true};
    report("mjobs_per_s", race_run(race) / 1e6);
    report("caller_percent", 100.0 * (double)subject_stats().caller_runs / (double)tally());
}

static atomic_bool chains_go_on = true;

static lnw_next submit_successor(const lnw_call *call, void *task)
{
    CHECK(!chains_go_on || lnw_submit(call->sched, call->key, task, task) == LNW_OK);
    return count_run(call, NULL);
}

/* Each key's job submits its next one, as a state machine does. */
static void chains(void)
{
    static lnw_task link = {.run = submit_successor};
    subject_start((lnw_config){0});
    int64_t began = now();
    for (size_t key = 0; key < option_count("keys"); key++)
        CHECK(lnw_submit(sched, key, &link, &link) == LNW_OK);
    sleep_for(option_seconds("seconds"));
    chains_go_on = false;
    AWAIT(subject_stats().jobs == 0, sleep_for(MILLISECOND / 10));
    report("mjobs_per_s", (double)tally() * 1e3 / (double)(now() - began));
    CHECK(subject_stats().accepted == tally());
}

static int64_t burn;

static void compute_job(uint32_t number)
{
    (void)number;
    compute_for(burn);
}

static unsigned peak_workers;

static void watch_workers(void)
{
    sleep_for(MILLISECOND);
    unsigned workers = subject_stats().workers;
    peak_workers = workers > peak_workers ? workers : peak_workers;
}

static void compute(void)
{
    size_t count = option_count("count");
    burn = option_seconds("burn");
    stream_open((struct stream){
        .keys = option_count("keys"), .producers = 1, .stride = 1, .body = compute_job});
    stream_submit(stream_producer(0), count);
    AWAIT(tally() == count, watch_workers());
    report("threads_per_worker", (double)peak_workers / subject_stats().base_workers);
}

static lnw_next compute_and_count(const lnw_call *call, void *arg)
{
    compute_for(burn);
    return count_run(call, arg);
}

static size_t compute_alone(void *unused)
{
    (void)unused;
    enum { STEP = 100 };
    for (size_t i = 0; i < STEP; i++) {
        compute_for(burn);
        tally_add();
    }
    return STEP;
}

/* Two keys that hash to one stripe, against two threads that do the same jobs with no scheduler. */
static void stripe(void)
{
    size_t count = option_count("count");
    burn = option_seconds("burn");
    double ideal_rate = race_run((struct race){.threads = 2, .step = compute_alone});

    static const lnw_task task = {.run = compute_and_count};
    subject_start((lnw_config){0});
    lnw_key keys[2] = {0, 1};
    while (lnw_stripe_of(sched, keys[1]) != lnw_stripe_of(sched, keys[0]))
        keys[1]++;
    uint64_t total = tally() + count;
    int64_t began = now();
    for (size_t i = 0; i < count; i++)
        CHECK(lnw_submit(sched, keys[i % 2], &task, NULL) == LNW_OK);
    CHECK(lnw_flush(sched, 60 * SECOND) == LNW_OK);
    double ideal_time = (double)count / ideal_rate * SECOND;
    report("percent_of_ideal", 100 * (double)(now() - began) / ideal_time);
    CHECK(tally() == total);
}

static lnw_next back_off(const lnw_call *call, void *arg)
{
    count_run(call, arg);
    return lnw_again(HOUR);
}

/* Healthy keys' throughput before, while and after `failing` other keys wait to retry. */
static void backoff(void)
{
    static const lnw_task failing_task = {.run = back_off};
    const lnw_key first = UINT64_C(1) << 32;
    size_t failing = option_count("failing");
    stream_open((struct stream){.keys = option_count("keys"), .producers = 1, .stride = 1});

    lnw_config config;
    CHECK(lnw_config_get(sched, &config) == LNW_OK);
    config.max_jobs += failing;
    CHECK(lnw_reconfigure(sched, &config) == LNW_OK);

    /* First on a scheduler with no spare memory for the lanes to reuse. */
    size_t resident = resident_bytes();
    for (size_t i = 0; i < failing; i++)
        CHECK(lnw_submit(sched, first + i, &failing_task, NULL) == LNW_OK);
    AWAIT(tally() == failing, watch_workers());
    subject_settle(subject_stats().timers);
    watch_workers();
    report("bytes_per_key", (double)(resident_bytes() - resident) / (double)failing);
    report("extra_threads", peak_workers - subject_stats().base_workers);
    report("during", stream_flood() / 1e6);

    for (size_t i = 0; i < failing; i++)
        CHECK(lnw_cancel_jobs(sched, first + i) == LNW_OK);
    AWAIT(subject_stats().jobs == 0 && subject_stats().lanes == 0, sleep_for(MILLISECOND));
    report("after", stream_flood() / 1e6);
}

static bool has_work(void)
{
    return poll(&(struct pollfd){.fd = lnw_fd(sched), .events = POLLIN}, 1, 0) == 1;
}

/* Arms timers over `span` from `first_due`, lets the wheel file them, and postpones them all. False
 * if that came close to `first_due`. */
static bool postpone_filed(lnw_timer *timers, size_t live, int64_t first_due, int64_t span)
{
    subject_start((lnw_config){.mode = LNW_EMBEDDED});
    for (size_t i = 0; i < live; i++)
        CHECK(lnw_at(sched, i, &counted, NULL, first_due + (int64_t)(draw(i) * (double)span),
                     &timers[i]) == LNW_OK);
    uint64_t fired = tally(); /* a timer that is due makes the wheel take in those before it */
    CHECK(lnw_after(sched, 0, &counted, NULL, 0, NULL) == LNW_OK);
    AWAIT(tally() > fired && !has_work(), subject_turn(0));
    size_t postponed = 0;
    for (size_t i = 0; i < live; i++)
        postponed += lnw_reset(sched, timers[i], HOUR + (int64_t)(draw(live + i) * HOUR)) == LNW_OK;
    return postponed == live && now() < first_due - span;
}

/* What postponing puts off: filing each timer again when its old deadline comes up. An embedded
 * scheduler that is polled only after the last of them does just that work, in real time. */
static void refile(void)
{
    const int64_t span = 100 * MILLISECOND;
    size_t live = option_count("live");
    lnw_timer *timers = allocate(live, sizeof *timers);
    int64_t first_due;
    int64_t lead = span + (int64_t)live * 100;
    do {
        lead += lead / 2;
        first_due = now() + lead;
    } while (!postpone_filed(timers, live, first_due, span));
    sleep_until(first_due + span + 2 * MILLISECOND);
    CHECK(has_work()); /* or postponing has put nothing off */

    uint64_t fired = tally();
    int64_t cpu = process_cpu();
    while (has_work())
        subject_turn(0);
    report("cpu_ns", (double)(process_cpu() - cpu) / (double)live);
    CHECK(tally() == fired && subject_stats().timers == live);
}

static void idle(void)
{
    subject_start((lnw_config){0});
    CHECK(lnw_after(sched, 0, &counted, NULL, HOUR, NULL) == LNW_OK);
    sleep_for(option_seconds("seconds") / 3);
    report("wakeups", (double)wakeups_during(option_seconds("seconds")));
    CHECK(subject_stats().timers == 1);
}

const struct workload workloads[] = {
    {"crowd", crowd, "producers=256 room=10000 full=wait seconds=1"},
    {"chains", chains, "keys=5 seconds=1"},
    {"compute", compute, "keys=500 count=400 burn=0.002"},
    {"stripe", stripe, "count=800000 burn=0.000001 seconds=0.2"},
    {"backoff", backoff, "failing=100000 keys=100000 seconds=1"},
    {"refile", refile, "live=1000000"},
    {"idle", idle, "seconds=1"},
    {0},
};
