/* The timer thread's loop, the driver's, and the calls that drive. */
#include "sched/drive.h"

#include "os/thread.h"

#define TRIM_PAUSE LNW_SEC(1)

/* No trim is planned until a pool asks, so an idle scheduler sleeps for good. */
void sched_note_surplus(void *self)
{
    lnw_sched *sched = self;
    if (!atomic_exchange_explicit(&sched->trim.is_wanted, true, memory_order_acq_rel))
        alarm_ring(&sched->alarm);
}

/* One slice, so that the timers tick in between. */
static void trim_a_little(lnw_sched *sched, lnw_ns now)
{
    struct trim *trim = &sched->trim;
    lnw_pool *pool = sched_pool(sched, trim->pool);
    pool_flush(pool);
    enum pool_decay answer = pool_decay(pool);
    trim->goes_again |= answer == POOL_LOOK_LATER;
    if (answer == POOL_GO_ON || ++trim->pool < POOL_COUNT)
        return;
    trim->at = trim->goes_again ? time_add(now, TRIM_PAUSE) : LNW_NEVER;
    exec_set_trimming(&sched->exec, trim->goes_again);
    trim->pool = 0;
    trim->goes_again = false;
}

/* Ticks the timers once. Returns when trimming needs the next tick. */
static lnw_ns tick(lnw_sched *sched, lnw_ns now)
{
    struct trim *trim = &sched->trim;
    timers_tick(&sched->timers, now);
    if (trim->at <= now)
        trim_a_little(sched, now);
    if (trim->at == LNW_NEVER && atomic_load_explicit(&trim->is_wanted, memory_order_relaxed)) {
        atomic_exchange_explicit(&trim->is_wanted, false, memory_order_acq_rel);
        trim->at = now;
    }
    return trim->at;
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
        lnw_ns next = timers_plan_sleep(&sched->timers, now, tick(sched, now));
        if (next > now)
            event_wait(&sched->alarm.event, seen, next);
    }
}

/* What one call may drive for. */
struct drive {
    int64_t budget;
    const struct goal *goal; /* optional */
    lnw_ns deadline;
};

static void serve_slice(lnw_sched *sched, const struct goal *goal)
{
    /* Without the memory to pass other keys' timers, it runs them. */
    if (!goal || !goal->only_timers_of ||
        !dispatch_timers_of(&sched->exec.driver, *goal->only_timers_of))
        exec_drive(&sched->exec);
}

static bool may_go_on(lnw_sched *sched, const struct drive *drive, lnw_ns now)
{
    return exec_budget(&sched->exec) > 0 && now <= drive->deadline &&
           !(drive->goal && drive->goal->is_reached(drive->goal->context));
}

static lnw_ns tick_and_serve(lnw_sched *sched, struct drive *drive)
{
    struct exec *exec = &sched->exec;
    lnw_ns now;
    lnw_ns trim_at;
    for (bool goes_on = true;; goes_on = may_go_on(sched, drive, now)) {
        now = timers_now(&sched->timers);
        trim_at = tick(sched, now);
        if (!goes_on || !exec_has_work(exec))
            break;
        serve_slice(sched, drive->goal);
    }
    drive->budget = exec_end_drive(exec);
    return timers_plan_sleep(&sched->timers, now, exec_has_work(exec) ? now : trim_at);
}

/* Runs callbacks until none is ready, the budget is spent or the goal is reached. Returns when
 * there is work next: at most the present, if some is left. In the child of a callback that forked
 * it returns LNW_NEVER. */
static lnw_ns drive(lnw_sched *sched, struct drive *drive)
{
    jmp_buf after_fork;
    if (setjmp(after_fork))
        return LNW_NEVER;
    alarm_hush(&sched->alarm);
    timers_awake(&sched->timers);
    exec_begin_drive(&sched->exec, drive->budget, &after_fork);
    return tick_and_serve(sched, drive);
}

static lnw_ns drive_freely(lnw_sched *sched, const struct goal *goal, lnw_ns deadline)
{
    return drive(sched, &(struct drive){INT64_MAX, goal, deadline});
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
    return (goal->needs_time && goal->needs_time(goal->context)) ||
           exec_lacks_memory(&sched->exec) || timers_lack_memory(&sched->timers);
}

static lnw_status drive_until_reached(lnw_sched *sched, const struct goal *goal, lnw_ns deadline)
{
    bool is_virtual = sched->config.mode == LNW_VIRTUAL;
    for (;;) {
        uint32_t seen = event_read(&sched->alarm.event);
        lnw_ns next = drive_freely(sched, goal, deadline);
        lnw_ns now = timers_now(&sched->timers);
        if (sched_check(sched) != LNW_OK)
            return LNW_EFORKED;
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
    end_batch_waits(&sched->exec.shared);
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
    struct drive poll = {budget, NULL, LNW_NEVER};
    /* Virtual time has no descriptor to announce the wheel maintenance that is left. */
    bool is_virtual = sched->config.mode == LNW_VIRTUAL;
    lnw_ns next;
    do {
        next = drive(sched, &poll);
    } while (is_virtual && poll.budget > 0 && next <= timers_now(&sched->timers));
    sched_end_wait(sched);
    return sched_check(sched) == LNW_OK ? budget - (int)poll.budget : LNW_EFORKED;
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
    return sched_check(sched);
}

lnw_status lnw_jump(lnw_sched *sched, lnw_ns by)
{
    lnw_status status = begin_clock_move(sched, by);
    if (status != LNW_OK)
        return status;
    stripes_date_jobs(&sched->exec.shared);
    timers_set_virtual_now(&sched->timers, time_add(timers_now(&sched->timers), by));
    sched_end_wait(sched);
    return LNW_OK;
}
