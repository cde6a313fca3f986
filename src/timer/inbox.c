/* Posting a timer again, ending one, and waking the driver. */
#include "timer/inbox.h"

#include "timer/turn.h"

/* With so many posts unread, a poster gives way to the timer thread. */
enum { INBOX_FLOOD = 8 * INBOX_CROWD };

/* An event loop's alarm is moved, so that it does not wake before the deadline. A thread is woken,
 * by the first to take its plan down. */
static void ring(struct timers *timers, lnw_ns when)
{
    lnw_ns wake = timers->mode == LNW_EMBEDDED && when > POST_AT_ONCE ? turn_round_up(timers, when)
                                                                      : POST_AT_ONCE;
    lnw_ns lowered = wake == POST_AT_ONCE ? PLAN_AWAKE : turn_ring_before(timers, wake);
    lnw_ns plan = atomic_load_explicit(&timers->ring_before, memory_order_seq_cst);
    if (lowered == PLAN_AWAKE)
        atomic_store_explicit(&timers->dozing, false, memory_order_seq_cst);
    race_point();
    while (lowered < plan &&
           !atomic_compare_exchange_weak_explicit(&timers->ring_before, &plan, lowered,
                                                  memory_order_seq_cst, memory_order_seq_cst))
        cpu_relax();
    alarm_bring_forward(timers->exec->alarm, wake);
}

SLOW_PATH void inbox_unlock_and_ring(struct timers *timers, struct inbox *inbox, lnw_ns when)
{
    in_flight_enter(&inbox->in_flight);
    lock_release(&inbox->admission.lock);
    ring(timers, when);
    in_flight_leave(&inbox->in_flight);
}

SLOW_PATH void inbox_unlock_crowded(struct timers *timers, struct inbox *inbox, lnw_ns when)
{
    uint64_t unread =
        inbox->posts_in.written - atomic_load_explicit(&inbox->drained, memory_order_relaxed);
    bool must_ring = inbox_must_ring(timers, when);
    in_flight_enter(&inbox->in_flight);
    lock_release(&inbox->admission.lock);
    if (must_ring)
        ring(timers, when);
    if (timers->mode != LNW_THREADED)
        turn_tidy(timers);
    else if (unread >= INBOX_FLOOD)
        thread_sleep(LNW_US(100) * (lnw_ns)(unread / INBOX_FLOOD));
    else if (!must_ring && inbox_must_ring(timers, POST_RELEASE))
        ring(timers, POST_RELEASE);
    in_flight_leave(&inbox->in_flight);
}

void inbox_post(struct timers *timers, struct timer *timer, uint64_t word)
{
    struct inbox *inbox = inbox_of_thread(timers);
    lock_acquire(&inbox->admission.lock);
    if (timer_state(word) == TIMER_ARMED)
        counter_add(&inbox->staled, 1);
    /* The stop's scan may have gone by. */
    if (inbox->admission.closed && !(word & TIMER_DECIDED))
        word = timer_decide(word, LNW_END_SHUTDOWN);
    lnw_ns when = inbox->admission.closed ? POST_AT_ONCE
                                          : inbox_post_time(timers, timer_deadline(timer), word);
    word = timer_with_state(word, TIMER_ARMED) & ~(uint64_t)(TIMER_RESET | TIMER_NEXT_TICK);
    if (LIKELY(queue_reserve(&inbox->posts_in))) {
        inbox_send(timers, inbox, timer, word, when);
        return;
    }
    atomic_store_explicit(&timer->stamp, STAMP_UNFILED, memory_order_relaxed);
    timer_unlock(timer, word);
    /* Release: the scan that this asks for sees the node. */
    atomic_store_explicit(&timers->scan_wanted, true, memory_order_release);
    inbox_unlock_and_ring(timers, inbox, POST_AT_ONCE);
}

SLOW_PATH void inbox_unlock_closed(struct timers *timers, struct inbox *inbox)
{
    event_signal(&timers->exec->progress);
    lock_release(&inbox->admission.lock);
}
