/* A timer's node, its states, and the handles and wheel entries that refer to it.
 *
 * One word holds a serial number, the state and a busy bit. Every change is made with that bit
 * held, and taking it checks the serial, so nothing can write into a recycled node. Nodes stay
 * readable after they are freed; that is what makes old handles and entries harmless.
 *
 *          arm         it is due, or cancelled          a worker
 *   FREE ------> ARMED ------------------------> QUEUED ----------> RUNNING ------> FREE
 *     ^          |  ^ ^                            | it was reset     | next beat,    after
 *     +----------+  | +----------------------------+                  | or retry      its release
 *     cancel, with  +-------------------------------------------------+
 *     no release
 *
 * An end, once decided, is written beside the state and never changes. The node still goes forward
 * to a worker, which then calls only its release. */
#ifndef TIMER_NODE_H
#define TIMER_NODE_H

#include <lanewheel/pool.h>

#include "os/lock.h"
#include "util/hash.h"
#include "util/result.h"

enum {
    TIMER_BUSY = 1 << 0,
    TIMER_FREE = 0 << 1,
    TIMER_ARMED = 1 << 1,
    TIMER_QUEUED = 2 << 1,
    TIMER_RUNNING = 3 << 1,
    TIMER_STATE = 3 << 1,
    TIMER_RESET = 1 << 3,     /* since it was queued or began to run */
    TIMER_RETRYING = 1 << 4,  /* its next run belongs to the same beat */
    TIMER_NEXT_TICK = 1 << 5, /* virtual time: a callback chose its deadline */
    TIMER_AWAITED = 1 << 6,   /* by lnw_cancel_wait() */
    TIMER_DECIDED = 1 << 7,
    TIMER_NO_RELEASE = 1 << 8,   /* its end calls nothing */
    TIMER_BARRIER = 1 << 9,      /* see timers_arm_barrier() */
    TIMER_SUPERSEDED = 1 << 10,  /* a merging twin came during this run, and makes the next */
    TIMER_INTERRUPTED = 1 << 11, /* this run was told that the scheduler is stopping */
    TIMER_OVERDUE = 1 << 12,     /* it was given a deadline that had passed */
    TIMER_WHY_SHIFT = 13,
    /* A handle's id has the serial here too, and its scheduler's tag below. */
    TIMER_SERIAL_SHIFT = 16
};

struct timer {
    _Atomic(uint64_t) word;
    _Atomic(lnw_ns) deadline; /* written with the busy bit held */
    _Atomic(uint32_t) stamp;  /* of the one wheel entry that counts */
    uint32_t attempts;        /* the worker that runs it */
    union {
        lnw_ns beat;          /* if TIMER_RETRYING: the deadline of a periodic timer's beat */
        lnw_ns overdue_since; /* if TIMER_OVERDUE: when it was given that deadline */
        struct timer *next;   /* the loop, once it has taken a timer whose end is decided */
    };

    /* Constant once armed. */
    lnw_key key;
    const lnw_task *task;
    void *arg;
    lnw_ns period;   /* 0: one-shot */
    void *context[]; /* one, if the scheduler has context hooks */
};

static inline unsigned timer_state(uint64_t word)
{
    return word & TIMER_STATE;
}

static inline uint64_t timer_with_state(uint64_t word, unsigned state)
{
    return (word & ~(uint64_t)TIMER_STATE) | state;
}

static inline uint64_t timer_decide(uint64_t word, lnw_why why)
{
    return word | TIMER_DECIDED | (uint64_t)why << TIMER_WHY_SHIFT;
}

static inline lnw_why timer_why(uint64_t word)
{
    return (lnw_why)(word >> TIMER_WHY_SHIFT & 7);
}

/* The part that a word and a handle's id share. */
static inline uint64_t timer_serial(uint64_t word)
{
    return word >> TIMER_SERIAL_SHIFT << TIMER_SERIAL_SHIFT;
}

/* Whether `word` is that of the live timer with this id. */
static inline bool timer_is(uint64_t word, uint64_t id)
{
    return (word ^ id) >> TIMER_SERIAL_SHIFT == 0 && timer_state(word) != TIMER_FREE;
}

static inline uint64_t timer_read(struct timer *timer)
{
    /* Acquire: pairs with timer_unlock(). */
    return atomic_load_explicit(&timer->word, memory_order_acquire);
}

/* Takes the busy bit if the word is still `word`, and that is not busy. */
static inline bool timer_try_lock(struct timer *timer, uint64_t word)
{
    race_point();
    uint64_t expected = word & ~(uint64_t)TIMER_BUSY;
    /* Acquire: pairs with timer_unlock(). */
    if (!atomic_compare_exchange_strong_explicit(&timer->word, &expected, word | TIMER_BUSY,
                                                 memory_order_acquire, memory_order_relaxed))
        return false;
    check_locked(timer, RANK_TIMER_NODE);
    return true;
}

/* Takes the busy bit and returns the word without it, or 0 if the timer with this id has ended. */
static inline uint64_t timer_lock(struct timer *timer, uint64_t id)
{
    /* Asks for the line once, to own it. An exchange would too, but would dirty a trimmed page. */
    lnw_prefetch_to_write(timer);
    check_lock_order(RANK_TIMER_NODE);
    for (unsigned round = 0;; back_off(&round)) {
        uint64_t word = timer_read(timer);
        if (UNLIKELY(!timer_is(word, id)))
            return 0;
        if (LIKELY(timer_try_lock(timer, word)))
            return word & ~(uint64_t)TIMER_BUSY;
    }
}

