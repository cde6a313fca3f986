/* Threads, by way of pthreads and /proc. */
#include "os/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "os/cancel.h"
#include "os/clock.h"
#include "os/cpus.h"
#include "os/file.h"

THREAD_LOCAL unsigned thread_ordinal;

static int bind_to_cpu(pthread_attr_t *attributes, unsigned cpu)
{
    if (cpu >= CPUS_MAX)
        return EINVAL;
    cpu_set_t set[CPUS_MAX / CPU_SETSIZE] = {0};
    CPU_SET_S(cpu, sizeof set, set);
    return pthread_attr_setaffinity_np(attributes, sizeof set, set);
}

static int apply_options(pthread_attr_t *attributes, const struct thread_options *options)
{
    int error = options->cpu ? bind_to_cpu(attributes, *options->cpu) : 0;
    if (!error && options->stack_size)
        error = pthread_attr_setstacksize(attributes, options->stack_size);
    return error;
}

/* A thread inherits its creator's mask. Faults stay open, for the host's crash handler. */
static void block_asynchronous_signals(sigset_t *previous)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, previous);
}

static void name_thread(pthread_t thread, const struct thread_options *options)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%.8s-%.6s", options->prefix, options->role);
    pthread_setname_np(thread, name);
}

lnw_status thread_start(pthread_t *thread, const struct thread_options *options,
                        void *(*main)(void *), void *arg)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = apply_options(&attributes, options);
    if (!error) {
        sigset_t previous;
        block_asynchronous_signals(&previous);
        error = pthread_create(thread, &attributes, main, arg);
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    }
    pthread_attr_destroy(&attributes);
    if (error)
        return error == EINVAL ? LNW_EINVAL : LNW_ENOMEM;
    name_thread(*thread, options);
    return LNW_OK;
}

void thread_join(pthread_t thread)
{
    UNCANCELLABLE(pthread_join(thread, NULL));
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
    return gettid();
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
    /* The kernel's id for that clock. pthread_getcpuclockid() is unsafe once a thread is joined. */
    enum { PER_THREAD = 4, SCHEDULER_TIME = 2 };
    return clock_read((clockid_t)(~(unsigned)id << 3 | PER_THREAD | SCHEDULER_TIME));
}

unsigned thread_deal_number(void)
{
    static _Atomic(unsigned) dealt;
    unsigned number = atomic_fetch_add_explicit(&dealt, 1, memory_order_relaxed);
    thread_ordinal = number + 1;
    return number;
}
