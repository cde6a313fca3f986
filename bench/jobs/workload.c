/* Ordered jobs: flat out, at a steady pace, and with callbacks that sleep. */
#include "jobs/stream.h"

static void flood(void)
{
    stream_open((struct stream){.keys = option_count("keys"),
                                .producers = option_count("producers"),
                                .zipf = option("zipf") > 0,
                                .touch = option("touch") > 0,
                                .table = option("table") > 0,
                                .stride = option_count("stride")});
    report("mjobs_per_s", stream_flood() / 1e6);
}

static void *open_one_producer(void (*body)(uint32_t number))
{
    stream_open(
        (struct stream){.keys = option_count("keys"), .producers = 1, .stride = 1, .body = body});
    return stream_producer(0);
}

static int64_t *delays; /* when each job was submitted, then how long it took to start */

static void note_start(uint32_t number)
{
    delays[number] = now() - delays[number];
}

/* Sleeping is too coarse for short gaps. */
static void wait_until(int64_t time)
{
    for (int64_t left; (left = time - now()) > 0;)
        if (left > 200 * MICROSECOND)
            sleep_for(left);
}

/* The CPU figure leaves out the producer's pacing, but not its time inside the submits. */
static void paced(void)
{
    int64_t gap = SECOND / (int64_t)option_count("rate");
    size_t count = (size_t)(option("rate") * option("seconds")) + 1;
    delays = allocate(count, sizeof *delays);
    void *producer = open_one_producer(note_start);
    sleep_for(10 * MILLISECOND);

    int64_t cpu = thread_cpu() - process_cpu();
    int64_t began = now();
    for (size_t i = 0; i < count; i++) {
        wait_until(began + (int64_t)i * gap);
        int64_t first = thread_cpu();
        int64_t second = thread_cpu(); /* less the first, this is the cost of a reading */
        delays[i] = now();
        stream_submit(producer, 1);
        cpu += thread_cpu() - second - (second - first);
    }
    AWAIT(tally() == count, sleep_for(MILLISECOND));
    cpu += process_cpu() - thread_cpu();
    report("cpu_percent", 100.0 * (double)cpu / (double)(now() - began));
    report_delays("", delays, count);
}

static int64_t nap;

static void take_nap(uint32_t number)
{
    (void)number;
    sleep_for(nap);
}

/* No warm-up: the time that a pool takes to grow is part of the figure. */
static void sleepers(void)
{
    size_t count = option_count("count");
    nap = option_seconds("nap");
    void *producer = open_one_producer(take_nap);
    int64_t began = now();
    stream_submit(producer, count);
    AWAIT(tally() == count, sleep_for(MILLISECOND));
    report("jobs_per_s", (double)count * SECOND / (double)(now() - began));
}

const struct workload workloads[] = {
    {"flood", flood, "keys=100000 producers=1 zipf=0 touch=0 table=0 stride=1 seconds=1"},
    {"paced", paced, "keys=64 rate=1000 seconds=1"},
    {"sleepers", sleepers, "keys=500 count=4000 nap=0.002"},
    {0},
};
