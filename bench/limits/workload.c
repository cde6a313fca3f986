/* Limits: what they cost a job, how closely a rate is kept, and what idle ones cost. */
#include <math.h>
#include <stdatomic.h>

#include "common/subject.h"
#include "jobs/stream.h"

static lnw_limit chosen_limit(void)
{
    return (lnw_limit){.running = (unsigned)option("running"),
                       .per_second = option("rate"),
                       .burst = (unsigned)option("burst")};
}

static lnw_next run_numbered_job(const lnw_call *call, void *arg)
{
    job_run(call->key, arg);
    return LNW_DONE;
}

static lnw_task limited_task = {.run = run_numbered_job};

void executor_start(size_t keys)
{
    (void)keys;
    limited_task.limit = chosen_limit();
    subject_start((lnw_config){0});
}

void *executor_producer(void)
{
    return &limited_task;
}

void executor_submit(void *producer, uint64_t key, void *arg)
{
    CHECK(lnw_submit(sched, key, producer, arg) == LNW_OK);
}

static void *open_stream(void (*body)(uint32_t number))
{
    stream_open(
        (struct stream){.keys = option_count("keys"), .producers = 1, .stride = 1, .body = body});
    return stream_producer(0);
}

/* Empty jobs on random keys, all under one limit. The first lap warms up. */
static void limited(void)
{
    size_t count = option_count("count");
    void *producer = open_stream(NULL);
    int64_t cpu = 0;
    int64_t began = 0;
    for (uint64_t total = count; total <= 2 * count; total += count) {
        cpu = process_cpu();
        began = now();
        stream_submit(producer, count);
        AWAIT(tally() == total, sleep_for(MILLISECOND));
    }
    report_per_job(count, began, cpu);
}

static int64_t *starts; /* in the order of starting */
static atomic_size_t started;

static void note_start(uint32_t number)
{
    (void)number;
    size_t place = started++;
    starts[place] = now(); /* after taking the place, so every earlier one has had its token */
}

/* A backlog drains at the limit's rate. The bucket starts full, and each start after its burst
 * must wait for a token of its own. */
static void rate(void)
{
    size_t burst = option_count("burst");
    double per_second = (double)option_count("rate");
    size_t paced = (size_t)(per_second * option("seconds")) + 1;
    starts = allocate(burst + paced, sizeof *starts);
    void *producer = open_stream(note_start);
    int64_t began = now();
    stream_submit(producer, burst + paced);
    AWAIT(tally() == burst + paced, sleep_for(10 * MILLISECOND));

    size_t early = 0;
    for (size_t token = 1; token <= paced; token++)
        early += starts[burst + token - 1] - began < (int64_t)((double)token * SECOND / per_second);
    report("early", (double)early);
    double reached = (double)paced * SECOND / (double)(starts[burst + paced - 1] - began);
    report("percent_off", 100 * fabs(1 - reached / per_second));
}

/* Each tenant's group has a limit and has run a job. The buckets then refill with nobody waiting.
 */
static void tenants(void)
{
    size_t count = option_count("count");
    subject_start((lnw_config){0});
    unsigned threads = thread_count();
    size_t resident = resident_bytes();
    for (size_t key = 0; key < count; key++) {
        lnw_job job = {.key = key, .task = &counted};
        CHECK(lnw_group_create(sched, &job.group) == LNW_OK);
        CHECK(lnw_group_limit(job.group, chosen_limit()) == LNW_OK);
        CHECK(lnw_submit_job(sched, &job) == LNW_OK);
    }
    AWAIT(tally() == count, sleep_for(MILLISECOND));
    report("bytes_per_group", (double)(resident_bytes() - resident) / (double)count);

    sleep_for(2 * option_seconds("seconds")); /* for extra workers to leave */
    report("wakeups", (double)wakeups_during(option_seconds("seconds")));
    report("extra_threads", (double)thread_count() - threads);
}

/* A zero is no limit. */
const struct workload workloads[] = {
    {"limited", limited, "keys=20000 count=500000 running=0 rate=0 burst=0"},
    {"rate", rate, "keys=1000 running=0 rate=1000 burst=10 seconds=1"},
    {"tenants", tenants, "count=100000 running=4 rate=0.4 burst=1 seconds=1"},
    {0},
};
