/* The calls and callbacks of calls.h. */
#include "calls.h"

#include <sched.h>

#include "dice.h"
#include "require.h"
#include "support/wait.h"

enum { MOST_RUNS = 5, GROUP_SIZE = 4 };

/* Calls in progress on this thread that must not run a release. */
static _Thread_local unsigned calls_in_progress;

static lnw_next run(const lnw_call *call, void *arg);
static void release(const lnw_end *end, void *arg);

static const lnw_task tasks[] = {
    {.run = run, .release = release, .unique = LNW_UNIQUE_KEEP, .retry = {.attempts = 2}},
    {.run = run, .release = release, .unique = LNW_UNIQUE_REPLACE, .retry = {.attempts = 2}},
    {.run = run, .release = release, .name = "plain"},
    {.run = run, .release = release, .repeat = LNW_REPEAT_DELAY},
    {.run = run, .release = release, .repeat = LNW_REPEAT_CATCH_UP},
    {.run = run, .release = release, .retry = {.attempts = 3, .base = LNW_US(200), .jitter = 1}},
};

/* Random arguments */

static bool chance(struct caller *caller, uint64_t chances)
{
    return one_in(&caller->rng, chances);
}

static bool hold_up(struct caller *caller, uint64_t chances)
{
    return chance(caller, chances * caller->target->haste);
}

static lnw_key any_key(struct caller *caller)
{
    return rng_below(&caller->rng, caller->target->key_count);
}

static lnw_ns any_short_time(struct caller *caller)
{
    return chance(caller, 4) ? 0
                             : time_below(&caller->rng, LNW_US(4) << rng_below(&caller->rng, 11));
}

static lnw_ns any_delay(struct caller *caller, struct entry *timer)
{
    static const lnw_ns far_off[] = {LNW_SEC(3600), LNW_SEC(86400 * 365), LNW_NEVER};
    if (!chance(caller, 8))
        return any_short_time(caller) - LNW_US(2);
    STORE(timer->far_off, true);
    return PICK(&caller->rng, far_off);
}

static lnw_ns from_now(lnw_sched *sched, lnw_ns delay)
{
    return delay == LNW_NEVER ? delay : lnw_now(sched) + delay;
}

static lnw_next any_result(struct caller *caller, const struct entry *entry)
{
    if (LOAD(entry->runs) >= MOST_RUNS)
        return LNW_STOP;
    if (hold_up(caller, 16))
        return lnw_again(any_short_time(caller) / 4);
    if (chance(caller, 64))
        return LNW_GIVE_UP;
    return hold_up(caller, 12) ? LNW_FAILED : LNW_DONE;
}

static struct entry *any_entry(struct caller *caller)
{
    struct entry *entry = books_add();
    if (entry) {
        entry->target = caller->target;
        entry->key = any_key(caller);
        entry->task = &PICK(&caller->rng, tasks);
        entry->rng.state = rng_next(&caller->rng);
    }
    return entry;
}

static struct entry *any_timer(struct caller *caller)
{
    return atomic_load_explicit(&PICK(&caller->rng, caller->target->timers), memory_order_acquire);
}

/* Expected answers */

static bool has_threads(const struct caller *caller)
{
    return caller->target->ceiling.mode == LNW_THREADED;
}

static answers ok_or_no_memory(const struct caller *caller)
{
    return ANSWER(LNW_OK) | answer_if(caller->target->faulty, LNW_ENOMEM);
}

/* `was_stopped` was read before the call began. */
static answers door_answers(const struct caller *caller, bool was_stopped)
{
    answers open =
        ok_or_no_memory(caller) & ~answer_if(was_stopped && !caller->in_callback, LNW_OK);
    return open | answer_if(caller->target->stopping, LNW_ESTOPPED);
}

static answers wait_answers(const struct caller *caller, lnw_ns timeout)
{
    if (caller->in_callback)
        return ANSWER(LNW_EDEADLK);
    return ANSWER(LNW_OK) | answer_if(timeout != LNW_NEVER, LNW_ETIMEDOUT) |
           answer_if(!has_threads(caller), LNW_EINVAL); /* another thread drives */
}

static const answers handle_answers = ANSWER(LNW_OK) | ANSWER(LNW_RUNNING) | ANSWER(LNW_ESTALE);