/* For the worker that holds a queued or running timer, which nobody else can end. */
static inline uint64_t timer_lock_own(struct timer *timer)
{
    return timer_lock(timer, timer_read(timer));
}

/* It also publishes a new node, which nobody has locked. */
static inline void timer_unlock(struct timer *timer, uint64_t word)
{
    if (CHECKING && check_holds(timer))
        check_unlocked(timer);
    race_point();
    /* Release: publishes the node to timer_read() and timer_try_lock(). */
    atomic_store_explicit(&timer->word, word, memory_order_release);
}

static inline lnw_ns timer_deadline(struct timer *timer)
{
    return atomic_load_explicit(&timer->deadline, memory_order_relaxed);
}

static inline void timer_set_deadline(struct timer *timer, lnw_ns deadline)
{
    /* Release: whoever reads a recycled node's deadline without the busy bit sees the old end. */
    atomic_store_explicit(&timer->deadline, deadline, memory_order_release);
}

/* With the busy bit held: the deadline, or when the timer was given it if that was later. */
static inline lnw_ns timer_late_since(struct timer *timer, uint64_t word)
{
    lnw_ns deadline = timer_deadline(timer);
    return UNLIKELY(word & TIMER_OVERDUE) ? MAX_OF(deadline, timer->overdue_since) : deadline;
}

/* A get or a put that stays in the thread's cache cannot block, so it may be made under a spin
 * lock. */

FAST_PATH lnw_pool_cache *timer_cache(lnw_pool *nodes)
{
    return lnw_pool_cache_at(lnw_pool_offset(nodes));
}

FAST_PATH bool timer_cache_has_node(lnw_pool *nodes)
{
    return lnw_pool_offset(nodes) < lnw_pool_caches.size &&
           timer_cache(nodes)->top != timer_cache(nodes)->floor;
}

FAST_PATH bool timer_cache_has_room(lnw_pool *nodes)
{
    return lnw_pool_offset(nodes) < lnw_pool_caches.size &&
           timer_cache(nodes)->top != timer_cache(nodes)->ceiling;
}

/* A wheel entry packs a node's 48-bit address, aligned to 64 bytes, with a stamp. It is only a hint
 * to look at the node: the stamp weeds out old entries, but the state decides what fires. */
enum { STAMP_BITS = 22, STAMP_MASK = (1 << STAMP_BITS) - 1, ENTRY_SHIFT = STAMP_BITS - 6 };

/* Outside the mask: the timer needs an entry, and memory ran out. */
#define STAMP_UNFILED (UINT32_C(1) << 31)
#define MOST_FAILURES (STAMP_UNFILED - 1)

static inline uint32_t timer_stamp(const struct timer *timer)
{
    return atomic_load_explicit(&timer->stamp, memory_order_relaxed);
}

static inline void timer_set_stamp(struct timer *timer, uint32_t stamp)
{
    atomic_store_explicit(&timer->stamp, stamp, memory_order_relaxed);
}

/* Each node counts through its own stamps, so other timers cannot bring an old one round again. A
 * node that is fresh, or has used them all, starts at a random place. */
FAST_PATH uint32_t timer_next_stamp(const struct timer *timer, uint64_t seed)
{
    uint32_t last = timer_stamp(timer) & STAMP_MASK;
    return (LIKELY(last != 0) ? last + 1 : (uint32_t)hash_of(seed) | 1) & STAMP_MASK;
}

/* A node has no field to spare, so the stamp of a timer that waits to retry also says how often it
 * has failed. The serial keeps it apart from the stamps of the node's earlier timers. */
static inline uint32_t timer_retry_stamp(uint64_t word, uint32_t failures)
{
    return ((uint32_t)(word >> TIMER_SERIAL_SHIFT) + failures) & MOST_FAILURES;
}

static inline uint32_t timer_failures(const struct timer *timer, uint64_t word)
{
    uint32_t failures = (timer_stamp(timer) - timer_retry_stamp(word, 0)) & MOST_FAILURES;
    return word & TIMER_RETRYING ? failures : 0;
}

static inline uint64_t entry_of(const struct timer *timer, uint32_t stamp)
{
    return (uint64_t)(uintptr_t)timer << ENTRY_SHIFT | (stamp & STAMP_MASK);
}

static inline struct timer *entry_timer(uint64_t entry)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): packing halves the wheel's memory */
    return (struct timer *)(uintptr_t)((entry & ~(uint64_t)STAMP_MASK) >> ENTRY_SHIFT);
}

static inline bool entry_is_current(uint64_t entry)
{
    return (timer_stamp(entry_timer(entry)) & (STAMP_MASK | STAMP_UNFILED)) == (entry & STAMP_MASK);
}

/* The worker that runs it. */
static inline void timer_set_attempts(struct timer *timer, uint32_t attempts)
{
    timer->attempts = attempts;
}

/* While it is locked: the time of the beat that it is to retry. */
static inline void timer_set_beat(struct timer *timer, lnw_ns beat)
{
    timer->beat = beat;
}

#endif
