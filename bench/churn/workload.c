/* Node churn: the cost of a get and a put, in four patterns. Each node is stamped when taken and
 * checked when given back, which touches it as a user would and catches one with two owners. */
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "churn/adapter.h"
#include "common/race.h"

enum { STEP = 16384, PARCEL = 256, PARCELS = 16 };

static struct source shared_source;
static size_t live;

static inline void *take(struct source source, size_t stamp)
{
    uint8_t *node = node_get(source);
    CHECK(node);
    *node = (uint8_t)stamp;
    __asm__ volatile("" : : "r"(node) : "memory"); /* or the compiler may drop a get and its put */
    return node;
}

static inline void give(struct source source, void *node, size_t stamp)
{
    CHECK(*(uint8_t *)node == (uint8_t)stamp);
    node_put(source, node);
}

static void take_all(void **nodes, size_t count)
{
    struct source source = shared_source;
    for (size_t i = 0; i < count; i++)
        nodes[i] = take(source, i);
}

static void give_all(void **nodes, size_t count)
{
    struct source source = shared_source;
    for (size_t i = 0; i < count; i++)
        give(source, nodes[i], i);
}

static void churn(struct race race)
{
    shared_source = source_open(option_count("size"));
    race.threads = option_count("threads");
    report("ns", (double)race.threads * SECOND / race_run(race));
}

static size_t lifo_step(void *unused)
{
    (void)unused;
    struct source source = shared_source;
    for (size_t i = 0; i < STEP; i++)
        give(source, take(source, i), i);
    return STEP;
}

static void lifo(void)
{
    churn((struct race){.step = lifo_step});
}

static void *make_slots(size_t thread)
{
    (void)thread;
    return allocate(live, sizeof(void *));
}

static size_t batch_step(void *nodes)
{
    size_t done = 0;
    for (; done < STEP; done += live) {
        take_all(nodes, live);
        give_all(nodes, live);
    }
    return done;
}

static void batch(void)
{
    live = option_count("live");
    churn((struct race){.prepare = make_slots, .step = batch_step});
}

static void *fill_slots(size_t thread)
{
    void **nodes = make_slots(thread);
    take_all(nodes, live);
    return nodes;
}

static size_t random_step(void *slots)
{
    static _Thread_local uint64_t saved;
    struct source source = shared_source;
    void **nodes = slots;
    uint64_t bits = saved;
    for (size_t i = 0, count = live; i < STEP; i++) {
        bits = bits * 6364136223846793005 + 1442695040888963407; /* cheaper than draw() */
        size_t victim = (bits >> 32) * count >> 32;
        give(source, nodes[victim], victim);
        nodes[victim] = take(source, victim);
    }
    saved = bits;
    return STEP;
}

static void empty_slots(void *nodes)
{
    give_all(nodes, live);
}

static void random_replacement(void)
{
    live = option_count("live");
    churn((struct race){.prepare = fill_slots, .step = random_step, .finish = empty_slots});
}

/* Carries parcels of nodes from the thread that takes them to one that gives them back. */
struct conveyor {
    alignas(CACHE_LINE) atomic_size_t sent; /* the taker */
    atomic_bool closed;
    pthread_t giver;
    alignas(CACHE_LINE) atomic_size_t received; /* the giver */
    alignas(CACHE_LINE) void *parcels[PARCELS][PARCEL];
};

static void *receive(void *state)
{
    struct conveyor *conveyor = state;
    while (!conveyor->closed || conveyor->received < conveyor->sent) {
        if (conveyor->received == conveyor->sent) {
            sched_yield();
            continue;
        }
        give_all(conveyor->parcels[conveyor->received % PARCELS], PARCEL);
        conveyor->received++;
    }
    return NULL;
}

static void *start_conveyor(size_t thread)
{
    (void)thread;
    struct conveyor *conveyor = allocate(1, sizeof *conveyor);
    CHECK(pthread_create(&conveyor->giver, NULL, receive, conveyor) == 0);
    return conveyor;
}

static size_t send_step(void *state)
{
    struct conveyor *conveyor = state;
    for (size_t i = 0; i < STEP / PARCEL; i++) {
        while (conveyor->sent - conveyor->received == PARCELS)
            sched_yield();
        take_all(conveyor->parcels[conveyor->sent % PARCELS], PARCEL);
        conveyor->sent++;
    }
    return STEP;
}

static void stop_conveyor(void *state)
{
    struct conveyor *conveyor = state;
    conveyor->closed = true;
    pthread_join(conveyor->giver, NULL);
}

/* Each of the `threads` has a partner. */
static void across(void)
{
    churn((struct race){.prepare = start_conveyor, .step = send_step, .finish = stop_conveyor});
}

const struct workload workloads[] = {
    {"lifo", lifo, "size=64 threads=1 seconds=1"},
    {"batch", batch, "size=64 threads=1 seconds=1 live=1000"},
    {"random", random_replacement, "size=64 threads=1 seconds=1 live=100000"},
    {"across", across, "size=64 threads=1 seconds=1"},
    {0},
};
