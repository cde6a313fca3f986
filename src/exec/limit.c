/* The token bucket, the line of waiters, and taking two limits' permits at once. */
#include "exec/limit.h"

#include <limits.h>

#include "timer/timers.h"

enum { OF_GROUP, OF_TASK, LIMITS_PER_JOB, NO_LIMIT = LIMITS_PER_JOB };

/* Bounds a hold of the lock. Each job that starts lets another have a grant. */
enum { MOST_GRANTS = 128 };

/* A job that its two limits keep sending to each other then keeps the group's grant. */
enum { MOST_REFUSALS = 2 };

/* Keeps rounding from putting a token that is due off by a tick. */
#define TOKEN_TOLERANCE 1e-9

bool limit_is_valid(const lnw_limit *settings)
{
    bool has_sane_rate = settings->per_second >= 1e-9 && settings->per_second <= 1e9;
    return settings->running <= INT_MAX && settings->burst <= INT_MAX &&
           (settings->per_second == 0 || has_sane_rate);
}

void limit_init(struct limit *limit, struct lock *lock)
{
    limit->lock = lock;
    limit->short_at = INT64_MIN;
    list_init(&limit->waiting);
    list_init(&limit->returning);
}

static bool has_rate(const struct limit *limit)
{
    return limit->settings.per_second > 0;
}

static double burst_of(const struct limit *limit)
{
    return MAX_OF(limit->settings.burst, 1);
}

/* Waiters wake on a tick, so the tokens that came for them meanwhile may overfill the bucket. */
static void refill(const struct limits *limits, struct limit *limit)
{
    if (!has_rate(limit))
        return;
    lnw_ns now = timers_now(limits->timers);
    if (limit->refill_waiter)
        limit->short_at = now;
    double per_ns = limit->settings.per_second / 1e9;
    double capacity = burst_of(limit);
    if (limit->short_at >= now - limits->slack)
        capacity += per_ns * (double)limits->slack;
    double tokens = limit->tokens + per_ns * (double)(now - limit->refilled_at);
    limit->tokens = MIN_OF(tokens, capacity);
    limit->refilled_at = now;
}

static bool has_place(const struct limit *limit, unsigned promised)
{
    return !limit->settings.running || limit->running + promised < limit->settings.running;
}

static bool has_token(const struct limit *limit, unsigned promised)
{
    return !has_rate(limit) || limit->tokens >= promised + 1 - TOKEN_TOLERANCE;
}

static struct extras *first_of(const struct list *line)
{
    return list_is_empty(line) ? NULL : CONTAINER_OF(line->next, struct extras, waiting_link);
}

static struct extras *first_waiter(const struct limit *limit)
{
    struct extras *waiting = first_of(&limit->waiting);
    struct extras *returning = first_of(&limit->returning);
    bool returning_is_first =
        returning && (!waiting || returning->waiting_since < waiting->waiting_since);
    return returning_is_first ? returning : waiting;
}

static void poke(struct extras *waiter, struct limit_effects *effects)
{
    extras_poke(waiter);
    effects->poked = true;
}

/* Must follow every change to a limit: makes the grants that it can. */
static void serve_waiters(struct limit *limit, unsigned which, struct limit_effects *effects)
{
    ASSERT_HELD(limit->lock);
    struct extras *refill_waiter = NULL;
    for (struct extras *first; (first = first_waiter(limit)) && limit->granted < MOST_GRANTS &&
                               has_place(limit, limit->granted);) {
        if (!has_token(limit, limit->granted)) {
            refill_waiter = limit->granted < burst_of(limit) ? first : NULL;
            break;
        }
        list_remove(&first->waiting_link);
        first->permit.grants |= (uint8_t)(1U << which);
        limit->granted++;
        poke(first, effects);
    }
    if (refill_waiter && refill_waiter != limit->refill_waiter)
        poke(refill_waiter, effects);
    limit->refill_waiter = refill_waiter;
}

static void apply_settings(const struct limits *limits, struct limit *limit, lnw_limit settings)
{
    refill(limits, limit);
    bool had_rate = has_rate(limit);
    limit->settings = settings;
    limit->tokens = had_rate ? MIN_OF(limit->tokens, burst_of(limit)) : burst_of(limit);
    limit->refilled_at = timers_now(limits->timers);
    limit->short_at = INT64_MIN;
    limit->refill_waiter = NULL;
}

struct limit_effects limit_set(struct limits *limits, struct limit *limit, lnw_limit settings)
{
    struct limit_effects effects = {false, false};
    lock_acquire(limit->lock);
    apply_settings(limits, limit, settings);
    serve_waiters(limit, OF_GROUP, &effects);
    lock_release(limit->lock);
    return effects;
}

