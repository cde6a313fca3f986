/* The peak number of leases out at once, over a sliding window. */
#ifndef RESOURCE_DEMAND_H
#define RESOURCE_DEMAND_H

#include <stdatomic.h>

#include <lanewheel/base.h>

enum { DEMAND_STEPS = 16 }; /* the window slides by this fraction of itself */

/* All zero is no demand. */
struct demand {
    _Atomic(size_t) in_use, peak; /* any thread; the peak since the last sample */
    struct {
        int64_t step;
        size_t peak;
    } history[DEMAND_STEPS + 1]; /* the thread that samples */
};

void demand_rise(struct demand *demand);
void demand_fall(struct demand *demand);

/* The peak of the last `window`. `now` is not negative and does not go back. */
size_t demand_sample(struct demand *demand, lnw_ns now, lnw_ns window);

#endif
