/** @file
 *  Tasks: the callbacks and policies of one kind of work.
 *
 *  Accepted work ends exactly once, with one release after its last run. One callback of a key
 *  runs at a time, and each sees what the one before it wrote.
 *
 *  A callback must return. It may not leave by longjmp(), an exception, pthread_exit() or the
 *  cancellation of its thread: its key would stay held for ever.
 */
#ifndef LANEWHEEL_TASK_H
#define LANEWHEEL_TASK_H

#include <lanewheel/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A copyable handle on a timer. All zero is "no timer". It stays harmless after the timer ends. */
typedef struct {
    void *node;  /**< Private. */
    uint64_t id; /**< Private. */
} lnw_timer;

/** What a run returns: one of the constants below, or lnw_again(). Any other value that fits an
 *  `int` or an `unsigned`, such as an errno or an ::lnw_status, counts as ::LNW_FAILED. The other
 *  results need all 64 bits, so do not keep one in an `int`. */
typedef int64_t lnw_next;

/** A job or a one-shot timer ends. A periodic timer waits for its next beat. */
#define LNW_DONE 0L
/** Retry as lnw_task.retry says. With no attempts left, a job or a one-shot timer ends as failed
 *  and a periodic timer waits for its next beat. */
#define LNW_FAILED (-1L)
/** End as done, a periodic timer too. */
#define LNW_STOP (-0x100000002L)
/** The job finishes elsewhere: see lnw_defer(). Without a ticket this counts as ::LNW_FAILED, and
 *  so does a negative number that has no name here. */
#define LNW_PENDING (-0x100000003L)
/** As ::LNW_FAILED with no attempts left: for a failure that no retry can mend. */
#define LNW_GIVE_UP (-0x100000004L)

/** Asks for another run after `delay`. It counts as an attempt, but lnw_retry.attempts does not
 *  limit it. A job stays first in its key's line meanwhile; a periodic timer keeps its phase. */
LNW_API lnw_next lnw_again(lnw_ns delay);

/** What a run is told. Valid until the run returns. */
typedef struct {
    lnw_sched *sched; /**< The scheduler that runs it. */
    lnw_key key;      /**< Its key; 0 for an unordered job. */
    uint32_t attempt; /**< From 1, and from 1 again with each beat. */
    lnw_timer timer;  /**< Timers only: its own handle. */
    lnw_ns due;       /**< Timers only: this run's deadline, not rounded. */
    uint64_t missed;  /**< Timers only: earlier beats merged into this run. */
    void *internal;   /**< Private. */
} lnw_call;

/** Why work ended. */
typedef enum {
    LNW_END_DONE,      /**< Its last run said so. */
    LNW_END_FAILED,    /**< It failed with no attempts left. */
    LNW_END_CANCELLED, /**< It, its key's jobs or its group was cancelled, or its key closed. */
    LNW_END_REPLACED,  /**< Newer ::LNW_UNIQUE_REPLACE work took its place. */
    LNW_END_SHUTDOWN,  /**< lnw_stop() or lnw_shutdown(). */
    LNW_END_DROPPED,   /**< ::LNW_FULL_DROP_OLDEST made room. */
    LNW_END_EXPIRED    /**< It reached lnw_task.expire_after. */
} lnw_why;

/** What a release is told. */
typedef struct {
    lnw_key key;       /**< Its key; 0 for an unordered job. */
    lnw_why why;       /**< Why it ended. */
    uint32_t attempts; /**< Its runs, or those of its latest beat. 0: it never ran. */
    lnw_sched *sched;  /**< The scheduler that it was given to. */
} lnw_end;

/** How ::LNW_FAILED is retried. lnw_backoff() gives the formula. */
typedef struct {
    uint32_t attempts; /**< This many failures end it. 0 or 1: no retry. */
    lnw_ns base;       /**< The wait after the first failure. Not negative. */
    lnw_ns cap;        /**< The longest wait. 0: no cap. Not negative. */
    double jitter;     /**< From 0 to 1: the share of each wait that may be cut off at random. */
} lnw_retry;

/** What happens to work whose key and task match work whose end is not yet decided. Jobs and
 *  timers are matched apart. */
