/* A model of the system. It mirrors os/{futex,clock,thread,memory,cpus,fork}.c, back_off() in
 * os/lock.c, and the mutex and join of pthreads. Only those last two order memory. */
#include <stdatomic.h>
#include <string.h>

#include "os/clock.h"
#include "os/cpus.h"
#include "os/fork.h"
#include "os/futex.h"
#include "os/lock.h"
#include "os/memory.h"
#include "os/thread.h"

/* Time passes when it is read, and jumps to the deadline of a wait that times out. */

static lnw_ns now;

THREAD_LOCAL struct clock_anchor clock_anchor;

void model_spend(lnw_ns duration)
{
    now += duration;
}

lnw_ns clock_now(void)
{
    now += LNW_US(1);
    return now;
}

void clock_init(void)
{
}

lnw_ns clock_reanchor(void)
{
    return clock_now();
}

static bool sleep_until(const void *address, lnw_ns deadline)
{
    if (deadline == LNW_NEVER) {
        model_sleep(address);
        return true;
    }
    if (deadline > now && model_nap(address))
        return true;
    now = MAX_OF(now, deadline);
    return false;
}

bool futex_wait(_Atomic(uint32_t) *word, uint32_t expected, lnw_ns deadline)
{
    model_yield();
    /* The kernel sees the newest value, and may return for no reason. */
    if (*(const uint32_t *)word != expected || model_choose(8) == 0)
        return true;
    return sleep_until((const void *)word, deadline);
}

void futex_wake_all(_Atomic(uint32_t) *word)
{
    model_yield();
    model_wake((const void *)word);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as os/lock.h declares it */
void back_off(unsigned *round)
{
    (void)round;
    model_yield();
}

/* Threads. */

THREAD_LOCAL unsigned thread_ordinal;
unsigned fork_generation;

static bool has_monitor;

void model_reset_system(void)
{
    now = LNW_SEC(1);
    has_monitor = true;
}

void model_disable_monitor(void)
{
    has_monitor = false;
}

static void *return_at_once(void *arg)
{
    return arg;
}

lnw_status thread_start(pthread_t *thread, const struct thread_options *options,
                        void *(*main)(void *), void *arg)
{
    if (!has_monitor && strcmp(options->role, "watch") == 0)
        main = return_at_once;
    /* The library bears a refusal, and so cannot outgrow the checker. */
    if (model_thread_count() == MODEL_THREADS)
        return LNW_ENOMEM;
    *thread = model_spawn(main, arg);
    return LNW_OK;
}

void thread_join(pthread_t thread)
{
    model_join((unsigned)thread);
}

bool thread_try_join(pthread_t thread)
{
    bool has_returned = model_has_returned((unsigned)thread);
    if (has_returned)
        thread_join(thread);
    return has_returned;
}

void thread_move(pthread_t thread, unsigned cpu)
{
    (void)thread;
    (void)cpu;
}

uint64_t thread_sleeps(void)
{
    return 0;
}

void thread_sharpen_sleeps(void)
{
}

void thread_sleep(lnw_ns duration)
{
    sleep_until(NULL, now + duration);
}

pid_t thread_id(void)
{
    return (pid_t)model_self();
}

enum thread_state thread_state(pid_t id)
{
    return model_is_asleep((unsigned)id) ? THREAD_ASLEEP : THREAD_RUNNABLE;
}

/* It stands still. 0 would mean that the thread has exited. */
lnw_ns thread_cpu_time(pid_t id)
{
    (void)id;
    return 1;
}

/* Threads share an inbox in some executions, and not in others. */
unsigned thread_deal_number(void)
{
    thread_ordinal = 1 + model_choose(2);
    return thread_ordinal - 1;
}

unsigned cpus_allowed(void)
{
    return 1 + model_choose(2);
}

/* The linker sends these calls here. */

void __wrap_check_fail(const char *condition, const char *file, int line)
{
    model_fail(&(struct model_site){"ASSERT", file, (unsigned)line, condition});
}

pthread_t __wrap_pthread_self(void)
{
    return model_self();
}

/* pthread_mutex_init() zeroes it. */
static _Atomic(uint32_t) *word_of(pthread_mutex_t *mutex)
{
    return (_Atomic(uint32_t) *)(void *)mutex;
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    while (atomic_exchange_explicit(word_of(mutex), 1, memory_order_acquire))
        model_sleep(mutex);
    return 0;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    atomic_store_explicit(word_of(mutex), 0, memory_order_release);
    model_wake(mutex);
    return 0;
}

/* Memory. */

void *memory_alloc(size_t size)
{
    return model_alloc(size);
}

void memory_free(void *block, size_t size)
{
    if (block)
        model_free(block, size);
}
