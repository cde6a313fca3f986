/* The timers' clock, its division into the wheel's slots, and all that differs between modes. */
#ifndef TIMER_TIMEBASE_H
#define TIMER_TIMEBASE_H

#include <stdatomic.h>

#include <lanewheel/config.h>

#include "os/clock.h"
#include "util/hash.h"

#define LONGEST_SLOT LNW_MS(1)

/* Constant, but for `virtual_now`. */
struct timebase {
    /* The clock stands still until the driver moves it. Besides the clock, only this differs:
     * - There is one inbox and one slot a tick, so that runs repeat exactly.
     * - A deadline that a callback chooses waits for the next tick, or time might never move.
     * - The loop does not wait for a later slot to pass a busy node or inbox.
     * - A timer that lacked memory is looked for as soon as the clock moves. */
    bool is_virtual;
    /* The loop runs by itself. It gathers releases for a while, and posters never drain for it. */
    bool has_thread;
    /* An event loop waits for the alarm, so an earlier deadline moves that and wakes nobody. */
    bool moves_alarm;

    lnw_ns slot;                 /* the wheel's own tick: the configured one, or a part of it */
    uint64_t slot_reciprocal;    /* 2^64 over it */
    uint64_t tick_slots;         /* how many of those make one tick */
    _Atomic(lnw_ns) virtual_now; /* 0 in real time */
};

static inline void timebase_init(struct timebase *time, const lnw_config *config)
{
    clock_init();
    time->is_virtual = config->mode == LNW_VIRTUAL;
    time->has_thread = config->mode == LNW_THREADED;
    time->moves_alarm = config->mode == LNW_EMBEDDED;
    time->tick_slots = time->is_virtual ? 1 : (uint64_t)((config->tick - 1) / LONGEST_SLOT + 1);
    time->slot = config->tick / (lnw_ns)time->tick_slots;
    time->slot_reciprocal = UINT64_MAX / (uint64_t)time->slot;
}

static inline lnw_ns timebase_virtual_now(const struct timebase *time)
{
    return atomic_load_explicit(&time->virtual_now, memory_order_relaxed);
}

/* The clock stops just short of LNW_NEVER, so that LNW_NEVER stays in the future. */
static inline void timebase_set_virtual_now(struct timebase *time, lnw_ns now)
{
    atomic_store_explicit(&time->virtual_now, MIN_OF(now, LNW_NEVER - 1), memory_order_relaxed);
}

static inline lnw_ns timebase_now(const struct timebase *time)
{
    return time->is_virtual ? timebase_virtual_now(time) : clock_now();
}

/* Not before timebase_now(), and cheaper. */
static inline lnw_ns timebase_now_or_later(const struct timebase *time)
{
    return UNLIKELY(time->is_virtual) ? timebase_virtual_now(time) : clock_upper_bound();
}

/* Not before anything that timebase_now_or_later() has told any thread. */
static inline lnw_ns timebase_latest_now(const struct timebase *time)
{
    return time->is_virtual ? timebase_virtual_now(time) : clock_now() + CLOCK_LEAD;
}

/* The first slot at or after `when`. */
static inline uint64_t timebase_slot_of(const struct timebase *time, lnw_ns when)
{
    if (when <= 0)
        return 0;
    /* Multiplying gives the quotient or one less, in a fraction of the time. */
    uint64_t before = (uint64_t)when - 1;
    uint64_t quotient = hash_scale(before, time->slot_reciprocal);
    return quotient + (before - quotient * (uint64_t)time->slot >= (uint64_t)time->slot) + 1;
}

static inline lnw_ns timebase_time_of(const struct timebase *time, uint64_t slot)
{
    lnw_ns start;
    return __builtin_mul_overflow(slot, time->slot, &start) ? LNW_NEVER : start;
}

/* The first slot at or after `slot` that begins a tick. */
static inline uint64_t timebase_whole_tick(const struct timebase *time, uint64_t slot)
{
    if (time->tick_slots == 1)
        return slot;
    return slot + (time->tick_slots - slot % time->tick_slots) % time->tick_slots;
}

static inline lnw_ns timebase_round_to_slot(const struct timebase *time, lnw_ns when)
{
    return timebase_time_of(time, timebase_slot_of(time, when));
}

#endif
