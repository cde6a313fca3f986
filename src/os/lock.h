/* The two kinds of lock. Neither is ever held over user code.
 *
 * A spin lock is for sections of a few dozen instructions. Taking it is one atomic exchange and
 * leaving it is a plain store, half the cost of a mutex. The price is that nobody is woken: a
 * waiter backs off, then yields, then sleeps. So its holder must not block. */
#ifndef OS_LOCK_H
#define OS_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "os/check.h"
#include "os/machine.h"

/* All zero is unlocked, and of RANK_LEAF. */
struct lock {
    _Atomic(bool) held;
    uint8_t rank;
};

struct mutex {
    pthread_mutex_t pthread;
    enum lock_rank rank;
};

/* Waits a little, and longer each time. `*round` starts at 0. */
void back_off(unsigned *round);

void lock_wait(struct lock *lock);

/* It never waits, so it may be called out of rank. */
static inline bool lock_try(struct lock *lock)
{
    /* Acquires from lock_release(). Seq_cst for the sake of lock_is_held(). */
    if (atomic_exchange_explicit(&lock->held, true, memory_order_seq_cst))
        return false;
    check_locked(lock, lock->rank);
    return true;
}

static inline void lock_acquire(struct lock *lock)
{
    race_point();
    check_lock_order(lock->rank);
    if (UNLIKELY(!lock_try(lock)))
        lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
    check_unlocked(lock);
    /* Release: publishes the section to lock_try() and lock_is_held(). */
    atomic_store_explicit(&lock->held, false, memory_order_release);
    race_point();
}

/* If false, the caller sees every earlier section, and every later one sees the seq_cst stores that
 * the caller made before. That orders a thread against a lock without taking it. */
static inline bool lock_is_held(struct lock *lock)
{
    return atomic_load_explicit(&lock->held, memory_order_seq_cst);
}

/* Returns once lock_is_held() has answered false. The caller cannot be preempted with the lock. */
static inline void lock_await_release(struct lock *lock)
{
    for (unsigned round = 0; lock_is_held(lock);)
        back_off(&round);
}

/* On Linux a mutex owns nothing, so none is ever destroyed. */
static inline void mutex_init(struct mutex *mutex, enum lock_rank rank)
{
    pthread_mutex_init(&mutex->pthread, NULL);
    mutex->rank = rank;
}

static inline void mutex_lock(struct mutex *mutex)
{
    check_lock_order(mutex->rank);
    pthread_mutex_lock(&mutex->pthread);
    check_locked(mutex, mutex->rank);
}

/* It never waits, so it may be called out of rank. */
static inline bool mutex_try(struct mutex *mutex)
{
    if (pthread_mutex_trylock(&mutex->pthread) != 0)
        return false;
    check_locked(mutex, mutex->rank);
    return true;
}

static inline void mutex_unlock(struct mutex *mutex)
{
    check_unlocked(mutex);
    pthread_mutex_unlock(&mutex->pthread);
}

#endif
