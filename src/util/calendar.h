/* A calendar queue: intrusive nodes, taken in the order of a time that only moves forward.
 *
 * It is a radix heap. A node sits at the level of the highest digit in which its time differs from
 * the cursor, and moves down when its bucket comes up. Unlike the timers' wheel it needs no memory
 * and removes in place, so it serves under a spin lock. All zero is an empty calendar. */
#ifndef UTIL_CALENDAR_H
#define UTIL_CALENDAR_H

#include <stdint.h>

#include "util/list.h"

enum { CALENDAR_DIGIT_BITS = 5, CALENDAR_BUCKETS = 1 << CALENDAR_DIGIT_BITS, CALENDAR_LEVELS = 13 };

#define CALENDAR_NEVER INT64_MAX

struct calendar_node {
    struct list link;
    int64_t time;
};

struct calendar_bucket {
    struct list nodes; /* valid while the bucket is occupied */
    int64_t earliest;  /* no node's time is before it */
};

struct calendar {
    int64_t cursor; /* no node's time is before it */
    size_t count;
    struct calendar_bucket *cascading; /* holds the cursor, and is on its way down; or NULL */
    uint32_t occupied_levels;
    uint32_t occupied[CALENDAR_LEVELS];
    struct calendar_bucket buckets[CALENDAR_LEVELS * CALENDAR_BUCKETS];
};

/* A time before the cursor counts as the cursor. */
void calendar_insert(struct calendar *calendar, struct calendar_node *node, int64_t time);
void calendar_remove(struct calendar *calendar, struct calendar_node *node);

/* Not after the earliest node's time. CALENDAR_NEVER if it is empty. */
int64_t calendar_next(const struct calendar *calendar);

/* Removes the earliest node, if its time is at most `until`. It does a bounded amount of work, so
 * after NULL ask calendar_next() whether to call again. */
struct calendar_node *calendar_take(struct calendar *calendar, int64_t until);

#endif
