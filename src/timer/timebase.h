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
    /* The clock stands still until the driver moves it. So the loop never leaves work for a later
     * slot, a deadline that a callback chooses waits for the next tick, and there is one inbox. */
    bool is_virtual;
    /* The loop runs by itself. It gathers releases for a while, and posters never tidy for it. */
    bool has_thread;
    /* An event loop waits for the alarm, so an earlier deadline moves that and wakes nobody. */
    bool moves_alarm;

    lnw_ns slot;              /* the wheel's own tick: the configured one, or a part of it */
    uint64_t slot_reciprocal; /* 2^64 over it */
    uint64_t tick_slots;      /* how many of those make one tick */
    _Atomic(lnw_ns) virtual_now;
};

static inline void timebase_init(struct timebase *time, const lnw_config *config)
{
    time->is_virtual = config->mode == LNW_VIRTUAL;
    time->has_thread = config->mode == LNW_THREADED;
    time->moves_alarm = config->mode == LNW_EMBEDDED;
    time->tick_slots = time->is_virtual ? 1 : (uint64_t)((config->tick - 1) / LONGEST_SLOT + 1);
    time->slot = config->tick / (lnw_ns)time->tick_slots;
    time->slot_reciprocal = UINT64_MAX / (uint64_t)time->slot;
}

static inline lnw_ns timebase_now(const struct timebase *time)
{
    if (time->is_virtual)
        return atomic_load_explicit(&time->virtual_now, memory_order_relaxed);
    return clock_now();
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
