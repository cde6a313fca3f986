/* Inboxes: how any thread tells the timer loop about a timer, and wakes it if it must. Each thread
 * keeps to one, so its lock is rarely contended, and it also holds that thread's share of the
 * counts.
 *
 *   poster: lock the inbox; publish; read the next wake; unlock
 *   loop:   write the next wake; see whether the inbox is locked or has posts
 * The lock, the next wake and the look are seq_cst, so the poster sees the next wake and brings it
 * forward, or the loop sees the poster and sleeps one slot at most. The loop never takes the lock.
 */
#ifndef TIMER_INBOX_H
#define TIMER_INBOX_H

#include "os/alarm.h"
#include "timer/node.h"
#include "timer/timebase.h"
#include "util/admission.h"
#include "util/in_flight.h"
#include "util/queue.h"

/* The earliest deadline of a post, and the next wake of a loop that is awake. */
#define AT_ONCE 0
/* In place of a deadline: the timer only awaits its release, or it is a barrier. */
#define POST_ENDED (-1)
#define POST_BARRIER (-2)

enum { MOST_INBOXES = 256, ACTIVE_WORDS = MOST_INBOXES / 64 };

struct post {
    uint64_t entry;
    _Atomic(lnw_ns) when; /* LNW_NEVER: not to be filed */
};

struct inbox {
    /* Posters, under admission.lock. Other threads may read the atomics. */
    alignas(CACHE_LINE) struct admission_shard admission;
    struct queue_writer writer;
    struct post *latest; /* its segment lasts until there is a later one */
    uint64_t serial;     /* the last one used; each inbox steps through its own */
    int until_upkeep;    /* posts and stale entries */
    uint8_t upkeeps;
    _Atomic(bool) is_active; /* its bit is set, or the loop is about to look again */
    _Atomic(uint64_t) ended;
    _Atomic(uint64_t) staled; /* wheel entries that no longer count */
    uint64_t periodic;        /* armed here, less ended here; only the sum means anything */
    uint64_t ended_as[WHY_COUNT];
    _Atomic(uint64_t) barriers, barriers_ended;

    /* Any thread. */
    _Atomic(uint64_t) skipped, refused;
    struct in_flight in_flight;

    /* The loop. */
    alignas(CACHE_LINE) struct queue_reader reader;
    uint64_t staled_seen;
    _Atomic(uint64_t) drained; /* reader.taken, for posters */
};

struct inboxes {
    /* Constant. */
    struct inbox *all;
    unsigned count; /* a power of two */
    const struct timebase *time;
    struct alarm *alarm;

    _Atomic(bool) scan_wanted; /* some node needs a look, and no post leads to it */

    /* Written by the loop, and lowered by whoever wakes it. */
    alignas(CACHE_LINE) _Atomic(lnw_ns) next_wake;
    _Atomic(bool) long_sleep; /* too long for a release to wait */
    _Atomic(lnw_ns) horizon;  /* the clock has not passed this, unless the loop is late */

    /* A bit for each inbox that may have news, so that a tick need not look at the others. */
    alignas(CACHE_LINE) _Atomic(uint64_t) active[ACTIVE_WORDS];

    alignas(CACHE_LINE) struct admission admission;
};

/* `inboxes` is zeroed. False if out of memory; call inboxes_destroy() even then. */
bool inboxes_init(struct inboxes *inboxes, const struct timebase *time, struct alarm *alarm,
                  lnw_pool *segments);
void inboxes_destroy(struct inboxes *inboxes);

/* Waits for the tails of calls. */
void inboxes_halt(struct inboxes *inboxes);

/* Whether they are closed, and every timer and barrier has ended. It takes no lock. */
bool inboxes_are_finished(struct inboxes *inboxes);

void inboxes_report(struct inboxes *inboxes, lnw_stats *stats);

/* Has the loop look again by `when`. It may make a system call. */
void inboxes_wake_loop(struct inboxes *inboxes, lnw_ns when);

/* Locks any inbox that is free, so that no holder can keep the caller waiting.
 */
struct inbox *inbox_lock_another(struct inboxes *inboxes, struct inbox *taken);

void inbox_activate(struct inboxes *inboxes, struct inbox *inbox);

/* The loop: takes an inbox that had no news out of the active ones. */
void inbox_deactivate(struct inboxes *inboxes, struct inbox *inbox);

