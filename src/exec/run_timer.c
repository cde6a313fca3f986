/* Running a timer, acting on its result, and ending it. */
#include "exec/run_timer.h"

/* How long a timer that is catching up may keep its worker before it goes through the wheel. */
#define CATCH_UP_BUDGET LNW_US(200)

/* A beat of a periodic timer, or the life of a one-shot, across its retries. */
struct beat {
    lnw_ns due;
    uint32_t failures;
};

static struct callee callee_of(const struct run *run, const struct timer *timer)
{
    bool has_context = run->hooks->capture != NULL;
    return (struct callee){timer->task, timer->arg, has_context,
                           has_context ? timer->context[0] : NULL};
}

#ifndef LANEWHEEL_NO_STATS
enum { CLOCK_REUSES = 7 };

/* Runs so quick that the clock has not moved share a reading, a few at a time. */
static lnw_ns start_time(struct timers *timers, struct run *run, lnw_ns earliest)
{
    if (run->clock_reuses > 0 && run->clock >= earliest) {
        run->clock_reuses--;
        return run->clock;
    }
    lnw_ns now = timers_now_or_later(timers);
    run->clock_reuses = now == run->clock ? CLOCK_REUSES : 0;
    run->clock = now;
    return now;
}

static void note_lateness(struct timers *timers, struct run *run, lnw_ns since)
{
    uint64_t lateness = (uint64_t)start_time(timers, run, since) - (uint64_t)MAX_OF(since, 0);
    uint64_t bounds = (MAX_OF(lateness, 1) - 1) / LNW_LATENESS_BOUND(0);
    int bucket = bounds ? 64 - __builtin_clzll(bounds) : 0;
    counter_add(&run->tally->lateness[MIN_OF(bucket, LNW_LATENESS_BUCKETS - 1)], 1);
    _Atomic(uint64_t) *total = &run->tally->lateness_total;
    counter_add(total, MIN_OF(lateness, INT64_MAX - counter_read(total)));
}
#else
/* The benchmark's baseline for the cost of statistics. */
#define note_lateness(timers, run, since) ((void)(since))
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

/* Counts the run that is about to begin under its task. True if it is being timed. */
static bool tally_attempt(struct timers *timers, struct run *run, const struct timer *timer,
                          lnw_ns late_since)
{
    bool is_sampled = task_tally_select(&run->tasks, timer->task);
    atomic_store_explicit(&run->shown.due, late_since, memory_order_relaxed);
    atomic_store_explicit(&run->shown.attempt, timer->attempts + 1, memory_order_relaxed);
    if (UNLIKELY(timer->attempts > 0))
        task_tally_count(&run->tasks, TASK_RETRIES);
    if (UNLIKELY(is_sampled)) {
        lnw_ns now = timers_now(timers);
        if (timer->attempts == 0)
            task_tally_note_wait(&run->tasks, now - MAX_OF(late_since, 0));
        task_tally_begin_sample(&run->tasks, now);
    }
    return is_sampled;
}

/* Takes a locked timer through one run, and returns with it locked again. */
static lnw_next attempt(struct timers *timers, struct run *run, struct timer *timer, uint64_t *word,
                        struct beat *beat)
{
    bool is_new_beat = timer->period && !(*word & TIMER_RETRYING);
    run->call.timer = timers_handle(timers, timer, *word);
    run->call.due = timer_deadline(timer);
    run->call.missed = 0;
    lnw_ns late_since = timer_late_since(timer, *word);
    *beat = (struct beat){timer->beat, timer_failures(timer, *word)};
    timer_unlock(timer, timer_with_state(*word, TIMER_RUNNING));
    note_lateness(timers, run, late_since);
    if (is_new_beat) {
        if (timer->task->repeat == LNW_REPEAT_SKIP)
            skip_missed_beats(timers, run, timer->period);
        beat->due = run->call.due;
        timer_set_attempts(timer, 0);
    }
    bool is_sampled = HAS_STATS && tally_attempt(timers, run, timer, late_since);
    uint32_t attempts = timer->attempts;
    lnw_next result = run_attempt(run, callee_of(run, timer), &attempts);
    timer_set_attempts(timer, attempts);
    if (UNLIKELY(is_sampled))
        task_tally_end_sample(&run->tasks, timers_now(timers));
    *word = timer_lock_own(timer);
    return result;
}

