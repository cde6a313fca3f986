/* The calls of <lanewheel/timer.h>, and those that tell an event loop when to poll. */
#include <limits.h>

#include "sched/drive.h"

lnw_ns lnw_now(lnw_sched *sched)
{
    return sched ? timers_now(&sched->timers) : LNW_EINVAL;
}

/* LNW_OK, or a refusal, which zeroes `out`. */
FAST_PATH lnw_status check_arm(lnw_sched *sched, bool is_valid, lnw_timer *out)
{
    lnw_status status = LIKELY(is_valid) ? sched_check(sched) : LNW_EINVAL;
    if (UNLIKELY(status != LNW_OK) && out)
        *out = (lnw_timer){NULL, 0};
    return status;
}

FLATTENED lnw_status lnw_at(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                            lnw_ns when, lnw_timer *out)
{
    lnw_status status = check_arm(sched, task_is_valid(task), out);
    if (status != LNW_OK)
        return status;
    return timers_arm(&sched->timers, (struct timer_request){key, task, arg, when, 0}, out);
}

FLATTENED lnw_status lnw_after(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                               lnw_ns delay, lnw_timer *out)
{
    return lnw_at(sched, key, task, arg, sched ? timers_deadline_in(&sched->timers, delay) : 0,
                  out);
}

lnw_status lnw_every(lnw_sched *sched, lnw_key key, const lnw_task *task, void *arg,
                     lnw_ns first_delay, lnw_ns period, lnw_timer *out)
{
    lnw_status status = check_arm(sched, task_is_valid(task) && period > 0, out);
    if (status != LNW_OK)
        return status;
    lnw_ns when = timers_deadline_in(&sched->timers, first_delay);
    return timers_arm(&sched->timers, (struct timer_request){key, task, arg, when, period}, out);
}

lnw_ns lnw_spread(lnw_key key, lnw_ns period)
{
    /* Mixed apart from the stripes' choice, or each stripe would beat in its own part of the
     * period. */
    return period > 0 ? (lnw_ns)hash_scale(hash_of(hash_of(key)), (uint64_t)period) : 0;
}

FLATTENED lnw_status lnw_reset_at(lnw_sched *sched, lnw_timer timer, lnw_ns when)
{
    lnw_status status = sched_check(sched);
    return LIKELY(status == LNW_OK) ? timers_reset(&sched->timers, timer, when) : status;
}

FLATTENED lnw_status lnw_reset(lnw_sched *sched, lnw_timer timer, lnw_ns delay)
{
    lnw_prefetch_to_write(timer.node); /* the node comes while the clock is read */
    return lnw_reset_at(sched, timer, sched ? timers_deadline_in(&sched->timers, delay) : 0);
}

FLATTENED lnw_status lnw_cancel(lnw_sched *sched, lnw_timer timer)
{
    lnw_status status = sched_check(sched);
    return LIKELY(status == LNW_OK) ? timers_cancel(&sched->timers, timer) : status;
}

static bool has_ended(void *waiter)
{
    return waiter_is_woken(waiter);
}

lnw_status lnw_cancel_wait(lnw_sched *sched, lnw_timer timer)
{
    lnw_status status = sched_begin_wait(sched, LNW_NEVER);
    if (status != LNW_OK)
        return status;
    struct timer_waiter waiter = {0};
    status = timers_cancel_awaited(&sched->timers, timer, &waiter);
    struct goal goal = {has_ended, &waiter, &waiter.ended, NULL, &waiter.key};
    if (sched_await(sched, &goal, LNW_NEVER) == LNW_EFORKED)
        return LNW_EFORKED;
    sched_end_wait(sched);
    return status == LNW_ESTALE ? LNW_ESTALE : LNW_OK;
}

lnw_status lnw_remaining(lnw_sched *sched, lnw_timer timer, lnw_ns *out)
{
    lnw_status status = out ? sched_check(sched) : LNW_EINVAL;
    return status == LNW_OK ? timers_remaining(&sched->timers, timer, out) : status;
}

lnw_status lnw_find_unique(lnw_sched *sched, lnw_key key, const lnw_task *task, lnw_timer *out)
{
    lnw_status status = check_arm(sched, out && task_is_valid(task) && task->unique, out);
    if (status != LNW_OK)
        return status;
    *out = timers_find_unique(&sched->timers, key, task);
    return out->node ? LNW_OK : LNW_ESTALE;
}

lnw_status lnw_cancel_unique(lnw_sched *sched, lnw_key key, const lnw_task *task)
{
    /* A timer that was replaced between the two steps has a successor to cancel. */
    for (lnw_timer timer;;) {
        lnw_status status = lnw_find_unique(sched, key, task, &timer);
        if (status != LNW_OK)
            return status;
        status = lnw_cancel(sched, timer);
        if (status != LNW_ESTALE)
            return status;
    }
}

static lnw_status check_embedded(lnw_sched *sched)
{
    lnw_status status = sched_check(sched);
    return status == LNW_OK && sched->config.mode != LNW_EMBEDDED ? LNW_EINVAL : status;
}

int lnw_fd(lnw_sched *sched)
{
    lnw_status status = check_embedded(sched);
    if (status == LNW_OK)
        status = alarm_open_fd(&sched->alarm);
    return status == LNW_OK ? atomic_load_explicit(&sched->alarm.fd, memory_order_relaxed) : status;
}

int lnw_poll_timeout(lnw_sched *sched)
{
    lnw_status status = check_embedded(sched);
    if (status != LNW_OK)
        return status;
    lnw_ns next = alarm_time(&sched->alarm);
    lnw_ns left = next > 0 ? next - clock_now() : 0;
    return left > 0 ? (int)MIN_OF((left - 1) / LNW_MS(1) + 1, INT_MAX) : 0;
}
