/* The inboxes as a whole, the loop's end of each, and the posters' slow paths. */
#include "timer/inbox.h"

#include "os/cpus.h"
#include "os/memory.h"

enum {
    INBOXES_PER_CPU = 4,
    /* Posts and stale entries. It is well under a segment, so the next one is there in time. */
    REFILL_EVERY = 256,
    /* Refills, after which the timer thread should drain an inbox, or a poster if there is none. */
    THREAD_DRAINS_EVERY = 32,
    POSTER_DRAINS_EVERY = 4,
    FLOOD_POSTS = 65536
};

/* Virtual time has one, so that the order of posts does not depend on the threads' numbers. */
static unsigned count_for(const struct timebase *time)
{
    unsigned wanted = time->is_virtual ? 1 : INBOXES_PER_CPU * cpus_allowed();
    unsigned count = 1;
    while (count < MIN_OF(wanted, MOST_INBOXES))
        count *= 2;
    return count;
}

bool inboxes_init(struct inboxes *inboxes, const struct timebase *time, struct alarm *alarm,
                  lnw_pool *segments)
{
    inboxes->time = time;
    inboxes->alarm = alarm;
    inboxes->count = count_for(time);
    inboxes->all = memory_alloc(inboxes->count * sizeof *inboxes->all);
    if (!inboxes->all || !admission_init(&inboxes->admission, inboxes->count))
        return false;
    for (unsigned i = 0; i < inboxes->count; i++) {
        struct inbox *inbox = &inboxes->all[i];
        inbox->admission.lock.rank = RANK_INBOX;
        inbox->serial = i;
        admission_set_member(
            &inboxes->admission, i,
            (struct admission_member){.shard = &inbox->admission, .ended = &inbox->ended});
        if (!queue_init(&inbox->writer, &inbox->reader, segments))
            return false;
    }
    return true;
}

void inboxes_destroy(struct inboxes *inboxes)
{
    admission_destroy(&inboxes->admission);
    memory_free(inboxes->all, inboxes->count * sizeof *inboxes->all);
}

void inboxes_set_limit(struct inboxes *inboxes, size_t max_timers)
{
    admission_set_limit(&inboxes->admission, max_timers, 0);
}

static void request_scan(struct inboxes *inboxes)
{
    /* Release: publishes the nodes, and any stop, to inboxes_take_scan_request(). */
    atomic_store_explicit(&inboxes->scan_wanted, true, memory_order_release);
}

bool inboxes_want_scan(struct inboxes *inboxes)
{
    return atomic_load_explicit(&inboxes->scan_wanted, memory_order_relaxed);
}

bool inboxes_take_scan_request(struct inboxes *inboxes)
{
    /* Acquire: pairs with request_scan(). */
    return inboxes_want_scan(inboxes) &&
           atomic_exchange_explicit(&inboxes->scan_wanted, false, memory_order_acquire);
}

/* A timer that is posted before its inbox closes is found by the scan. None is posted later. */
void inboxes_close(struct inboxes *inboxes)
{
    admission_close(&inboxes->admission);
    request_scan(inboxes);
}

void inboxes_halt(struct inboxes *inboxes)
{
    for (unsigned i = 0; i < inboxes->count; i++) {
        lock_await_release(&inboxes->all[i].admission.lock);
        in_flight_await(&inboxes->all[i].in_flight);
    }
}

/* Ends are read before beginnings, since a release may arm a barrier. */
bool inboxes_are_finished(struct inboxes *inboxes)
{
    if (!admission_is_finished(&inboxes->admission))
        return false;
    uint64_t live = 0;
    /* Acquire: pairs with admission_count_end(). */
    for (unsigned i = 0; i < inboxes->count; i++)
        live -= atomic_load_explicit(&inboxes->all[i].barriers_ended, memory_order_acquire);
    for (unsigned i = 0; i < inboxes->count; i++)
        live += counter_read(&inboxes->all[i].barriers);
    return live == 0;
}

/* A timer may end in another inbox than it began in. With the beginnings read first, the live count
 * is never above the truth, and so never above the limit. */
void inboxes_report(struct inboxes *inboxes, lnw_stats *stats)
{
    uint64_t live = 0;
    uint64_t periodic = 0;
    for (struct inbox *inbox = inboxes->all; inbox < inboxes->all + inboxes->count; inbox++) {
        inbox_lock(inbox);
        live += counter_read(&inbox->admission.admitted);
        inbox_unlock(inbox);
        stats->skipped += counter_read(&inbox->skipped);
        stats->refused += counter_read(&inbox->refused);
    }
    stats->accepted += live;
    for (struct inbox *inbox = inboxes->all; inbox < inboxes->all + inboxes->count; inbox++) {
        inbox_lock(inbox);
        live -= counter_read(&inbox->ended);
        periodic += inbox->periodic;
        ends_report(counter_read(&inbox->ended), inbox->ended_as, stats);
        inbox_unlock(inbox);
    }
    stats->timers = (uint64_t)MAX_OF((int64_t)live, 0);
    stats->periodic_timers = (uint64_t)MAX_OF((int64_t)periodic, 0);
}

