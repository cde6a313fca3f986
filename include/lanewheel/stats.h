/** @file
 *  Seeing inside a scheduler. Each figure is exact when the scheduler is quiet.
 */
#ifndef LANEWHEEL_STATS_H
#define LANEWHEEL_STATS_H

#include <stdio.h>

#include <lanewheel/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The buckets of lnw_stats.lateness. */
#define LNW_LATENESS_BUCKETS 20
/** The upper bound of a lateness bucket: 16.384 us, doubling. The last bucket has none. */
#define LNW_LATENESS_BOUND(bucket) ((lnw_ns)16384 << (bucket))

/** What is live now, and totals since lnw_create(). */
typedef struct {
    uint64_t jobs;    /**< Now: jobs accepted and not yet released. */
    uint64_t timers;  /**< Now: timers accepted and not yet released. */
    unsigned workers; /**< Now: worker threads. The library's other threads are not. */

    unsigned base_workers;    /**< Now: lnw_config.workers; 0 without threads. */
    unsigned busy_workers;    /**< Now: workers that are not idle. */
    unsigned blocked_workers; /**< Now: workers found asleep in a long callback. */
    unsigned stripes;         /**< lnw_config.stripes. */
    uint64_t queued; /**< Now: jobs that wait for their first attempt or their hand-back. */
    uint64_t lanes;  /**< Now: keys with a private queue. */
    uint64_t periodic_timers; /**< Now: of `timers`, the periodic ones. */
    uint64_t unique_timers;   /**< Now: of `timers`, the unique ones. */

    uint64_t accepted;  /**< Jobs and timers admitted. */
    uint64_t completed; /**< Jobs and timers ended as ::LNW_END_DONE. */
    uint64_t failed;    /**< Jobs and timers ended as ::LNW_END_FAILED. */
    uint64_t cancelled; /**< Jobs and timers ended as ::LNW_END_CANCELLED. */
    uint64_t replaced;  /**< Jobs and timers ended as ::LNW_END_REPLACED. */
    uint64_t shut_down; /**< Jobs and timers ended as ::LNW_END_SHUTDOWN. */
    uint64_t dropped;   /**< Jobs ended as ::LNW_END_DROPPED. */
    uint64_t expired;   /**< Jobs ended as ::LNW_END_EXPIRED. */
    uint64_t retried;   /**< Attempts that were granted another. */
    uint64_t skipped;   /**< Submits and arms answered with ::LNW_EEXIST. */
    uint64_t refused;   /**< Submits and arms refused for a limit, a stop or memory. */

    uint64_t submit_waits;      /**< Submits that waited for room. */
    lnw_ns submit_wait_total;   /**< The sum of those waits. */
    lnw_ns submit_wait_longest; /**< The longest of them. */
    uint64_t caller_runs;       /**< Attempts run by ::LNW_FULL_RUN_ON_CALLER. */
    uint64_t takeovers;         /**< Times that a worker was added as all were stuck. */
    uint64_t resizes;           /**< Workers added or retired after the start. */
    uint64_t missed_beats;      /**< The sum of lnw_call.missed. */

    /** Timer runs by how long after their deadline they began. Not cumulative. After runs of
     *  under 3 us, up to 8 share one reading of the clock. */
    uint64_t lateness[LNW_LATENESS_BUCKETS];
    lnw_ns lateness_total; /**< The sum of that lateness. */

    uint64_t pool_bytes; /**< Now: memory that this scheduler's node pools hold. */
    uint64_t
        allocator_bytes; /**< Now: jemalloc's allocated bytes, process-wide; 0 if built on libc. */
} lnw_stats;

/** Reads the statistics. It takes each stripe's lock briefly. */
LNW_API lnw_status lnw_stats_get(lnw_sched *sched, lnw_stats *out);

/** Reads one stripe's share of lnw_stats.queued. */
LNW_API lnw_status lnw_stripe_depth(lnw_sched *sched, unsigned stripe, uint64_t *out);

/** Writes the statistics in Prometheus text format, with the prefix `lanewheel_`, and flushes.
 *  @return ::LNW_OK, or ::LNW_EIO if the stream failed. */
LNW_API lnw_status lnw_metrics_write(lnw_sched *sched, FILE *stream);

#ifdef __cplusplus
}
#endif

#endif
