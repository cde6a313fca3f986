/* The names and meanings of a scheduler's metrics. */
#include "metrics/sched_metrics.h"

#include <lanewheel/sched.h>

#define STAT(member) FIELD_OF(struct sched_reading, stats.member)

static const struct field fields[] = {
    {"workers", "gauge", "Worker threads.", STAT(workers)},
    {"base_workers", "gauge", "Workers that stay when idle.", STAT(base_workers)},
    {"max_workers", "gauge", "The most workers at once.", STAT(max_workers)},
    {"busy_workers", "gauge", "Workers that are not idle.", STAT(busy_workers)},
    {"blocked_workers", "gauge", "Workers asleep in a long callback.", STAT(blocked_workers)},
    {"takeovers_total", "counter", "Times that a worker was added as all were stuck.",
     STAT(takeovers)},
    {"resizes_total", "counter", "Workers added or retired.", STAT(resizes)},
    {"jobs", "gauge", "Jobs accepted and not yet released.", STAT(jobs)},
    {"max_jobs", "gauge", "The limit on those jobs.", STAT(max_jobs)},
    {"oldest_job_seconds", "gauge", "The age of the oldest of those jobs.", STAT(oldest_job)},
    {"queued_jobs", "gauge", "Jobs that wait to start.", STAT(queued)},
    {"lanes", "gauge", "Keys with a private queue.", STAT(lanes)},
    {"held_keys", "gauge", "Keys that are held up, by state.", .label = {"state", "retrying"},
     STAT(retrying_keys)},
    {.label = {"state", "pending"}, STAT(pending_keys)},
    {.label = {"state", "paused"}, STAT(paused_keys)},
    {.label = {"state", "limited"}, STAT(limited_keys)},
    {.label = {"state", "blocked"}, STAT(blocked_keys)},
    {"accepted_total", "counter", "Jobs and timers admitted.", STAT(accepted)},
    {"skipped_total", "counter", "Unique work that was already there.", STAT(skipped)},
    {"refused_total", "counter", "Work refused for a limit, a stop or memory.", STAT(refused)},
    {"caller_runs_total", "counter", "Attempts run by their submitter.", STAT(caller_runs)},
    {"waiting_submitters", "gauge", "Threads that wait for room.", STAT(waiting_submitters)},
    {"submit_wait_longest_seconds", "gauge", "The longest wait for room.",
     STAT(submit_wait_longest)},
    {"retried_total", "counter", "Attempts that were granted another.", STAT(retried)},
    {"ended_total", "counter", "Jobs and timers that ended, by why.", .label = {"why", "done"},
     STAT(completed)},
    {.label = {"why", "failed"}, STAT(failed)},
    {.label = {"why", "cancelled"}, STAT(cancelled)},
    {.label = {"why", "replaced"}, STAT(replaced)},
    {.label = {"why", "shutdown"}, STAT(shut_down)},
    {.label = {"why", "dropped"}, STAT(dropped)},
    {.label = {"why", "expired"}, STAT(expired)},
    {"timers", "gauge", "Timers accepted and not yet released.", STAT(timers)},
    {"periodic_timers", "gauge", "Live periodic timers.", STAT(periodic_timers)},
    {"unique_timers", "gauge", "Live unique timers.", STAT(unique_timers)},
    {"overdue_timer_seconds", "gauge", "How late the oldest due timer is that has not begun.",
     STAT(overdue_timer)},
    {"missed_beats_total", "counter", "Beats merged into a later run.", STAT(missed_beats)},
    {"pool_bytes", "gauge", "Memory in the scheduler's node pools.", STAT(pool_bytes)},
    {"allocator_bytes", "gauge", "Memory that jemalloc has handed out in this process.",
     STAT(allocator_bytes)},
    {0},
};

static void write_depths(struct exposition *out, const struct sched_reading *reading)
{
    for (unsigned stripe = 0; stripe < reading->stats.stripes; stripe++) {
        char number[16];
        uint64_t depth;
        (void)snprintf(number, sizeof number, "%u", stripe);
        if (lnw_stripe_depth(reading->sched, stripe, &depth) == LNW_OK)
            exposition_sample(out, (struct metric_label){"stripe", number}, depth);
    }
}

static void write_submit_waits(struct exposition *out, const struct sched_reading *reading)
{
    exposition_summary(out, reading->stats.submit_waits, reading->stats.submit_wait_total);
}

static void write_lateness(struct exposition *out, const struct sched_reading *reading)
{
    exposition_histogram(out, (struct histogram){reading->stats.lateness, LNW_LATENESS_BUCKETS,
                                                 LNW_LATENESS_BOUND(0), 1,
                                                 reading->stats.lateness_total});
}

