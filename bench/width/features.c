/* What each feature costs beside the plain path: the process's CPU time per job or timer, from the
 * call to the end of its release. Keys are distinct multiples of 4,096, in batches of an odd size.
 */
#include <stdio.h>

#include "common/subject.h"

static void release(const lnw_end *end, void *arg)
{
    (void)end;
    (void)arg;
    tally_add();
}

static lnw_next fail_once(const lnw_call *call, void *arg)
{
    return call->attempt == 1 ? LNW_FAILED : count_run(call, arg);
}

static lnw_next complete_early(const lnw_call *call, void *arg)
{
    CHECK(lnw_complete(call->sched, lnw_defer(call), count_run(call, arg)) == LNW_OK);
    return LNW_PENDING;
}

static _Thread_local void *context;

static void *capture(void *user)
{
    (void)user;
    return context;
}

static void enter(void *captured, void *user)
{
    (void)user;
    context = captured;
}

static const struct feature {
    const char *name;
    lnw_task task; /* a NULL run means count_run() */
    lnw_config config;
    lnw_job job;
    bool grouped, jobs_only;
    bool among_others; /* plain work, on a scheduler where other keys use features */
} features[] = {
    {.name = "plain"},
    {"among_others", .among_others = true},
    {"release", .task = {.release = release}},
    {"unique_keep", .task = {.unique = LNW_UNIQUE_KEEP}},
    {"unique_replace", .task = {.unique = LNW_UNIQUE_REPLACE}},
    {"retry_policy", .task = {.retry = {.attempts = 3, .base = 1000}}},
    {"one_retry", .task = {.run = fail_once, .retry = {.attempts = 3, .base = 1000}}},
    {"context_hooks", .config = {.hooks = {.capture = capture, .enter = enter, .leave = enter}}},
    {"pinned", .config = {.pinned = true}},
    {"max_per_key", .config = {.max_per_key = 8}, .jobs_only = true},
    {"drop_oldest", .config = {.when_full = LNW_FULL_DROP_OLDEST}, .jobs_only = true},
    {"defer", .task = {.run = complete_early}, .jobs_only = true},
    {"group", .grouped = true, .jobs_only = true},
    {"unordered", .job = {.unordered = true}, .jobs_only = true},
    {"urgent", .job = {.urgent = true}, .jobs_only = true},
};

static size_t batch;
static size_t other_timers;
static lnw_task task;
static lnw_timer *handles;

static lnw_key key_at(size_t i)
{
    return (lnw_key)i * 4096;
}

/* Each kind of batch returns how many runs it had. */
static size_t run_jobs(const struct feature *feature)
{
    lnw_job job = feature->job;
    job.task = &task;
    CHECK(!feature->grouped || lnw_group_create(sched, &job.group) == LNW_OK);
    bool has_options = job.group || job.unordered || job.urgent;
    for (size_t i = 0; i < batch; i++) {
        job.key = key_at(i);
        CHECK((has_options ? lnw_submit_job(sched, &job)
                           : lnw_submit(sched, job.key, &task, NULL)) == LNW_OK);
    }
    CHECK((job.group ? lnw_group_wait_all(job.group, LNW_NEVER) : lnw_flush(sched, LNW_NEVER)) ==
          LNW_OK);
    lnw_group_destroy(job.group);
    return batch;
}

static size_t fire_timers(const struct feature *feature)
{
    (void)feature;
    for (size_t i = 0; i < batch; i++)
        CHECK(lnw_after(sched, key_at(i), &task, NULL, MILLISECOND, NULL) == LNW_OK);
    subject_settle(other_timers);
    return batch;
}

static size_t cancel_timers(const struct feature *feature)
{
    (void)feature;
    for (size_t i = 0; i < batch; i++)
        CHECK(lnw_after(sched, key_at(i), &task, NULL, LNW_SEC(900), &handles[i]) == LNW_OK);
    for (size_t i = 0; i < batch; i++)
        CHECK(lnw_cancel(sched, handles[i]) == LNW_OK);
    subject_settle(other_timers);
    return 0;
}

/* Leaves unique timers live, and has had unique jobs that were retried. */
static void add_others(void)
{
    static const lnw_task other = {
        .run = fail_once, .retry = {.attempts = 2}, .unique = LNW_UNIQUE_KEEP};
    for (; other_timers < 1000; other_timers++) {
        lnw_key key = key_at(other_timers) + 1;
        CHECK(lnw_after(sched, key, &other, NULL, LNW_SEC(900), NULL) == LNW_OK);
        CHECK(lnw_submit(sched, key, &other, NULL) == LNW_OK);
    }
    CHECK(lnw_flush(sched, LNW_NEVER) == LNW_OK);
}

static void start(const struct feature *feature)
{
    lnw_config config = feature->config;
    config.mode = subject_mode();
    subject_start(config);
    task = feature->task;
    task.run = task.run ? task.run : count_run;
    other_timers = 0;
    if (feature->among_others)
        add_others();
}

static void measure(const char *work, const struct feature *feature,
                    size_t (*run_batch)(const struct feature *))
{
    run_batch(feature);
    uint64_t expected = tally();
    size_t done = 0;
    int64_t cpu = process_cpu();
    for (int64_t end = now() + option_seconds("seconds"); !done || now() < end; done += batch)
        expected += run_batch(feature) + (task.release ? batch : 0);
    cpu = process_cpu() - cpu;
    CHECK(tally() == expected);
    printf("%s: ", work);
    report(feature->name, (double)cpu / (double)done);
}

/* `only` picks one feature by name. */
static void costs(void)
{
    batch = option_count("batch");
    handles = allocate(batch, sizeof *handles);
    for (const struct feature *each = features; each < features + COUNT_OF(features); each++) {
        if (!option_is("only", "all") && !option_is("only", each->name))
            continue;
        if (each->config.pinned && subject_mode() != LNW_THREADED)
            continue;
        start(each);
        measure("job", each, run_jobs);
        if (!each->jobs_only) {
            measure("fire", each, fire_timers);
            measure("cancel", each, cancel_timers);
        }
    }
}

const struct workload workloads[] = {
    {"costs", costs, "mode=threaded batch=30011 seconds=0.1 only=all"},
    {0},
};