/* Books the answer to a submit or an arm. True if it was accepted. */
static bool admitted(struct caller *caller, struct entry *entry, lnw_status answer, answers allowed)
{
    const lnw_config *ceiling = &caller->target->ceiling;
    allowed |= ANSWER(LNW_EFULL) | answer_if(entry->task->unique == LNW_UNIQUE_KEEP, LNW_EEXIST);
    if (REQUIRE_ANSWER(answer, allowed) != LNW_OK)
        return false;
    long live = books_accept(entry);
    if (entry->is_timer)
        REQUIRE(live <= (long)ceiling->max_timers);
    else if (ceiling->when_full == LNW_FULL_WAIT && !entry->is_follow_up)
        REQUIRE(live <= (long)(ceiling->max_jobs + ceiling->urgent_reserve));
    return true;
}

/* Jobs */

static lnw_job any_options(struct caller *caller, struct entry *entry)
{
    lnw_job job = {.key = entry->key, .task = entry->task, .arg = entry};
    job.unordered = entry->task->unique == LNW_UNIQUE_NO && chance(caller, 10);
    job.urgent = hold_up(caller, 24);
    job.transfer = has_threads(caller) && !caller->in_callback && hold_up(caller, 100);
    job.no_wait = chance(caller, 2);
    entry->unordered = job.unordered;
    entry->key = job.unordered ? 0 : job.key;
    return job;
}

static lnw_status submit_simplest_way(lnw_sched *sched, const lnw_job *job)
{
    if (job->unordered || job->urgent || job->transfer || job->group)
        return lnw_submit_job(sched, job);
    return (job->no_wait ? lnw_try_submit : lnw_submit)(sched, job->key, job->task, job->arg);
}

static bool submit_into(struct caller *caller, lnw_group *group)
{
    struct entry *entry = any_entry(caller);
    if (!entry)
        return false;
    lnw_job job = any_options(caller, entry);
    job.group = group;
    entry->is_follow_up = caller->in_callback;
    bool was_stopped = caller->target->stopped;
    books_offer(entry);
    lnw_status answer = submit_simplest_way(caller->target->sched, &job);
    answers allowed = door_answers(caller, was_stopped) | answer_if(!job.unordered, LNW_EKEYFULL) |
                      answer_if(!job.no_wait && !caller->in_callback, LNW_ETIMEDOUT);
    if (!admitted(caller, entry, answer, allowed))
        return false;
    caller->last_job = entry;
    return true;
}

static void submit(struct caller *caller)
{
    submit_into(caller, NULL);
}

static void complete(struct caller *caller, struct entry *job)
{
    lnw_next result = any_result(caller, job);
    job->result = result;
    REQUIRE_OK(lnw_complete(caller->target->sched, job->ticket, result));
}

static void complete_twice(struct caller *caller)
{
    struct entry *job = atomic_exchange(&PICK(&caller->rng, caller->target->pending), NULL);
    if (!job)
        return;
    lnw_ticket ticket = job->ticket;
    complete(caller, job);
    REQUIRE_STATUS(lnw_complete(caller->target->sched, ticket, LNW_DONE), LNW_ESTALE);
}

void complete_pending(struct caller *caller)
{
    for (size_t slot = 0; slot < TARGET_SLOTS; slot++) {
        struct entry *job = atomic_exchange(&caller->target->pending[slot], NULL);
        if (job)
            complete(caller, job);
    }
}

static void steer_key(struct caller *caller)
{
    lnw_sched *sched = caller->target->sched;
    lnw_key key = any_key(caller);
    if (hold_up(caller, 4)) {
        lnw_status answer = lnw_pause(sched, key);
        REQUIRE_ANSWER(answer, door_answers(caller, false));
    } else if (hold_up(caller, 4)) {
        REQUIRE_ANSWER(lnw_cancel_jobs(sched, key), ok_or_no_memory(caller));
    } else {
        REQUIRE_OK(lnw_resume(sched, key));
    }
}

/* Timers */

static lnw_status arm_somehow(struct caller *caller, struct entry *timer)
{
    lnw_sched *sched = caller->target->sched;
    lnw_ns delay = any_delay(caller, timer);
    lnw_ns when = from_now(sched, delay);
    STORE(timer->not_before, timer->resetter ? when : 0);
    if (timer->periodic)
        return lnw_every(sched, timer->key, timer->task, timer, delay, 1 + any_short_time(caller),
                         &timer->timer);
    if (chance(caller, 2))
        return lnw_at(sched, timer->key, timer->task, timer, when, &timer->timer);
    return lnw_after(sched, timer->key, timer->task, timer, delay, &timer->timer);
}

static void cancel_timer(struct caller *caller, struct entry *timer)
{
    if (timer)
        books_cancel(
            timer, REQUIRE_ANSWER(lnw_cancel(caller->target->sched, timer->timer), handle_answers));
}

