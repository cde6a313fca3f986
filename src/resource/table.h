/* Every slot that a pool has needed so far, and the lock-free stack of the idle ones. Slots never
 * move and are freed only with the table, so any thread may look at one at any time. */
#ifndef RESOURCE_TABLE_H
#define RESOURCE_TABLE_H

#include <lanewheel/respool.h>

#include "pool/reserve.h"
#include "resource/slot.h"

struct table {
    struct reserve memory;                 /* the one thread in table_add() */
    _Atomic(uint32_t) count;               /* written by the same */
    alignas(CACHE_LINE) struct stack idle; /* any thread */
};

/* `table` is all zero. Each slot gets room for `frames` return addresses. */
void table_init(struct table *table, size_t frames);
void table_destroy(struct table *table);

/* A new vacant slot, or NULL when memory runs out. One thread at a time. */
struct slot *table_add(struct table *table);

/* Slots are numbered from 1 to table_count(). */
uint32_t table_count(struct table *table);
struct slot *table_slot(struct table *table, uint32_t index);

/* Counts the slots by state, and their loans, into `out`. */
void table_census(struct table *table, lnw_respool_stats *out);

/* Holds the idle slot that is nearest the top of the stack, or returns NULL. */
struct slot *table_take_idle(struct table *table);

/* Makes a held slot idle if it is still on the stack. */
bool table_put_in_place(struct slot *slot);

/* Makes a held slot idle, after table_put_in_place() has failed. */
void table_push_idle(struct table *table, struct slot *slot);

#endif
