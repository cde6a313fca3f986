/* What every benchmark program shares: options, clocks, checks and reports.
 *
 * A program is one workload file linked with one adapter, and link-time optimisation inlines each
 * into the other. It runs as `PROGRAM WORKLOAD [name=value...]`, prints a `metric value` line for
 * each result, and exits non-zero if any work was lost, repeated or out of order. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define CACHE_LINE 64
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

struct workload {
    const char *name;
    void (*run)(void);
    const char *options; /* every option that it takes, with its default: "keys=64 seconds=1" */
};

/* Each program defines these, ending with a zero entry. */
extern const struct workload workloads[];

double option(const char *name);
size_t option_count(const char *name); /* at least 1 */
int64_t option_seconds(const char *name);
bool option_is(const char *name, const char *value);
/* Whether `word` is among the option's words, which "+" separates. */
bool option_has(const char *name, const char *word);
size_t option_words(const char *name);

void report(const char *metric, double value);
/* Sorts nanoseconds, and reports p50, p99 and max in microseconds and how many are negative.
 * Each metric's name starts with `prefix`. */
void report_delays(const char *prefix, int64_t *delays, size_t count);
/* Reports their rate and the process's CPU time for each, from then until now. */
void report_per_job(size_t jobs, int64_t began, int64_t cpu_before);

__attribute__((noreturn, cold)) void fail(const char *what, const char *file, int line);
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

int64_t now(void);
int64_t process_cpu(void);
int64_t thread_cpu(void);
void sleep_for(int64_t duration);
void sleep_until(int64_t time);
/* Uses this much CPU time, however often the thread is preempted. */
void compute_for(int64_t duration);
/* Sleeps until `done` says so, calling `pause` between looks. Fails after a minute: work was lost.
 */
#define AWAIT(done, pause)                                                                         \
    for (int64_t give_up = now() + 60 * SECOND; !(done); CHECK(now() < give_up))                   \
    (pause)

/* Sleeps, and counts how often other threads woke meanwhile. */
long wakeups_during(int64_t duration);
unsigned cpu_count(void);
unsigned thread_count(void);
size_t resident_bytes(void);
/* Zeroed, aligned and already resident, so that no measurement pays its page faults. Never freed.
 */
void *allocate(size_t count, size_t size);

/* The n-th number in [0, 1) of a fixed sequence (SplitMix64), the same in C, Java and Go. */
double draw(uint64_t n);

/* Counts finished work without making threads share a cache line. */
void tally_add(void);
uint64_t tally(void);

#ifdef __cplusplus
}
#endif

#endif
