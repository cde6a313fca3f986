/* Starting the library's threads, and looking at them from outside. */
#ifndef OS_THREAD_H
#define OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include <lanewheel/base.h>

#include "os/machine.h"

struct thread_options {
    const char *prefix;  /* the name is its first 8 bytes, a dash and the role */
    const char *role;    /* at most 6 bytes */
    size_t stack_size;   /* 0: the system's */
    const unsigned *cpu; /* NULL: any of the process's */
};

/* Starts a joinable thread that blocks asynchronous signals but SIGPROF. It is named and bound
 * before `main` runs. LNW_EINVAL for a bad stack size or CPU, else LNW_ENOMEM on failure. */
lnw_status thread_start(pthread_t *thread, const struct thread_options *options,
                        void *(*main)(void *), void *arg);

/* Unlike pthread_join(), it is no cancellation point. */
void thread_join(pthread_t thread);

/* Joins it only if it has exited, its thread-local destructors included. */
bool thread_try_join(pthread_t thread);

/* Moves a thread that was started on one CPU to another. */
void thread_move(pthread_t thread, unsigned cpu);

/* How often the calling thread has gone to sleep. Being preempted does not count. */
uint64_t thread_sleeps(void);

/* Makes the calling thread's timed sleeps end on time, without the kernel's 50 us of slack. */
void thread_sharpen_sleeps(void);

void thread_sleep(lnw_ns duration);

/* The kernel's id of the calling thread. */
pid_t thread_id(void);

enum thread_state { THREAD_UNKNOWN, THREAD_RUNNABLE, THREAD_ASLEEP };

/* Asks /proc, which tells a thread that sleeps from one that was preempted. */
enum thread_state thread_state(pid_t id);

/* The CPU time that a thread of this process has used; 0 if it has exited. */
lnw_ns thread_cpu_time(pid_t id);

/* The calling thread's number plus 1, or 0 before it has one. */
extern __attribute__((visibility("hidden"))) THREAD_LOCAL unsigned thread_ordinal;

unsigned thread_deal_number(void);

/* A number to pick shards by: the lowest that no other thread had at this one's first call. It is
 * free again once the thread exits. */
FAST_PATH unsigned thread_number(void)
{
    return LIKELY(thread_ordinal) ? thread_ordinal - 1 : thread_deal_number();
}

#endif
