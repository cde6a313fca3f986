/* Timers: the cost of each call, of firing, and of a live timer in memory; and lateness. */
#include <pthread.h>

#include "timers/adapter.h"

#define FAR (120 * SECOND) /* no run lasts this long */

static size_t live;
static int64_t *delays;      /* by timer, drawn beforehand */
static uint32_t *shuffled;   /* every timer once, in random order */
static uint32_t *reshuffled; /* in another, or a peer that postpones by allocating would cancel in
                                address order */
static int64_t *lateness;    /* optional, by timer: minus its deadline, until it fires */

void timer_fired(size_t id)
{
    if (lateness)
        lateness[id] += now();
    tally_add();
}

/* One more timer, numbered `live`, is a spare. */
static void start(size_t count, int64_t shortest, int64_t span)
{
    live = count;
    delays = allocate(live, sizeof *delays);
    for (size_t id = 0; id < live; id++)
        delays[id] = shortest + (int64_t)(draw(id) * (double)span);
    timers_start(live + 1, option_seconds("tick"));
}

static void shuffle(void)
{
    shuffled = allocate(live, sizeof *shuffled);
    for (uint32_t i = 0; i < live; i++) {
        size_t other = (size_t)(draw(live + i) * (i + 1));
        shuffled[i] = shuffled[other];
        shuffled[other] = i;
    }
    reshuffled = allocate(live, sizeof *reshuffled);
    for (size_t i = 0; i < live; i++)
        reshuffled[i] = shuffled[shuffled[i]];
}

static void await_firings(uint64_t total, int64_t patience)
{
    AWAIT(tally() >= total, timers_turn(patience));
    CHECK(tally() == total);
}

/* Makes the library do what it has put off: a timer armed after the rest has to fire, and every
 * cancelled one has to be gone. */
static void settle(size_t expected)
{
    uint64_t total = tally() + 1;
    timer_arm(live, 0);
    await_firings(total, 2 * MILLISECOND);
    AWAIT(timers_live() == expected, timers_turn(2 * MILLISECOND));
}

static void arm_all(void)
{
    for (size_t id = 0; id < live; id++)
        timer_arm(id, delays[id]);
}

static void postpone_all(void)
{
    for (size_t i = 0; i < live; i++)
        timer_postpone(shuffled[i], delays[i] + FAR);
}

static void arm_and_cancel(void)
{
    for (size_t i = 0; i < live; i++) {
        timer_arm(live, delays[i] + FAR);
        timer_cancel(live);
    }
}

static void cancel_all(void)
{
    for (size_t i = 0; i < live; i++)
        timer_cancel(reshuffled[i]);
}

static struct phase {
    void (*run)(void);
    const char *caller_metric, *cpu_metric;
    int64_t caller, cpu;
} phases[] = {
    {.run = arm_all, "arm_ns", "arm_cpu_ns"},
    {.run = postpone_all, "postpone_ns", "postpone_cpu_ns"},
    {.run = arm_and_cancel, "pair_ns", "pair_cpu_ns"},
    {.run = cancel_all, "cancel_ns", "cancel_cpu_ns"},
};

static void time_phase(struct phase *phase)
{
    int64_t cpu = process_cpu();
    int64_t began = now();
    phase->run();
    phase->caller += now() - began;
    settle(phase->run == cancel_all ? 0 : live);
    phase->cpu += process_cpu() - cpu;
}

static void calls(void)
{
    start(option_count("live"), FAR, FAR / 2);
    shuffle();
    arm_all(); /* to warm up, and to leave free lists as scrambled as long use would */
    settle(live);
    cancel_all();
    settle(0);

    size_t cycles = option_count("cycles");
    for (size_t i = 0; i < cycles * COUNT_OF(phases); i++)
        time_phase(&phases[i % COUNT_OF(phases)]);
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        report(phases[i].caller_metric, (double)phases[i].caller / (double)(cycles * live));
        report(phases[i].cpu_metric, (double)phases[i].cpu / (double)(cycles * live));
    }
}

