/* How well keys are kept apart: bystanders beside troubles, and jobs beside those that retry. */
#include <stdatomic.h>

#include "heartbeats/lateness.h"
#include "isolation/troubles.h"

bool heart_beat(size_t key)
{
    return lateness_note(key);
}

static int64_t *job_delays; /* when each job was due, then how long after that it started */
static atomic_size_t jobs_started;

static int64_t note_start(uint64_t number, uint32_t attempt)
{
    (void)attempt;
    job_delays[number] = now() - job_delays[number];
    jobs_started++;
    return 0;
}

/* The bystanders are heartbeats, and a job every millisecond on a key that has had none. A job is
 * timed from when it was due, so a submitter that is held up hides nothing. */
static void mix(void)
{
    size_t beats = option_count("beats");
    size_t jobs = beats * BEAT_PERIOD / MILLISECOND;
    job_delays = allocate(jobs, sizeof *job_delays);
    hearts_start((unsigned)option("threads"));
    struct job_kind *bystanders = job_kind_create(note_start, jobs);

    int64_t began = now() + 20 * MILLISECOND;
    lateness_start(option_count("hearts"), beats, began);
    unsigned own_threads = 1 + troubles_start(began, began + (int64_t)beats * BEAT_PERIOD);
    unsigned peak_threads = own_threads;
    for (size_t i = 0; i < jobs; i++) {
        job_delays[i] = began + (int64_t)i * MILLISECOND;
        sleep_until(job_delays[i]);
        job_submit(bystanders, i, i);
        unsigned threads = i % 10 == 0 ? thread_count() : 0;
        peak_threads = threads > peak_threads ? threads : peak_threads;
    }

    troubles_finish();
    lateness_report("timer_");
    AWAIT(jobs_started == jobs, sleep_for(MILLISECOND));
    report_delays("job_", job_delays, jobs);
    report("peak_threads", peak_threads - own_threads);
}

enum { CHECKED_KEYS = 1024 };

static int64_t retry_wait;
static uint32_t *next_allowed; /* by key, for the first CHECKED_KEYS */

/* The argument is whether to fail (1 bit), the key (31) and the job's number (32). */
static int64_t fail_once(uint64_t arg, uint32_t attempt)
{
    if (arg >> 63 && attempt == 1)
        return retry_wait;
    size_t key = arg << 1 >> 33;
    if (key < CHECKED_KEYS) {
        CHECK((uint32_t)arg >= next_allowed[key]);
        next_allowed[key] = (uint32_t)arg + 1;
    }
    tally_add();
    return 0;
}

/* Jobs on random keys, of which a share fails once and holds up its key. The first lap warms up. */
static void retries(void)
{
    size_t count = option_count("count");
    size_t keys = option_count("keys");
    double share = option("share");
    retry_wait = option_seconds("wait");
    next_allowed = allocate(CHECKED_KEYS, sizeof *next_allowed);
    uint64_t *jobs = allocate(count, sizeof *jobs);
    for (size_t i = 0; i < count; i++)
        jobs[i] = (uint64_t)(draw(count + i) < share) << 63 | (uint64_t)(draw(i) * (double)keys)
                                                                  << 32;
    hearts_start((unsigned)option("threads"));
    struct job_kind *kind = job_kind_create(fail_once, keys);

    int64_t cpu = 0;
    int64_t began = 0;
    for (uint64_t first = 0; first < 2 * count; first += count) {
        cpu = process_cpu();
        began = now();
        for (size_t i = 0; i < count; i++)
            job_submit(kind, jobs[i] << 1 >> 33, jobs[i] | (first + i));
        AWAIT(tally() == first + count, sleep_for(MILLISECOND));
    }
    report_per_job(count, began, cpu);
}

/* 0 threads leaves the number to the adapter. */
const struct workload workloads[] = {
    {"mix", mix, "troubles=none hearts=500 beats=10 threads=0"},
    {"retries", retries, "keys=20000 share=0.1 wait=0.003 count=500000 threads=0"},
    {0},
};