/* The tasks' limits. An entry lasts while it differs from a new one. */

void limits_init(struct limits *limits, struct timers *timers, lnw_ns slack)
{
    limits->timers = timers;
    limits->slack = slack;
    for (int i = 0; i < TASK_LIMIT_SHARDS; i++) {
        limits->shards[i].lock.rank = RANK_TASK_LIMIT;
        list_init(&limits->shards[i].by_age);
    }
}

void limits_resize(struct limits *limits)
{
    for (int i = 0; i < TASK_LIMIT_SHARDS; i++) {
        struct task_limit_shard *shard = &limits->shards[i];
        lock_acquire(&shard->lock);
        if (shard->by_task.resize_due)
            keymap_resize_relocking(&shard->by_task, &shard->lock);
        lock_release(&shard->lock);
    }
}

void limits_destroy(struct limits *limits)
{
    for (int i = 0; i < TASK_LIMIT_SHARDS; i++)
        keymap_destroy(&limits->shards[i].by_task);
}

static void forget_oldest_if_unused(struct limits *limits, struct task_limit_shard *shard,
                                    struct free_list *nodes)
{
    if (list_is_empty(&shard->by_age))
        return;
    struct task_limit *entry = CONTAINER_OF(shard->by_age.next, struct task_limit, age);
    struct limit *limit = &entry->limit;
    list_remove(&entry->age);
    refill(limits, limit);
    if (limit->running + limit->granted > 0 || first_waiter(limit) ||
        !has_token(limit, (unsigned)burst_of(limit) - 1)) {
        list_append(&shard->by_age, &entry->age);
        return;
    }
    keymap_remove(&shard->by_task, &entry->node);
    if (entry != &shard->spare)
        free_list_put(nodes, entry);
}

static struct task_limit *add_task(struct limits *limits, struct task_limit_shard *shard,
                                   const lnw_task *task, struct free_list *nodes)
{
    /* Two for each that is added, so that tasks which come and go leave nothing behind. */
    forget_oldest_if_unused(limits, shard, nodes);
    forget_oldest_if_unused(limits, shard, nodes);
    struct task_limit *entry = nodes->count > 1 ? free_list_get(nodes) : &shard->spare;
    if (entry == &shard->spare && list_is_linked(&entry->age))
        return NULL;
    entry->limit = (struct limit){0};
    limit_init(&entry->limit, &shard->lock);
    keymap_add(&shard->by_task, &entry->node, (uintptr_t)task);
    list_append(&shard->by_age, &entry->age);
    return entry;
}

/* Returns the task's limit, locked. NULL if out of memory. */
static struct limit *lock_task_limit(struct permit_request *request, const lnw_task *task,
                                     struct free_list *nodes)
{
    struct limits *limits = request->limits;
    struct task_limit_shard *shard =
        &limits->shards[hash_scale(hash_of((uintptr_t)task), TASK_LIMIT_SHARDS)];
    lock_acquire(&shard->lock);
    struct task_limit *entry = (struct task_limit *)keymap_find(&shard->by_task, (uintptr_t)task);
    if (!entry)
        entry = add_task(limits, shard, task, nodes);
    request->effects.resize_due |= shard->by_task.resize_due;
    if (!entry) {
        lock_release(&shard->lock);
        return NULL;
    }
    /* The address may have passed to another task. */
    const lnw_limit *known = &entry->limit.settings;
    if (known->running != task->limit.running || known->per_second != task->limit.per_second ||
        known->burst != task->limit.burst)
        apply_settings(limits, &entry->limit, task->limit);
    return &entry->limit;
}

/* A job's two limits, either of which may be NULL. */

static void unlock_limits(struct permit_request *request, struct limit *const limits[])
{
    for (unsigned which = LIMITS_PER_JOB; which-- > 0;) {
        if (limits[which]) {
            serve_waiters(limits[which], which, &request->effects);
            lock_release(limits[which]->lock);
        }
    }
}

static void lock_limits(struct permit_request *request, struct limit *limits[])
{
    struct extras *extras = request->extras;
    limits[OF_GROUP] = request->group;
    limits[OF_TASK] = extras->permit.uses_task_limit ? extras->task_limit : NULL;
    for (unsigned which = 0; which < LIMITS_PER_JOB; which++) {
        if (limits[which]) {
            lock_acquire(limits[which]->lock);
            refill(request->limits, limits[which]);
        }
    }
}

static bool has_grant(const struct extras *extras, unsigned which)
{
    return extras->permit.grants >> which & 1;
}

