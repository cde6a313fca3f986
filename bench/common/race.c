/* See race.h. Both laps use the same threads, so that per-thread caches are warm too. */
#include "common/race.h"

#include <pthread.h>
#include <stdatomic.h>

static struct race current;
static pthread_barrier_t line;
static atomic_size_t next_thread;
static _Atomic uint64_t operations;
static uint64_t tally_before; /* these three: thread 0, between barriers */
static int64_t began;
static double rate;

static void begin_lap(void)
{
    operations = 0;
    tally_before = tally();
    began = now();
}

static void end_lap(void)
{
    if (current.tallied) {
        AWAIT(tally() - tally_before >= operations, sleep_for(200 * MICROSECOND));
        CHECK(tally() - tally_before == operations);
    }
    rate = (double)operations * SECOND / (double)(now() - began);
}

static void run_lap(size_t thread, void *state, int64_t length)
{
    pthread_barrier_wait(&line);
    if (thread == 0)
        begin_lap();
    pthread_barrier_wait(&line);
    uint64_t done = 0;
    do
        done += current.step(state);
    while (now() - began < length);
    operations += done;
    pthread_barrier_wait(&line);
    if (thread == 0)
        end_lap();
}

static void *run_thread(void *unused)
{
    size_t thread = next_thread++;
    void *state = current.prepare ? current.prepare(thread) : NULL;
    run_lap(thread, state, option_seconds("seconds") / 3);
    run_lap(thread, state, option_seconds("seconds"));
    pthread_barrier_wait(&line);
    if (current.finish)
        current.finish(state);
    return unused;
}

double race_run(struct race race)
{
    current = race;
    next_thread = 0;
    CHECK(pthread_barrier_init(&line, NULL, (unsigned)race.threads) == 0);
    pthread_t *threads = allocate(race.threads, sizeof *threads);
    for (size_t i = 0; i < race.threads; i++)
        CHECK(pthread_create(&threads[i], NULL, run_thread, NULL) == 0);
    for (size_t i = 0; i < race.threads; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&line);
    return rate;
}
