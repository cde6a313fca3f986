/* Tells whoever drives a scheduler that there is work: a thread asleep on `event`, and optionally
 * an event loop that watches `fd`. */
#ifndef OS_ALARM_H
#define OS_ALARM_H

#include "os/event.h"
#include "os/lock.h"

struct alarm {
    struct event event;
    int fd; /* an epoll set of the next two, or -1. Constant, like them */
    int now_fd, later_fd;

    struct lock lock; /* guards the rest */
    bool ringing;     /* now_fd is readable */
    lnw_ns set_for;   /* when later_fd becomes readable */
    unsigned moves;   /* times that it was brought forward since alarm_set() */
};

void alarm_init(struct alarm *alarm);
lnw_status alarm_open_fd(struct alarm *alarm);
void alarm_destroy(struct alarm *alarm);

/* Any thread: there is work now. */
void alarm_ring(struct alarm *alarm);

/* Any thread: there is work at `when`. A sleeper is woken now, to plan again. */
void alarm_bring_forward(struct alarm *alarm, lnw_ns when);

/* The driver, before it looks for work: takes back alarm_ring(). */
void alarm_hush(struct alarm *alarm);

/* The driver, before its last look for work: replaces the time. */
void alarm_set(struct alarm *alarm, lnw_ns when);

/* The driver: the descriptor's part of alarm_bring_forward(). */
void alarm_set_sooner(struct alarm *alarm, lnw_ns when);

#endif
