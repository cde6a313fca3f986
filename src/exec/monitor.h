/* The monitor thread: samples the workers, asks the policy how many may run, and starts them.
 *
 * It sleeps unless something may have stalled. Whoever activates a worker, or declines to, has the
 * timer thread take a look a moment later, and only that look wakes the monitor. */
#ifndef EXEC_MONITOR_H
#define EXEC_MONITOR_H

#include "exec/workers.h"

struct monitor {
    /* Constant. */
    struct workers *workers;
    struct worker_pool *pool;
    pthread_t thread;
    bool has_thread;

    _Atomic(bool) is_awake;
    _Atomic(uint64_t) takeovers;

    /* Its own thread. */
    struct policy policies[ROLES];
    lnw_ns dated_at;
    unsigned looks_in_vain; /* at which timers waited, and no worker was idle */
};

/* `monitor` is zeroed. Pinned workers have none. */
lnw_status monitor_start(struct monitor *monitor, struct workers *workers);

/* After workers_begin_halt(). */
void monitor_halt(struct monitor *monitor);

/* The timer thread's look. Returns when it must look again, or LNW_NEVER. */
lnw_ns monitor_check(struct monitor *monitor, lnw_ns now);

#endif
