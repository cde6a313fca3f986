/* The place of one resource, and the word that says who has it.
 *
 *     VACANT <--> HELD <--> IDLE          HELD: one thread has it inside a call, to run hooks.
 *                   ^        ^            A pool without hooks lends straight from IDLE.
 *                   v        |
 *                 BORROWED <-+
 *
 * The word also counts the entry's loans, so a lease names one of them only. Taking an entry
 * acquires, and letting it go releases: each holder sees what the one before did to the resource.
 *
 * LISTED means that the entry is on the idle stack, or about to be. It may stay there while it is
 * borrowed, and then its return is one CAS. Whoever finds the stack empty has cleared the flag of
 * every entry, and so forces the next returns onto the slow path that looks for waiters. */
#ifndef RESOURCE_ENTRY_H
#define RESOURCE_ENTRY_H

#include <lanewheel/respool.h>

#include "pool/stack.h"

enum entry_state { ENTRY_VACANT, ENTRY_HELD, ENTRY_IDLE, ENTRY_BORROWED };

enum {
    ENTRY_STATE = 3,
    ENTRY_LISTED = 4,
    ENTRY_LOAN = 8, /* the rest of the word counts these */
    ENTRY_FRAMES = 32
};

struct entry {
    _Atomic(uint64_t) word;
    struct stack_link link;
    uint32_t index;    /* fixed: its name on the stack */
    lnw_respool *pool; /* fixed */

    /* Written by its holder. Maintenance reads them at any time and then checks the word again. */
    _Atomic(void *) resource;
    _Atomic(const char *) file;
    _Atomic(int) line, frame_count;
    _Atomic(lnw_ns) born; /* on the scheduler's clock, or LNW_NEVER without one */

    struct entry *next_vacant; /* the stock's lock */

    uint64_t seen_phase; /* maintenance: the phase that it last saw, */
    lnw_ns seen_since;   /* when it first saw it, */
    bool reported;       /* and whether it has reported that as a leak */

    _Atomic(void *) frames[]; /* ENTRY_FRAMES of them with leak_backtrace; as `file` */
};

static inline enum entry_state state_of(uint64_t word)
{
    return (enum entry_state)(word & ENTRY_STATE);
}

static inline uint64_t with_state(uint64_t word, enum entry_state state)
{
    return (word & ~(uint64_t)ENTRY_STATE) | state;
}

/* The loan count and the state. A lease's id is the phase of its loan. */
static inline uint64_t phase_of(uint64_t word)
{
    return word & ~(uint64_t)ENTRY_LISTED;
}

static inline uint64_t entry_word(struct entry *entry)
{
    return atomic_load_explicit(&entry->word, memory_order_acquire);
}

static inline void *entry_resource(struct entry *entry)
{
    return atomic_load_explicit(&entry->resource, memory_order_acquire);
}

static inline lnw_ns entry_born(struct entry *entry)
{
    return atomic_load_explicit(&entry->born, memory_order_acquire);
}

static inline bool entry_swap(struct entry *entry, uint64_t from, uint64_t to)
{
    race_point();
    return atomic_compare_exchange_strong_explicit(&entry->word, &from, to, memory_order_acq_rel,
                                                   memory_order_relaxed);
}

/* Holds the entry, unless it has left that phase. */
static inline bool entry_hold(struct entry *entry, uint64_t phase)
{
    for (uint64_t word; phase_of(word = entry_word(entry)) == phase;)
        if (entry_swap(entry, word, with_state(word, ENTRY_HELD)))
            return true;
    return false;
}

/* For the one thread that may move the entry on. LISTED may be cleared meanwhile. */
static inline uint64_t entry_move(struct entry *entry, enum entry_state state, uint64_t added)
{
    for (;;) {
        uint64_t word = entry_word(entry);
        uint64_t moved = with_state(word, state) + added;
        if (entry_swap(entry, word, moved))
            return moved;
    }
}

#endif
