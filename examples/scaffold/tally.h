/* What keepalive counts and prints. Any thread may count. */
#ifndef EXAMPLES_TALLY_H
#define EXAMPLES_TALLY_H

#include <stdatomic.h>

#include <lanewheel/base.h>

struct tally {
    atomic_uint open;       /* connections, now */
    atomic_uint blocked;    /* handlers, now */
    atomic_uint uploads;    /* handled */
    atomic_uint timed_out;  /* connections */
    atomic_uint held_beats; /* heartbeats that waited for their own connection's handler */
    atomic_uint accepted;   /* jobs, timers and closes */
    atomic_uint released;   /* jobs, timers and closes */
};

extern struct tally tally;

void tally_beat(lnw_ns lateness);
void tally_show_each_second(lnw_sched *sched, lnw_key key);

/* Prints the lateness and the ledger, once the scheduler is gone. False if either is wrong. */
bool tally_report(void);

#endif
