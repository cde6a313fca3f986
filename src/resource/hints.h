/* The slot that each thread last returned, which it tries first. Any other thread may still take
 * it.
 *
 * A borrow or return through a hint asks nothing else about the pool. So whoever changes what they
 * should do voids every hint, and each thread's next call takes the slow path.
 *
 *   changer:  close, or move the time on;  hints_void()
 *   returner: hints_epoch();  look at those;  hints_set() with that epoch
 * Either the returner sees the change, or its hint is void. */
#ifndef RESOURCE_HINTS_H
#define RESOURCE_HINTS_H

#include "pool/local.h"
#include "resource/slot.h"

struct hint {
    struct slot *slot;
    uint64_t epoch;
};

_Static_assert(sizeof(struct hint) <= sizeof(lnw_pool_cache), "a hint is thread-local");

struct hints {
    struct local_key key;    /* fixed */
    _Atomic(uint64_t) epoch; /* any thread, but seldom */
};

/* False when memory runs out. */
static inline bool hints_init(struct hints *hints)
{
    return local_key_create(&hints->key);
}

static inline void hints_destroy(struct hints *hints)
{
    local_key_destroy(&hints->key);
}

FAST_PATH uint64_t hints_epoch(struct hints *hints)
{
    /* Acquire: sees the change that came before hints_void(). */
    return atomic_load_explicit(&hints->epoch, memory_order_acquire);
}

static inline void hints_void(struct hints *hints)
{
    /* Release: publishes the change to hints_epoch(). */
    atomic_fetch_add_explicit(&hints->epoch, 1, memory_order_release);
}

/* NULL if the calling thread has none. */
FAST_PATH struct slot *hints_get(struct hints *hints)
{
    const struct hint *hint = local_find(&hints->key);
    return LIKELY(hint && hint->epoch == hints_epoch(hints)) ? hint->slot : NULL;
}

/* Without memory the thread just has no hint. */
static inline void hints_set(struct hints *hints, struct slot *slot, uint64_t epoch)
{
    struct hint *hint = local_claim(&hints->key);
    if (hint)
        *hint = (struct hint){slot, epoch};
}

#endif