/* The loop: the first active inbox after `previous`, which is NULL at first. NULL at the end. */
struct inbox *inboxes_next_active(struct inboxes *inboxes, const struct inbox *previous);

/* The loop, after writing its next wake: whether no post can have missed it. */
bool inboxes_are_quiet(struct inboxes *inboxes);

static inline bool inbox_is_closed(const struct inbox *inbox)
{
    return inbox->admission.flags & SHARD_CLOSED;
}

/* The next few are called under the inbox's lock. Those that return a time return the one to pass
 * to inboxes_wake_loop() after unlocking, or LNW_NEVER if the loop will look soon enough. */

static inline lnw_ns inboxes_wake_for_deadline(struct inboxes *inboxes, lnw_ns when)
{
    lnw_ns next_wake = atomic_load_explicit(&inboxes->next_wake, memory_order_seq_cst);
    if (LIKELY(when >= next_wake))
        return LNW_NEVER;
    lnw_ns due = timebase_round_to_slot(inboxes->time, when);
    return due < next_wake ? due : LNW_NEVER;
}

static inline lnw_ns inboxes_wake_for_release(struct inboxes *inboxes)
{
    return atomic_load_explicit(&inboxes->long_sleep, memory_order_seq_cst) ? AT_ONCE : LNW_NEVER;
}

/* Before a post or a stale entry. */
FAST_PATH void inbox_note_news(struct inboxes *inboxes, struct inbox *inbox)
{
    ASSERT_HELD(&inbox->admission.lock);
    inbox->until_upkeep--;
    /* Seq_cst: see inbox_deactivate(). */
    if (UNLIKELY(!atomic_load_explicit(&inbox->is_active, memory_order_seq_cst)))
        inbox_activate(inboxes, inbox);
}

/* Needs a reserved slot. */
FAST_PATH void inbox_publish(struct inboxes *inboxes, struct inbox *inbox, uint64_t entry,
                             lnw_ns when)
{
    inbox_note_news(inboxes, inbox);
    struct post *post = (struct post *)queue_push(&inbox->writer, sizeof *post);
    post->entry = entry;
    atomic_store_explicit(&post->when, when, memory_order_relaxed);
    inbox->latest = post;
    queue_publish(&inbox->writer);
}

/* With a reserved slot: gives the timer `word` and an entry with `stamp`, and unlocks it. It may
 * fire, and be freed, at once. */
FAST_PATH lnw_ns inbox_send(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer,
                            uint64_t word, uint32_t stamp, lnw_ns deadline)
{
    lnw_ns earliest =
        UNLIKELY(word & TIMER_NEXT_TICK) ? time_add(timebase_now(inboxes->time), 1) : AT_ONCE;
    lnw_ns when = MAX_OF(deadline, earliest);
    timer_set_stamp(timer, stamp);
    timer_unlock(timer, word);
    inbox_publish(inboxes, inbox, entry_of(timer, stamp), when);
    return inboxes_wake_for_deadline(inboxes, when);
}

/* An armed timer's entry no longer counts. */
FAST_PATH void inbox_drop_entry(struct inboxes *inboxes, struct inbox *inbox,
                                const struct timer *timer)
{
    inbox_note_news(inboxes, inbox);
    /* A timeout is often cancelled before the next is armed. Its post then need not be filed. */
    if (inbox->latest && entry_timer(inbox->latest->entry) == timer)
        atomic_store_explicit(&inbox->latest->when, LNW_NEVER, memory_order_relaxed);
    counter_add(&inbox->staled, 1);
}

/* Posts a locked timer for its deadline, and unlocks it. One that is to retry has its stamp
 * already. Needs no memory. */
lnw_ns inbox_post(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer, uint64_t word);

/* Posts a locked, armed timer for the release that `word` has decided on, and unlocks it. Needs no
 * memory. */
lnw_ns inbox_post_ended(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer,
                        uint64_t word);

static inline void inbox_count_end(struct inbox *inbox, const struct timer *timer, uint64_t word)
{
    if (UNLIKELY(word & TIMER_BARRIER)) {
        admission_count_end(&inbox->barriers_ended);
        return;
    }
    inbox->ended_as[timer_why(word)]++;
    inbox->periodic -= timer->period != 0;
    admission_count_end(&inbox->ended);
}

#endif
