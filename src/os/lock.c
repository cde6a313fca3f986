/* Waiting for a short lock. */
#include "os/lock.h"

#include <sched.h>

#include "os/clock.h"
#include "os/thread.h"

#define COLLISION_SPAN LNW_US(5)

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

/* Two threads that keep colliding pass the lock's cache line to and fro, at a tenth of the speed of
 * either alone. So a thread whose last wait has only just ended goes on from that round. */
SLOW_PATH void lock_wait(struct lock *lock)
{
    static THREAD_LOCAL lnw_ns last_wait_ended;
    static THREAD_LOCAL unsigned last_round;
    unsigned round =
        clock_now() - last_wait_ended < COLLISION_SPAN ? MIN_OF(last_round, SPIN_ROUNDS) : 0;
    do {
        back_off(&round);
    } while (atomic_load_explicit(&lock->held, memory_order_relaxed) || !lock_try(lock));
    last_round = round;
    last_wait_ended = clock_now();
}
