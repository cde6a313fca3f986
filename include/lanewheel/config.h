/** @file
 *  A scheduler's settings.
 */
#ifndef LANEWHEEL_CONFIG_H
#define LANEWHEEL_CONFIG_H

#include <lanewheel/task.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Who runs the callbacks. */
typedef enum {
    LNW_THREADED, /**< The scheduler's own threads. */
    LNW_EMBEDDED, /**< Your event loop, through lnw_fd() and lnw_poll(). */
    LNW_VIRTUAL   /**< Your test, through lnw_advance(), on a clock that starts at 0. */
} lnw_mode;

/** What a submit does at lnw_config.max_jobs. lnw_try_submit() always refuses. Inside a callback,
 *  and without threads, a submit that would wait or run on the caller answers ::LNW_EFULL. A
 *  callback may wait for another scheduler, unless that one's callbacks wait for its own. */
typedef enum {
    /** Sleep until there is room. */
    LNW_FULL_WAIT,
    /** Run the first attempt inside the submit, unless the key has work to overtake or overlap:
     *  then wait. Retries and the release go to the workers. Such jobs, up to
     *  max_jobs or 1,024 of them, are live beyond the limit. Not with lnw_config.pinned. */
    LNW_FULL_RUN_ON_CALLER,
    /** End the oldest job that has not started as ::LNW_END_DROPPED and take its room. Only jobs
     *  accepted under this policy can be dropped; with none, wait. Up to max_jobs dropped
     *  jobs may await their release beyond the limit. */
    LNW_FULL_DROP_OLDEST
} lnw_when_full;

/** Which stripe takes an unordered job. All stripes share the room, so none is full alone. */
typedef enum {
    LNW_PLACE_BY_THREAD,   /**< The same one for each submitting thread. */
    LNW_PLACE_ROUND_ROBIN, /**< Each in turn. */
    LNW_PLACE_RANDOM,      /**< Any. */
    LNW_PLACE_LEAST_LOADED /**< The one with the fewest live jobs. */
} lnw_placement;

/** A callback that has run past lnw_config.stall_after. */
typedef struct {
    const char *task; /**< Its lnw_task.name up to 255 bytes, or "". Valid during the hook. */
    lnw_key key;      /**< Its key. */
    lnw_ns duration;  /**< At least how long it has run. */
} lnw_stall;

/** Optional hooks. Each gets `user`. Like callbacks, they must not wait for the scheduler. */
typedef struct {
    void *user; /**< Passed to every hook. */
    /** Takes the caller's context, such as a trace id, inside each submit and arm. The three hooks
     *  after it need it. */
    void *(*capture)(void *user);
    void (*enter)(void *context, void *user); /**< Before each run and release of that work. */
    void (*leave)(void *context, void *user); /**< After each run and release of that work. */
    void (*drop)(void *context, void *user);  /**< Once, when that work has ended or is refused. */
    void (*worker_start)(void *user);         /**< On each worker, before its first callback. */
    void (*worker_stop)(void *user);          /**< On each worker, as it exits. */
    /** Reports each stalled callback once, on a thread of its own. Invalid without threads. */
    void (*stall)(const lnw_stall *stall, void *user);
    /** Says that a job's submit which was refused for room is worth trying again: `*key` has room
     *  after ::LNW_EKEYFULL, or, if `key` is NULL, the scheduler has after ::LNW_EFULL. One call
     *  answers all the refusals before it. It runs where callbacks do, perhaps before the refused
     *  submit has returned. */
    void (*room)(const lnw_key *key, void *user);
} lnw_hooks;

/** The most that lnw_config.workers and lnw_config.stripes may be. */
#define LNW_WORKERS_MAX 1024

/** A zero field, or a NULL config, means the default. lnw_reconfigure() changes the fields marked
 *  "live"; the rest are fixed at lnw_create(). */
typedef struct {
    lnw_mode mode;        /**< Default ::LNW_THREADED. */
    unsigned workers;     /**< Live. Default: the CPUs that affinity and the cgroup quota allow. */
    unsigned max_workers; /**< Live. Not below `workers`. Default 256, or `workers` + 4. */
    /** Exactly `workers` threads, and each key always on the same one. A blocked callback then
     *  delays its stripe. */
    bool pinned;
    lnw_ns tick; /**< The most a timer is rounded up: 10 us to 10 s. Default 1 ms. */
    /** Live. Jobs from acceptance until their release returns. Default 2^20, of which the last
     *  quarter is kept from keys that are stuck: retrying, pending, paused, limited or blocked. A
     *  value that you set is exact, and all keys' alike. */
    size_t max_jobs;
    /** Live. Jobs of one key. It counts those accepted while it is set. Default: no limit. */
    size_t max_per_key;
    size_t max_timers; /**< Live. Default 2^24. */

    lnw_when_full when_full; /**< Live. Default ::LNW_FULL_WAIT. */
    /** Live. A submit that has waited this long for room answers ::LNW_ETIMEDOUT. Default
     *  ::LNW_NEVER. */
    lnw_ns full_timeout;
    size_t urgent_reserve;   /**< Live. Urgent jobs admitted beyond `max_jobs`. Default 64. */
    lnw_placement placement; /**< Live. Default ::LNW_PLACE_BY_THREAD. */

    /** Live. With a backlog of callbacks that sleep, the pool grows fast while their workers use
     *  less than this share of `workers` CPUs. Default 0.4. */
    double cpu_low;
    double cpu_high;   /**< Live. It grows slowly up to this share, at most 1. Default 0.9. */
    lnw_ns keep_alive; /**< Live. How long an extra worker idles before it exits. Default 1 s. */

    /** Queues that keys hash to. Default: `workers`, which it must be if `pinned`; without
     *  threads it must be 1. Set it to the most workers that you mean to tune up to. */
    unsigned stripes;
    /** Labels the metrics; its first 8 bytes start each thread's name. Copied. Default "lnw". */
    const char *name;
    size_t stack_size; /**< Of each worker. Default: the system's. */
    /** Optional. Workers are bound to these CPUs, one each in turn. Copied. */
    const unsigned *cpus;
    size_t cpu_count;   /**< The length of `cpus`. */
    lnw_ns stall_after; /**< For lnw_hooks.stall. Default 1 s. */
    uint64_t seed;      /**< Of the jitter. Default: fixed in virtual mode, else random. */
    lnw_hooks hooks;    /**< Default: none. */
    /** Live. Of `max_workers`, this many are kept for timers; it must leave jobs at least
     *  `workers`. Default 4 while `max_workers` is at its default, else none. */
    unsigned timer_reserve;
} lnw_config;

#ifdef __cplusplus
}
#endif

#endif
