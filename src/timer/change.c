/* Changing a live timer through its handle: reset and cancel. */
#include "timer/inbox.h"

/* Locks the timer and returns its word, or 0 if it has ended. */
FAST_PATH uint64_t lock_handle(struct timers *timers, lnw_timer handle)
{
    return LIKELY(timers_own(timers, handle)) ? timer_lock(handle.node, handle.id) : 0;
}

static lnw_status status_of(uint64_t word)
{
    return timer_state(word) == TIMER_RUNNING ? LNW_RUNNING : LNW_OK;
}

static lnw_status leave_stale(struct timer *timer, uint64_t word)
{
    if (word)
        timer_unlock(timer, word);
    return LNW_ESTALE;
}

lnw_status timers_reset(struct timers *timers, lnw_timer handle, lnw_ns when)
{
    struct timer *timer = handle.node;
    uint64_t word = lock_handle(timers, handle);
    if (UNLIKELY(!word || !timers_is_open(timers, word)))
        return leave_stale(timer, word);
    bool is_earlier = when < timer_deadline(timer);
    timer_set_deadline(timer, when);
    word = (word & ~(uint64_t)(TIMER_RETRYING | TIMER_NEXT_TICK)) |
           timers_next_tick_flag(timers, when);
    if (timer_state(word) != TIMER_ARMED)
        timer_unlock(timer, word | TIMER_RESET); /* the worker posts it */
    else if (is_earlier || timers->mode == LNW_VIRTUAL)
        inbox_post(timers, timer, word);
    else
        timer_unlock(timer, word); /* the wheel finds the new deadline when the old one comes up */
    return status_of(word);
}

void timers_withdraw(struct timers *timers, struct timer *timer, uint64_t word, lnw_why why)
{
    word = timer_decide(word, why);
    if (timer_state(word) != TIMER_ARMED)
        timer_unlock(timer, word); /* a worker has it, or is about to */
    else if (word & TIMER_SILENT)
        inbox_end(timers, timer, word);
    else
        inbox_post(timers, timer, word);
}

static SLOW_PATH lnw_status cancel(struct timers *timers, lnw_timer handle, uint64_t flags)
{
    uint64_t word = lock_handle(timers, handle);
    if (UNLIKELY(!word || !timers_is_open(timers, word)))
        return leave_stale(handle.node, word ? word | flags : 0);
    timers_withdraw(timers, handle.node, word | flags, LNW_END_CANCELLED);
    return status_of(word);
}

lnw_status timers_cancel(struct timers *timers, lnw_timer handle)
{
    /* One comparison finds a timer that is armed, idle and silent. The shorter this path is, the
     * sooner the processor can start on the cache miss of the caller's next one. */
    uint64_t word = timer_serial(handle.id) | TIMER_ARMED | TIMER_SILENT;
    lnw_prefetch_to_write(handle.node);
    if (UNLIKELY(!timers_own(timers, handle) || timers_are_stopped(timers) ||
                 timer_read(handle.node) != word || !timer_try_lock(handle.node, word)))
        return cancel(timers, handle, 0);
    inbox_end(timers, handle.node, timer_decide(word, LNW_END_CANCELLED));
    return LNW_OK;
}

lnw_status timers_cancel_awaited(struct timers *timers, lnw_timer handle)
{
    return cancel(timers, handle, TIMER_AWAITED);
}

void timers_cancel_wakeup(void *self, lnw_timer wakeup)
{
    timers_withdraw(self, wakeup.node, timer_lock(wakeup.node, wakeup.id), LNW_END_CANCELLED);
}

bool timers_has_ended(struct timers *timers, lnw_timer handle)
{
    return !timers_own(timers, handle) || !timer_is(timer_read(handle.node), handle.id);
}

lnw_status timers_remaining(struct timers *timers, lnw_timer handle, lnw_ns *out)
{
    *out = 0;
    if (timers_has_ended(timers, handle))
        return LNW_ESTALE;
    /* Without the busy bit, which would put off a firing. Acquire keeps the second look last. */
    struct timer *timer = handle.node;
    lnw_ns deadline = atomic_load_explicit(&timer->deadline, memory_order_acquire);
    uint64_t word = timer_read(timer);
    if (!timer_is(word, handle.id) || !timers_is_open(timers, word))
        return LNW_ESTALE;
    lnw_ns now = timers_now(timers);
    if (status_of(word) == LNW_OK && deadline > now)
        *out = deadline == LNW_NEVER ? LNW_NEVER : deadline - now;
    return status_of(word);
}
