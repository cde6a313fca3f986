/* Waiting for a short lock. */
#include "os/lock.h"

#include <sched.h>

#include "os/thread.h"

enum { SPIN_ROUNDS = 6, YIELD_ROUNDS = 16, FIRST_SPIN = 8 };

void back_off(unsigned *round)
{
    if (*round >= SPIN_ROUNDS + YIELD_ROUNDS) {
        /* A yield never reaches a holder of lower priority. */
        thread_sleep(LNW_US(50));
        return;
    }
    if (*round >= SPIN_ROUNDS) {
        sched_yield();
    } else {
        /* Long pauses let a busy holder keep its cache lines for a burst of sections. */
        for (unsigned spin = (unsigned)FIRST_SPIN << *round; spin > 0; spin--)
            cpu_relax();
    }
    ++*round;
}

void lock_wait(struct lock *lock)
{
    unsigned round = 0;
    do {
        back_off(&round);
    } while (atomic_load_explicit(&lock->held, memory_order_relaxed) || !lock_try(lock));
}
