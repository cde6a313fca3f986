/** @file
 *  Seeing inside a scheduler. Each figure is exact when the scheduler is quiet.
 */
#ifndef LANEWHEEL_STATS_H
#define LANEWHEEL_STATS_H

#include <stdio.h>

#include <lanewheel/base.h>
#include <lanewheel/respool.h>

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

    uint64_t max_jobs;           /**< Now: lnw_config.max_jobs. */
    unsigned max_workers;        /**< Now: lnw_config.max_workers; 0 without threads. */
    unsigned waiting_submitters; /**< Now: threads that wait for room. */
    /** Now: the age of the oldest of `jobs`. It may be off by a quarter of a second, or by a
     *  twentieth if that is more. */
    lnw_ns oldest_job;
    /** Now: how late the oldest due timer is that has not begun. Without threads, a poll that is
     *  late while there are timers counts too. */
    lnw_ns overdue_timer;
    uint64_t retrying_keys; /**< Now: keys in ::LNW_KEY_RETRYING. */
    uint64_t pending_keys;  /**< Now: keys in ::LNW_KEY_PENDING. */
    uint64_t paused_keys;   /**< Now: keys in ::LNW_KEY_PAUSED. */
    uint64_t limited_keys;  /**< Now: keys in ::LNW_KEY_LIMITED. */
    uint64_t blocked_keys;  /**< Now: keys in ::LNW_KEY_BLOCKED. */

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
    /** Now: jemalloc's allocated bytes, process-wide; 0 if built on libc. */
    uint64_t allocator_bytes;
} lnw_stats;

/** Reads the statistics. It looks at each of lnw_stats.lanes, and sleeps for a moment after each
 *  thousand so that it holds up no work. */
LNW_API lnw_status lnw_stats_get(lnw_sched *sched, lnw_stats *out);

/** Reads one stripe's share of lnw_stats.queued. */
LNW_API lnw_status lnw_stripe_depth(lnw_sched *sched, unsigned stripe, uint64_t *out);

/** What holds a key up. A paused key counts as paused, whatever else holds it. */
typedef enum {
    LNW_KEY_RETRYING, /**< Its first job waits for another attempt, or is making one. */
    LNW_KEY_PENDING,  /**< Its first job waits for lnw_complete(). */
    LNW_KEY_PAUSED,   /**< lnw_pause(). */
    LNW_KEY_LIMITED,  /**< Its first job waits for an ::lnw_limit. */
    LNW_KEY_BLOCKED,  /**< Its callback is asleep. Found only with threads that are not pinned. */
    LNW_KEY_BUSY      /**< Nothing: it runs, or waits for a worker. */
} lnw_key_state;

/** The state as one word, such as "retrying". Never NULL. */
LNW_API const char *lnw_key_state_name(lnw_key_state state);

/** The bytes of lnw_task.name that the statistics keep, with the terminator. */
#define LNW_TASK_NAME_SIZE 64

/** A key that is held, or whose work is over a quarter of a second old. */
typedef struct {
    lnw_key key;         /**< 0 for an unordered job. */
    bool unordered;      /**< It is one unordered job, and no key. */
    lnw_key_state state; /**< What holds it up. */
    uint32_t attempt;    /**< The attempts that its first job, or its running timer, has begun. */
    uint64_t backlog;    /**< Its jobs, the first too, as far as a worker has sorted them by key. */
    lnw_ns age;          /**< Of its oldest job or due timer, as exact as lnw_stats.oldest_job. */
    char task[LNW_TASK_NAME_SIZE]; /**< The name of the task that runs or is next, not escaped. */
} lnw_troubled_key;

/** Lists the keys in most trouble: the oldest first, and then by backlog. Any thread may call it,
 *  from a callback too. It looks at the keys as lnw_stats_get() does.
 *  @param sched The scheduler.
 *  @param keys Has room for `capacity`.
 *  @param capacity The most keys to list.
 *  @param count Gets how many were listed; 0 after a failure. */
LNW_API lnw_status lnw_troubled_keys(lnw_sched *sched, lnw_troubled_key *keys, size_t capacity,
                                     size_t *count);

/** The HTTP Content-Type of a page of metrics. Prometheus 3 rejects a page that has none. */
#define LNW_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/** Writes the statistics in Prometheus text format, with the prefix `lanewheel_`, and flushes.
 *  @return ::LNW_OK, ::LNW_ENOMEM, or ::LNW_EIO if the stream failed. */
LNW_API lnw_status lnw_metrics_write(lnw_sched *sched, FILE *stream);

/** Writes one page for several schedulers and resource pools, and flushes. Either count may be 0.
 *  @return As lnw_metrics_write(), or ::LNW_EINVAL with nothing written if two schedulers, or two
 *          pools, have the same name. */
LNW_API lnw_status lnw_metrics_write_all(lnw_sched *const *scheds, size_t sched_count,
                                         lnw_respool *const *pools, size_t pool_count,
                                         FILE *stream);

#ifdef __cplusplus
}
#endif

#endif
