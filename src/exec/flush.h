/* Waiting for the jobs that were accepted before some moment, and not for later ones.
 *
 * A flush leaves a mark in each stripe. A stripe's marks are in order, and each counts the live
 * jobs between the one before it and itself, so a job's end touches one mark however many wait. */
#ifndef EXEC_FLUSH_H
#define EXEC_FLUSH_H

#include "os/event.h"
#include "util/list.h"

struct flush {
    _Atomic(unsigned) marks_left;
    struct event over;
};

struct flush_mark {
    struct list link; /* while it waits */
    struct flush *flush;
    int64_t lowest, highest; /* the positions that it waits for */
    uint64_t jobs;
    struct flush_mark *next_passed;
    _Atomic(bool) is_free; /* no other thread will touch it, or its flush */
};

/* One stripe's, under its lock. */
struct flush_marks {
    struct list waiting;
    uint64_t jobs;             /* the sum over those */
    struct flush_mark *passed; /* for flush_announce() */
};

static inline bool flush_covers(const struct flush_mark *mark, int64_t position)
{
    return position >= mark->lowest && position <= mark->highest;
}

static inline bool flush_is_over(struct flush *flush)
{
    /* Acquire: sees what the jobs wrote, as released in flush_announce(). */
    return atomic_load_explicit(&flush->marks_left, memory_order_acquire) == 0;
}

/* `marks` is zeroed. */
static inline void flush_marks_init(struct flush_marks *marks)
{
    list_init(&marks->waiting);
}

static inline bool flush_is_awaited(const struct flush_marks *marks)
{
    return marks->jobs > 0;
}

/* `mark` has its flush. It waits for the `live` jobs, which lie between the two positions. */
void flush_add(struct flush_marks *marks, struct flush_mark *mark, int64_t lowest, int64_t highest,
               uint64_t live);
/* False if it has passed: then wait for `is_free`. */
bool flush_remove(struct flush_marks *marks, struct flush_mark *mark);

/* Counts the ends of jobs that the same marks cover, one of them at `position`. True if a
 * mark has passed. */
bool flush_note_ends(struct flush_marks *marks, int64_t position, uint64_t count);

/* The last position that the same marks cover as this one. */
int64_t flush_span_end(struct flush_marks *marks, int64_t position);

/* The marks that have passed since the last call. */
static inline struct flush_mark *flush_take_passed(struct flush_marks *marks)
{
    struct flush_mark *passed = marks->passed;
    marks->passed = NULL;
    return passed;
}

/* With no lock held: tells their flushes. */
void flush_announce(struct flush_mark *passed);

#endif
