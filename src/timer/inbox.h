/* Inboxes: how any thread tells the timer loop about a timer, and wakes it if it must. Each thread
 * keeps to one, so its lock is rarely contended, and it also holds that thread's share of the
 * counts.
 *
 *   poster: lock the inbox; publish; read the next wake; unlock
 *   loop:   write the next wake; see whether the inbox is locked or has posts
 * The lock, the next wake and the look are seq_cst, so the poster sees the next wake and brings it
 * forward, or the loop sees the poster and sleeps one slot at most. The loop never takes the lock.
 *
 * Whatever may block is left until the inbox is unlocked: see inbox_unlock_and_follow_up(). */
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
    struct post *latest;     /* its segment lasts until there is a later one */
    uint64_t serial;         /* the next to use; each inbox steps through its own */
    int until_refill;        /* posts and stale entries before the spare segment is looked at */
    uint8_t refills;         /* counts those looks */
    _Atomic(bool) is_active; /* its bit is set, or the loop is about to look again */
    _Atomic(uint64_t) ended;
    _Atomic(uint64_t) stale; /* wheel entries that no longer count */
    uint64_t periodic;       /* armed here, less ended here; only the sum means anything */
    uint64_t ended_as[WHY_COUNT];
    _Atomic(uint64_t) barriers, barriers_ended;

    /* Any thread. */
    _Atomic(uint64_t) skipped, refused;
    struct in_flight in_flight;

    /* The loop. */
    alignas(CACHE_LINE) struct queue_reader reader;
    uint64_t stale_seen;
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
    _Atomic(lnw_ns) horizon;  /* the real clock has not passed this, unless the loop is late */

    /* A bit for each inbox that may have changed, so that a tick need not look at the others. */
    alignas(CACHE_LINE) _Atomic(uint64_t) active[ACTIVE_WORDS];

    alignas(CACHE_LINE) struct admission admission;
};

/* `inboxes` is zeroed. False if out of memory; call inboxes_destroy() even then. */
bool inboxes_init(struct inboxes *inboxes, const struct timebase *time, struct alarm *alarm,
                  lnw_pool *segments);
void inboxes_destroy(struct inboxes *inboxes);

void inboxes_set_limit(struct inboxes *inboxes, size_t max_timers);

/* Refuses every later arm, and asks for the scan that finds the timers that are left. */
void inboxes_close(struct inboxes *inboxes);

/* Waits for the calls in flight. */
void inboxes_halt(struct inboxes *inboxes);

/* Whether they are closed, and every timer and barrier has ended. It takes no lock. */
bool inboxes_are_finished(struct inboxes *inboxes);

void inboxes_report(struct inboxes *inboxes, lnw_stats *stats);

static inline lnw_ns inboxes_next_wake(struct inboxes *inboxes)
{
    return atomic_load_explicit(&inboxes->next_wake, memory_order_seq_cst);
}

/* Has the loop look again by `when`. It may make a system call. */
void inboxes_wake_loop(struct inboxes *inboxes, lnw_ns when);

/* The real clock has not passed this. It spares most calls a reading of the clock. */
FAST_PATH lnw_ns inboxes_horizon(struct inboxes *inboxes)
{
    return atomic_load_explicit(&inboxes->horizon, memory_order_relaxed);
}

/* The loop will tick by `when`. */
static inline void inboxes_lower_horizon(struct inboxes *inboxes, lnw_ns when)
{
    time_lower(&inboxes->horizon, when);
}

/* For the loop. */

/* The first active inbox after `previous`, which is NULL at first. NULL at the end. */
struct inbox *inboxes_next_active(struct inboxes *inboxes, const struct inbox *previous);

struct inbox_changes {
    uint64_t posts, stale;
};

/* What is new since the last call. An inbox with nothing new stops being active. */
struct inbox_changes inbox_begin_read(struct inboxes *inboxes, struct inbox *inbox);

/* After each of those posts has been taken from `reader`. */
void inbox_end_read(struct inbox *inbox);

bool inboxes_want_scan(struct inboxes *inboxes);

/* As inboxes_want_scan(), and forgets the request. */
bool inboxes_take_scan_request(struct inboxes *inboxes);

void inboxes_set_horizon(struct inboxes *inboxes, lnw_ns next_tick);

/* Tells posters when the loop looks next, and whether that is too late for a release. */
void inboxes_set_next_wake(struct inboxes *inboxes, lnw_ns next_wake, bool long_sleep);

/* After inboxes_set_next_wake(): whether no post can have missed it. */
bool inboxes_are_quiet(struct inboxes *inboxes);

/* For posters: locking and unlocking. */

FAST_PATH struct inbox *inboxes_at(struct inboxes *inboxes, unsigned number)
{
    return &inboxes->all[number & (inboxes->count - 1)];
}

static inline void inbox_lock(struct inbox *inbox)
{
    lock_acquire(&inbox->admission.lock);
}

static inline void inbox_unlock(struct inbox *inbox)
{
    lock_release(&inbox->admission.lock);
}

struct inbox *inbox_lock_another(struct inboxes *inboxes, struct inbox *taken);

