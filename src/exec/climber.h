/* The search for the fewest sleeping threads that get the most done: hill climbing, as in .NET.
 * Jobs behind one mutex, a convoy, sleep as I/O does, but more threads do nothing for them. */
#ifndef EXEC_CLIMBER_H
#define EXEC_CLIMBER_H

#include <lanewheel/base.h>

/* Means over a span of time. */
struct trial {
    double threads; /* that slept */
    double rate;    /* at which their callbacks ended */
    double load;    /* on the CPUs */
};

/* All zero is a search that has not begun. */
struct climber {
    enum { CLIMB_UP, CLIMB_DOWN, CLIMB_HOLD } phase;
    int ceiling; /* on the threads that sleep, hung ones apart; 0 before the search has begun */
    bool has_found_convoy, tries_down_next;
    bool is_second_try;                   /* the first may have caught the threads still settling */
    lnw_ns began_at, needed_at, ended_at; /* the search; growth last; a long callback last */
    lnw_ns hold_until, hold_for;
    lnw_ns latency, least_latency; /* of a callback, by Little's law */
    struct trial baseline;

    /* The measurement in progress. */
    lnw_ns time;
    double thread_time, load_time;
    uint64_t ends;
};

/* A look at which more threads were wanted. */
struct climber_look {
    int threads; /* that sleep, hung ones apart */
    int hung;
    int fewest;     /* the ceiling stays at or above it */
    uint64_t ends;  /* of callbacks that slept, since the look before */
    double load;    /* on the CPUs */
    lnw_ns elapsed; /* since the look before */
};

/* Returns the ceiling. */
int climber_observe(struct climber *climber, struct climber_look look, lnw_ns now);

/* A worker that sleeps for longer is hung. */
lnw_ns climber_longest_usual_sleep(const struct climber *climber);

#endif