/* A far-off timer that loses its slot is cancelled, or such timers would take all the room. */
static void share_timer(struct caller *caller, struct entry *timer)
{
    struct entry *old = atomic_exchange(&PICK(&caller->rng, caller->target->timers), timer);
    if (old && LOAD(old->far_off))
        cancel_timer(caller, old);
}

static struct entry *arm_new(struct caller *caller)
{
    struct entry *timer = any_entry(caller);
    if (!timer)
        return NULL;
    timer->is_timer = true;
    timer->periodic = chance(caller, 4);
    timer->resetter = caller->in_callback || chance(caller, 2) ? NULL : caller;
    bool was_stopped = caller->target->stopped;
    lnw_status answer = arm_somehow(caller, timer);
    return admitted(caller, timer, answer, door_answers(caller, was_stopped)) ? timer : NULL;
}

static void arm(struct caller *caller)
{
    struct entry *timer = arm_new(caller);
    if (timer)
        share_timer(caller, timer);
}

/* Only with a single resetter do the books know which deadline stands. */
static void reset_timer(struct caller *caller, struct entry *timer)
{
    if (!timer || (timer->resetter && timer->resetter != caller))
        return;
    lnw_sched *sched = caller->target->sched;
    lnw_ns delay = any_delay(caller, timer);
    lnw_ns when = from_now(sched, delay);
    STORE(timer->not_before, 0);
    lnw_status answer = chance(caller, 2) ? lnw_reset(sched, timer->timer, delay)
                                          : lnw_reset_at(sched, timer->timer, when);
    if (REQUIRE_ANSWER(answer, handle_answers) == LNW_OK && timer->resetter)
        STORE(timer->not_before, when);
}

static void reset(struct caller *caller)
{
    reset_timer(caller, any_timer(caller));
}

static void cancel(struct caller *caller)
{
    cancel_timer(caller, any_timer(caller));
}

static void look_up_timer(struct caller *caller)
{
    lnw_sched *sched = caller->target->sched;
    const lnw_task *unique = &tasks[chance(caller, 2)];
    lnw_key key = any_key(caller);
    lnw_timer found;
    lnw_ns left = 0;
    REQUIRE_ANSWER(lnw_find_unique(sched, key, unique, &found),
                   ANSWER(LNW_OK) | ANSWER(LNW_ESTALE));
    REQUIRE_ANSWER(lnw_remaining(sched, found, &left), handle_answers);
    REQUIRE(left >= 0);
    if (chance(caller, 2))
        REQUIRE_ANSWER(lnw_cancel_unique(sched, key, unique), handle_answers);
}

static void use_stale_handle(struct caller *caller)
{
    lnw_sched *sched = caller->target->sched;
    lnw_timer stale = PICK(&caller->rng, caller->target->stale);
    REQUIRE_STATUS(lnw_reset(sched, stale, 0), LNW_ESTALE);
    REQUIRE_STATUS(lnw_cancel(sched, stale), LNW_ESTALE);
}

/* Waits */

static lnw_ns any_timeout(struct caller *caller)
{
    return chance(caller, 4) ? LNW_NEVER : any_short_time(caller);
}

static void cancel_and_wait(struct caller *caller)
{
    struct entry *timer = any_timer(caller);
    if (!timer)
        return;
    lnw_status answer = REQUIRE_ANSWER(lnw_cancel_wait(caller->target->sched, timer->timer),
                                       wait_answers(caller, LNW_NEVER) |
                                           answer_if(!caller->in_callback, LNW_ESTALE));
    if (answer == LNW_OK || answer == LNW_ESTALE)
        REQUIRE(LOAD(timer->released) && timer->why != LNW_END_DROPPED);
    books_cancel(timer, answer);
}

static void flush(struct caller *caller)
{
    const struct entry *job = caller->last_job;
    lnw_ns timeout = any_timeout(caller);
    lnw_status answer = lnw_flush(caller->target->sched, timeout);
    if (REQUIRE_ANSWER(answer, wait_answers(caller, timeout)) == LNW_OK && job)
        REQUIRE(LOAD(job->released) && job->result != LNW_PENDING);
}

static void join(struct caller *caller)
{
    lnw_ns timeout = caller->target->stopped ? any_timeout(caller) : any_short_time(caller);
    lnw_status answer = lnw_join(caller->target->sched, timeout);
    if (REQUIRE_ANSWER(answer, wait_answers(caller, timeout)) == LNW_OK)
        REQUIRE(caller->target->stopping && books_balance());
}

