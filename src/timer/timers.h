/* A scheduler's timers.
 *
 * A timer's way: timers_arm() fills in a node and posts it to an inbox; the loop files it in the
 * wheel, and pushes it to the sink when it is due; whoever runs it then posts it again or ends it.
 * Locks nest in this order: a unique shard, a node's busy bit, an inbox. Unless a call says
 * otherwise, any thread may make it, holding no spin lock. */
#ifndef TIMER_TIMERS_H
#define TIMER_TIMERS_H

#include <lanewheel/timer.h>

#include "pool/pool.h"
#include "timer/loop.h"
#include "timer/unique.h"
#include "timer/waiters.h"

enum { POOL_OF_NODES, POOL_OF_CHUNKS, POOL_OF_POSTS, POOL_OF_UNIQUES, TIMER_POOL_COUNT };

struct timers {
    /* Constant, but for the phase and the virtual clock. */
    struct timebase time;
    _Atomic(enum timer_phase) phase;
    uint16_t tag; /* in each handle, to tell other schedulers' handles */
    lnw_pool *pools[TIMER_POOL_COUNT];
    struct loop *loop;
    struct unique_index uniques;
    struct timer_sink sink;
    lnw_hooks hooks;

    struct inboxes inboxes;

    alignas(CACHE_LINE) _Atomic(unsigned) finish_checks;
    struct timer_waiters waiters;
};

/* `timers` is zeroed. `pools` gives the surplus hook. Call timers_destroy() even on failure. */
lnw_status timers_init(struct timers *timers, const lnw_config *config, struct pool_options pools,
                       struct timer_sink sink, struct alarm *alarm);
void timers_set_limit(struct timers *timers, size_t max_timers);

/* From now on only this scheduler's callbacks may arm. All else goes on. */
void timers_close(struct timers *timers);

/* Refuses every arm, and ends every timer as shutdown. It may be repeated. */
void timers_stop(struct timers *timers);

/* Whether they are stopped, and every timer and barrier has ended. It takes no lock. */
bool timers_are_finished(struct timers *timers);

/* Waits for the calls in flight. */
void timers_halt(struct timers *timers);
void timers_destroy(struct timers *timers);
void timers_report(struct timers *timers, lnw_stats *stats);

static inline bool timers_are_closed(struct timers *timers)
{
    return atomic_load_explicit(&timers->phase, memory_order_relaxed) >= TIMERS_CLOSED;
}

static inline bool timers_are_stopped(struct timers *timers)
{
    return atomic_load_explicit(&timers->phase, memory_order_relaxed) >= TIMERS_STOPPING;
}

/* Time. */

static inline lnw_ns timers_now(struct timers *timers)
{
    return timebase_now(&timers->time);
}

/* Not before timers_now(), and cheaper. */
static inline lnw_ns timers_now_or_later(struct timers *timers)
{
    return timebase_now_or_later(&timers->time);
}

/* A negative delay gives a deadline that has surely passed. */
static inline lnw_ns timers_deadline_in(struct timers *timers, lnw_ns delay)
{
    return time_add(UNLIKELY(delay < 0) ? timers_now(timers) : timers_now_or_later(timers), delay);
}

/* When a timer with this deadline would fire. */
static inline lnw_ns timers_round_up(struct timers *timers, lnw_ns when)
{
    const struct timebase *time = &timers->time;
    return timebase_time_of(time, timebase_whole_tick(time, timebase_slot_of(time, when)));
}

/* The driver. */
static inline void timers_set_virtual_now(struct timers *timers, lnw_ns now)
{
    timebase_set_virtual_now(&timers->time, now);
}

/* Driving the loop: one thread at a time, the timer thread or a caller. */

/* Tells posters that the driver is awake, and will plan before it sleeps. */
static inline void timers_awake(struct timers *timers)
{
    loop_awake(timers->loop);
}

/* Gives the sink the timers that have ended, or are due at `now`. */
static inline void timers_tick(struct timers *timers, lnw_ns now)
{
    loop_tick(timers->loop, now);
}

/* After a tick: sets the alarm for the next one, at `latest` if not before, and tells posters.
 * Returns that time, which is `now` if there is work left. */
static inline lnw_ns timers_plan_sleep(struct timers *timers, lnw_ns now, lnw_ns latest)
{
    return loop_plan_sleep(timers->loop, now, latest);
}

/* Whether some timer waits for a later tick only because memory ran out. */
static inline bool timers_lack_memory(struct timers *timers)
{
    return loop_lacks_memory(timers->loop);
}

/* Any thread: has the loop call the sink's on_wake() at or after `when`, also after a stop. Only
 * the earliest request is kept, and it is forgotten just before that call. It is lock-free, and
 * needs no memory. The caller keeps the scheduler from being destroyed meanwhile. */
static inline void timers_wake_by(struct timers *timers, lnw_ns when)
{
    loop_wake_by(timers->loop, when);
}

/* Arming and changing, with checked arguments. <lanewheel/timer.h> describes the results. */

struct timer_request {
    lnw_key key;
    const lnw_task *task;
    void *arg;
    lnw_ns when, period;
};

lnw_status timers_arm(struct timers *timers, struct timer_request request, lnw_timer *out);

/* Has `task->release` called promptly as a callback of the key, behind each of the key's timers
 * whose end was decided before this call. It is in no limit, statistic or budget. LNW_OK or
 * LNW_ENOMEM. */
lnw_status timers_arm_barrier(struct timers *timers, lnw_key key, const lnw_task *task, void *arg);

lnw_status timers_reset(struct timers *timers, lnw_timer handle, lnw_ns when);
lnw_status timers_cancel(struct timers *timers, lnw_timer handle);

/* Cancels, and tells a zeroed waiter of the timer's end. The caller must wait for that. */
lnw_status timers_cancel_awaited(struct timers *timers, lnw_timer handle,
                                 struct timer_waiter *waiter);

lnw_status timers_remaining(struct timers *timers, lnw_timer handle, lnw_ns *out);

/* The unique timer whose end is undecided, or the zero handle. */
lnw_timer timers_find_unique(struct timers *timers, lnw_key key, const lnw_task *task);

/* For whoever runs a timer. */

static inline lnw_timer timers_handle(const struct timers *timers, struct timer *timer,
                                      uint64_t word)
{
    return (lnw_timer){timer, timer_serial(word) | timers->tag};
}

/* Posts a locked timer for its deadline, and unlocks it. Needs no memory. After a stop it does
 * neither, and returns false. */
bool timers_repost(struct timers *timers, struct timer *timer, uint64_t word);

/* Before a unique timer ends. Its node is not locked. */
static inline void timers_forget_unique(struct timers *timers, const struct timer *timer)
{
    unique_forget(&timers->uniques, timer);
}

/* Counts the end of a locked timer, and frees it. */
void timers_end(struct timers *timers, struct timer *timer, uint64_t word);

#endif
