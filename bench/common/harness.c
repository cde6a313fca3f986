/* The entry point of every benchmark program, and the helpers of harness.h. */
#include "common/harness.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const struct workload *chosen;
static char **arguments;

/* The value in "name=value" if `text` starts with that name, else NULL. */
static const char *value_of(const char *text, const char *name)
{
    size_t length = strcspn(name, "=");
    return strncmp(text, name, length) == 0 && text[length] == '=' ? text + length + 1 : NULL;
}

static const char *default_of(const char *name)
{
    const char *value = NULL;
    for (const char *at = chosen->options; *at && !value; at++)
        if (at == chosen->options || at[-1] == ' ')
            value = value_of(at, name);
    return value;
}

static const char *option_text(const char *name)
{
    const char *value = default_of(name);
    CHECK(value);
    for (char **argument = arguments; *argument; argument++)
        if (value_of(*argument, name))
            value = value_of(*argument, name);
    return value;
}

static void refuse_option(const char *name, const char *wanted)
{
    fprintf(stderr, "%s must be %s\n", name, wanted);
    _exit(2);
}

double option(const char *name)
{
    const char *text = option_text(name);
    char *end;
    double value = strtod(text, &end);
    if (end == text || (*end && *end != ' ') || !(value >= 0 && value <= 0x1p62))
        refuse_option(name, "a number from 0 to 2^62");
    return value;
}

size_t option_count(const char *name)
{
    if (option(name) < 1)
        refuse_option(name, "at least 1");
    return (size_t)option(name);
}

int64_t option_seconds(const char *name)
{
    return (int64_t)(option(name) * SECOND);
}

bool option_is(const char *name, const char *value)
{
    const char *text = option_text(name);
    return strcspn(text, " ") == strlen(value) && strncmp(text, value, strlen(value)) == 0;
}

bool option_has(const char *name, const char *word)
{
    for (const char *text = option_text(name);; text++) {
        size_t length = strcspn(text, "+ ");
        if (length == strlen(word) && strncmp(text, word, length) == 0)
            return true;
        text += length;
        if (*text != '+')
            return false;
    }
}

size_t option_words(const char *name)
{
    size_t words = 1;
    for (const char *text = option_text(name); *text && *text != ' '; text++)
        words += *text == '+';
    return words;
}

void report(const char *metric, double value)
{
    printf("%s %.6g\n", metric, value);
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void report_prefixed(const char *prefix, const char *metric, double value)
{
    fputs(prefix, stdout);
    report(metric, value);
}

void report_delays(const char *prefix, int64_t *delays, size_t count)
{
    CHECK(count > 0);
    qsort(delays, count, sizeof *delays, ascending);
    size_t early = 0;
    while (early < count && delays[early] < 0)
        early++;
    report_prefixed(prefix, "early", (double)early);
    int64_t p50 = delays[count / 2];
    int64_t p99 = delays[count * 99 / 100];
    report_prefixed(prefix, "p50_us", (double)p50 / MICROSECOND);
    report_prefixed(prefix, "p99_us", (double)p99 / MICROSECOND);
    report_prefixed(prefix, "max_us", (double)delays[count - 1] / MICROSECOND);
}

void report_per_job(size_t jobs, int64_t began, int64_t cpu_before)
{
    report("mjobs_per_s", (double)jobs * 1e3 / (double)(now() - began));
    report("cpu_ns", (double)(process_cpu() - cpu_before) / (double)jobs);
}

void fail(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what);
    _exit(1);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t process_cpu(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t thread_cpu(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void sleep_for(int64_t duration)
{
    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}

void sleep_until(int64_t time)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){time / SECOND, time % SECOND}, NULL);
}

/* The thread's CPU clock is a system call, too slow for jobs of 1 us. A long gap between two
 * readings of the wall clock means that the thread did not run. */
void compute_for(int64_t duration)
{
    for (int64_t last = now(); duration > 0;) {
        int64_t gap = now() - last;
        last += gap;
        duration -= gap < 2 * MICROSECOND ? gap : 2 * MICROSECOND;
    }
}

static long context_switches(int who)
{
    struct rusage usage;
    CHECK(getrusage(who, &usage) == 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Every wake-up of another thread ends in a context switch. */
static long others_switches(void)
{
    long own;
    long all;
    do {
        own = context_switches(RUSAGE_THREAD);
        all = context_switches(RUSAGE_SELF);
    } while (own != context_switches(RUSAGE_THREAD));
    return all - own;
}

long wakeups_during(int64_t duration)
{
    long before = others_switches();
    sleep_for(duration);
    return others_switches() - before;
}

unsigned cpu_count(void)
{
    cpu_set_t allowed;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    return (unsigned)CPU_COUNT(&allowed);
}

/* The folder has a link from each thread's, besides its own two. */
unsigned thread_count(void)
{
    struct stat folder;
    CHECK(stat("/proc/self/task", &folder) == 0);
    return (unsigned)folder.st_nlink - 2;
}

size_t resident_bytes(void)
{
    char line[128];
    FILE *statm = fopen("/proc/self/statm", "re");
    CHECK(statm && fgets(line, sizeof line, statm));
    fclose(statm);
    return strtoul(line + strcspn(line, " "), NULL, 10) * (size_t)getpagesize();
}

void *allocate(size_t count, size_t size)
{
    size_t bytes;
    CHECK(!__builtin_mul_overflow(count, size, &bytes));
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, bytes, MADV_HUGEPAGE); /* as the JVM's and Go's heaps have */
    return memset(memory, 0, bytes);
}

double draw(uint64_t n)
{
    uint64_t bits = (n + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static struct {
    alignas(CACHE_LINE) _Atomic uint64_t count; /* written by one thread */
} tallies[4096];
static atomic_size_t tallies_used;
static _Thread_local _Atomic uint64_t *own_tally;

void tally_add(void)
{
    if (__builtin_expect(!own_tally, 0)) {
        size_t index = tallies_used++;
        CHECK(index < COUNT_OF(tallies));
        own_tally = &tallies[index].count;
    }
    /* Release: shows what the counted work wrote to whoever reads tally(). */
    atomic_store_explicit(own_tally, atomic_load_explicit(own_tally, memory_order_relaxed) + 1,
                          memory_order_release);
}

uint64_t tally(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < tallies_used; i++)
        sum += tallies[i].count;
    return sum;
}

static bool choose_workload(char **argv)
{
    chosen = workloads;
    while (chosen->name && strcmp(chosen->name, argv[1]) != 0)
        chosen++;
    arguments = argv + 2;
    bool known = chosen->name != NULL;
    for (char **argument = arguments; known && *argument; argument++)
        known = strchr(*argument, '=') && default_of(*argument);
    return known;
}

int main(int argc, char **argv)
{
    if (argc < 2 || !choose_workload(argv)) {
        fprintf(stderr, "usage, with the defaults:\n");
        for (const struct workload *each = workloads; each->name; each++)
            fprintf(stderr, "  %s %s %s\n", argv[0], each->name, each->options);
        return 2;
    }
    chosen->run();
    /* The peers' threads are still running, so static destructors must not. */
    _exit(fflush(stdout) != 0);
}
