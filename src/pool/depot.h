/* What a pool's threads share: magazines of free nodes on lock-free stacks, over the reserves
 * that nodes and magazines come from. The links live in the magazines, never in the nodes. */
#ifndef POOL_DEPOT_H
#define POOL_DEPOT_H

#include <lanewheel/pool_cache.h>

#include "os/lock.h"
#include "pool/decay.h"
#include "pool/reserve.h"
#include "pool/stack.h"

/* It belongs to the thread that took it, or to a shelf. */
struct magazine {
    struct stack_link link;
    uint32_t index; /* its name on a stack */
    size_t count;
    void *lookahead[LNW_POOL_LOOKAHEAD]; /* what the last gets prefetch */
    lnw_pool_slot nodes[];
};

/* By how many nodes their magazines hold. Partial ones are poured together as they come, so there
 * are no more of them than threads. */
enum { SHELF_FULL, SHELF_PARTIAL, SHELF_EMPTY, SHELVES };

struct shelf {
    struct stack stack;
    _Atomic(size_t) count;  /* never below the true number */
    _Atomic(size_t) fewest; /* about the lowest count since decay last looked */
};

/* Giving memory back, a slice at a time: first unpack magazines, then sweep the reserves. */
struct trim {
    size_t unpack[SHELVES]; /* magazines still to take off each shelf */
    struct sweep nodes, magazines;
};

struct depot {
    alignas(CACHE_LINE) struct shelf shelves[SHELVES]; /* any thread */
    size_t magazine_capacity;                          /* fixed */

    /* A put needs either reserve, so one thread that is preempted in a get cannot hold it up. */
    alignas(CACHE_LINE) struct mutex nodes_lock;
    struct mutex magazines_lock;
    struct reserve nodes, magazines;
    struct trim decay; /* the thread that calls depot_decay() */
    bool decaying;     /* that thread: `decay` is under way */
};

/* `depot` is all zero. Allocates nothing. */
void depot_init(struct depot *depot, size_t stride, size_t align);

void depot_destroy(struct depot *depot);

/* A magazine with nodes in it, or NULL if none is shelved. */
struct magazine *depot_take_stocked(struct depot *depot);

/* NULL when memory runs out, or if making one would wait for another thread. */
struct magazine *depot_take_empty(struct depot *depot);

/* NULL is ignored. */
void depot_shelve(struct depot *depot, struct magazine *magazine);

/* Takes up to `most` nodes from the reserve, the lowest address last. 0 when memory runs out. */
size_t depot_take_fresh(struct depot *depot, lnw_pool_slot *nodes, size_t most);

/* Puts a node straight into the reserve, which needs no memory. False if that would wait. */
bool depot_try_give(struct depot *depot, void *node);

/* Whether a trim might give back over a megabyte. */
bool depot_has_surplus(struct depot *depot);

/* As lnw_pool_trim(), pool_decay(), pool_scan() and pool_bytes(). */
size_t depot_trim(struct depot *depot);
enum pool_decay depot_decay(struct depot *depot);
size_t depot_scan(struct depot *depot, size_t *cursor, void **nodes, size_t capacity);
size_t depot_bytes(struct depot *depot);

#endif
