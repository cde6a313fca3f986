/** @file
 *  Timers: work that runs later, once or again and again.
 *
 *  A timer runs at or after its deadline, and at most one tick later plus wake-up and queueing
 *  time. Once due it goes ahead of queued jobs. Arm, reset and cancel are O(1) from any thread.
 */
#ifndef LANEWHEEL_TIMER_H
#define LANEWHEEL_TIMER_H

#include <lanewheel/task.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Arms a one-shot timer. A deadline in the past fires promptly, never inside the call; only a
 *  reset fires ::LNW_NEVER. `out` may be NULL. It is written before the timer can fire, gets the
 *  existing timer with ::LNW_EEXIST, and is zeroed on any other refusal.
 *  @return ::LNW_OK, ::LNW_EFULL, ::LNW_EEXIST, ::LNW_ESTOPPED or ::LNW_ENOMEM. */
LNW_API lnw_status lnw_after(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                             lnw_ns delay, lnw_timer *out);

/** As lnw_after(), with a deadline on the clock of lnw_now(). It seldom reads the clock. */
LNW_API lnw_status lnw_at(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                          lnw_ns when, lnw_timer *out);

/** As lnw_after(), but periodic, as lnw_task.repeat says. `period` must be above 0. */
LNW_API lnw_status lnw_every(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                             lnw_ns first_delay, lnw_ns period, lnw_timer *out);

/** A first delay in [0, period) that depends only on the key, so that periodic timers armed
 *  together do not beat together. 0 if `period` is not above 0. */
LNW_API lnw_ns lnw_spread(lnw_key key, lnw_ns period);

/** Moves the deadline either way and withdraws a firing that has not started. A periodic timer
 *  takes its phase from the new deadline, and failures count from 0 again. Postponing takes no
 *  shared lock and wakes no thread. Needs no memory.
 *  @return ::LNW_OK; ::LNW_RUNNING during a run, when the new deadline replaces whatever that run
 *  returns except ::LNW_STOP; or ::LNW_ESTALE if its end is decided. */
LNW_API lnw_status lnw_reset(lnw_sched *sched, lnw_timer timer, lnw_ns delay);

/** As lnw_reset(), with a deadline on the clock of lnw_now(). */
LNW_API lnw_status lnw_reset_at(lnw_sched *sched, lnw_timer timer, lnw_ns when);

/** Ends a timer as cancelled, without waiting. Its release is queued within 100 ms, or by the next
 *  poll. Needs no memory.
 *  @return ::LNW_OK: no run is in progress and none will start. ::LNW_RUNNING: one is in progress
 *  and none follows. ::LNW_ESTALE: its end was already decided, though release may be to come. */
LNW_API lnw_status lnw_cancel(lnw_sched *sched, lnw_timer timer);

/** As lnw_cancel(), but returns only after the timer's release has. Without threads it runs that
 *  key's timers itself, and other keys' callbacks only if memory has run out.
 *  @return ::LNW_OK if this call cancelled it, ::LNW_ESTALE if not, or ::LNW_EDEADLK. */
LNW_API lnw_status lnw_cancel_wait(lnw_sched *sched, lnw_timer timer);

/** The time left until the deadline: 0 if it is due or running, ::LNW_NEVER if it has none. On a
 *  real clock it may be up to 5 us short, so that it never exceeds the delay that was given.
 *  @return ::LNW_OK, ::LNW_RUNNING or ::LNW_ESTALE. */
LNW_API lnw_status lnw_remaining(lnw_sched *sched, lnw_timer timer, lnw_ns *out);

/** Finds the key's timer of a unique task. @return ::LNW_OK, or ::LNW_ESTALE and a zero `*out`. */
LNW_API lnw_status lnw_find_unique(lnw_sched *sched, lnw_key key, const lnw_task *task,
                                   lnw_timer *out);

/** Cancels the key's timer of a unique task. @return As lnw_cancel(). */
LNW_API lnw_status lnw_cancel_unique(lnw_sched *sched, lnw_key key, const lnw_task *task);

#ifdef __cplusplus
}
#endif

#endif
