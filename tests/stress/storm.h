/* A scheduler with random settings, and waves of random calls on it from many threads.
 * Only one wave blows at a time in a process. Any fault that it finds aborts. */
#ifndef TESTS_STRESS_STORM_H
#define TESTS_STRESS_STORM_H

#include <stddef.h>

#include "support/rng.h"

enum storm_kind { STORM_THREADED, STORM_PINNED, STORM_EMBEDDED, STORM_VIRTUAL, STORM_KINDS };

struct storm;

struct storm *storm_create(enum storm_kind kind, struct rng *rng);

/* One wave, after which all work must end without a stop. Returns how much was accepted. */
size_t storm_blow(struct storm *storm);

/* A last wave, with a stop in the middle. Destroys the scheduler and frees the storm. */
size_t storm_finish(struct storm *storm);

#endif
