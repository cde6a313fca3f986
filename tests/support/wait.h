/* Waiting in tests: for a condition, or at a gate. The one deadline only catches hangs. */
#ifndef TESTS_SUPPORT_WAIT_H
#define TESTS_SUPPORT_WAIT_H

#include <stdatomic.h>

#include <lanewheel/base.h>

/* Long enough that only a hang reaches it, on a loaded machine and under an emulator too. */
#define HANG LNW_SEC(30)

lnw_ns monotonic_now(void);
void sleep_for(lnw_ns duration);
/* Computes instead of sleeping. */
void spin_for(lnw_ns duration);

/* Naps, or names the condition and aborts once HANG has passed since `start`. */
void nap_or_abort(lnw_ns start, const char *condition, const char *file, int line);

/* Any thread may use this, which is why a hang aborts and is not a CMocka failure. */
#define WAIT_UNTIL(condition)                                                                      \
    for (lnw_ns wait_start = monotonic_now(); !(condition);)                                       \
    nap_or_abort(wait_start, #condition, __FILE__, __LINE__)

/* Holds threads asleep until it is opened. All zero is a closed gate. */
struct gate {
    atomic_uint open;
    atomic_uint arrivals;
};

/* Counts an arrival, then sleeps until the gate is open. Aborts after HANG. */
void gate_pass(struct gate *gate);
void gate_open(struct gate *gate);
/* Waits until that many threads have reached the gate. */
void gate_await(struct gate *gate, unsigned arrivals);

#endif