static void arm_and_fire(void)
{
    uint64_t total = tally() + live;
    arm_all();
    await_firings(total, 20 * MILLISECOND);
}

/* The first round makes memory resident, as the JVM's heap and the peers' timers are. It leaves a
 * free list in address order, unless `shuffled` lets it fire too. */
static void fire(void)
{
    start(option_count("live"), FAR, option_seconds("span"));
    arm_all();
    for (size_t id = live; id-- > 0;) {
        timer_cancel(id);
        delays[id] -= FAR;
    }
    settle(0);
    if (option("shuffled") > 0)
        arm_and_fire();

    int64_t cpu = process_cpu();
    arm_and_fire();
    report("cpu_ns", (double)(process_cpu() - cpu) / (double)live);
    AWAIT(timers_live() == 0, timers_turn(MILLISECOND));
}

static pthread_barrier_t phase_end;

/* Each thread arms its share of the timers, and then cancels the next thread's. */
static void *arm_and_cancel_next(void *index)
{
    size_t share = live / option_count("threads");
    size_t own = (uintptr_t)index * share;
    size_t next = (own + share) % live;
    for (size_t cycles = option_count("cycles"); cycles > 0; cycles--) {
        for (size_t id = own; id < own + share; id++)
            timer_arm(id, delays[id]);
        pthread_barrier_wait(&phase_end);
        for (size_t id = next; id < next + share; id++)
            timer_cancel(id);
        pthread_barrier_wait(&phase_end);
    }
    return NULL;
}

/* The first lap warms up. */
static void across(void)
{
    size_t count = option_count("threads");
    start(option_count("live") * count, FAR, FAR / 2);
    CHECK(pthread_barrier_init(&phase_end, NULL, (unsigned)count) == 0);
    pthread_t *threads = allocate(count, sizeof *threads);
    int64_t cpu = 0;
    int64_t wall = 0;
    for (int lap = 0; lap < 2; lap++) {
        cpu = process_cpu();
        int64_t began = now();
        for (size_t i = 0; i < count; i++)
            CHECK(pthread_create(&threads[i], NULL, arm_and_cancel_next, (void *)i) == 0);
        for (size_t i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
        wall = now() - began;
        settle(0);
    }
    double pairs = (double)(live * option_count("cycles"));
    report("pair_ns", (double)wall / pairs);
    report("pair_cpu_ns", (double)(process_cpu() - cpu) / pairs);
}

static void memory(void)
{
    start(option_count("live"), FAR, FAR / 2);
    size_t before = resident_bytes();
    arm_all();
    settle(live);
    report("bytes", (double)(resident_bytes() - before) / (double)live);
}

/* `due` timers fire over `span`, starting after `lead`, while `far` others stay armed. */
static void late(void)
{
    size_t due = option_count("due");
    start(due + (size_t)option("far"), option_seconds("lead"), option_seconds("span"));
    lateness = allocate(live, sizeof *lateness);
    for (size_t id = due; id < live; id++)
        timer_arm(id, FAR + (int64_t)(draw(id) * FAR));
    int64_t began = now();
    for (size_t id = 0; id < due; id++) {
        lateness[id] = -(began + delays[id]);
        timer_arm(id, began + delays[id] - now());
    }
    await_firings(due, 20 * MILLISECOND);
    report_delays("", lateness, due);
    CHECK(lateness[0] > -SECOND); /* so each fired, and with the right total, each fired once */
}

const struct workload workloads[] = {
    {"calls", calls, "live=10000 cycles=30 tick=0.001 release=0"},
    {"fire", fire, "live=1000000 span=1 shuffled=0 tick=0.001 release=0"},
    {"across", across, "threads=2 live=10000 cycles=20 tick=0.001 release=0"},
    {"memory", memory, "live=1000000 tick=0.001 release=0"},
    {"late", late, "due=20000 far=0 lead=0.1 span=1 tick=0.001 release=0"},
    {0},
};
