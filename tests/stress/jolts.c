/* Defines race_point() for a library built with LANEWHEEL_RACE_POINTS. */
#include "jolts.h"

#include <sched.h>

#include "dice.h"
#include "os/machine.h"
#include "relaxed.h"
#include "support/wait.h"

static _Atomic(uint64_t) rarity = UINT64_MAX;
static _Atomic(uint64_t) next_seed;

void jolts_vary(struct rng *rng)
{
    static const uint64_t rarities[] = {2, 16, 128, 4096};
    STORE(rarity, PICK(rng, rarities));
    STORE(next_seed, rng_next(rng));
}

void jolts_cease(void)
{
    STORE(rarity, UINT64_MAX);
}

void race_point(void)
{
    static _Thread_local struct rng rng;
    if (!rng.state)
        rng.state = ADD(next_seed, 1);
    if (!one_in(&rng, LOAD(rarity)))
        return;
    if (one_in(&rng, 512))
        sleep_for(LNW_MS(3)); /* long enough to be taken over */
    else if (one_in(&rng, 4))
        sleep_for(LNW_US(20));
    else if (one_in(&rng, 4))
        sched_yield();
    else
        spin_for(time_below(&rng, LNW_US(10)));
}
