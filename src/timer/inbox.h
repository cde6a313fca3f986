/* Inboxes: how any thread tells the wheel's driver about a timer. Each thread keeps to one, so its
 * lock is rarely contended, and it also keeps that thread's share of the counts.
 *
 *   poster: lock the inbox; publish; read the plan; unlock
 *   driver: write the plan; see whether the inbox is locked or has mail
 * The lock, the plan and the look are seq_cst, so the poster sees the plan and wakes the driver if
 * it must, or the driver sees the poster and sleeps one slot at most. The driver never takes the
 * lock. */
#ifndef TIMER_INBOX_H
#define TIMER_INBOX_H

#include "os/thread.h"
#include "timer/timers.h"
#include "util/in_flight.h"
#include "util/queue.h"

/* The plan of a driver that is awake. */
#define PLAN_AWAKE INT64_MIN
/* The time of a post that only asks for a release, which may wait a little. */
#define POST_RELEASE INT64_MIN
/* The earliest time of any other post. */
#define POST_AT_ONCE 0

/* After so many posts, or entries made stale, the driver should tidy up. */
enum { INBOX_CROWD = 8192 };

struct post {
    uint64_t entry;
    _Atomic(lnw_ns) when; /* LNW_NEVER: not to be filed */
};

struct inbox {
    /* Posters, under admission.lock. */
    alignas(CACHE_LINE) struct admission_shard admission;
    struct queue_writer posts_in;
    struct post *latest; /* its segment lasts until there is a later one */
    uint64_t serial;     /* the last one used; each inbox steps through its own */
    _Atomic(uint64_t) ended;
    _Atomic(uint64_t) staled; /* wheel entries that no longer count */
    uint64_t ended_as[WHY_COUNT];
    int64_t periodic; /* armed here, less ended here */
    _Atomic(uint64_t) skipped, refused;
    struct in_flight in_flight;

    /* The driver. */
    alignas(CACHE_LINE) struct queue_reader posts;
    _Atomic(uint64_t) drained; /* posts.taken, for posters */
};

static inline struct inbox *inbox_of_thread(const struct timers *timers)
{
    return &timers->inboxes[thread_number() & (timers->shard_count - 1)];
}

/* Unlocks the inbox, then wakes the driver for a post at `when`, or has it tidy up. */
void inbox_unlock_and_ring(struct timers *timers, struct inbox *inbox, lnw_ns when);
void inbox_unlock_crowded(struct timers *timers, struct inbox *inbox, lnw_ns when);

/* Tells a join to look again, and unlocks. */
void inbox_unlock_closed(struct timers *timers, struct inbox *inbox);

static inline bool inbox_must_ring(struct timers *timers, lnw_ns when)
{
    if (when == POST_RELEASE)
        return atomic_load_explicit(&timers->dozing, memory_order_seq_cst);
    return when < atomic_load_explicit(&timers->ring_before, memory_order_seq_cst);
}

/* When the driver must look at a timer with this deadline and word. */
static inline lnw_ns inbox_post_time(struct timers *timers, lnw_ns deadline, uint64_t word)
{
    if (word & TIMER_DECIDED)
        return word & TIMER_AWAITED ? POST_AT_ONCE : POST_RELEASE;
    lnw_ns earliest =
        UNLIKELY(word & TIMER_NEXT_TICK) ? time_add(timers_now(timers), 1) : POST_AT_ONCE;
    return MAX_OF(deadline, earliest);
}

/* With the inbox locked and a slot reserved: gives the timer `word` and a new entry, and unlocks
 * both. The timer may fire, and be freed, as soon as it is published. */
FAST_PATH void inbox_send(struct timers *timers, struct inbox *inbox, struct timer *timer,
                          uint64_t word, lnw_ns when)
{
    uint32_t stamp = (uint32_t)((inbox->serial += timers->shard_count) & STAMP_MASK);
    atomic_store_explicit(&timer->stamp, stamp, memory_order_relaxed);
    timer_unlock(timer, word);
    struct post *post = (struct post *)queue_push(&inbox->posts_in, sizeof *post);
    post->entry = entry_of(timer, stamp);
    atomic_store_explicit(&post->when, when, memory_order_relaxed);
    inbox->latest = post;
    queue_publish(&inbox->posts_in);
    if (UNLIKELY(inbox->posts_in.written % INBOX_CROWD == 0))
        inbox_unlock_crowded(timers, inbox, when);
    else if (UNLIKELY(inbox_must_ring(timers, when)))
        inbox_unlock_and_ring(timers, inbox, when);
    else
        lock_release(&inbox->admission.lock);
}

/* Posts a locked timer as armed, and unlocks it. Needs no memory. */
void inbox_post(struct timers *timers, struct timer *timer, uint64_t word);

/* Counts the end of a locked timer, and frees it. */
FAST_PATH void inbox_end(struct timers *timers, struct timer *timer, uint64_t word)
{
    struct inbox *inbox = inbox_of_thread(timers);
    lock_acquire(&inbox->admission.lock);
    if (LIKELY(timer->task)) {
        inbox->ended_as[timer_why(word)]++;
        inbox->periodic -= timer->period != 0;
        admission_count_end(&inbox->ended);
    }
    timer_unlock(timer, TIMER_FREE);
    lnw_pool_put(timers->nodes, timer);
    if (UNLIKELY(word & TIMER_AWAITED))
        event_signal(&timers->awaited_end);
    /* A worker's ends leave no entry behind, and it tells a join of them when it runs dry. */
    bool was_armed = timer_state(word) == TIMER_ARMED;
    /* A timeout is often cancelled before the next is armed. Its post then need not be filed. */
    if (was_armed && inbox->latest && entry_timer(inbox->latest->entry) == timer)
        atomic_store_explicit(&inbox->latest->when, LNW_NEVER, memory_order_relaxed);
    if (was_armed && UNLIKELY(inbox->admission.closed))
        inbox_unlock_closed(timers, inbox);
    else if (was_armed && UNLIKELY(counter_add(&inbox->staled, 1) % INBOX_CROWD == 0))
        inbox_unlock_crowded(timers, inbox, LNW_NEVER);
    else
        lock_release(&inbox->admission.lock);
}

/* The driver, after writing its plan: whether no post can have missed it. */
static inline bool inbox_is_quiet(struct inbox *inbox)
{
    return !lock_is_held(&inbox->admission.lock) && queue_refresh(&inbox->posts) == 0;
}

#endif
