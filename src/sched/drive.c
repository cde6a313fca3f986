/* Who turns the crank: the timer thread, or a caller inside a poll, an advance or a wait. */
#include "os/thread.h"
#include "sched/scheduler.h"

/* Turns the wheel once. Returns when the upkeep needs the next turn. */
static lnw_ns crank(lnw_sched *sched, lnw_ns now)
{
    timers_tick(&sched->timers, now);
    return upkeep(sched, now);
}

void *timer_thread_main(void *self)
{
    lnw_sched *sched = self;
    thread_sharpen_sleeps();
    for (;;) {
        uint32_t seen = event_read(&sched->alarm.event);
        if (atomic_load_explicit(&sched->halting, memory_order_relaxed))
            return NULL;
        timers_awake(&sched->timers);
        lnw_ns now = clock_now();
        lnw_ns next = timers_plan_sleep(&sched->timers, now, crank(sched, now));
        if (next > now)
            event_wait(&sched->alarm.event, seen, next);
    }
}

/* Runs callbacks until none is ready, the budget is spent or the goal, if any, is reached. Returns
 * when there is work next: at most the present, if some is left. */
static lnw_ns drive(lnw_sched *sched, int64_t *budget, const struct goal *goal, lnw_ns deadline)
{
    struct exec *exec = &sched->exec;
    alarm_hush(&sched->alarm);
    timers_awake(&sched->timers);
    run_enter(&exec->driver, sched, &exec->hooks);
    exec->driver.budget = *budget;
    lnw_ns now;
    lnw_ns upkeep_at;
    bool has_work;
    do {
        now = timers_now(&sched->timers);
        exec_attend(exec);
        upkeep_at = crank(sched, now);
        has_work = exec_drive(exec);
    } while (has_work && exec->driver.budget > 0 && now <= deadline &&
             !(goal && goal->is_reached(goal->context)));
    *budget = exec->driver.budget;
    if (has_work) {
        /* A last turn and an empty slice find out whether any is really left. */
        exec->driver.budget = 0;
        upkeep_at = crank(sched, now);
        has_work = exec_drive(exec);
    }
    run_leave(&exec->driver);
    return timers_plan_sleep(&sched->timers, now, has_work ? now : upkeep_at);
}

static lnw_ns drive_freely(lnw_sched *sched, const struct goal *goal, lnw_ns deadline)
{
    int64_t budget = INT64_MAX;
    return drive(sched, &budget, goal, deadline);
}

lnw_status sched_begin_wait(lnw_sched *sched, lnw_ns timeout)
{
    lnw_status status = sched_check(sched);
    if (status != LNW_OK)
        return status;
    if (run_is_inside(sched))
        return LNW_EDEADLK;
    /* Acquire: sees all that the previous driver did, as released in sched_end_wait(). */
    if (timeout < 0 || (sched->config.mode != LNW_THREADED &&
                        atomic_exchange_explicit(&sched->driven, true, memory_order_acquire)))
        return LNW_EINVAL;
    in_flight_enter(&sched->in_flight);
    return LNW_OK;
}

void sched_end_wait(lnw_sched *sched)
{
    if (sched->config.mode != LNW_THREADED)
        atomic_store_explicit(&sched->driven, false, memory_order_release);
    in_flight_leave(&sched->in_flight);
}

static lnw_status sleep_until_reached(const struct goal *goal, lnw_ns deadline)
{
    for (;;) {
        uint32_t seen = event_read(goal->event);
        if (goal->is_reached(goal->context))
            return LNW_OK;
        if (clock_now() >= deadline)
            return LNW_ETIMEDOUT;
        event_wait(goal->event, seen, deadline);
    }
}

/* Whether a virtual wait with no timeout gets anywhere by moving the clock. */
static bool needs_time(lnw_sched *sched, const struct goal *goal)
{
    return (goal->needs_time && goal->needs_time(goal->context)) || sched->retry_at != LNW_NEVER ||
           timers_lack_memory(&sched->timers);
}

static lnw_status drive_until_reached(lnw_sched *sched, const struct goal *goal, lnw_ns deadline)
{
    bool is_virtual = sched->config.mode == LNW_VIRTUAL;
    for (;;) {
        uint32_t seen = event_read(&sched->alarm.event);
        lnw_ns next = drive_freely(sched, goal, deadline);
        lnw_ns now = timers_now(&sched->timers);
        if (goal->is_reached(goal->context))
            return LNW_OK;
        if (is_virtual && (next <= now || event_read(&sched->alarm.event) != seen))
            continue;
        if (now >= deadline)
            return LNW_ETIMEDOUT;
        next = MIN_OF(next, deadline);
        if (!is_virtual)
            event_wait(&sched->alarm.event, seen, next);
        else if (next != LNW_NEVER && (deadline != LNW_NEVER || needs_time(sched, goal)))
            timers_set_virtual_now(&sched->timers, next);
        else
            event_wait(&sched->alarm.event, seen, LNW_NEVER);
    }
}

lnw_status sched_await(lnw_sched *sched, const struct goal *goal, lnw_ns timeout)
{
    if (goal->is_reached(goal->context))
        return LNW_OK;
    if (timeout == 0)
        return LNW_ETIMEDOUT;
    lnw_ns deadline = time_add(timers_now(&sched->timers), timeout);
    if (sched->config.mode != LNW_THREADED)
        return drive_until_reached(sched, goal, deadline);
    exec_end_naps(&sched->exec);
    return sleep_until_reached(goal, deadline);
}

/* As sched_begin_wait(), for a call that is refused unless `is_valid`. */
static lnw_status begin_drive(lnw_sched *sched, bool is_valid)
{
    return sched_begin_wait(sched, is_valid ? 0 : -1);
}

int lnw_poll(lnw_sched *sched, int budget)
{
    lnw_status status =
        begin_drive(sched, sched && sched->config.mode != LNW_THREADED && budget > 0);
    if (status != LNW_OK)
        return status;
    int64_t left = budget;
    /* Virtual time has no descriptor to announce the chores that are left. */
    bool is_virtual = sched->config.mode == LNW_VIRTUAL;
    lnw_ns next;
    do {
        next = drive(sched, &left, NULL, LNW_NEVER);
    } while (is_virtual && left > 0 && next <= timers_now(&sched->timers));
    sched_end_wait(sched);
    return budget - (int)left;
}

static lnw_status begin_clock_move(lnw_sched *sched, lnw_ns by)
{
    return begin_drive(sched, sched && sched->config.mode == LNW_VIRTUAL && by >= 0);
}

lnw_status lnw_advance(lnw_sched *sched, lnw_ns by)
{
    lnw_status status = begin_clock_move(sched, by);
    if (status != LNW_OK)
        return status;
    lnw_ns target = time_add(timers_now(&sched->timers), by);
    for (;;) {
        lnw_ns next = drive_freely(sched, NULL, LNW_NEVER);
        if (next > target || next == LNW_NEVER)
            break;
        timers_set_virtual_now(&sched->timers, next);
    }
    timers_set_virtual_now(&sched->timers, target);
    sched_end_wait(sched);
    return LNW_OK;
}

lnw_status lnw_jump(lnw_sched *sched, lnw_ns by)
{
    lnw_status status = begin_clock_move(sched, by);
    if (status != LNW_OK)
        return status;
    timers_set_virtual_now(&sched->timers, time_add(timers_now(&sched->timers), by));
    sched_end_wait(sched);
    return LNW_OK;
}