static void give_back_grant(struct extras *extras, struct limit *const limits[], unsigned which)
{
    if (limits[which] && has_grant(extras, which))
        limits[which]->granted--;
    extras->permit.grants &= (uint8_t) ~(1U << which);
}

/* A grant is checked again, since the limit may have been lowered. */
static bool allows(const struct limit *limit, bool is_granted)
{
    unsigned promised = is_granted ? 0 : limit->granted;
    return (is_granted || !first_waiter(limit)) && has_place(limit, promised) &&
           has_token(limit, promised);
}

static void join_line(struct permit_request *request, struct limit *const limits[], unsigned which)
{
    struct extras *extras = request->extras;
    struct permit *permit = &extras->permit;
    if (which == OF_GROUP || permit->refusals < MOST_REFUSALS)
        give_back_grant(extras, limits, OF_GROUP);
    give_back_grant(extras, limits, OF_TASK);
    if (!permit->is_sought)
        extras->waiting_since =
            atomic_fetch_add_explicit(&request->limits->waits, 1, memory_order_relaxed);
    list_append(permit->is_sought ? &limits[which]->returning : &limits[which]->waiting,
                &extras->waiting_link);
    if (permit->refusals < MOST_REFUSALS)
        permit->refusals++;
    permit->is_sought = true;
    permit->uses_task_limit = which == OF_TASK;
}

static void start(struct extras *extras, struct limit *const limits[])
{
    for (unsigned which = 0; which < LIMITS_PER_JOB; which++) {
        if (limits[which]) {
            give_back_grant(extras, limits, which);
            limits[which]->running++;
            limits[which]->tokens -= has_rate(limits[which]);
        }
    }
    extras->permit = (struct permit){.is_held = true, .uses_task_limit = limits[OF_TASK] != NULL};
}

enum permit_answer permit_take(struct permit_request *request, const lnw_task *task,
                               struct free_list *nodes)
{
    struct extras *extras = request->extras;
    struct limit *limits[] = {request->group, NULL};
    if (request->group)
        lock_acquire(request->group->lock);
    if (limit_is_set(&task->limit)) {
        limits[OF_TASK] = extras->task_limit = lock_task_limit(request, task, nodes);
        if (!limits[OF_TASK]) {
            unlock_limits(request, limits);
            return PERMIT_NO_MEMORY;
        }
    }
    unsigned refuser = NO_LIMIT;
    for (unsigned which = LIMITS_PER_JOB; which-- > 0;) {
        if (!limits[which])
            continue;
        refill(request->limits, limits[which]);
        if (!allows(limits[which], has_grant(extras, which)))
            refuser = which;
    }
    if (refuser == NO_LIMIT)
        start(extras, limits);
    else if (extras->is_watched)
        join_line(request, limits, refuser);
    unlock_limits(request, limits);
    return refuser == NO_LIMIT ? PERMIT_TAKEN : PERMIT_REFUSED;
}

static lnw_ns next_token_at(const struct limit *limit)
{
    double missing = limit->granted + 1 - TOKEN_TOLERANCE / 2 - limit->tokens;
    double wait = missing / limit->settings.per_second * 1e9;
    lnw_ns whole = (lnw_ns)MIN_OF(wait, (double)LNW_NEVER / 2);
    return time_add(limit->refilled_at, whole + ((double)whole < wait));
}

lnw_ns permit_poll(struct permit_request *request)
{
    struct extras *extras = request->extras;
    struct limit *limits[LIMITS_PER_JOB];
    unsigned which = extras->permit.uses_task_limit ? OF_TASK : OF_GROUP;
    lock_limits(request, limits);
    serve_waiters(limits[which], which, &request->effects);
    lnw_ns when = limits[which]->refill_waiter == extras ? next_token_at(limits[which]) : LNW_NEVER;
    bool is_granted = has_grant(extras, which);
    unlock_limits(request, limits);
    return is_granted ? 0 : when;
}

void permit_withdraw(struct permit_request *request)
{
    struct limit *limits[LIMITS_PER_JOB];
    lock_limits(request, limits);
    list_remove(&request->extras->waiting_link);
    for (unsigned which = 0; which < LIMITS_PER_JOB; which++)
        give_back_grant(request->extras, limits, which);
    request->extras->permit = (struct permit){0};
    unlock_limits(request, limits);
}

void permit_return(struct permit_request *request)
{
    struct limit *limits[LIMITS_PER_JOB];
    lock_limits(request, limits);
    for (unsigned which = 0; which < LIMITS_PER_JOB; which++)
        if (limits[which])
            limits[which]->running--;
    request->extras->permit = (struct permit){0};
    unlock_limits(request, limits);
}
