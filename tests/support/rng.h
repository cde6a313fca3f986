/* Random numbers that a failing test can repeat: set LANEWHEEL_SEED to the seed it printed. */
#ifndef TESTS_SUPPORT_RNG_H
#define TESTS_SUPPORT_RNG_H

#include <stdint.h>

/* For one thread. Give another its own with (struct rng){rng_next(&parent)}. */
struct rng {
    uint64_t state;
};

/* Seeds from LANEWHEEL_SEED, or else from the clock, and prints the seed. */
struct rng rng_seeded(void);
uint64_t rng_next(struct rng *rng);
/* From 0 to bound - 1. */
uint64_t rng_below(struct rng *rng, uint64_t bound);

#endif
