/* How long a stripe's callbacks take, and so whether they are worth timing, sorting by key or
 * sharing between workers. It knows no clock, lock or thread. */
#ifndef EXEC_PACE_H
#define EXEC_PACE_H

#include <lanewheel/base.h>

/* All zero says that callbacks are quick. */
struct pace {
    lnw_ns cost;   /* of one. It rises at once and falls slowly */
    lnw_ns excess; /* a leaky bucket of the time that they took beyond what quick ones would */
};

/* A callback this long outlasts the wake of another worker. */
#define LONG_CALLBACK LNW_US(20)

/* Callbacks that were timed closely. */
void pace_note(struct pace *pace, lnw_ns time, uint64_t callbacks);
/* A stretch of time with callbacks in it. That only makes the next ones be timed. */
void pace_note_untimed(struct pace *pace, lnw_ns time, uint64_t callbacks);
/* A callback that is known to have slept or computed for long, and is still at it. */
void pace_note_long(struct pace *pace);

static inline bool pace_is_long(const struct pace *pace)
{
    return pace->cost >= LONG_CALLBACK;
}

/* Whether each callback should be timed, and not only a run of them. */
bool pace_needs_timing(const struct pace *pace);

/* Whether callbacks have long been slower than sorting them would be. */
bool pace_is_slow(const struct pace *pace);

/* Whether `backlog` callbacks would keep the one behind them waiting for too long. */
bool pace_is_congested(const struct pace *pace, uint64_t backlog);

/* Whether a second worker would gain more than its wake and the contention cost. */
bool pace_is_worth_sharing(const struct pace *pace, uint64_t backlog);

#endif
