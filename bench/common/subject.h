/* The one scheduler that a lanewheel program measures, driven alike in every mode. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include <lanewheel/lanewheel.h>

#include "common/harness.h"

extern lnw_sched *sched;

/* A task whose run only adds to tally(). */
lnw_next count_run(const lnw_call *call, void *arg);
extern const lnw_task counted;

/* The mode that the option `mode` names. */
lnw_mode subject_mode(void);
/* Makes `sched`, destroying the one before. */
void subject_start(lnw_config config);
lnw_stats subject_stats(void);
/* Lets the scheduler work, waiting up to `patience` for it. */
void subject_turn(int64_t patience);
/* Returns once all deferred work is done and exactly this many timers are live. */
void subject_settle(size_t timers);

#endif