typedef enum {
    LNW_UNIQUE_NO,   /**< Both run. */
    LNW_UNIQUE_KEEP, /**< The new one is refused with ::LNW_EEXIST. */
    /** The new one is admitted like any other. The old one starts no further run and ends as
     *  replaced, but a job's attempt in progress may finish it. */
    LNW_UNIQUE_REPLACE,
    /** The new one is refused with ::LNW_EEXIST only while an old job has not started, or an
     *  old timer waits for a run. So an update during a run brings one more.
     *  A waiting timer keeps the earlier of the two deadlines.
     *  A running timer ends by its result, or as replaced if it would have run again. */
    LNW_UNIQUE_MERGE
} lnw_unique;

/** How a periodic timer finds its next beat. Beats never overlap. */
typedef enum {
    LNW_REPEAT_SKIP,     /**< Keep the phase; beats that pass in a stall merge into one run. */
    LNW_REPEAT_CATCH_UP, /**< Keep the phase and run every beat. */
    LNW_REPEAT_DELAY     /**< Count the period from the end of the run. */
} lnw_repeat;

/** A limit on attempts. A zero field is no limit. A job that waits for one keeps its place in its
 *  key's line, holds no thread, spends no attempt and delays no other key. Waiters go in order. */
typedef struct {
    /** Attempts in progress, pending ones included, but not jobs that wait to retry. */
    unsigned running;
    /** Attempts a second, from 1e-9 to 1e9: a token bucket that starts full. Waiters wake on a
     *  tick, and keep the tokens that came for them since, up to a tick's and 10 ms' worth. */
    double per_second;
    unsigned burst; /**< The size of that bucket. 0 means 1. */
} lnw_limit;

/** A constant description of one kind of work. It must outlive all work that uses it. */
typedef struct {
    const char *name;                                 /**< For reports. Optional. */
    lnw_next (*run)(const lnw_call *call, void *arg); /**< The work. It may block. */
    /** Optional. Called once, as a callback of the key, when the work has ended: the place to free
     *  `arg`. It never runs inside the call that submitted, cancelled, completed or stopped. */
    void (*release)(const lnw_end *end, void *arg);
    lnw_retry retry;   /**< How failures are retried. */
    lnw_unique unique; /**< Whether duplicates are allowed. */
    lnw_repeat repeat; /**< For periodic timers. */

    /* The rest is for jobs. Timers ignore it. */

    /** How long each attempt, running or pending, may take before it is interrupted. It still ends
     *  only by its own result, and a failure then is an ordinary one. 0: no timeout. */
    lnw_ns timeout;
    /** Optional. Called once for an attempt that passes its timeout, or whose job is cancelled,
     *  replaced or discarded: close its socket, or complete its ticket. It runs beside the attempt,
     *  outside the key's turn, and may come just before the run begins or just after it returns.
     *  Neither the next attempt nor the release begins until it has returned. Without threads it
     *  runs in a poll, and so reaches only pending attempts. */
    void (*interrupt)(void *arg);
    lnw_limit limit; /**< Covers all this task's jobs in one scheduler. */
    /** A job this long after its acceptance starts no further attempt. It ends promptly, in its
     *  key's order, as ::LNW_END_EXPIRED, also out of a backoff. 0: never. */
    lnw_ns expire_after;
} lnw_task;

/** The wait after attempt number `attempt`: d = min(cap, base * 2^(attempt - 1)), less an even
 *  draw from [0, d * jitter]. `call` supplies the scheduler's random numbers, so a virtual
 *  scheduler repeats them; if it is NULL there is no jitter. A NULL or invalid `retry` gives 0. */
LNW_API lnw_ns lnw_backoff(const lnw_call *call, const lnw_retry *retry, uint32_t attempt);

/** Whether a long run should give up: its work was cancelled or replaced, the scheduler is
 *  stopping, or the attempt has passed lnw_task.timeout. Call it during the run. A run that was
 *  told so, and is not done, ends for that reason, except after a timeout. When that is a stop, the
 *  key's later jobs are handed back too, so that none overtakes it. */
LNW_API bool lnw_interrupted(const lnw_call *call);

#ifdef __cplusplus
}
#endif

#endif
