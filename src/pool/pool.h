/* What the library's own users of a node pool need beyond <lanewheel/pool.h>. */
#ifndef POOL_POOL_H
#define POOL_POOL_H

#include <lanewheel/pool.h>

#include "pool/decay.h"

struct pool_options {
    size_t size, align;
    /* Free nodes stay readable until the pool is destroyed, so that stale handles can be checked.
     * The pool never writes to a node, except that fresh and trimmed ones read as zero. */
    bool stable;
    /* Optional. Called from a put, with no pool lock held, when over a megabyte has come to lie
     * free; not again until pool_decay() has answered POOL_SETTLED. */
    void (*on_surplus)(void *owner);
    void *owner;
};

lnw_status pool_create(const struct pool_options *options, lnw_pool **out);

/* Empties the calling thread's cache, which decay cannot reach: for a thread about to sleep. It is
 * lock-free, and may call `on_surplus`. */
void pool_flush(lnw_pool *pool);

/* Gives back, in slices of about 200 us, memory that has lain free since the last POOL_LOOK_LATER.
 * One thread at a time. Never waits for a lock. */
enum pool_decay pool_decay(lnw_pool *pool);

/* Lists a stable pool's nodes, in use or not, in an order that depends only on past calls; nodes
 * known to be free may be left out. `*cursor` starts at 0. Returns 0 at the end. Needs no memory,
 * and is safe beside gets and puts. */
size_t pool_scan(lnw_pool *pool, size_t *cursor, void **nodes, size_t capacity);

/* The memory that the pool holds: nodes in use or free, less what was given back. */
size_t pool_bytes(lnw_pool *pool);

#endif
