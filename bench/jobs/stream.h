/* A stream of numbered jobs over many keys. Every job adds to tally(). Those of the first 1,024
 * keys also check that they come after the last one from their producer; checking every key would
 * measure cache misses instead of the executor. */
#ifndef BENCH_JOBS_STREAM_H
#define BENCH_JOBS_STREAM_H

#include "jobs/adapter.h"

struct stream {
    size_t keys, producers;
    bool zipf;  /* key k has weight about 1 / (k + 1); else all alike */
    bool touch; /* instead, each job's argument is its key's cache line, where it counts itself */
    bool table; /* keys are random 64-bit numbers, each read from a table as it is submitted */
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
