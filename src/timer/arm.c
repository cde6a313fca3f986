/* Arming a timer that is unique or has a context, or when the door is not simply open. */
#include "timer/arm.h"

#include "timer/unique.h"

/* With the inbox locked. If memory has run out, unlocks it and returns NULL. */
static struct timer *reserve(struct timers *timers, struct inbox *inbox)
{
    struct timer *timer = queue_reserve(&inbox->posts_in) ? lnw_pool_get(timers->nodes) : NULL;
    if (!timer)
        lock_release(&inbox->admission.lock);
    return timer;
}

/* On LNW_OK the inbox is locked, with a credit. */
static lnw_status enter(struct timers *timers, struct inbox *inbox)
{
    lock_acquire(&inbox->admission.lock);
    if (admission_has_credit(&inbox->admission))
        return LNW_OK;
    lock_release(&inbox->admission.lock);
    return admission_enter(&timers->admission, &inbox->admission);
}

static lnw_status admit(struct timers *timers, const struct timer_order *order, void *context,
                        lnw_timer *out, lnw_timer *armed)
{
    const lnw_hooks *hooks = &timers->exec->hooks;
    struct inbox *inbox = inbox_of_thread(timers);
    lnw_status status = enter(timers, inbox);
    if (status != LNW_OK)
        return status;
    struct timer *timer = reserve(timers, inbox);
    if (!timer)
        return LNW_ENOMEM;
    if (hooks->capture)
        timer->context[0] = context;
    bool is_silent = !order->task->release && !order->task->unique && !hooks->drop;
    uint64_t flags = (is_silent ? TIMER_SILENT : 0) | timers_next_tick_flag(timers, order->when);
    *armed = arm_launch(timers, inbox, timer, *order, flags, out);
    return LNW_OK;
}

/* The old timer stays locked meanwhile: it neither starts a run after the new one is in, nor
 * suffers if the new one is refused. */
static lnw_status replace(struct timers *timers, const struct timer_order *order, void *context,
                          struct unique_entry *entry, lnw_timer *out)
{
    struct timer *old = entry->timer.node;
    uint64_t word = timer_lock(old, entry->timer.id);
    lnw_status status = admit(timers, order, context, out, &entry->timer);
    if (status == LNW_OK && timers_is_open(timers, word))
        timers_withdraw(timers, old, word, LNW_END_REPLACED);
    else
        timer_unlock(old, word);
    return status;
}

static lnw_status admit_over(struct timers *timers, const struct timer_order *order, void *context,
                             struct unique_entry *entry, lnw_timer *out)
{
    if (!unique_stands(timers, entry))
        return admit(timers, order, context, out, &entry->timer);
    if (order->task->unique == LNW_UNIQUE_REPLACE)
        return replace(timers, order, context, entry, out);
    if (out)
        *out = entry->timer;
    return LNW_EEXIST;
}

static lnw_status admit_unique(struct timers *timers, const struct timer_order *order,
                               void *context, lnw_timer *out)
{
    struct unique_shard *shard = unique_shard_of(timers, order->key);
    lock_acquire(&shard->lock);
    struct unique_entry *known = unique_entry_of(shard, order->key, order->task);
    struct unique_entry *entry = known ? known : lnw_pool_get(timers->exec->small_nodes);
    if (entry && !known)
        *entry = (struct unique_entry){.task = order->task};
    lnw_status status = entry ? admit_over(timers, order, context, entry, out) : LNW_ENOMEM;
    if (status == LNW_OK && !known)
        keymap_add(&shard->entries, &entry->node, order->key);
    else if (entry && !known)
        lnw_pool_put(timers->exec->small_nodes, entry);
    shard->timers += status == LNW_OK;
    lock_release(&shard->lock);
    return status;
}

static void refuse(struct timers *timers, lnw_status status, void *context, lnw_timer *out)
{
    struct inbox *inbox = inbox_of_thread(timers);
    atomic_fetch_add_explicit(status == LNW_EEXIST ? &inbox->skipped : &inbox->refused, 1,
                              memory_order_relaxed);
    if (out && status != LNW_EEXIST)
        *out = (lnw_timer){NULL, 0};
    context_drop(&timers->exec->hooks, context);
}

SLOW_PATH lnw_status arm_in_full(struct timers *timers, const struct timer_order *order,
                                 lnw_timer *out)
{
    void *context = context_capture(&timers->exec->hooks);
    lnw_timer armed;
    lnw_status status = order->task->unique ? admit_unique(timers, order, context, out)
                                            : admit(timers, order, context, out, &armed);
    if (UNLIKELY(status != LNW_OK))
        refuse(timers, status, context, out);
    return status;
}

/* A wake-up belongs to a job that was admitted, so no limit or stop applies to it. */
bool timers_arm_wakeup(void *self, unsigned stripe, void *sleeper, lnw_ns when, lnw_timer *out)
{
    struct timers *timers = self;
    struct inbox *inbox = inbox_of_thread(timers);
    lock_acquire(&inbox->admission.lock);
    struct timer *timer = reserve(timers, inbox);
    if (timer)
        arm_launch(timers, inbox, timer,
                   (struct timer_order){.key = stripe, .arg = sleeper, .when = when}, TIMER_SILENT,
                   out);
    return timer != NULL;
}
