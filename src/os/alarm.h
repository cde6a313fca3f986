/* Tells whoever drives a scheduler that there is work: a thread asleep on `event`, and optionally
 * an event loop that watches `fd`. Ringing and setting it never wait for another thread. */
#ifndef OS_ALARM_H
#define OS_ALARM_H

#include "os/event.h"
#include "os/lock.h"

struct alarm {
    struct event event;
    struct mutex opening;
    _Atomic(int) fd;      /* an epoll set of the next two, or -1 until someone asks for it */
    int now_fd, later_fd; /* constant once `fd` is open */

    /* What the descriptor should say. Any thread. */
    _Atomic(bool) rung;
    _Atomic(lnw_ns) when;
    _Atomic(bool) polled; /* the driver has been here since the last update */

    /* Whoever raises this from 0 updates the descriptor until it is 0 again, and owns the rest. */
    _Atomic(unsigned) updates;
    bool ringing;   /* now_fd is readable */
    lnw_ns set_for; /* when later_fd becomes readable */
    unsigned moves; /* times that it was brought forward since the driver was here */
};

void alarm_init(struct alarm *alarm);
void alarm_destroy(struct alarm *alarm);

/* Any thread: opens `fd`, unless it is open. Until then no call here makes a system call, but to
 * wake a sleeper. It may wait for another thread that opens it. LNW_OK or LNW_ENOMEM. */
lnw_status alarm_open_fd(struct alarm *alarm);

/* When there is work next: 0 for now, or LNW_NEVER. */
lnw_ns alarm_time(struct alarm *alarm);

/* Any thread: there is work now. */
void alarm_ring(struct alarm *alarm);

/* Any thread: there is work at `when`. A sleeper is woken now, to plan again. */
void alarm_bring_forward(struct alarm *alarm, lnw_ns when);

/* The driver, before it looks for work: takes back alarm_ring(). */
void alarm_hush(struct alarm *alarm);

/* The driver, before its last look for work: replaces the time. */
void alarm_set(struct alarm *alarm, lnw_ns when);

/* The driver, as it leaves: there is work at `when`, if not before. Only this makes its last two
 * calls show in the descriptor. */
void alarm_commit(struct alarm *alarm, lnw_ns when);

#endif
