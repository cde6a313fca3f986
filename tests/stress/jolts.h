/* Yields and delays at the library's race points. */
#ifndef TESTS_STRESS_JOLTS_H
#define TESTS_STRESS_JOLTS_H

#include "support/rng.h"

/* Picks how often, from now on, a thread is held up at a race point. */
void jolts_vary(struct rng *rng);
void jolts_cease(void);

#endif
