/* A fired timer on a worker: its run, what follows from the result, and its end. */
#include "timer/inbox.h"
#include "timer/unique.h"

/* How long a timer that is catching up may keep its worker, in place of a trip through the wheel.
 */
#define CATCH_UP_SPELL LNW_US(200)

static struct callee callee_of(const struct run *run, const struct timer *timer)
{
    bool has_context = run->hooks->capture != NULL;
    return (struct callee){timer->task, timer->arg, has_context,
                           has_context ? timer->context[0] : NULL};
}

#ifndef LANEWHEEL_NO_STATS
enum { CLOCK_REUSES = 7 };

/* Runs so quick that the clock has not moved share a reading, a few at a time. */
static lnw_ns start_time(struct timers *timers, struct run *run)
{
    if (run->clock_reuses > 0 && run->clock >= run->call.due) {
        run->clock_reuses--;
        return run->clock;
    }
    lnw_ns now = timers_now_or_later(timers);
    run->clock_reuses = now == run->clock ? CLOCK_REUSES : 0;
    run->clock = now;
    return now;
}

static void note_lateness(struct timers *timers, struct run *run)
{
    uint64_t lateness = (uint64_t)start_time(timers, run) - (uint64_t)MAX_OF(run->call.due, 0);
    uint64_t bounds = (MAX_OF(lateness, 1) - 1) / LNW_LATENESS_BOUND(0);
    int bucket = bounds ? 64 - __builtin_clzll(bounds) : 0;
    counter_add(&run->tally->lateness[MIN_OF(bucket, LNW_LATENESS_BUCKETS - 1)], 1);
    counter_add(&run->tally->lateness_total, lateness);
}
#else
/* The benchmark's baseline for the cost of statistics. */
#define note_lateness(timers, run) ((void)0)
#endif

/* Merges the beats that have passed into the latest of them. */
static void skip_missed_beats(struct timers *timers, struct run *run, lnw_ns period)
{
    lnw_call *call = &run->call;
    if (timers_now_or_later(timers) < time_add(call->due, period))
        return;
    call->missed = ((uint64_t)timers_now(timers) - (uint64_t)call->due) / (uint64_t)period;
    call->due = (lnw_ns)((uint64_t)call->due + call->missed * (uint64_t)period);
    counter_add(&run->tally->missed, call->missed);
}

/* Takes a locked timer through one run, and returns with it locked again. */
static lnw_next attempt(struct timers *timers, struct run *run, struct timer *timer, uint64_t *word)
{
    bool is_new_beat = timer->period && !(*word & TIMER_RETRYING);
    run->call.timer = timers_handle(timers, timer, *word);
    run->call.due = timer_deadline(timer);
    run->call.missed = 0;
    timer_unlock(timer, timer_with_state(*word, TIMER_RUNNING));
    note_lateness(timers, run);
    if (is_new_beat) {
        if (timer->task->repeat == LNW_REPEAT_SKIP)
            skip_missed_beats(timers, run, timer->period);
        timer->beat = run->call.due;
        timer->attempts = 0;
    }
    lnw_next result = run_attempt(run, callee_of(run, timer), &timer->attempts);
    /* Drawn before the node is locked, since the stripe's lock comes first. */
    run->draw = result_is_failure(result) && timer->task->retry.jitter > 0 ? exec_draw(run) : 0;
    *word = timer_lock_own(timer);
    return result;
}

/* Acts on a run's result: returns the word with an end decided, or sets the next deadline. */
static uint64_t conclude(struct timers *timers, struct run *run, struct timer *timer, uint64_t word,
                         lnw_next result)
{
    if (word & TIMER_DECIDED)
        return word;
    if (timer->period && timers_are_stopped(timers))
        return timer_decide(word, LNW_END_SHUTDOWN);
    if (result == LNW_STOP)
        return timer_decide(word, LNW_END_DONE);
    if (word & TIMER_RESET)
        return word;
    struct next_step next =
        result_interpret(result, &timer->task->retry, timer->attempts, run->draw);
    if (next.why == WHY_UNDECIDED) {
        counter_add(&run->tally->retried, 1);
        timer_set_deadline(timer, timers_deadline_in(timers, next.delay));
        return word | TIMER_RETRYING | timers_next_tick_flag(timers, timer_deadline(timer));
    }
    if (!timer->period)
        return timer_decide(word, next.why);
    bool from_now = timer->task->repeat == LNW_REPEAT_DELAY;
    timer_set_deadline(
        timer, time_add(from_now ? timers_now_or_later(timers) : timer->beat, timer->period));
    return word & ~(uint64_t)TIMER_RETRYING;
}

/* Whether the next beat has passed already and should run here. `*spell_end` starts at 0. */
static bool catches_up(struct timers *timers, struct run *run, struct timer *timer, uint64_t word,
                       lnw_ns *spell_end)
{
    if (!timer->period || timer->task->repeat != LNW_REPEAT_CATCH_UP ||
        timers->mode == LNW_VIRTUAL || (word & (TIMER_DECIDED | TIMER_RESET | TIMER_RETRYING)) ||
        run->budget <= 0)
        return false;
    lnw_ns now = timers_now(timers);
    if (!*spell_end)
        *spell_end = now + CATCH_UP_SPELL;
    return timer_deadline(timer) <= now && now < *spell_end;
}

/* Calls what is owed to a locked timer whose end is decided, and frees it. */
static void finish(struct timers *timers, struct run *run, struct timer *timer, uint64_t word)
{
    const lnw_task *task = timer->task;
    bool is_unique = task->unique != LNW_UNIQUE_NO;
    if (task->release && run->budget <= 0) {
        inbox_post(timers, timer, word);
        return;
    }
    if (!(word & TIMER_SILENT)) {
        timer_unlock(timer, word);
        struct callee callee = callee_of(run, timer);
        run_release(run, callee, timer_why(word), timer->attempts);
        context_drop(run->hooks, callee.context);
        if (is_unique)
            unique_forget(timers, timer, task);
        word = timer_lock_own(timer);
    }
    inbox_end(timers, timer, word);
}

void timers_run(void *self, struct run *run)
{
    struct timers *timers = self;
    struct timer *timer = run->work.arg;
    uint64_t word = timer_lock_own(timer);
    if (!(word & TIMER_DECIDED) && timers_are_stopped(timers))
        word = timer_decide(word, LNW_END_SHUTDOWN);
    if (!(word & (TIMER_DECIDED | TIMER_RESET))) {
        lnw_ns spell_end = 0;
        do {
            lnw_next result = attempt(timers, run, timer, &word);
            word = conclude(timers, run, timer, word, result);
        } while (catches_up(timers, run, timer, word, &spell_end));
        run->call.timer = (lnw_timer){NULL, 0};
        run->call.due = 0;
        run->call.missed = 0;
    }
    if (word & TIMER_DECIDED)
        finish(timers, run, timer, word);
    else
        inbox_post(timers, timer, word);
}

void *timers_take_wakeup(void *self, void *fired)
{
    struct timer *timer = fired;
    uint64_t word = timer_lock_own(timer);
    void *sleeper = word & TIMER_DECIDED ? NULL : timer->arg;
    inbox_end(self, timer, word);
    return sleeper;
}
