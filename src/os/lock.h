/* A lock for sections of a few dozen instructions, never held over user code.
 *
 * Taking it is one atomic exchange and leaving it is a plain store, half the cost of a mutex. The
 * price is that nobody is woken: a waiter backs off, then yields, then naps. All zero is unlocked.
 */
#ifndef OS_LOCK_H
#define OS_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

#include "os/machine.h"

struct lock {
    _Atomic(bool) held;
};

/* Waits a little, and longer each time. `*round` starts at 0. */
void back_off(unsigned *round);

void lock_wait(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    /* Acquires from lock_release(). Seq_cst for the sake of lock_is_held(). */
    return !atomic_exchange_explicit(&lock->held, true, memory_order_seq_cst);
}

static inline void lock_acquire(struct lock *lock)
{
    race_point();
    if (UNLIKELY(!lock_try(lock)))
        lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
    /* Release: publishes the section to lock_try() and lock_is_held(). */
    atomic_store_explicit(&lock->held, false, memory_order_release);
    race_point();
}

/* If false, the caller sees every earlier section, and every later one sees the seq_cst stores that
 * the caller made before. That orders a thread against a lock that it must not wait for. */
static inline bool lock_is_held(struct lock *lock)
{
    return atomic_load_explicit(&lock->held, memory_order_seq_cst);
}

/* Returns once a section in progress has ended. */
static inline void lock_pass(struct lock *lock)
{
    lock_acquire(lock);
    lock_release(lock);
}

#endif
