/* The peak number of leases out at once, over a sliding window. */
#ifndef RESOURCE_DEMAND_H
#define RESOURCE_DEMAND_H

#include <stdatomic.h>

#include <lanewheel/base.h>

enum { DEMAND_STEPS = 16 }; /* the window slides by this fraction of itself */

/* All zero is no demand. */
struct demand {
    _Atomic(size_t) in_use, peak; /* any thread; the peak since the last sample */
    _Atomic(size_t) window_peak;  /* written by the thread that samples */
    struct {
        int64_t step;
        size_t peak;
    } history[DEMAND_STEPS + 1]; /* the thread that samples */
};

void demand_rise(struct demand *demand);
void demand_fall(struct demand *demand);

/* One thread at a time. `now` is not negative and does not go back. */
void demand_sample(struct demand *demand, lnw_ns now, lnw_ns window);

/* The peak of the window that ended at the latest sample. */
size_t demand_peak(struct demand *demand);

#endif
