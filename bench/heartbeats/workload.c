/* Heartbeats: what a beat costs at a steady rate, and how late they are while other keys block. */
#include "heartbeats/lateness.h"

#define BLOCK (200 * MILLISECOND)
#define BLOCK_PERIOD (250 * MILLISECOND)

static size_t timed_hearts; /* if there are any, the keys from here up are blockers */
static int64_t blocking_ends;

bool heart_beat(size_t key)
{
    if (timed_hearts == 0) {
        tally_add();
        return true;
    }
    if (key < timed_hearts)
        return lateness_note(key);
    bool running = now() < blocking_ends;
    if (running)
        sleep_for(BLOCK);
    return running;
}

static void blocked(void)
{
    timed_hearts = option_count("hearts");
    size_t beats = option_count("beats");
    hearts_start((unsigned)option("threads"));
    int64_t began = now() + BEAT_PERIOD;
    blocking_ends = began + (int64_t)beats * BEAT_PERIOD;
    lateness_start(timed_hearts, beats, began);
    for (size_t key = timed_hearts; key < timed_hearts + (size_t)option("blockers"); key++)
        heart_add(key, began + (int64_t)(draw(key) * BEAT_PERIOD) - now(), BLOCK_PERIOD);
    lateness_report("");
}

/* A library that falls behind merges beats, so the share that ran is reported beside the cost. */
static void steady(void)
{
    size_t hearts = option_count("hearts");
    int64_t period = option_seconds("period");
    hearts_start((unsigned)option("threads"));
    for (size_t key = 0; key < hearts; key++)
        heart_add(key, (int64_t)(draw(key) * (double)period), period);
    sleep_for(period);

    uint64_t before = tally();
    int64_t cpu = process_cpu();
    int64_t began = now();
    AWAIT(now() - began >= option_seconds("seconds") && tally() > before,
          sleep_for(option_seconds("seconds")));
    double beats = (double)(tally() - before);
    report("cpu_ns", (double)(process_cpu() - cpu) / beats);
    report("ran_percent", 100 * beats * (double)period / (double)hearts / (double)(now() - began));
}

/* 0 threads leaves the number to the adapter. */
const struct workload workloads[] = {
    {"blocked", blocked, "hearts=20000 beats=15 blockers=8 threads=0 precise=0"},
    {"steady", steady, "hearts=10000 period=0.1 seconds=0.6 threads=0 precise=0"},
    {0},
};
