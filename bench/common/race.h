/* Runs the same step on several threads for a fixed time: a lap to warm up, then a timed one. */
#ifndef BENCH_RACE_H
#define BENCH_RACE_H

#include "common/harness.h"

struct race {
    size_t threads;
    void *(*prepare)(size_t thread); /* optional: makes a thread's state, on that thread */
    size_t (*step)(void *state);     /* does a batch of operations and says how many */
    void (*finish)(void *state);     /* optional: after both laps, on that thread */
    bool tallied;                    /* a lap ends only when tally() has counted each operation */
};

/* Operations a second, of all threads together. The option `seconds` is the timed lap's length. */
double race_run(struct race race);

#endif