void inboxes_set_horizon(struct inboxes *inboxes, lnw_ns next_tick)
{
    atomic_store_explicit(&inboxes->horizon, next_tick, memory_order_relaxed);
}

void inboxes_set_next_wake(struct inboxes *inboxes, lnw_ns next_wake, bool long_sleep)
{
    atomic_store_explicit(&inboxes->next_wake, next_wake, memory_order_seq_cst);
    atomic_store_explicit(&inboxes->long_sleep, long_sleep, memory_order_seq_cst);
}

/* The next wake is lowered, so that later posters need not wake the loop as well. A timer thread is
 * woken before that too, or it would sleep on for as long as this thread was preempted. */
void inboxes_wake_loop(struct inboxes *inboxes, lnw_ns when)
{
    ASSERT_MAY_BLOCK();
    if (inboxes->time->has_thread)
        event_signal_always(&inboxes->alarm->event);
    lnw_ns wake = inboxes->time->moves_alarm ? MAX_OF(when, AT_ONCE) : AT_ONCE;
    if (wake == AT_ONCE)
        atomic_store_explicit(&inboxes->long_sleep, false, memory_order_seq_cst);
    race_point();
    time_lower(&inboxes->next_wake, wake);
    alarm_bring_forward(inboxes->alarm, wake);
}

SLOW_PATH void inbox_activate(struct inboxes *inboxes, struct inbox *inbox)
{
    size_t index = (size_t)(inbox - inboxes->all);
    /* Seq_cst, so that the loop's last look finds this inbox, or its poster sees the next wake. */
    atomic_fetch_or_explicit(&inboxes->active[index / 64], UINT64_C(1) << index % 64,
                             memory_order_seq_cst);
    atomic_store_explicit(&inbox->is_active, true, memory_order_relaxed);
}

static bool is_quiet(struct inbox *inbox)
{
    return !lock_is_held(&inbox->admission.lock) && queue_refresh(&inbox->reader) == 0;
}

/* poster: lock the inbox;    read `is_active`
 * loop:   clear `is_active`; see whether the inbox is locked or has changed
 * All are seq_cst, so one of the two sets the bit again. */
static void deactivate(struct inboxes *inboxes, struct inbox *inbox)
{
    size_t index = (size_t)(inbox - inboxes->all);
    atomic_fetch_sub_explicit(&inboxes->active[index / 64], UINT64_C(1) << index % 64,
                              memory_order_seq_cst);
    atomic_store_explicit(&inbox->is_active, false, memory_order_seq_cst);
    race_point();
    if (!is_quiet(inbox) || counter_read(&inbox->stale) != inbox->stale_seen)
        inbox_activate(inboxes, inbox);
}

struct inbox_changes inbox_begin_read(struct inboxes *inboxes, struct inbox *inbox)
{
    uint64_t stale = counter_read(&inbox->stale) - inbox->stale_seen;
    uint64_t posts = queue_refresh(&inbox->reader);
    inbox->stale_seen += stale;
    if (posts + stale == 0)
        deactivate(inboxes, inbox);
    return (struct inbox_changes){posts, stale};
}

void inbox_end_read(struct inbox *inbox)
{
    atomic_store_explicit(&inbox->drained, inbox->reader.taken, memory_order_relaxed);
    queue_free_surplus(&inbox->writer, queue_take_surplus(&inbox->reader));
}

struct inbox *inboxes_next_active(struct inboxes *inboxes, const struct inbox *previous)
{
    for (size_t index = previous ? (size_t)(previous - inboxes->all) + 1 : 0;
         index < inboxes->count; index += 64 - index % 64) {
        _Atomic(uint64_t) *word = &inboxes->active[index / 64];
        uint64_t bits = atomic_load_explicit(word, memory_order_seq_cst) >> index % 64;
        if (bits)
            return &inboxes->all[index + (size_t)__builtin_ctzll(bits)];
    }
    return NULL;
}

bool inboxes_are_quiet(struct inboxes *inboxes)
{
    for (struct inbox *inbox = NULL; (inbox = inboxes_next_active(inboxes, inbox));)
        if (!is_quiet(inbox))
            return false;
    return true;
}

SLOW_PATH struct inbox *inbox_lock_another(struct inboxes *inboxes, struct inbox *taken)
{
    size_t first = (size_t)(taken - inboxes->all);
    for (unsigned round = 0;; back_off(&round)) {
        for (size_t step = 1; step <= inboxes->count; step++) {
            /* Every second one first: those belong to threads of the caller's own kind. */
            size_t index = first + 2 * step + (2 * step > inboxes->count);
            struct inbox *inbox = &inboxes->all[index & (inboxes->count - 1)];
            if (lock_try(&inbox->admission.lock))
                return inbox;
        }
    }
}

