/* The inboxes as a whole, and the posts that must succeed without memory. */
#include "timer/inbox.h"

#include "os/cpus.h"
#include "os/memory.h"

enum { INBOXES_PER_CPU = 4 };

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
        inboxes->admission.members[i] =
            (struct admission_member){.shard = &inbox->admission, .ended = &inbox->ended};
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
        lock_acquire(&inbox->admission.lock);
        live += counter_read(&inbox->admission.admitted);
        lock_release(&inbox->admission.lock);
        stats->skipped += counter_read(&inbox->skipped);
        stats->refused += counter_read(&inbox->refused);
    }
    stats->accepted += live;
    for (struct inbox *inbox = inboxes->all; inbox < inboxes->all + inboxes->count; inbox++) {
        lock_acquire(&inbox->admission.lock);
        live -= counter_read(&inbox->ended);
        periodic += inbox->periodic;
        ends_report(counter_read(&inbox->ended), inbox->ended_as, stats);
        lock_release(&inbox->admission.lock);
    }
    stats->timers = (uint64_t)MAX_OF((int64_t)live, 0);
    stats->periodic_timers = (uint64_t)MAX_OF((int64_t)periodic, 0);
}

/* The next wake is lowered, so that later posters need not wake the loop as well. */
void inboxes_wake_loop(struct inboxes *inboxes, lnw_ns when)
{
    ASSERT_MAY_BLOCK();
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
 * loop:   clear `is_active`; see whether the inbox is locked or has news
 * All are seq_cst, so one of the two sets the bit again. */
void inbox_deactivate(struct inboxes *inboxes, struct inbox *inbox)
{
    size_t index = (size_t)(inbox - inboxes->all);
    atomic_fetch_sub_explicit(&inboxes->active[index / 64], UINT64_C(1) << index % 64,
                              memory_order_seq_cst);
    atomic_store_explicit(&inbox->is_active, false, memory_order_seq_cst);
    race_point();
    if (!is_quiet(inbox) || counter_read(&inbox->staled) != inbox->staled_seen)
        inbox_activate(inboxes, inbox);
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

/* There is no room for a post, so the node is marked for the loop's scan. The scan is asked for
 * while the node is still busy: whoever sees the new word knows that the loop will find it. */
static SLOW_PATH lnw_ns leave_for_scan(struct inboxes *inboxes, struct inbox *inbox,
                                       struct timer *timer, uint64_t word, uint32_t stamp)
{
    timer_set_stamp(timer, stamp | STAMP_UNFILED);
    /* Release: the scan sees the stamp. */
    atomic_store_explicit(&inboxes->scan_wanted, true, memory_order_release);
    timer_unlock(timer, word);
    inbox->until_upkeep = 0;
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