/* Locks `preferred` or any other that is free, so that no holder can keep the caller waiting. */
FAST_PATH struct inbox *inbox_lock_any(struct inboxes *inboxes, struct inbox *preferred)
{
    race_point();
    return LIKELY(lock_try(&preferred->admission.lock)) ? preferred
                                                        : inbox_lock_another(inboxes, preferred);
}

/* Locks the inbox with a credit and a reserved slot, if that takes no wait and no further step. */
FAST_PATH bool inbox_try_lock_to_arm(struct inbox *inbox)
{
    if (UNLIKELY(!lock_try(&inbox->admission.lock)))
        return false;
    if (LIKELY(admission_is_open(&inbox->admission) && queue_has_room(&inbox->writer)))
        return true;
    inbox_unlock(inbox);
    return false;
}

/* Locks it with both and answers LNW_OK, or leaves it unlocked and says what it lacks. */
lnw_status inbox_lock_to_arm(struct inbox *inbox);

/* Gets what inbox_lock_to_arm() lacked. False if there is none to be had. */
bool inbox_supply(struct inboxes *inboxes, struct inbox *inbox, lnw_status lack);

/* Locks it with a reserved slot, whatever the limit or a stop says. False if out of memory. */
bool inbox_lock_with_slot(struct inbox *inbox);

/* Whether inbox_unlock() would leave something undone. `wake` is when to wake the loop by. */
FAST_PATH bool inbox_needs_follow_up(const struct inbox *inbox, lnw_ns wake)
{
    return UNLIKELY(wake != LNW_NEVER || inbox->until_refill <= 0);
}

/* Unlocks the caller's last lock, then wakes the loop and gets a spare segment as needed. The
 * caller is in flight until inbox_leave_call(). True if it should drain the inboxes, as no thread
 * does. */
bool inbox_unlock_and_follow_up(struct inboxes *inboxes, struct inbox *inbox, lnw_ns wake);

/* For posters, without the lock. */

static inline void inbox_enter_call(struct inbox *inbox)
{
    in_flight_enter(&inbox->in_flight);
}

static inline void inbox_leave_call(struct inbox *inbox)
{
    in_flight_leave(&inbox->in_flight);
}

void inbox_count_refusal(struct inbox *inbox, lnw_status status);

/* Whether the loop has fallen far behind this inbox's posts. */
bool inbox_is_flooded(struct inbox *inbox);

/* For posters, under the lock. Those that return a time return when the loop must be woken by, or
 * LNW_NEVER if it will look soon enough. */

void inbox_activate(struct inboxes *inboxes, struct inbox *inbox);

static inline bool inbox_is_closed(const struct inbox *inbox)
{
    return inbox->admission.flags & SHARD_CLOSED;
}

static inline lnw_ns inboxes_wake_for_deadline(struct inboxes *inboxes, lnw_ns when)
{
    lnw_ns next_wake = inboxes_next_wake(inboxes);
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
FAST_PATH void inbox_note_change(struct inboxes *inboxes, struct inbox *inbox)
{
    ASSERT_HELD(&inbox->admission.lock);
    inbox->until_refill--;
    /* Seq_cst: see deactivate() in inbox.c. */
    if (UNLIKELY(!atomic_load_explicit(&inbox->is_active, memory_order_seq_cst)))
        inbox_activate(inboxes, inbox);
}

/* Needs a reserved slot. */
FAST_PATH void inbox_publish(struct inboxes *inboxes, struct inbox *inbox, uint64_t entry,
                             lnw_ns when)
{
    inbox_note_change(inboxes, inbox);
    struct post *post = (struct post *)queue_push(&inbox->writer, sizeof *post);
    post->entry = entry;
    atomic_store_explicit(&post->when, when, memory_order_relaxed);
    inbox->latest = post;
    queue_publish(&inbox->writer);
}

/* The word of the next timer to be armed here. */
FAST_PATH uint64_t inbox_next_word(const struct inbox *inbox, uint64_t flags)
{
    return inbox->serial << TIMER_SERIAL_SHIFT | TIMER_ARMED | flags;
}

/* Uses up that word's serial number, and a credit. */
FAST_PATH void inbox_count_arm(struct inboxes *inboxes, struct inbox *inbox, lnw_ns period)
{
    admission_take_credit(&inbox->admission);
    inbox->serial += inboxes->count;
    inbox->periodic += period != 0;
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
    inbox_note_change(inboxes, inbox);
    /* A timeout is often cancelled before the next is armed. Its post then need not be filed. */
    if (inbox->latest && entry_timer(inbox->latest->entry) == timer)
        atomic_store_explicit(&inbox->latest->when, LNW_NEVER, memory_order_relaxed);
    counter_add(&inbox->stale, 1);
}

/* Posts a locked timer for its deadline, and unlocks it. One that is to retry has its stamp
 * already. Needs no memory. */
lnw_ns inbox_post(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer, uint64_t word);

/* Posts a locked, armed timer for the release that `word` has decided on, and unlocks it. Needs no
 * memory. */
lnw_ns inbox_post_ended(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer,
                        uint64_t word);

/* With a reserved slot: posts a new node that has only a release. */
lnw_ns inbox_post_barrier(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer);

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