lnw_status inbox_lock_to_arm(struct inbox *inbox)
{
    inbox_lock(inbox);
    lnw_status status = inbox_is_closed(inbox)                     ? LNW_ESTOPPED
                        : !admission_has_credit(&inbox->admission) ? LNW_EFULL
                        : !queue_reserve(&inbox->writer)           ? LNW_ENOMEM
                                                                   : LNW_OK;
    if (status != LNW_OK)
        inbox_unlock(inbox);
    return status;
}

bool inbox_supply(struct inboxes *inboxes, struct inbox *inbox, lnw_status lack)
{
    if (lack == LNW_ENOMEM)
        return queue_refill(&inbox->writer);
    if (lack != LNW_EFULL ||
        !admission_enter(&inboxes->admission, (unsigned)(inbox - inboxes->all), true))
        return false;
    inbox_unlock(inbox);
    return true;
}

bool inbox_lock_with_slot(struct inbox *inbox)
{
    do {
        inbox_lock(inbox);
        if (queue_reserve(&inbox->writer))
            return true;
        inbox_unlock(inbox);
    } while (queue_refill(&inbox->writer));
    return false;
}

bool inbox_unlock_and_follow_up(struct inboxes *inboxes, struct inbox *inbox, lnw_ns wake)
{
    bool has_thread = inboxes->time->has_thread;
    bool needs_refill = inbox->until_refill <= 0;
    bool needs_drain =
        needs_refill &&
        ++inbox->refills % (has_thread ? THREAD_DRAINS_EVERY : POSTER_DRAINS_EVERY) == 0;
    if (needs_refill)
        inbox->until_refill = REFILL_EVERY;
    if (needs_drain && has_thread)
        wake = MIN_OF(wake, inboxes_wake_for_release(inboxes));
    inbox_enter_call(inbox);
    inbox_unlock(inbox);
    if (wake != LNW_NEVER)
        inboxes_wake_loop(inboxes, wake);
    if (needs_refill && !queue_has_spare(&inbox->writer))
        queue_refill(&inbox->writer);
    return needs_drain && !has_thread;
}

void inbox_count_refusal(struct inbox *inbox, lnw_status status)
{
    atomic_fetch_add_explicit(status == LNW_EEXIST ? &inbox->skipped : &inbox->refused, 1,
                              memory_order_relaxed);
}

bool inbox_is_flooded(struct inbox *inbox)
{
    uint64_t drained = counter_read(&inbox->drained);
    return (int64_t)(counter_read(&inbox->writer.published) - drained) >= FLOOD_POSTS;
}

/* There is no room for a post, so the node is marked for the loop's scan. The scan is asked for
 * while the node is still busy: whoever sees the new word knows that the loop will find it. */
static SLOW_PATH lnw_ns leave_for_scan(struct inboxes *inboxes, struct inbox *inbox,
                                       struct timer *timer, uint64_t word, uint32_t stamp)
{
    timer_set_stamp(timer, stamp | STAMP_UNFILED);
    request_scan(inboxes);
    timer_unlock(timer, word);
    inbox->until_refill = 0;
    return AT_ONCE;
}

lnw_ns inbox_post(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer, uint64_t word)
{
    if (timer_state(word) == TIMER_ARMED)
        inbox_drop_entry(inboxes, inbox, timer);
    word = timer_with_state(word, TIMER_ARMED) & ~(uint64_t)(TIMER_RESET | TIMER_INTERRUPTED);
    uint32_t stamp = word & TIMER_RETRYING ? timer_stamp(timer)
                                           : timer_next_stamp(timer, word + inbox->writer.written);
    if (UNLIKELY(!queue_reserve(&inbox->writer)))
        return leave_for_scan(inboxes, inbox, timer, word, stamp);
    return inbox_send(inboxes, inbox, timer, word, stamp, timer_deadline(timer));
}

/* The post is published before the end can be seen, so a barrier that follows the end finds it. */
lnw_ns inbox_post_ended(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer,
                        uint64_t word)
{
    inbox_drop_entry(inboxes, inbox, timer);
    if (UNLIKELY(!queue_reserve(&inbox->writer)))
        return leave_for_scan(inboxes, inbox, timer, word, timer_stamp(timer));
    inbox_publish(inboxes, inbox, entry_of(timer, 0), POST_ENDED);
    timer_unlock(timer, timer_with_state(word, TIMER_QUEUED));
    return word & TIMER_AWAITED ? inboxes_wake_for_deadline(inboxes, AT_ONCE)
                                : inboxes_wake_for_release(inboxes);
}

lnw_ns inbox_post_barrier(struct inboxes *inboxes, struct inbox *inbox, struct timer *timer)
{
    uint64_t word = timer_with_state(inbox_next_word(inbox, TIMER_BARRIER), TIMER_QUEUED);
    inbox->serial += inboxes->count;
    timer_unlock(timer, timer_decide(word, LNW_END_DONE));
    counter_add(&inbox->barriers, 1);
    inbox_publish(inboxes, inbox, entry_of(timer, 0), POST_BARRIER);
    return inboxes_wake_for_deadline(inboxes, AT_ONCE);
}
