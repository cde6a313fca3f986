/* The locks that each thread holds, in a build with checks. */
#include "os/check.h"

#ifdef LANEWHEEL_CHECKS

#include <stdio.h>
#include <stdlib.h>

enum { MOST_HELD = 8 };

static _Thread_local unsigned held_count;
static _Thread_local struct {
    const void *lock;
    unsigned rank;
} held[MOST_HELD];

void check_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "lanewheel: %s:%d: check failed: %s\n", file, line, condition);
    abort();
}

static unsigned order_of(enum lock_rank rank)
{
    return rank == RANK_LEAF ? RANK_COUNT : rank;
}

void check_lock_order(enum lock_rank rank)
{
    for (unsigned i = 0; i < held_count; i++)
        ASSERT(held[i].rank < order_of(rank));
}

void check_locked(const void *lock, enum lock_rank rank)
{
    ASSERT(held_count < MOST_HELD);
    held[held_count].lock = lock;
    held[held_count++].rank = order_of(rank);
}

static unsigned index_of(const void *lock)
{
    unsigned index = 0;
    while (index < held_count && held[index].lock != lock)
        index++;
    return index;
}

bool check_holds(const void *lock)
{
    return index_of(lock) < held_count;
}

void check_unlocked(const void *lock)
{
    ASSERT(check_holds(lock));
    unsigned index = index_of(lock);
    held[index] = held[--held_count];
}

bool check_holds_any_from(enum lock_rank first)
{
    for (unsigned i = 0; i < held_count; i++)
        if (held[i].rank >= first)
            return true;
    return false;
}

#endif
