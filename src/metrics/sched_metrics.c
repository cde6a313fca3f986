/* A scheduler's statistics as Prometheus metrics. */
#include <lanewheel/sched.h>
#include <lanewheel/stats.h>

#include "metrics/exposition.h"

static void write_workers(struct exposition *out, const lnw_stats *stats)
{
    exposition_gauge(out, "workers", "Worker threads.", stats->workers);
    exposition_gauge(out, "base_workers", "Workers that stay when idle.", stats->base_workers);
    exposition_gauge(out, "busy_workers", "Workers that are not idle.", stats->busy_workers);
    exposition_gauge(out, "blocked_workers", "Workers asleep in a long callback.",
                     stats->blocked_workers);
    exposition_counter(out, "takeovers_total", "Times that workers were sent to a stuck stripe.",
                       stats->takeovers);
    exposition_counter(out, "resizes_total", "Workers added or retired.", stats->resizes);
}

static void write_queues(struct exposition *out, lnw_sched *sched, const lnw_stats *stats)
{
    exposition_gauge(out, "jobs", "Jobs accepted and not yet released.", stats->jobs);
    exposition_gauge(out, "queued_jobs", "Jobs that wait to start.", stats->queued);
    exposition_gauge(out, "lanes", "Keys with a private queue.", stats->lanes);
    exposition_family(out, "stripe_queued_jobs", "gauge", "Jobs that wait to start, by stripe.");
    for (unsigned stripe = 0; stripe < stats->stripes; stripe++) {
        char number[16];
        uint64_t depth;
        (void)snprintf(number, sizeof number, "%u", stripe);
        if (lnw_stripe_depth(sched, stripe, &depth) == LNW_OK)
            exposition_sample(out, "stripe", number, depth);
    }
}

static void write_admission(struct exposition *out, const lnw_stats *stats)
{
    exposition_counter(out, "accepted_total", "Jobs and timers admitted.", stats->accepted);
    exposition_counter(out, "skipped_total", "Unique work that was already there.", stats->skipped);
    exposition_counter(out, "refused_total", "Work refused for a limit, a stop or memory.",
                       stats->refused);
    exposition_counter(out, "caller_runs_total", "Attempts run by their submitter.",
                       stats->caller_runs);
    exposition_summary(out, "submit_wait_seconds", "Submitters' waits for room.",
                       stats->submit_waits, stats->submit_wait_total);
    exposition_duration(out, "submit_wait_longest_seconds", "The longest wait for room.",
                        stats->submit_wait_longest);
}

static void write_outcomes(struct exposition *out, const lnw_stats *stats)
{
    exposition_counter(out, "retried_total", "Attempts that were granted another.", stats->retried);
    exposition_family(out, "ended_total", "counter", "Jobs and timers that ended, by why.");
    exposition_sample(out, "why", "done", stats->completed);
    exposition_sample(out, "why", "failed", stats->failed);
    exposition_sample(out, "why", "cancelled", stats->cancelled);
    exposition_sample(out, "why", "replaced", stats->replaced);
    exposition_sample(out, "why", "shutdown", stats->shut_down);
    exposition_sample(out, "why", "dropped", stats->dropped);
    exposition_sample(out, "why", "expired", stats->expired);
}

static void write_timers(struct exposition *out, const lnw_stats *stats)
{
    exposition_gauge(out, "timers", "Timers accepted and not yet released.", stats->timers);
    exposition_gauge(out, "periodic_timers", "Live periodic timers.", stats->periodic_timers);
    exposition_gauge(out, "unique_timers", "Live unique timers.", stats->unique_timers);
    exposition_counter(out, "missed_beats_total", "Beats merged into a later run.",
                       stats->missed_beats);
    struct histogram lateness = {stats->lateness, LNW_LATENESS_BUCKETS, LNW_LATENESS_BOUND(0),
                                 stats->lateness_total};
    exposition_histogram(out, "timer_lateness_seconds", "How long after its deadline a run began.",
                         &lateness);
}

static void write_memory(struct exposition *out, const lnw_stats *stats)
{
    exposition_gauge(out, "pool_bytes", "Memory in the scheduler's node pools.", stats->pool_bytes);
    exposition_gauge(out, "allocator_bytes", "Memory that jemalloc has handed out in this process.",
                     stats->allocator_bytes);
}

lnw_status lnw_metrics_write(lnw_sched *sched, FILE *stream)
{
    lnw_config config;
    lnw_stats stats;
    lnw_status status = stream ? lnw_config_get(sched, &config) : LNW_EINVAL;
    if (status == LNW_OK)
        status = lnw_stats_get(sched, &stats);
    if (status != LNW_OK)
        return status;
    struct exposition out = {
        .stream = stream, .prefix = "lanewheel_", .label = "scheduler", .owner = config.name};
    write_workers(&out, &stats);
    write_queues(&out, sched, &stats);
    write_admission(&out, &stats);
    write_outcomes(&out, &stats);
    write_timers(&out, &stats);
    write_memory(&out, &stats);
    return exposition_finish(&out);
}
