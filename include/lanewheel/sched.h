/** @file
 *  A scheduler's life: create, tune, wait, stop and destroy, and driving one without threads.
 *
 *  The calls that wait or drive answer ::LNW_EDEADLK from a callback of the same scheduler. Without
 *  threads they run the callbacks themselves; one thread drives at a time, and a second gets
 *  ::LNW_EINVAL. A timeout of 0 only looks, ::LNW_NEVER waits, and a negative one is ::LNW_EINVAL.
 *  A virtual wait moves the clock only toward its own finite timeout, or an awaited job's retry,
 *  limit, timeout or expiry. After a stop, a join also moves it toward any timer while jobs are
 *  live.
 */
#ifndef LANEWHEEL_SCHED_H
#define LANEWHEEL_SCHED_H

#include <lanewheel/config.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Makes a scheduler. `config` may be NULL. `*out` is NULL after a failure. */
LNW_API lnw_status lnw_create(const lnw_config *config, lnw_sched **out);

/** The scheduler's time: CLOCK_MONOTONIC, or the virtual clock. ::LNW_EINVAL for NULL. */
LNW_API lnw_ns lnw_now(lnw_sched *sched);

/** Reads the settings in force, defaults filled in. Its pointers last as long as the scheduler. */
LNW_API lnw_status lnw_config_get(lnw_sched *sched, lnw_config *out);

/** Applies the live fields of `config` and ignores the others. Start from lnw_config_get(). Nothing
 *  is lost or reordered; a limit below the backlog refuses work until the backlog is under it.
 *  A pinned scheduler answers ::LNW_EINVAL to a new worker count. After ::LNW_ENOMEM, for lack of
 *  threads, the old settings stand. */
LNW_API lnw_status lnw_reconfigure(lnw_sched *sched, const lnw_config *config);

/** Changes lnw_config.workers alone, raising lnw_config.max_workers if need be. 0 means the
 *  default. A pinned scheduler, or one without threads, answers ::LNW_EINVAL. */
LNW_API lnw_status lnw_set_workers(lnw_sched *sched, unsigned workers);

/** Waits until every job accepted before this call has ended and its release has returned.
 *  @return ::LNW_OK, ::LNW_ETIMEDOUT or ::LNW_EDEADLK. */
LNW_API lnw_status lnw_flush(lnw_sched *sched, lnw_ns timeout);

/** What a stop does with accepted jobs. Either way, timers keep firing until the last job has
 *  ended, and callbacks may still arm them. Then they end as shutdown. */
typedef enum {
    /** Run each to its end, retries included, but hand back the jobs of paused keys. A job's
     *  callbacks may submit follow-ups, up to eight stages deep. */
    LNW_DRAIN,
    LNW_DISCARD /**< Start nothing more; hand each key's jobs back in order, through release. An
                     attempt in progress or pending comes first, and its result stands unless it
                     asks for a retry. It may follow a drain and is never undone. */
} lnw_stop_mode;

/** Refuses new work from outside from now on, blocked submitters too. Never waits. May be repeated.
 */
LNW_API lnw_status lnw_stop(lnw_sched *sched, lnw_stop_mode mode);

/** Waits until the scheduler is stopped and every release has returned. May be repeated.
 *  @return ::LNW_OK, ::LNW_ETIMEDOUT or ::LNW_EDEADLK. */
LNW_API lnw_status lnw_join(lnw_sched *sched, lnw_ns timeout);

/** Drains and joins, for at most `grace`. A key whose retry falls after that is handed back at
 *  once. lnw_destroy() follows it.
 *  @return ::LNW_OK when all has ended, ::LNW_ETIMEDOUT when the grace was over and it has
 *  discarded the rest, or ::LNW_EDEADLK. */
LNW_API lnw_status lnw_shutdown(lnw_sched *sched, lnw_ns grace);

/** Drains unless already stopped, joins and frees. Once it has begun, only callbacks and the
 *  completion of a pending job may start a call. It is safe against the tail of a call whose effect
 *  has been seen, and against submitters that the stop woke. */
LNW_API lnw_status lnw_destroy(lnw_sched *sched);

/** Embedded mode: a descriptor that is readable while lnw_poll() has work. Only watch it, level-
 *  or edge-triggered: a poll that leaves work makes a new edge. The first call opens it; the
 *  scheduler reads and closes it. After a stop, keep polling until lnw_join() with a timeout of 0
 *  answers ::LNW_OK: lnw_destroy() would wait for ever on a pending job that your loop completes.
 *  @return The descriptor, or a negative status: ::LNW_ENOMEM if the process can open no more. */
LNW_API int lnw_fd(lnw_sched *sched);

/** Embedded mode: how long a loop may sleep before its next lnw_poll(), for poll() or epoll_wait().
 *  Ask just before each sleep. A loop that never calls lnw_fd() costs no descriptor and no system
 *  call, but other threads' calls do not wake it.
 *  @return Milliseconds, rounded up; `INT_MAX` if nothing is planned; or a negative status. */
LNW_API int lnw_poll_timeout(lnw_sched *sched);

/** Embedded and virtual mode: runs what is ready, up to `budget` callbacks (above 0). Never waits.
 *  @return The runs and releases that it called, or a negative status. */
LNW_API int lnw_poll(lnw_sched *sched, int budget);

/** Virtual mode: moves the clock on, stopping at each deadline to run until quiet. A timer fires at
 *  its deadline rounded up to a multiple of the tick, and no sooner than the next tick if a
 *  callback chose that deadline. */
LNW_API lnw_status lnw_advance(lnw_sched *sched, lnw_ns by);

/** Virtual mode: moves the clock on and runs nothing, as a stall would. */
LNW_API lnw_status lnw_jump(lnw_sched *sched, lnw_ns by);

#ifdef __cplusplus
}
#endif

#endif
