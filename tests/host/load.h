/* A scheduler kept busy while a test does something to the process. One load at a time. */
#ifndef TESTS_HOST_LOAD_H
#define TESTS_HOST_LOAD_H

#include <pthread.h>
#include <stdatomic.h>

#include <lanewheel/lanewheel.h>

/* A producer thread submits more jobs than there is room for, arms and cancels timers, and waits
 * for both, beside a heartbeat. */
struct load {
    lnw_sched *sched;
    pthread_t producer;
    atomic_bool finishing;
    atomic_ulong rounds; /* of the producer */
    atomic_ulong beats;
    atomic_ulong faults; /* early beats, and calls that did not answer LNW_OK */
};

/* False if it could not start. */
bool load_start(struct load *load);

/* Waits until both the producer and the heartbeat have moved on. */
void load_await_progress(struct load *load);

/* Destroys the scheduler. True if there was no fault, and each job ran and ended once, in order. */
bool load_finish(struct load *load);

#endif
