/* Threads, by way of pthreads and /proc. */
#include "os/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/cancel.h"
#include "os/check.h"
#include "os/clock.h"
#include "os/cpus.h"
#include "os/event.h"
#include "os/exit_hook.h"
#include "os/file.h"
#include "os/memory.h"

/* A new thread waits here until it is bound and named. Only glibc can bind one before it starts. */
struct launch {
    struct event ready;
    void *(*main)(void *); /* NULL: it could not be bound, and exits */
    void *arg;
};

static void *await_launch(void *arg)
{
    struct launch *launch = arg;
    event_wait(&launch->ready, 0, LNW_NEVER);
    void *(*main)(void *) = launch->main;
    arg = launch->arg;
    memory_free(launch, sizeof *launch);
    return main ? main(arg) : NULL;
}

/* False if there is no such CPU. Without one, a thread that may not be moved stays where it is. */
static bool bind_thread(pthread_t thread, const unsigned *cpu)
{
    struct cpu_mask mask = {0};
    if (cpu)
        CPU_SET_S(*cpu, sizeof mask.sets, mask.sets); /* ignores one that is out of range */
    else
        cpus_of_process(&mask);
    return pthread_setaffinity_np(thread, sizeof mask.sets, mask.sets) == 0 || !cpu;
}

/* A thread inherits its creator's mask. Faults stay open for the host's crash handler, and SIGPROF
 * for its profiler. */
static void block_asynchronous_signals(sigset_t *previous)
{
    static const int open[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof open / sizeof *open; i++)
        sigdelset(&blocked, open[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, previous);
}

static void name_thread(pthread_t thread, const struct thread_options *options)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%.8s-%.6s", options->prefix, options->role);
    pthread_setname_np(thread, name);
}

/* Returns an errno. */
static int create_thread(pthread_t *thread, size_t stack_size, struct launch *launch)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = stack_size ? pthread_attr_setstacksize(&attributes, stack_size) : 0;
    if (!error) {
        sigset_t previous;
        block_asynchronous_signals(&previous);
        error = pthread_create(thread, &attributes, await_launch, launch);
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    }
    pthread_attr_destroy(&attributes);
    return error;
}

lnw_status thread_start(pthread_t *thread, const struct thread_options *options,
                        void *(*main)(void *), void *arg)
{
    struct launch *launch = memory_alloc(sizeof *launch);
    int error = launch ? create_thread(thread, options->stack_size, launch) : ENOMEM;
    if (error) {
        memory_free(launch, sizeof *launch);
        return error == EINVAL ? LNW_EINVAL : LNW_ENOMEM;
    }
    name_thread(*thread, options);
    bool is_bound = bind_thread(*thread, options->cpu);
    launch->main = is_bound ? main : NULL;
    launch->arg = arg;
    event_signal(&launch->ready);
    if (!is_bound)
        thread_join(*thread);
    return is_bound ? LNW_OK : LNW_EINVAL;
}

void thread_join(pthread_t thread)
{
    ASSERT_MAY_BLOCK();
    UNCANCELLABLE(pthread_join(thread, NULL));
}

bool thread_try_join(pthread_t thread)
{
    int error;
    UNCANCELLABLE(error = pthread_tryjoin_np(thread, NULL));
    return error == 0;
}

void thread_move(pthread_t thread, unsigned cpu)
{
    bind_thread(thread, &cpu);
}

uint64_t thread_sleeps(void)
{
    ASSERT_MAY_BLOCK();
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (uint64_t)usage.ru_nvcsw;
}

void thread_sharpen_sleeps(void)
{
    prctl(PR_SET_TIMERSLACK, 1UL);
}

void thread_sleep(lnw_ns duration)
{
    struct timespec until = time_to_timespec(time_add(clock_now(), duration));
    int error = EINTR;
    while (error == EINTR)
        UNCANCELLABLE(error = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL));
}

pid_t thread_id(void)
{
    return (pid_t)syscall(SYS_gettid); /* glibc has a wrapper only since 2.30 */
}

enum thread_state thread_state(pid_t id)
{
    char stat[64]; /* "id (name) state ...", where the name may hold any character */
    if (!file_read(stat, sizeof stat, "/proc/self/task/%d/stat", id))
        return THREAD_UNKNOWN;
    const char *name_end = strrchr(stat, ')');
    if (!name_end)
        return THREAD_UNKNOWN;
    return strncmp(name_end, ") R", 3) == 0 ? THREAD_RUNNABLE : THREAD_ASLEEP;
}

lnw_ns thread_cpu_time(pid_t id)
{
    ASSERT_MAY_BLOCK();
    /* The kernel's id for that clock. pthread_getcpuclockid() is unsafe once a thread is joined. */
    enum { PER_THREAD = 4, SCHEDULER_TIME = 2 };
    return clock_read((clockid_t)(~(unsigned)id << 3 | PER_THREAD | SCHEDULER_TIME));
}

enum { REUSED_NUMBERS = 1 << 16 };

THREAD_LOCAL unsigned thread_ordinal;

/* The default ordering also hands what a thread kept under its number to the next that has it. */
static _Atomic(uint64_t) numbers_taken[REUSED_NUMBERS / 64];

static unsigned take_number(void)
{
    for (unsigned word = 0; word < REUSED_NUMBERS / 64; word++) {
        /* Adding 1 carries into the lowest clear bit. */
        for (uint64_t taken = numbers_taken[word]; ~taken;)
            if (atomic_compare_exchange_weak(&numbers_taken[word], &taken, taken | (taken + 1)))
                return word * 64 + (unsigned)__builtin_ctzll(~taken);
    }
    static _Atomic(unsigned) beyond = REUSED_NUMBERS;
    return beyond++;
}

static void give_number_back(void)
{
    unsigned number = thread_ordinal - 1;
    thread_ordinal = 0;
    if (number < REUSED_NUMBERS)
        numbers_taken[number / 64] &= ~(UINT64_C(1) << number % 64);
}

unsigned thread_deal_number(void)
{
    static THREAD_LOCAL struct exit_hook hook;
    (void)exit_hook_set(&hook, give_number_back); /* or the number stays taken */
    thread_ordinal = take_number() + 1;
    return thread_ordinal - 1;
}
