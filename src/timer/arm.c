/* The timers' door: admitting a new timer, or refusing it. */
#include "timer/inbox.h"
#include "timer/unique.h"

/* With the inbox locked: fills in a node and posts it, and unlocks. `out` is written first, and may
 * be gone by the return, so the handle is returned as well. It is zero if memory has run out. */
FAST_PATH lnw_timer launch(struct timers *timers, struct inbox *inbox,
                           const struct timer_order *order, void *context, uint64_t flags,
                           lnw_timer *out)
{
    struct timer *timer = queue_reserve(&inbox->posts_in) ? lnw_pool_get(timers->nodes) : NULL;
    if (UNLIKELY(!timer)) {
        lock_release(&inbox->gate.lock);
        return (lnw_timer){NULL, 0};
    }
    timer_set_deadline(timer, order->when);
    timer->attempts = 0;
    timer->key = order->key;
    timer->task = order->task;
    timer->arg = order->arg;
    timer->period = order->period;
    if (UNLIKELY(timers->exec->hooks.capture))
        timer->context[0] = context;
    uint64_t word = inbox->serial << TIMER_SERIAL_SHIFT | TIMER_ARMED;
    lnw_timer handle = timers_handle(timers, timer, word);
    if (out)
        *out = handle;
    if (order->task) {
        inbox->gate.admitted++;
        inbox->periodic += order->period != 0;
    }
    inbox_send(timers, inbox, timer, word, inbox_post_time(timers, timer, word | flags));
    return handle;
}

/* On LNW_OK the inbox is locked, with a credit. */
FAST_PATH lnw_status enter(struct timers *timers, struct inbox *inbox)
{
    lock_acquire(&inbox->gate.lock);
    if (LIKELY(gate_has_credit(&inbox->gate)))
        return LNW_OK;
    lock_release(&inbox->gate.lock);
    return quota_enter(&timers->quota, &inbox->gate);
}

FAST_PATH lnw_status admit(struct timers *timers, const struct timer_order *order, void *context,
                           lnw_timer *out, lnw_timer *armed)
{
    struct inbox *inbox = inbox_of_thread(timers);
    lnw_status status = enter(timers, inbox);
    if (UNLIKELY(status != LNW_OK))
        return status;
    lnw_timer handle =
        launch(timers, inbox, order, context, timers_next_tick_flag(timers, order->when), out);
    if (!handle.node)
        return LNW_ENOMEM;
    *armed = handle;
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

static SLOW_PATH lnw_status admit_unique(struct timers *timers, const struct timer_order *order,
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

static SLOW_PATH void refuse(struct timers *timers, lnw_status status, void *context,
                             lnw_timer *out)
{
    struct inbox *inbox = inbox_of_thread(timers);
    atomic_fetch_add_explicit(status == LNW_EEXIST ? &inbox->skipped : &inbox->refused, 1,
                              memory_order_relaxed);
    if (out && status != LNW_EEXIST)
        *out = (lnw_timer){NULL, 0};
    context_drop(&timers->exec->hooks, context);
}

lnw_status timers_arm(struct timers *timers, const struct timer_order *order, lnw_timer *out)
{
    void *context = context_capture(&timers->exec->hooks);
    lnw_timer armed;
    lnw_status status = UNLIKELY(order->task->unique) ? admit_unique(timers, order, context, out)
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
    lock_acquire(&inbox->gate.lock);
    return launch(timers, inbox, &(struct timer_order){.key = stripe, .arg = sleeper, .when = when},
                  NULL, 0, out)
               .node != NULL;
}