static void write_ends(struct exposition *out, const uint64_t *ends)
{
    static const char *const reasons[] = {
        [LNW_END_DONE] = "done",           [LNW_END_FAILED] = "failed",
        [LNW_END_CANCELLED] = "cancelled", [LNW_END_REPLACED] = "replaced",
        [LNW_END_SHUTDOWN] = "shutdown",   [LNW_END_DROPPED] = "dropped",
        [LNW_END_EXPIRED] = "expired"};
    for (int why = LNW_END_DONE; why <= LNW_END_EXPIRED; why++)
        exposition_sample(out, (struct metric_label){"why", reasons[why]}, ends[why]);
}

static void write_count(struct exposition *out, const uint64_t *count)
{
    exposition_sample(out, NO_LABEL, *count);
}

static void write_samples(struct exposition *out, const uint64_t *histogram)
{
    exposition_histogram(out,
                         (struct histogram){histogram, TASK_BUCKETS, LNW_LATENESS_BOUND(0),
                                            TASK_BUCKET_SHIFT, (lnw_ns)histogram[TASK_BUCKETS]});
}

/* The metrics that are more than one number. Each has one of the two writers. */
static const struct family {
    const char *name, *type, *help;
    void (*write)(struct exposition *out, const struct sched_reading *reading);
    void (*write_task)(struct exposition *out, const uint64_t *figures);
    enum task_figure figure;
} families[] = {
    {"stripe_queued_jobs", "gauge", "Jobs that wait to start, by stripe.", .write = write_depths},
    {"submit_wait_seconds", "summary", "Submitters' waits for room.", .write = write_submit_waits},
    {"timer_lateness_seconds", "histogram", "How long after its deadline a run began.",
     .write = write_lateness},
    {"task_ended_total", "counter", "Jobs and timers that ended, by task and why.",
     .write_task = write_ends, .figure = TASK_ENDS},
    {"task_retries_total", "counter", "Attempts after the first, by task.",
     .write_task = write_count, .figure = TASK_RETRIES},
    {"task_wait_seconds", "histogram", "A sample of the waits for a first attempt, by task.",
     .write_task = write_samples, .figure = TASK_WAITS},
    {"task_run_seconds", "histogram", "A sample of the runs' lengths, by task.",
     .write_task = write_samples, .figure = TASK_RUNS},
};

static void write_family(struct exposition *out, const struct family *family,
                         const struct sched_reading *reading)
{
    out->owner.value = reading->owner.name;
    if (family->write)
        family->write(out, reading);
    for (unsigned i = 0; family->write_task && i < reading->totals.count; i++) {
        const struct task_total *task = &reading->totals.tasks[i];
        out->part = (struct metric_label){"task", task->name};
        family->write_task(out, &task->figures[family->figure]);
    }
}

static bool has_figures(const struct task_total *task)
{
    for (unsigned figure = 0; figure < TASK_FIGURES; figure++)
        if (task->figures[figure] > 0)
            return true;
    return false;
}

/* Leaves out the tasks with nothing to show, and adds up those whose labels would be the same. */
static void merge_tasks(struct task_totals *totals)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < totals->count; i++) {
        const struct task_total *task = &totals->tasks[i];
        struct task_total *twin = totals->tasks;
        while (twin < &totals->tasks[kept] && !exposition_same_label(twin->name, task->name))
            twin++;
        if (twin < &totals->tasks[kept])
            for (unsigned figure = 0; figure < TASK_FIGURES; figure++)
                twin->figures[figure] =
                    task_figure_sum(twin->figures[figure], task->figures[figure]);
        else if (has_figures(task))
            totals->tasks[kept++] = *task;
    }
    totals->count = kept;
}

lnw_status sched_metrics_read(lnw_sched *sched, struct sched_reading *reading)
{
    lnw_config config;
    lnw_status status = lnw_config_get(sched, &config);
    if (status != LNW_OK)
        return status;
    reading->owner.name = config.name;
    reading->sched = sched;
    sched_sum_tasks(sched, &reading->totals);
    merge_tasks(&reading->totals);
    return lnw_stats_get(sched, &reading->stats);
}

void sched_metrics_write(struct owners readings, FILE *stream)
{
    struct exposition out = {.stream = stream, .prefix = "lanewheel_", .owner.name = "scheduler"};
    exposition_fields(&out, fields, readings);
    for (size_t f = 0; f < sizeof families / sizeof *families; f++) {
        exposition_family(&out, families[f].name, families[f].type, families[f].help);
        for (size_t i = 0; i < readings.count; i++)
            write_family(&out, &families[f], (void *)owner_at(readings, i));
    }
}
