/* Random choices. */
#ifndef TESTS_STRESS_DICE_H
#define TESTS_STRESS_DICE_H

#include <lanewheel/base.h>

#include "support/rng.h"
#include "support/testing.h"

#define PICK(rng, array) ((array)[rng_below(rng, COUNT_OF(array))])

static inline bool one_in(struct rng *rng, uint64_t chances)
{
    return rng_below(rng, chances) == 0;
}

static inline lnw_ns time_below(struct rng *rng, lnw_ns bound)
{
    return (lnw_ns)rng_below(rng, (uint64_t)bound);
}

#endif
