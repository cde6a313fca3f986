/* How late heartbeats are while a few other keys block. Every beat that was due counts: a run that
 * stands for several beats gives each its own lateness, so skipping hides nothing. */
#include "heartbeats/adapter.h"

#define PERIOD (100 * MILLISECOND)
#define BLOCK (200 * MILLISECOND)
#define BLOCK_PERIOD (250 * MILLISECOND)

static size_t hearts, beats; /* keys from `hearts` up are the blockers */
static int64_t began;
static size_t *served;    /* by key: its beats so far */
static int64_t *lateness; /* by key, then beat */

static int64_t due(size_t key, size_t beat)
{
    return began + (int64_t)(draw(key) * PERIOD) + (int64_t)beat * PERIOD;
}

bool heart_beat(size_t key)
{
    int64_t time = now();
    if (key >= hearts) {
        bool running = time < began + (int64_t)beats * PERIOD;
        if (running)
            sleep_for(BLOCK);
        return running;
    }
    for (size_t *beat = &served[key]; *beat < beats && due(key, *beat) <= time; ++*beat) {
        lateness[key * beats + *beat] = time - due(key, *beat);
        tally_add();
    }
    return served[key] < beats;
}

/* 0 threads means one per CPU. */
static void blocked(void)
{
    hearts = option_count("hearts");
    beats = option_count("beats");
    served = allocate(hearts, sizeof *served);
    lateness = allocate(hearts * beats, sizeof *lateness);
    size_t keys = hearts + (size_t)option("blockers");
    hearts_start(option("threads") > 0 ? (unsigned)option("threads") : cpu_count());
    began = now() + PERIOD;
    for (size_t key = 0; key < keys; key++)
        heart_add(key, due(key, 0) - now(), key < hearts ? PERIOD : BLOCK_PERIOD);
    AWAIT(tally() == hearts * beats, sleep_for(20 * MILLISECOND));
    report_delays(lateness, hearts * beats);
}

const struct workload workloads[] = {
    {"blocked", blocked, "hearts=20000 beats=15 blockers=8 threads=0"},
    {0},
};
