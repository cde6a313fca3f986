/* The timers' door: admitting a new timer, or refusing it. The caller has checked the arguments. */
#ifndef TIMER_ARM_H
#define TIMER_ARM_H

#include "timer/inbox.h"

struct timer_order {
    lnw_key key;
    const lnw_task *task;
    void *arg;
    lnw_ns when, period;
};

/* Any timer. */
lnw_status arm_in_full(struct timers *timers, const struct timer_order *order, lnw_timer *out);

/* With the inbox locked and a slot reserved: fills in a node and posts it, and unlocks. `out` is
 * written first, and may be gone by the return, so the handle is returned as well. */
FAST_PATH lnw_timer arm_launch(struct timers *timers, struct inbox *inbox, struct timer *timer,
                               struct timer_order order, uint64_t flags, lnw_timer *out)
{
    timer_set_deadline(timer, order.when);
    timer->attempts = 0;
    timer->key = order.key;
    timer->task = order.task;
    timer->arg = order.arg;
    timer->period = order.period;
    uint64_t word = inbox->serial << TIMER_SERIAL_SHIFT | TIMER_ARMED | (flags & TIMER_SILENT);
    lnw_timer handle = timers_handle(timers, timer, word);
    if (out)
        *out = handle;
    if (order.task) {
        inbox->admission.admitted++;
        inbox->periodic += order.period != 0;
    }
    inbox_send(timers, inbox, timer, word, inbox_post_time(timers, order.when, flags));
    return handle;
}

FAST_PATH lnw_status arm(struct timers *timers, struct timer_order order, lnw_timer *out)
{
    struct inbox *inbox = inbox_of_thread(timers);
    if (LIKELY(timers->arms_plainly && !order.task->unique && lock_try(&inbox->admission.lock))) {
        bool has_room = admission_has_credit(&inbox->admission) && queue_has_room(&inbox->posts_in);
        struct timer *timer = LIKELY(has_room) ? (struct timer *)lnw_pool_get(timers->nodes) : NULL;
        if (LIKELY(timer)) {
            arm_launch(timers, inbox, timer, order, order.task->release ? 0 : TIMER_SILENT, out);
            return LNW_OK;
        }
        lock_release(&inbox->admission.lock);
    }
    struct timer_order in_memory = order;
    return arm_in_full(timers, &in_memory, out);
}

#endif