static void check_outcome(const lnw_outcome *outcome)
{
    const struct entry *job = outcome->arg;
    REQUIRE(LOAD(job->released) && outcome->end.why == job->why);
}

static void wait_for_members(struct caller *caller, lnw_group *group, size_t members)
{
    lnw_outcome outcome;
    lnw_ns timeout = any_timeout(caller);
    answers allowed = wait_answers(caller, timeout);
    if (members && REQUIRE_ANSWER(lnw_group_wait_any(group, timeout, &outcome), allowed) == LNW_OK)
        check_outcome(&outcome);
    bool all_ended = REQUIRE_ANSWER(lnw_group_wait_all(group, timeout), allowed) == LNW_OK;
    allowed = ANSWER(LNW_OK) | answer_if(!all_ended, LNW_RUNNING);
    for (size_t i = 0; i < members; i++)
        if (REQUIRE_ANSWER(lnw_group_outcome(group, i, &outcome), allowed) == LNW_OK)
            check_outcome(&outcome);
    REQUIRE_STATUS(lnw_group_outcome(group, members, &outcome), LNW_EINVAL);
}

static void use_group(struct caller *caller)
{
    lnw_group *group;
    lnw_status answer = lnw_group_create(caller->target->sched, &group);
    if (REQUIRE_ANSWER(answer, ok_or_no_memory(caller)) != LNW_OK)
        return;
    size_t members = 0;
    for (int i = 0; i < GROUP_SIZE; i++)
        members += submit_into(caller, group);
    if (chance(caller, 2))
        wait_for_members(caller, group, members);
    lnw_group_destroy(group);
}

/* The scheduler as a whole */

static size_t any_limit(struct caller *caller, size_t ceiling)
{
    return chance(caller, 2) ? ceiling : 1 + rng_below(&caller->rng, ceiling);
}

static answers tuning_answers(const struct caller *caller)
{
    return ok_or_no_memory(caller) | answer_if(caller->target->stopping, LNW_ESTOPPED);
}

static void reconfigure(struct caller *caller)
{
    const lnw_config *ceiling = &caller->target->ceiling;
    lnw_config config;
    REQUIRE_OK(lnw_config_get(caller->target->sched, &config));
    if (!config.pinned) {
        config.workers = (unsigned)any_limit(caller, ceiling->workers);
        config.max_workers = config.workers + (chance(caller, 3) ? 0 : ceiling->workers);
    }
    config.max_jobs = any_limit(caller, ceiling->max_jobs);
    config.max_timers = any_limit(caller, ceiling->max_timers);
    config.urgent_reserve = any_limit(caller, ceiling->urgent_reserve);
    config.max_per_key = chance(caller, 3) ? any_limit(caller, 16) : 0;
    config.when_full = chance(caller, 3) ? LNW_FULL_WAIT : ceiling->when_full;
    config.full_timeout = chance(caller, 2) ? LNW_NEVER : 1 + any_short_time(caller);
    config.placement = (lnw_placement)rng_below(&caller->rng, LNW_PLACE_LEAST_LOADED + 1);
    config.keep_alive = 1 + any_short_time(caller);
    lnw_status answer = lnw_reconfigure(caller->target->sched, &config);
    REQUIRE_ANSWER(answer, tuning_answers(caller));
}

static void set_workers(struct caller *caller)
{
    const lnw_config *ceiling = &caller->target->ceiling;
    bool elastic = has_threads(caller) && !ceiling->pinned;
    unsigned workers = ceiling->workers + 1 + (unsigned)rng_below(&caller->rng, 2);
    lnw_status answer = lnw_set_workers(caller->target->sched, workers);
    REQUIRE_ANSWER(answer, elastic ? tuning_answers(caller) : ANSWER(LNW_EINVAL));
}

static void observe(struct caller *caller)
{
    lnw_sched *sched = caller->target->sched;
    lnw_stats stats;
    uint64_t depth;
    int stripe = lnw_stripe_of(sched, any_key(caller));
    REQUIRE_OK(lnw_stripe_depth(sched, (unsigned)stripe, &depth));
    REQUIRE_OK(lnw_stats_get(sched, &stats));
    /* Figures are not exact under load, but none may wrap below zero. */
    REQUIRE((depth | stats.jobs | stats.timers | stats.queued | stats.lanes) <= UINT32_MAX);

    char text[16384];
    FILE *stream = fmemopen(text, sizeof text, "w");
    REQUIRE_OK(lnw_metrics_write(sched, stream));
    REQUIRE(fclose(stream) == 0);
}

