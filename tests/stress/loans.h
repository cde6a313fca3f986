/* Random calls on a resource pool whose resources are the nodes of a node pool. */
#ifndef TESTS_STRESS_LOANS_H
#define TESTS_STRESS_LOANS_H

#include <lanewheel/lanewheel.h>

#include "support/rng.h"

struct loans {
    lnw_pool *nodes;
    lnw_respool *pool;
};

void loans_open(struct loans *loans);

/* Every lease must be back. */
void loans_close(struct loans *loans);

/* From any thread. `faulty`: memory may run out. */
void loans_call(struct loans *loans, struct rng *rng, bool faulty);

#endif
