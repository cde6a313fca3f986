/* The troubles: ways in which some keys misbehave while bystanders are timed. */
#ifndef BENCH_ISOLATION_TROUBLES_H
#define BENCH_ISOLATION_TROUBLES_H

#include "isolation/adapter.h"

/* Starts those that the option `troubles` names, each fed by a thread of its own, and returns how
 * many they are. At the time `end` every job, running or queued, turns into an empty one. */
unsigned troubles_start(int64_t begin, int64_t end);
/* Waits until each job has run, and reports how many attempts a second ended before `end`. */
void troubles_finish(void);

#endif
