/* A stream of numbered jobs over many keys. Each job checks, in its key's own cache line, that it
 * comes after the last one from its producer, and adds to tally(). */
#ifndef BENCH_JOBS_STREAM_H
#define BENCH_JOBS_STREAM_H

#include "jobs/adapter.h"

struct stream {
    size_t keys, producers;
    bool zipf;                     /* key k has weight about 1 / (k + 1); else all alike */
    uint64_t stride;               /* keys are multiples of this */
    void (*body)(uint32_t number); /* optional: what a job does besides; numbers start at 0 */
};

/* Also starts the executor. */
void stream_open(struct stream wanted);
/* A producer's state, for the calling thread. */
void *stream_producer(size_t index);
void stream_submit(void *state, size_t count);
/* Jobs a second, from the first submit to the last run, with every producer flat out. */
double stream_flood(void);

#endif
