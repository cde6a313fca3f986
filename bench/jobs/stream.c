/* See stream.h. An argument packs its key's index (24 bits), producer (8) and number (32). */
#include "jobs/stream.h"

#include <math.h>

#include "common/race.h"

enum { STEP = 1024, CHECKED_KEYS = 1024, WORDS_PER_LINE = CACHE_LINE / sizeof(uint32_t) };

struct producer {
    void *handle;
    uint64_t index;
    uint32_t sent;
};

static struct stream stream;
static uint32_t *picks; /* key indices, drawn beforehand and reused in a cycle */
static size_t pick_mask;
static uint64_t *key_table;    /* by key index, with stream.table */
static uint32_t *next_allowed; /* by key, then producer */
static size_t words_per_key;
static struct producer **producers;
static struct line {
    _Alignas(CACHE_LINE) uint64_t touches;
} * lines; /* by key, with stream.touch */

static void run_numbered(uint64_t job)
{
    uint32_t number = (uint32_t)job;
    if (job >> 40 < CHECKED_KEYS) {
        uint32_t *allowed = &next_allowed[(job >> 40) * words_per_key + (uint8_t)(job >> 32)];
        CHECK(number >= *allowed);
        *allowed = number + 1;
    }
    if (stream.body)
        stream.body(number);
}

void job_run(uint64_t key, void *arg)
{
    (void)key;
    if (stream.touch)
        ((struct line *)arg)->touches++;
    else
        run_numbered((uintptr_t)arg);
    tally_add();
}

void stream_open(struct stream wanted)
{
    stream = wanted;
    CHECK(stream.keys <= 1 << 24 && stream.producers <= 1 << 8);
    pick_mask = (1 << 20) - 1;
    while (pick_mask < stream.keys)
        pick_mask = pick_mask * 2 + 1;
    picks = allocate(pick_mask + 1, sizeof *picks);
    double keys = (double)stream.keys;
    for (size_t i = 0; i <= pick_mask; i++)
        picks[i] = (uint32_t)(stream.zipf ? pow(keys + 1, draw(i)) - 1 : keys * draw(i));
    key_table = stream.table ? allocate(stream.keys, sizeof *key_table) : NULL;
    for (size_t i = 0; key_table && i < stream.keys; i++)
        key_table[i] = (uint64_t)(draw(pick_mask + 1 + i) * 0x1p53) * 2047;
    words_per_key = (stream.producers + WORDS_PER_LINE - 1) / WORDS_PER_LINE * WORDS_PER_LINE;
    next_allowed = allocate(CHECKED_KEYS, words_per_key * sizeof *next_allowed);
    lines = stream.touch ? allocate(stream.keys, sizeof *lines) : NULL;
    producers = allocate(stream.producers, sizeof(void *));
    executor_start(stream.keys);
}

void *stream_producer(size_t index)
{
    if (!producers[index]) {
        producers[index] = allocate(1, sizeof(struct producer));
        *producers[index] = (struct producer){.handle = executor_producer(), .index = index};
    }
    return producers[index];
}

void stream_submit(void *state, size_t count)
{
    struct producer *producer = state;
    struct producer own = *producer;
    size_t offset = own.index * 7919;
    CHECK(count <= UINT32_MAX - own.sent);
    for (; count > 0; count--, own.sent++) {
        uint64_t pick = picks[(offset + own.sent) & pick_mask];
        uintptr_t job = pick << 40 | own.index << 32 | own.sent;
        uint64_t key = key_table ? key_table[pick] : pick * stream.stride;
        executor_submit(own.handle, key, lines ? &lines[pick] : (void *)job);
    }
    producer->sent = own.sent;
}

static size_t flood_step(void *producer)
{
    stream_submit(producer, STEP);
    return STEP;
}

double stream_flood(void)
{
    double rate = race_run((struct race){.threads = stream.producers,
                                         .prepare = stream_producer,
                                         .step = flood_step,
                                         .tallied = true});
    uint64_t touches = 0;
    for (size_t key = 0; lines && key < stream.keys; key++)
        touches += lines[key].touches;
    CHECK(!lines || touches == tally());
    return rate;
}
