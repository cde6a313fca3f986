/* The timer loop: the work of the timer thread, or of the caller that drives. Each tick files the
 * inboxes' posts in the wheel, pushes the timers that are due or ended to the sink, and does a
 * little maintenance. It runs no user code, and waits for no other thread. */
#ifndef TIMER_LOOP_H
#define TIMER_LOOP_H

#include "timer/inbox.h"
#include "timer/wheel.h"

/* Where timers go to be run. Only the loop calls the first four. */
struct timer_sink {
    void *self;
    /* Queues a due or ended timer, unseen. It never blocks or allocates. False if it lacks room. */
    bool (*push)(void *self, lnw_key key, const lnw_task *task, struct timer *timer);
    /* Makes the pushed timers visible, and wakes a worker. */
    void (*publish)(void *self);
    /* The answer to timers_wake_by(). */
    void (*on_wake)(void *self, lnw_ns now);
    /* Makes room for a push of this key. False if out of memory. */
    bool (*refill)(void *self, lnw_key key);
    /* Any thread: whether it is inside a callback of this scheduler. */
    bool (*is_inside)(void *self);
    /* Signalled when timers_are_finished() turns true. */
    struct event *finished;
};

/* It only moves forward. */
enum timer_phase {
    TIMERS_OPEN,
    TIMERS_CLOSED,   /* only callbacks may arm */
    TIMERS_STOPPING, /* every timer's end is decided */
    TIMERS_STOPPED   /* and the scan for them has been asked for */
};

struct loop;

/* Keeps the pointers. NULL if out of memory. */
struct loop *loop_create(struct inboxes *inboxes, const _Atomic(enum timer_phase) *phase,
                         const struct timer_sink *sink, lnw_pool *nodes, lnw_pool *chunks);
void loop_destroy(struct loop *loop);

/* The driver's calls. timer/timers.h describes them. */
void loop_awake(struct loop *loop);
void loop_tick(struct loop *loop, lnw_ns now);
lnw_ns loop_plan_sleep(struct loop *loop, lnw_ns now, lnw_ns latest);
bool loop_lacks_memory(struct loop *loop);

/* Any thread: see timers_wake_by(). */
void loop_wake_by(struct loop *loop, lnw_ns when);

/* Any thread, if there is no timer thread: keeps the inboxes and the wheel small between polls. */
void loop_drain(struct loop *loop);

#endif
