/* The tasks and callbacks of callbacks.h. */
#include "callbacks.h"

#include "calls.h"
#include "require.h"
#include "support/wait.h"

enum { MOST_RUNS = 5 };

static struct caller caller_in(struct entry *entry)
{
    return (struct caller){.target = entry->target,
                           .rng = {rng_next(&entry->rng)},
                           .in_callback = true,
                           .parent = entry->is_timer ? NULL : entry};
}

lnw_next any_result(struct caller *caller, const struct entry *entry)
{
    static const lnw_next failures[] = {LNW_FAILED, LNW_FAILED, 1, LNW_ENOMEM, UINT32_MAX};
    if (LOAD(entry->runs) >= MOST_RUNS)
        return LNW_STOP;
    if (hold_up(caller, 16))
        return lnw_again(any_short_time(caller) / 4);
    if (chance(caller, 64))
        return LNW_GIVE_UP;
    return hold_up(caller, 12) ? PICK(&caller->rng, failures) : LNW_DONE;
}

/* The longer sleeps are long enough for another worker to take this one's place. */
static void spend_time(struct caller *caller, uint64_t block_rarity)
{
    if (caller->target->run_time)
        spin_for(caller->target->run_time);
    if (!LOAD(caller->target->calm) && chance(caller, block_rarity))
        sleep_for(time_below(&caller->rng, LNW_MS(6)) + (chance(caller, 4) ? LNW_MS(10) : 0));
}

static void misbehave(struct caller *caller)
{
    spend_time(caller, caller->target->block_rarity);
    if (!LOAD(caller->target->calm) && chance(caller, 6))
        call_anything(caller);
    /* Chains of follow-ups then reach the depth at which a drain refuses them. */
    if (caller->parent && caller->parent->is_follow_up && LOAD(caller->target->stopping) &&
        chance(caller, 3))
        call_submit(caller);
}

/* From here on another thread may complete the job, so the run no longer touches its result. */
static void defer(struct caller *caller, struct entry *job, const lnw_call *call)
{
    struct entry *empty = NULL;
    job->ticket = lnw_defer(call);
    job->result = LNW_PENDING;
    if (!atomic_compare_exchange_strong(&PICK(&caller->rng, caller->target->pending), &empty, job))
        call_complete(caller, job);
}

static void act_on_own_work(struct caller *caller, struct entry *entry, const lnw_call *call)
{
    if (!entry->is_timer)
        entry->ticket = lnw_defer(call); /* void, unless the run goes on to defer */
    else if (chance(caller, 2))
        call_reset(caller, entry);
    else
        call_cancel(caller, entry);
    bool must_be_told = LOAD(entry->cancels) || caller->target->stopped;
    entry->was_told = lnw_interrupted(call);
    REQUIRE(entry->was_told || !must_be_told);
    REQUIRE(lnw_backoff(call, &entry->task->retry, 1) <= entry->task->retry.base);
    REQUIRE(lnw_spread(call->key, LNW_MS(1)) < LNW_MS(1));
}

static lnw_next run(const lnw_call *call, void *arg)
{
    struct entry *entry = arg;
    books_run_begins(entry, call);
    struct caller caller = caller_in(entry);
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
    books_run_returns(entry, result);
    return result;
}

static lnw_next compute(const lnw_call *call, void *arg)
{
    struct entry *job = arg;
    books_run_begins(job, call);
    struct caller caller = caller_in(job);
    spend_time(&caller, 16 * caller.target->block_rarity);
    job->result = LNW_DONE;
    books_run_returns(job, LNW_DONE);
    return LNW_DONE;
}

static void release(const lnw_end *end, void *arg)
{
    struct entry *entry = arg;
    REQUIRE(calls_in_progress == 0);
    books_release_begins(entry, end);
    struct caller caller = caller_in(entry);
    REQUIRE(end->why != LNW_END_SHUTDOWN || LOAD(caller.target->stopping));
    if (entry->task != &flood_task)
        misbehave(&caller);
    books_release_returns(entry);
}

void finish_close(void *arg)
{
    const struct entry *close = arg;
    release(&(lnw_end){close->key, LNW_END_DONE, 0, close->target->sched}, arg);
}

/* Interrupts */

static void interrupt(void *arg)
{
    struct entry *job = arg;
    uint32_t attempt = books_interrupt_begins(job);
    if (job->interrupts % 2)
        sleep_for(LNW_US(100));
    books_interrupt_returns(job, attempt);
}

/* Whichever of an attempt's run and its interrupt comes second completes it. */
static void meet(struct entry *job)
{
    if (atomic_fetch_add_explicit(&job->meetings, 1, memory_order_acq_rel) % 2 == 0)
        return;
    struct caller caller = caller_in(job);
    call_complete(&caller, job);
}

/* Nothing else completes it, so an interrupt that is lost hangs the wave. */
static lnw_next await_interrupt(const lnw_call *call, void *arg)
{
    struct entry *job = arg;
    if (job->is_timer)
        return run(call, arg);
    books_run_begins(job, call);
    job->ticket = lnw_defer(call);
    job->result = LNW_PENDING;
    meet(job);
    books_run_returns(job, LNW_PENDING);
    return LNW_PENDING;
}

static void interrupt_and_complete(void *arg)
{
    uint32_t attempt = books_interrupt_begins(arg);
    meet(arg);
    books_interrupt_returns(arg, attempt);
}

/* Tasks */

#define TASK(...)                                                                                  \
    {                                                                                              \
        .run = run, .release = release, __VA_ARGS__                                                \
    }

const lnw_task flood_task = {.run = compute, .release = release};

static const lnw_task unique_tasks[] = {
    TASK(.unique = LNW_UNIQUE_KEEP, .retry = {.attempts = 2}),
    TASK(.unique = LNW_UNIQUE_REPLACE, .retry = {.attempts = 2}),
    TASK(.unique = LNW_UNIQUE_MERGE, .retry = {.attempts = 2}),
};

static const lnw_task common_tasks[] = {
    TASK(.name = "plain"),
    TASK(.repeat = LNW_REPEAT_DELAY),
    TASK(.repeat = LNW_REPEAT_CATCH_UP),
    TASK(.retry = {.attempts = 3, .base = LNW_US(200), .jitter = 1}),
    TASK(.expire_after = LNW_MS(2), .retry = {.attempts = 3, .base = LNW_US(500)}),
    TASK(.limit = {.running = BOOKS_RUNNING}, .retry = {.attempts = 2}),
};

static const lnw_task slow_tasks[] = {
    TASK(.limit = {.per_second = 400, .burst = 2}, .expire_after = LNW_MS(30)),
    TASK(.interrupt = interrupt, .timeout = LNW_US(200), .retry = {.attempts = 2}),
    TASK(.interrupt = interrupt, .unique = LNW_UNIQUE_REPLACE),
    {.run = await_interrupt,
     .release = release,
     .retry = {.attempts = 2},
     .timeout = LNW_US(100),
     .interrupt = interrupt_and_complete},
};

const lnw_task *any_unique_task(struct caller *caller)
{
    return &PICK(&caller->rng, unique_tasks);
}

const lnw_task *any_task(struct caller *caller)
{
    if (hold_up(caller, 6))
        return &PICK(&caller->rng, slow_tasks);
    return chance(caller, 3) ? any_unique_task(caller) : &PICK(&caller->rng, common_tasks);
}
