/* A scheduler's timers.
 *
 * A timer's way: arm.h makes its node and posts it to an inbox; on the timer thread, turn.c files
 * it in the wheel and visit.c hands it to the executor when it is due; fire.c runs it on a worker,
 * then posts it again or ends it. Locks nest in this order: a unique shard, a node, an inbox. */
#ifndef TIMER_TIMERS_H
#define TIMER_TIMERS_H

#include <lanewheel/timer.h>

#include "exec/exec.h"
#include "os/clock.h"
#include "timer/node.h"

struct timers {
    /* Constant. */
    struct exec *exec;
    lnw_pool *nodes, *chunks;
    struct inbox *inboxes;
    struct unique_shard *uniques;
    unsigned shard_count; /* of both; a power of two */
    lnw_mode mode;
    bool arms_plainly;        /* no context hooks, and a real clock */
    uint16_t tag;             /* in each handle, to tell other schedulers' handles */
    lnw_ns slot;              /* the wheel's own tick: the configured one, or a part of it */
    uint64_t slot_reciprocal; /* 2^64 over it */
    uint64_t tick_slots;      /* how many of those make one tick */
    struct crank *crank;

    /* Rarely written. */
    _Atomic(bool) stopped;
    _Atomic(bool) scan_wanted; /* some node needs a look, and no entry leads to it */
    _Atomic(lnw_ns) virtual_now;

    /* The driver's plan, which tells others when to wake it. See inbox.h. */
    alignas(CACHE_LINE) _Atomic(lnw_ns) ring_before; /* for a deadline before this */
    _Atomic(bool) dozing;                            /* for a release that is owed */

    alignas(CACHE_LINE) struct admission admission;
    struct event awaited_end;
};

/* `timers` is zeroed. Even after a failure, call timers_destroy(). */
lnw_status timers_init(struct timers *timers, struct exec *exec, const lnw_config *config,
                       struct pool_options pools);
struct timekeeper timers_as_timekeeper(struct timers *timers);
void timers_stop(struct timers *timers);
/* Waits for the tails of calls. */
void timers_halt(struct timers *timers);
void timers_destroy(struct timers *timers);
void timers_report(struct timers *timers, lnw_stats *stats);

static inline lnw_ns timers_now(struct timers *timers)
{
    if (timers->mode == LNW_VIRTUAL)
        return atomic_load_explicit(&timers->virtual_now, memory_order_relaxed);
    return clock_now();
}

/* Not before timers_now(), and cheaper. */
static inline lnw_ns timers_now_or_later(struct timers *timers)
{
    return timers->mode == LNW_VIRTUAL ? timers_now(timers) : clock_upper_bound();
}

/* A negative delay gives a deadline that has surely passed. */
static inline lnw_ns timers_deadline_in(struct timers *timers, lnw_ns delay)
{
    return time_add(UNLIKELY(delay < 0) ? timers_now(timers) : timers_now_or_later(timers), delay);
}

static inline bool timers_are_stopped(struct timers *timers)
{
    return atomic_load_explicit(&timers->stopped, memory_order_relaxed);
}

static inline lnw_timer timers_handle(const struct timers *timers, struct timer *timer,
                                      uint64_t word)
{
    return (lnw_timer){timer, timer_serial(word) | timers->tag};
}

/* Whether a handle came from these timers, so that its node may be read. */
static inline bool timers_own(const struct timers *timers, lnw_timer handle)
{
    return (uint16_t)handle.id == timers->tag && handle.node;
}

/* Whether a timer with this word may still be reset or cancelled. */
static inline bool timers_is_open(struct timers *timers, uint64_t word)
{
    return !(word & TIMER_DECIDED) && !timers_are_stopped(timers);
}

/* TIMER_NEXT_TICK if a deadline chosen now must wait for the next tick, else 0. */
static inline uint64_t timers_next_tick_flag(struct timers *timers, lnw_ns when)
{
    bool waits = UNLIKELY(timers->mode == LNW_VIRTUAL) && when <= timers_now(timers) &&
                 run_is_inside(timers->exec->sched);
    return waits ? TIMER_NEXT_TICK : 0;
}

/* arm.c */
bool timers_arm_wakeup(void *self, unsigned stripe, void *sleeper, lnw_ns when, lnw_timer *out);

/* change.c */
lnw_status timers_reset(struct timers *timers, lnw_timer handle, lnw_ns when);
lnw_status timers_cancel(struct timers *timers, lnw_timer handle);
/* Cancels, and has `awaited_end` signalled once timers_has_ended(). */
lnw_status timers_cancel_awaited(struct timers *timers, lnw_timer handle);
bool timers_has_ended(struct timers *timers, lnw_timer handle);
lnw_status timers_remaining(struct timers *timers, lnw_timer handle, lnw_ns *out);
/* Decides the end of a locked timer, and unlocks it. */
void timers_withdraw(struct timers *timers, struct timer *timer, uint64_t word, lnw_why why);
void timers_cancel_wakeup(void *self, lnw_timer wakeup);

/* fire.c */
void timers_run(void *self, struct run *run);
void *timers_take_wakeup(void *self, void *fired);

#endif
