/* Bursts of empty jobs, with none of the books' cost between them. Only such a stream has a worker
 * spin, or wait for a batch, before it sleeps. */
#ifndef TESTS_STRESS_STREAM_H
#define TESTS_STRESS_STREAM_H

#include <lanewheel/lanewheel.h>

#include "support/rng.h"

/* Awaits each burst with no call that could make up for a lost wake-up. The scheduler must be idle.
 */
void stream_jobs(lnw_sched *sched, struct rng *rng, lnw_ns duration);

#endif
