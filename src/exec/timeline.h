/* When a stripe's jobs arrived. A job carries no time, since a look at the clock would cost more
 * than the rest of its submit. But it has a position, and whoever sees how far the ingress has got
 * notes the time here. So a job's date is the first time that anyone saw it.
 *
 * Memory is fixed: old marks are merged, each into a span that is small beside its age. */
#ifndef EXEC_TIMELINE_H
#define EXEC_TIMELINE_H

#include <lanewheel/base.h>

#include "os/lock.h"

enum { TIMELINE_MARKS = 512 };

/* The jobs before position `end` that no earlier mark covers were first seen at `time`. */
struct time_mark {
    uint64_t end;
    lnw_ns time;
};

/* All zero is empty. */
struct timeline {
    /* One submitter at a time: a mark that the next note takes in. */
    _Atomic(uint64_t) stamp_end;
    _Atomic(lnw_ns) stamp_time;

    struct lock lock; /* guards the rest */
    unsigned count;
    uint64_t end; /* of the latest mark, even if that is forgotten */
    struct time_mark marks[TIMELINE_MARKS];
};

/* As a note, but it never waits. It replaces a stamp that no note has taken in. */
static inline void timeline_stamp(struct timeline *timeline, uint64_t end, lnw_ns now)
{
    atomic_store_explicit(&timeline->stamp_time, now, memory_order_relaxed);
    /* Release: timeline_note() never pairs this position with an earlier time. */
    atomic_store_explicit(&timeline->stamp_end, end, memory_order_release);
}

/* The jobs before position `end` are there by `now`, and those before `live_from` have ended. It
 * does nothing if the timeline is in use. */
void timeline_note(struct timeline *timeline, uint64_t live_from, uint64_t end, lnw_ns now);

/* 0 for a job that has not been noted. */
lnw_ns timeline_age(struct timeline *timeline, uint64_t position, lnw_ns now);

#endif
