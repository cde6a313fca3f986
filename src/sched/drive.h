/* Who drives a scheduler: the timer thread, or a caller inside a poll, an advance or a wait. */
#ifndef SCHED_DRIVE_H
#define SCHED_DRIVE_H

#include "sched/scheduler.h"

void *timer_thread_main(void *self);

/* The pools' surplus hook. */
void sched_note_surplus(void *self);

/* What a waiting call waits for. */
struct goal {
    bool (*is_reached)(void *context);
    void *context;
    struct event *event; /* signalled when a worker may have reached it */

    /* Without threads; all are optional. */
    bool (*needs_time)(void *context); /* whether to move a virtual clock */
    const lnw_key *only_timers_of;     /* no other callback need run */
};

/* LNW_OK if the caller may wait or drive; sched_end_wait() must follow. */
lnw_status sched_begin_wait(lnw_sched *sched, lnw_ns timeout);
void sched_end_wait(lnw_sched *sched);

/* Between those two: sleeps, or drives, until the goal is reached. LNW_OK or LNW_ETIMEDOUT; or
 * LNW_EFORKED in the child of a callback that it ran, which must then take no lock. */
lnw_status sched_await(lnw_sched *sched, const struct goal *goal, lnw_ns timeout);

#endif
