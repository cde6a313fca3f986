/* What the timer workloads need from a timer library. Timers are numbered from 0. Whatever the
 * library lets its user make beforehand, the adapter makes in timers_start(). */
#ifndef BENCH_TIMERS_ADAPTER_H
#define BENCH_TIMERS_ADAPTER_H

#include "common/harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Only a wheel has a use for `tick`, and only lanewheel for the option `release`. */
void timers_start(size_t count, int64_t tick);
void timer_arm(size_t id, int64_t delay);
void timer_postpone(size_t id, int64_t delay);
void timer_cancel(size_t id);
/* An event loop takes one turn and updates its cached time. With threads, this only sleeps. */
void timers_turn(int64_t patience);
/* How many timers the library still holds. */
size_t timers_live(void);

/* The workload's side: the library calls it for each timer that fires. */
void timer_fired(size_t id);

#ifdef __cplusplus
}
#endif

#endif