/* Acts on a run's result: returns the word with an end decided, or sets the next deadline. */
static uint64_t conclude(struct timers *timers, struct run *run, struct timer *timer, uint64_t word,
                         lnw_next result, struct beat beat)
{
    if (word & TIMER_DECIDED)
        return word;
    if (timer->period && timers_are_stopped(timers))
        return timer_decide(word, LNW_END_SHUTDOWN);
    if (result == LNW_STOP)
        return timer_decide(word, LNW_END_DONE);
    if (word & TIMER_RESET)
        return word;
    bool failed = result_is_failure(result);
    if (failed && word & TIMER_INTERRUPTED)
        return timer_decide(word, LNW_END_SHUTDOWN);
    const lnw_retry *retry = &timer->task->retry;
    uint64_t draw = failed && retry->jitter > 0 ? random_next(&run->random) : 0;
    beat.failures += failed && beat.failures < MOST_FAILURES;
    struct next_step next = result_interpret(result, retry, beat.failures, draw);
    if (next.why == WHY_UNDECIDED) {
        counter_add(&run->tally->retried, 1);
        timer_set_deadline(timer, timers_deadline_in(timers, next.delay));
        timer_set_beat(timer, beat.due);
        timer_set_stamp(timer, timer_retry_stamp(word, beat.failures));
        bool waits = timers->time.is_virtual && next.delay == 0;
        return (word & ~(uint64_t)TIMER_OVERDUE) | TIMER_RETRYING | (waits ? TIMER_NEXT_TICK : 0);
    }
    if (!timer->period)
        return timer_decide(word, next.why);
    bool from_now = timer->task->repeat == LNW_REPEAT_DELAY;
    timer_set_deadline(timer,
                       time_add(from_now ? timers_now_or_later(timers) : beat.due, timer->period));
    return word & ~(uint64_t)TIMER_RETRYING;
}

/* Whether the next beat has passed already and should run here. `*budget_end` starts at 0. */
static bool catches_up(struct timers *timers, struct run *run, struct timer *timer, uint64_t word,
                       lnw_ns *budget_end)
{
    if (!timer->period || timer->task->repeat != LNW_REPEAT_CATCH_UP || timers->time.is_virtual ||
        (word & (TIMER_DECIDED | TIMER_RESET | TIMER_RETRYING)) || run->budget <= 0)
        return false;
    lnw_ns now = timers_now(timers);
    if (!*budget_end)
        *budget_end = now + CATCH_UP_BUDGET;
    return timer_deadline(timer) <= now && now < *budget_end;
}

/* Takes a locked timer through its runs, and returns its word with it locked again. */
static uint64_t run_while_due(struct timers *timers, struct run *run, struct timer *timer,
                              uint64_t word)
{
    lnw_ns budget_end = 0;
    do {
        struct beat beat;
        lnw_next result = attempt(timers, run, timer, &word, &beat);
        word = conclude(timers, run, timer, word, result, beat);
        if (UNLIKELY((word & (TIMER_SUPERSEDED | TIMER_DECIDED)) == TIMER_SUPERSEDED))
            word = timer_decide(word, LNW_END_REPLACED);
    } while (catches_up(timers, run, timer, word, &budget_end));
    if (word & TIMER_DECIDED && word & TIMER_NO_RELEASE)
        task_tally_count(&run->tasks, TASK_ENDS + timer_why(word));
    run->call.timer = (lnw_timer){NULL, 0};
    run->call.due = 0;
    run->call.missed = 0;
    return word;
}

static void release_barrier(struct run *run, const struct timer *timer)
{
    int64_t budget = run->budget;
    run->budget = 1;
    run_release(run, (struct callee){.task = timer->task, .arg = timer->arg}, LNW_END_DONE, 0);
    run->budget = budget;
}

/* False if the budget puts it off. */
static bool release(struct timers *timers, struct run *run, struct timer *timer, lnw_why why)
{
    /* The release may free the task. */
    bool is_unique = timer->task->unique != LNW_UNIQUE_NO;
    struct callee callee = callee_of(run, timer);
    task_tally_select(&run->tasks, timer->task);
    if (!run_release(run, callee, why, timer->attempts))
        return false;
    task_tally_count(&run->tasks, TASK_ENDS + why);
    context_drop(run->hooks, callee.context);
    if (is_unique)
        timers_forget_unique(timers, timer);
    return true;
}

/* Calls what is owed to an unlocked timer whose end is decided, and frees it. */
static bool finish(struct timers *timers, struct run *run, struct timer *timer, uint64_t word)
{
    if (UNLIKELY(word & TIMER_BARRIER))
        release_barrier(run, timer);
    else if (!(word & TIMER_NO_RELEASE) && !release(timers, run, timer, timer_why(word)))
        return false;
    timers_end(timers, timer, timer_lock_own(timer));
    return true;
}

bool run_timer(struct run *run, struct timers *timers, struct timer *timer)
{
    uint64_t word = timer_read(timer);
    if (word & TIMER_DECIDED)
        return finish(timers, run, timer, word);
    word = timer_lock_own(timer);
    if (!(word & (TIMER_DECIDED | TIMER_RESET)) && !timers_are_stopped(timers))
        word = run_while_due(timers, run, timer, word);
    if (!(word & TIMER_DECIDED)) {
        if (LIKELY(!timers_are_stopped(timers) && timers_repost(timers, timer, word)))
            return true;
        word = timer_decide(word, LNW_END_SHUTDOWN);
    }
    if (word & TIMER_NO_RELEASE) {
        timers_end(timers, timer, word);
        return true;
    }
    timer_unlock(timer, word);
    return finish(timers, run, timer, word);
}

bool run_timer_is_interrupted(struct run *run, struct timers *timers, struct timer *timer)
{
    ASSERT(run->call.timer.node == timer);
    if (timer_read(timer) & (TIMER_DECIDED | TIMER_INTERRUPTED))
        return true;
    if (!timers_are_closed(timers))
        return false;
    timer_unlock(timer, timer_lock_own(timer) | TIMER_INTERRUPTED);
    return true;
}
