/* The calls of calls.h. */
#include "calls.h"

#include <sched.h>

#include "callbacks.h"
#include "require.h"

enum { GROUP_SIZE = 4, LARGEST_FLOOD = 1000, DEEPEST_DRAIN = 8 };

_Thread_local unsigned calls_in_progress;

/* Random arguments */

static lnw_key any_key(struct caller *caller)
{
    return rng_below(&caller->rng, caller->target->key_count);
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

static struct entry *any_entry(struct caller *caller)
{
    struct entry *entry = books_add();
    if (entry) {
        entry->target = caller->target;
        entry->key = any_key(caller);
        entry->task = any_task(caller);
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
    answers open = ok_or_no_memory(caller) & ~answer_if(was_stopped, LNW_OK);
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
    lnw_unique unique = entry->task->unique;
    allowed |= answer_if(unique == LNW_UNIQUE_KEEP || unique == LNW_UNIQUE_MERGE, LNW_EEXIST);
    if (REQUIRE_ANSWER(answer, allowed) != LNW_OK)
        return false;
    long live = books_accept(entry);
    if (entry->is_timer)
        REQUIRE(live <= (long)ceiling->max_timers);
    else if (ceiling->when_full == LNW_FULL_WAIT && !entry->is_follow_up) /* others go round it */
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

/* A drain takes follow-ups, so only a discard or a chain's end excuses refusing one. */
static answers submit_answers(const struct caller *caller, const lnw_job *job, bool was_stopped)
{
    const struct entry *parent = caller->parent;
    bool is_sheltered = parent && !parent->is_close && parent->generation < DEEPEST_DRAIN &&
                        !caller->target->discarding;
    bool has_room = parent && !parent->is_close && !parent->has_follow_up;
    bool was_closed = was_stopped && !parent;
    return (door_answers(caller, was_closed) & ~answer_if(is_sheltered, LNW_ESTOPPED)) |
           answer_if(!has_room, LNW_EFULL) | answer_if(!job->unordered, LNW_EKEYFULL) |
           answer_if(!job->no_wait && !caller->in_callback, LNW_ETIMEDOUT);
}

static bool offer(struct caller *caller, struct entry *entry, const lnw_job *job)
{
    struct target *target = caller->target;
    entry->is_follow_up = caller->parent != NULL;
    entry->generation = caller->parent ? caller->parent->generation + 1 : 0;
    entry->is_member = job->group != NULL;
    entry->is_of_tenant = job->group == target->tenant;
    bool was_stopped = target->stopped;
    struct refusals_mark mark = refusals_mark(&target->refusals, entry->key);
    books_offer(entry);
    lnw_status answer = submit_simplest_way(target->sched, job);
    refusals_note(&target->refusals, mark, answer);
    if (!admitted(caller, entry, answer, submit_answers(caller, job, was_stopped)))
        return false;
    if (caller->parent)
        caller->parent->has_follow_up = true;
    caller->last_job = entry;
    return true;
}

static bool submit_into(struct caller *caller, lnw_group *group)
{
    struct entry *entry = any_entry(caller);
    if (!entry)
        return false;
    lnw_job job = any_options(caller, entry);
    job.group = group;
    return offer(caller, entry, &job);
}

void call_submit(struct caller *caller)
{
    submit_into(caller, hold_up(caller, 8) ? caller->target->tenant : NULL);
}

/* A backlog for one key, a few keys, or none. */
static void flood(struct caller *caller)
{
    lnw_key first = any_key(caller);
    uint64_t keys = UINT64_C(1) << rng_below(&caller->rng, 5);
    bool unordered = chance(caller, 6);
    struct entry *entry;
    for (uint64_t left = rng_below(&caller->rng, LARGEST_FLOOD);
         left > 0 && (entry = any_entry(caller)); left--) {
        entry->task = &flood_task;
        entry->unordered = unordered;
        entry->key = unordered ? 0 : (first + left % keys) % caller->target->key_count;
        lnw_job job = {.key = entry->key,
                       .task = entry->task,
                       .arg = entry,
                       .unordered = unordered,
                       .no_wait = true};
        if (!offer(caller, entry, &job))
            return;
    }
}

void call_complete(struct caller *caller, struct entry *job)
{
    lnw_next result = any_result(caller, job);
    job->result = result;
    books_attempt_ends(job);
    REQUIRE_OK(lnw_complete(caller->target->sched, job->ticket, result));
}

static void complete_twice(struct caller *caller)
{
    struct entry *job = atomic_exchange(&PICK(&caller->rng, caller->target->pending), NULL);
    if (!job)
        return;
    lnw_ticket ticket = job->ticket;
    call_complete(caller, job);
    REQUIRE_STATUS(lnw_complete(caller->target->sched, ticket, LNW_DONE), LNW_ESTALE);
}

void complete_pending(struct caller *caller)
{
    for (size_t slot = 0; slot < TARGET_SLOTS; slot++) {
        struct entry *job = atomic_exchange(&caller->target->pending[slot], NULL);
        if (job)
            call_complete(caller, job);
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
        books_cancel_jobs(key);
        REQUIRE_ANSWER(lnw_cancel_jobs(sched, key), ok_or_no_memory(caller));
    } else if (chance(caller, 2)) {
        REQUIRE_OK(lnw_retry_now(sched, key));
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

void call_cancel(struct caller *caller, struct entry *timer)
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
        call_cancel(caller, old);
}

static struct entry *arm_new(struct caller *caller)
{
    struct entry *timer = any_entry(caller);
    if (!timer)
        return NULL;
    timer->is_timer = true;
    timer->periodic = chance(caller, 4);
    bool may_be_moved = timer->task->unique == LNW_UNIQUE_MERGE;
    timer->resetter = may_be_moved || caller->in_callback || chance(caller, 2) ? NULL : caller;
    bool was_closed = caller->target->stopped && !caller->in_callback;
    lnw_status answer = arm_somehow(caller, timer);
    /* Timers outlive jobs. */
    bool is_sheltered = caller->parent && !caller->parent->is_close;
    answers allowed = door_answers(caller, was_closed) & ~answer_if(is_sheltered, LNW_ESTOPPED);
    return admitted(caller, timer, answer, allowed | ANSWER(LNW_EFULL)) ? timer : NULL;
}

static void arm(struct caller *caller)
{
    struct entry *timer = arm_new(caller);
    if (timer)
        share_timer(caller, timer);
}

/* Only with a single resetter do the books know which deadline stands. */
void call_reset(struct caller *caller, struct entry *timer)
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
    call_reset(caller, any_timer(caller));
}

static void cancel(struct caller *caller)
{
    call_cancel(caller, any_timer(caller));
}

static void look_up_timer(struct caller *caller)
{
    lnw_sched *sched = caller->target->sched;
    const lnw_task *unique = any_unique_task(caller);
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

/* As a server would: it cancels one of the key's timers first. */
static void close_key(struct caller *caller)
{
    struct entry *timer = any_timer(caller);
    struct entry *close = any_entry(caller);
    if (!close)
        return;
    call_cancel(caller, timer);
    close->is_close = true;
    close->key = timer ? timer->key : close->key;
    close->timer_ahead = timer;
    close->generation = caller->parent ? caller->parent->generation : 0;
    books_cancel_jobs(close->key);
    books_offer(close);
    lnw_status answer = lnw_close_key(caller->target->sched, close->key, finish_close, close);
    if (REQUIRE_ANSWER(answer, ok_or_no_memory(caller)) == LNW_OK)
        books_accept(close);
}

static void steer_tenant(struct caller *caller)
{
    lnw_group *tenant = caller->target->tenant;
    lnw_limit limit = {.running = 1 + (unsigned)rng_below(&caller->rng, BOOKS_RUNNING)};
    limit.per_second = chance(caller, 2) ? 0 : 20000;
    limit.burst = (unsigned)rng_below(&caller->rng, 8);
    REQUIRE_OK(chance(caller, 4) ? lnw_group_cancel(tenant) : lnw_group_limit(tenant, limit));
    REQUIRE_STATUS(lnw_group_outcome(tenant, 0, &(lnw_outcome){0}), LNW_EINVAL);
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
        REQUIRE(caller->target->stopping && books_work_has_ended());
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
    if (chance(caller, 2))
        REQUIRE_OK(lnw_group_limit(group, (lnw_limit){.running = 1, .per_second = 5000}));
    size_t members = 0;
    for (int i = 0; i < GROUP_SIZE; i++)
        members += submit_into(caller, group);
    if (chance(caller, 4))
        REQUIRE_OK(lnw_group_cancel(group));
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
        config.timer_reserve = (unsigned)rng_below(&caller->rng, 3);
        config.max_workers =
            config.workers + config.timer_reserve + (chance(caller, 3) ? 0 : ceiling->workers);
        config.max_workers = !ceiling->max_workers && chance(caller, 2) ? 0 : config.max_workers;
    }
    config.max_jobs = any_limit(caller, ceiling->max_jobs);
    config.max_timers = any_limit(caller, ceiling->max_timers);
    config.urgent_reserve = any_limit(caller, ceiling->urgent_reserve);
    config.max_per_key = chance(caller, 3) ? any_limit(caller, 16) : 0;
    config.when_full = chance(caller, 3) ? LNW_FULL_WAIT : ceiling->when_full;
    config.full_timeout = chance(caller, 2) ? LNW_NEVER : 1 + any_short_time(caller);
    config.placement = (lnw_placement)rng_below(&caller->rng, LNW_PLACE_LEAST_LOADED + 1);
    config.keep_alive = 1 + any_short_time(caller);
    config.cpu_low = chance(caller, 2) ? 0.1 : 0.8;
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
    /* The rest looks at every lane under the stripe's lock, with a jolt for each. */
    if (!chance(caller, 8))
        return;
    REQUIRE_OK(lnw_stats_get(sched, &stats));
    /* Figures are not exact under load, but none may wrap below zero. */
    REQUIRE((depth | stats.jobs | stats.timers | stats.queued | stats.lanes) <= UINT32_MAX);

    lnw_troubled_key keys[4];
    size_t count;
    REQUIRE_OK(lnw_troubled_keys(sched, keys, COUNT_OF(keys), &count));
    REQUIRE(count <= COUNT_OF(keys));
    for (size_t i = 0; i < count; i++)
        REQUIRE(keys[i].age >= 0 && keys[i].backlog <= BOOKS_ENTRIES);

    char text[65536];
    FILE *stream = fmemopen(text, sizeof text, "w");
    REQUIRE_ANSWER(lnw_metrics_write(sched, stream), ok_or_no_memory(caller));
    REQUIRE(fclose(stream) == 0);
}

static void borrow(struct caller *caller)
{
    loans_call(&caller->target->loans, &caller->rng, caller->target->faulty);
}

void call_stop(struct caller *caller, lnw_stop_mode mode)
{
    caller->target->stopping = true;
    if (mode == LNW_DISCARD)
        caller->target->discarding = true;
    calls_in_progress++;
    REQUIRE_OK(lnw_stop(caller->target->sched, mode));
    calls_in_progress--;
    caller->target->stopped = true;
}

void call_shutdown(struct caller *caller)
{
    lnw_ns grace = 8 * any_short_time(caller);
    caller->target->stopping = true;
    caller->target->discarding = true;
    lnw_status answer = lnw_shutdown(caller->target->sched, grace);
    if (REQUIRE_ANSWER(answer, wait_answers(caller, grace)) != LNW_EINVAL)
        caller->target->stopped = true;
    REQUIRE(answer != LNW_OK || books_work_has_ended());
}

void call_anything(struct caller *caller)
{
    static void (*const common[])(struct caller *) = {call_submit,
                                                      call_submit,
                                                      call_submit,
                                                      call_submit,
                                                      call_submit,
                                                      call_submit,
                                                      arm,
                                                      arm,
                                                      arm,
                                                      reset,
                                                      reset,
                                                      cancel,
                                                      complete_twice,
                                                      look_up_timer,
                                                      steer_key};
    static void (*const rare[])(struct caller *) = {reconfigure,      set_workers, observe,
                                                    use_stale_handle, borrow,      close_key,
                                                    close_key,        steer_tenant};
    static void (*const waits[])(struct caller *) = {cancel_and_wait, cancel_and_wait, flush, join,
                                                     use_group,       use_group};
    if (hold_up(caller, 100)) {
        PICK(&caller->rng, waits)(caller);
        return;
    }
    calls_in_progress++;
    if (!caller->in_callback && chance(caller, caller->target->flood_rarity))
        flood(caller);
    else
        (hold_up(caller, 30) ? PICK(&caller->rng, rare) : PICK(&caller->rng, common))(caller);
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
            (chance(caller, 8) ? call_cancel : call_reset)(caller, entry);
        sched_yield();
    }
}
