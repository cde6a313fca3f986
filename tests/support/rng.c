/* SplitMix64, with a seed that is printed and can be set. */
#include "rng.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "wait.h"

struct rng rng_seeded(void)
{
    const char *given = secure_getenv("LANEWHEEL_SEED");
    uint64_t seed = given ? strtoull(given, NULL, 0) : (uint64_t)monotonic_now();
    (void)fprintf(stderr, "LANEWHEEL_SEED=%" PRIu64 "\n", seed);
    return (struct rng){seed};
}

uint64_t rng_next(struct rng *rng)
{
    rng->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = rng->state;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

uint64_t rng_below(struct rng *rng, uint64_t bound)
{
    return rng_next(rng) % bound;
}