static void borrow(struct caller *caller)
{
    loans_call(&caller->target->loans, &caller->rng, caller->target->faulty);
}

void call_stop(struct caller *caller, lnw_stop_mode mode)
{
    caller->target->stopping = true;
    calls_in_progress++;
    REQUIRE_OK(lnw_stop(caller->target->sched, mode));
    calls_in_progress--;
    caller->target->stopped = true;
}

void call_anything(struct caller *caller)
{
    static void (*const common[])(struct caller *) = {
        submit, submit, submit, submit, submit,         submit,        arm,      arm,
        arm,    reset,  reset,  cancel, complete_twice, look_up_timer, steer_key};
    static void (*const rare[])(struct caller *) = {reconfigure, set_workers, observe,
                                                    use_stale_handle, borrow};
    static void (*const waits[])(struct caller *) = {cancel_and_wait, cancel_and_wait, flush, join,
                                                     use_group,       use_group};
    if (hold_up(caller, 100)) {
        PICK(&caller->rng, waits)(caller);
        return;
    }
    calls_in_progress++;
    (hold_up(caller, 40) ? PICK(&caller->rng, rare) : PICK(&caller->rng, common))(caller);
    calls_in_progress--;
}

/* Returns the moment it is released, so the next call meets threads on their way to sleep. */
void call_and_await(struct caller *caller)
{
    struct entry *entry = NULL;
    if (chance(caller, 4))
        entry = arm_new(caller);
    else if (submit_into(caller, NULL))
        entry = caller->last_job;
    while (entry && !LOAD(entry->released)) {
        if (atomic_exchange_explicit(&entry->far_off, false, memory_order_relaxed))
            (chance(caller, 8) ? cancel_timer : reset_timer)(caller, entry);
        sched_yield();
    }
}

/* Callbacks */

static struct caller callback_caller(struct entry *entry)
{
    return (struct caller){
        .target = entry->target, .rng = {rng_next(&entry->rng)}, .in_callback = true};
}

static void misbehave(struct caller *caller)
{
    if (LOAD(caller->target->calm))
        return;
    if (chance(caller, caller->target->block_rarity))
        sleep_for(time_below(&caller->rng, LNW_MS(6)));
    if (chance(caller, 6))
        call_anything(caller);
}

/* From here on another thread may complete the job, so the run no longer touches its result. */
static void defer(struct caller *caller, struct entry *job, const lnw_call *call)
{
    struct entry *empty = NULL;
    job->ticket = lnw_defer(call);
    job->result = LNW_PENDING;
    if (!atomic_compare_exchange_strong(&PICK(&caller->rng, caller->target->pending), &empty, job))
        complete(caller, job);
}

static void act_on_own_work(struct caller *caller, struct entry *entry, const lnw_call *call)
{
    if (!entry->is_timer)
        entry->ticket = lnw_defer(call); /* void, unless the run goes on to defer */
    else if (chance(caller, 2))
        reset_timer(caller, entry);
    else
        cancel_timer(caller, entry);
    bool was_cancelled = LOAD(entry->cancels);
    entry->was_told = lnw_interrupted(call);
    REQUIRE(entry->was_told || !was_cancelled);
    REQUIRE(lnw_backoff(call, &entry->task->retry, 1) <= entry->task->retry.base);
    REQUIRE(lnw_spread(call->key, LNW_MS(1)) < LNW_MS(1));
}

static lnw_next run(const lnw_call *call, void *arg)
{
    struct entry *entry = arg;
    books_run_begins(entry, call);
    struct caller caller = callback_caller(entry);
    if (entry->ticket.id)
        REQUIRE_STATUS(lnw_complete(call->sched, entry->ticket, LNW_DONE), LNW_ESTALE);
    if (!LOAD(caller.target->calm) && chance(&caller, 12))
        act_on_own_work(&caller, entry, call);
    lnw_next result =
        !entry->is_timer && hold_up(&caller, 16) ? LNW_PENDING : any_result(&caller, entry);
    if (result == LNW_PENDING)
        defer(&caller, entry, call);
    else
        entry->result = result;
    misbehave(&caller);
    books_run_returns(entry);
    return result;
}

static void release(const lnw_end *end, void *arg)
{
    REQUIRE(calls_in_progress == 0);
    books_release_begins(arg, end);
    struct caller caller = callback_caller(arg);
    REQUIRE(end->why != LNW_END_SHUTDOWN || LOAD(caller.target->stopping));
    misbehave(&caller);
    books_release_returns(arg);
}
