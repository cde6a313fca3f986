/* The place of one resource, and the word that says who has it.
 *
 *     VACANT <--> HELD <--> IDLE          HELD: one thread has it inside a call, to run hooks.
 *                   ^        ^            A pool without hooks lends straight from IDLE.
 *                   v        |
 *                 BORROWED <-+
 *
 * The word also counts the slot's loans, so a lease names one of them only. Taking a slot acquires,
 * and letting it go releases: each holder sees what the one before did to the resource.
 *
 * LISTED means that the slot is on the idle stack, or about to be. It may stay there while it is
 * borrowed, and then its return is one CAS. Whoever finds the stack empty has cleared the flag of
 * every slot, and so forces the next returns onto the slow path that looks for waiters. */
#ifndef RESOURCE_SLOT_H
#define RESOURCE_SLOT_H

#include <lanewheel/base.h>

#include "pool/stack.h"

enum slot_state { SLOT_VACANT, SLOT_HELD, SLOT_IDLE, SLOT_BORROWED };

enum {
    SLOT_STATE = 3,
    SLOT_LISTED = 4,
    SLOT_LOAN = 8, /* the rest of the word counts these */
    SLOT_FRAMES = 32
};

/* Borrow and return read no clock. So a slot's time idle or on loan is counted from the first scan
 * that saw it in its present phase. */
struct observation {
    uint64_t phase;
    lnw_ns since;
};

struct slot {
    _Atomic(uint64_t) word; /* any thread */
    struct stack_link link; /* any thread */
    uint32_t index;         /* fixed: its name on the stack */
    const void *table;      /* fixed: tells one pool's leases from another's */

    /* Written by its holder. Scans read them at any time and then check the word again. */
    _Atomic(void *) resource;
    _Atomic(const char *) file;
    _Atomic(int) line, frame_count;
    _Atomic(lnw_ns) born, expires; /* on the scheduler's clock, or LNW_NEVER */

    struct slot *next_vacant; /* the lock in struct slots */

    struct observation idle; /* the lock in struct plan */
    unsigned planned;        /* the same: an enum action */

    struct observation loan; /* the one thread that scans for leaks */
    uint64_t reported_loan;  /* the same: the phase that it last reported */

    _Atomic(void *) frames[]; /* SLOT_FRAMES of them with leak_backtrace; as `file` */
};

static inline enum slot_state state_of(uint64_t word)
{
    return (enum slot_state)(word & SLOT_STATE);
}

static inline uint64_t with_state(uint64_t word, enum slot_state state)
{
    return (word & ~(uint64_t)SLOT_STATE) | state;
}

/* The loan count and the state. A lease's id is the phase of its loan. */
static inline uint64_t phase_of(uint64_t word)
{
    return word & ~(uint64_t)SLOT_LISTED;
}

static inline uint64_t slot_word(struct slot *slot)
{
    /* Acquire: a scan sees what was written before the slot_swap() that it reads. */
    return atomic_load_explicit(&slot->word, memory_order_acquire);
}

static inline void *slot_resource(struct slot *slot)
{
    /* Acquire: pairs with slot_fill(). */
    return atomic_load_explicit(&slot->resource, memory_order_acquire);
}

/* For its holder. */
static inline void slot_fill(struct slot *slot, void *resource, lnw_ns born, lnw_ns expires)
{
    atomic_store_explicit(&slot->born, born, memory_order_relaxed);
    atomic_store_explicit(&slot->expires, expires, memory_order_relaxed);
    /* Release: a scan that reads this in slot_resource() also sees that the word has moved on. */
    atomic_store_explicit(&slot->resource, resource, memory_order_release);
}

static inline bool slot_swap(struct slot *slot, uint64_t from, uint64_t to)
{
    race_point();
    /* Acq_rel: hands the resource from the swap that lets it go to the swap that takes it. */
    return atomic_compare_exchange_strong_explicit(&slot->word, &from, to, memory_order_acq_rel,
                                                   memory_order_relaxed);
}

/* Holds the slot, unless it has left that phase. */
static inline bool slot_hold(struct slot *slot, uint64_t phase)
{
    for (uint64_t word; phase_of(word = slot_word(slot)) == phase;)
        if (slot_swap(slot, word, with_state(word, SLOT_HELD)))
            return true;
    return false;
}

/* For the one thread that may move the slot on. LISTED may be cleared meanwhile. */
static inline uint64_t slot_move(struct slot *slot, enum slot_state state, uint64_t added)
{
    for (;;) {
        uint64_t word = slot_word(slot);
        uint64_t moved = with_state(word, state) + added;
        if (slot_swap(slot, word, moved))
            return moved;
    }
}

/* At least how long the slot has been in `phase`, which was read before `now`. */
static inline lnw_ns slot_observe(struct slot *slot, struct observation *seen, uint64_t phase,
                                  lnw_ns now)
{
    if (phase != seen->phase)
        *seen = (struct observation){phase, now};
    /* A spare that replaces another, with no loan between them, is in the same phase. */
    lnw_ns born = atomic_load_explicit(&slot->born, memory_order_relaxed);
    return MAX_OF(now - MAX_OF(seen->since, born), 0);
}

#endif
