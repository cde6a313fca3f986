/* Looking at the entries that come out of the wheel: each is fired, filed again or forgotten. */
#include "exec/stripe.h"
#include "timer/inbox.h"
#include "timer/turn.h"

/* With the node locked, which it unlocks. False if the executor has no memory for it. */
static bool hand_over(struct timers *timers, struct timer *timer, uint64_t word)
{
    const struct exec *exec = timers->exec;
    struct stripe *stripe = timer->task ? stripe_of(exec, timer->key) : &exec->stripes[timer->key];
    bool taken = stripe_fire(stripe, timer->key, timer->task, timer);
    timer_unlock(timer, taken ? timer_with_state(word, TIMER_QUEUED) : word);
    return taken;
}

/* The slot that an armed timer belongs in now, or WHEEL_NEVER. */
static uint64_t slot_for(struct timers *timers, struct timer *timer, uint64_t word)
{
    lnw_ns deadline = word & TIMER_DECIDED ? POST_AT_ONCE : timer_deadline(timer);
    return deadline == LNW_NEVER ? WHEEL_NEVER : turn_slot_of(timers, deadline);
}

/* Someone is changing a due timer. True if its entry went back into the wheel, for the next slot; a
 * virtual clock may never get there, so that tries again at once. */
static bool put_off(struct timers *timers, uint64_t entry)
{
    struct crank *crank = timers->crank;
    if (timers->mode == LNW_VIRTUAL) {
        crank->has_chores = true;
        return false;
    }
    crank->prompt_slot = MAX_OF(crank->prompt_slot, crank->wheel.cursor + 1);
    turn_file(timers, entry, crank->wheel.cursor + 1, crank->batch.level);
    return true;
}

/* False if the entry must be tried again. */
static bool visit(struct timers *timers, uint64_t entry)
{
    struct crank *crank = timers->crank;
    struct timer *timer = entry_timer(entry);
    uint64_t word = timer_read(timer) & ~(uint64_t)TIMER_BUSY;
    if (timer_state(word) != TIMER_ARMED || !entry_is_current(entry)) {
        crank->stale_gone++;
        return true;
    }
    uint64_t slot = slot_for(timers, timer, word);
    slot = MAX_OF(slot, crank->batch.earliest);
    if (slot <= crank->wheel.cursor) {
        if (!timer_try_lock(timer, word))
            return put_off(timers, entry);
        /* A postponement leaves the word as it was, so read the deadline again under the lock. */
        slot = slot_for(timers, timer, word);
        if (slot <= crank->wheel.cursor)
            return hand_over(timers, timer, word);
        timer_unlock(timer, word);
    }
    if (slot != WHEEL_NEVER)
        turn_file(timers, entry, slot, crank->batch.level);
    return true;
}

bool visit_batch(struct timers *timers)
{
    struct crank *crank = timers->crank;
    struct wheel_batch *batch = &crank->batch;
    const struct wheel_chunk *upcoming = batch->upcoming;
    for (size_t i = crank->batch_done; i < batch->count; i++)
        lnw_prefetch_to_write(entry_timer(batch->entries[i]));
    for (size_t i = crank->batch_done; i < batch->count; i++) {
        if (upcoming && i < upcoming->count)
            lnw_prefetch_to_write(entry_timer(upcoming->entries[i]));
        if (!visit(timers, batch->entries[i])) {
            crank->batch_done = i;
            return false;
        }
    }
    batch->count = 0;
    crank->batch_done = 0;
    return true;
}
