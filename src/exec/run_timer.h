/* A timer's turn on its key: its run, what follows from the result, and its release. */
#ifndef EXEC_RUN_TIMER_H
#define EXEC_RUN_TIMER_H

#include "exec/run.h"
#include "timer/timers.h"

/* Runs or releases a timer that the sink was given. The caller holds no lock, and has set
 * `run->call.key`. False if the budget put the release off: call again, before the key's next
 * timer. */
bool run_timer(struct run *run, struct timers *timers, struct timer *timer);

/* During the timer's run: the answer to lnw_interrupted(). */
bool run_timer_is_interrupted(struct run *run, struct timers *timers, struct timer *timer);

#endif
