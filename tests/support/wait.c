/* Waiting in tests. It uses nothing of the library, so a bug there cannot hide here. */
#include "wait.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct timespec to_timespec(lnw_ns duration)
{
    return (struct timespec){.tv_sec = duration / LNW_SEC(1), .tv_nsec = duration % LNW_SEC(1)};
}

lnw_ns monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return LNW_SEC(now.tv_sec) + now.tv_nsec;
}

void sleep_for(lnw_ns duration)
{
    struct timespec left = to_timespec(duration);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

void spin_for(lnw_ns duration)
{
    for (lnw_ns end = monotonic_now() + duration; monotonic_now() < end;)
        continue;
}

static void abort_if_hung(lnw_ns start, const char *condition, const char *file, int line)
{
    if (monotonic_now() - start < HANG)
        return;
    (void)fprintf(stderr, "%s:%d: hung waiting for: %s\n", file, line, condition);
    abort();
}

void nap_or_abort(lnw_ns start, const char *condition, const char *file, int line)
{
    abort_if_hung(start, condition, file, line);
    sleep_for(LNW_US(200));
}

void gate_pass(struct gate *gate)
{
    const struct timespec timeout = to_timespec(HANG);
    lnw_ns start = monotonic_now();
    gate->arrivals++;
    while (!gate->open) {
        abort_if_hung(start, "a gate to open", __FILE__, __LINE__);
        syscall(SYS_futex, &gate->open, FUTEX_WAIT_PRIVATE, 0, &timeout);
    }
}

void gate_open(struct gate *gate)
{
    gate->open = true;
    syscall(SYS_futex, &gate->open, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void gate_await(struct gate *gate, unsigned arrivals)
{
    WAIT_UNTIL(gate->arrivals >= arrivals);
}
