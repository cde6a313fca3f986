/* Groups: an observer of jobs that keeps their outcomes for whoever waits. */
#include <string.h>

#include <lanewheel/group.h>

#include "os/memory.h"
#include "sched/scheduler.h"

struct member {
    void *arg;
    lnw_end end;       /* until then, in virtual time, its key in the executor */
    size_t nth_to_end; /* not about this member: which one was the nth to end, n being this index */
    bool has_ended, unordered;
};

struct lnw_group {
    struct observer observer;
    lnw_sched *sched;
    unsigned fork_generation;
    struct event progress;

    /* Submitters, apart from the workers who end members. */
    alignas(CACHE_LINE) struct lock door; /* taken before `lock` */
    size_t capacity;
    _Atomic(size_t) count;

    alignas(CACHE_LINE) struct lock lock; /* guards the rest */
    struct member *members;               /* moved under both */
    size_t ended, reported;
    size_t first_live; /* all before it have ended */
    unsigned waiting_for_any, waiting_for_all;
    bool abandoned;                 /* its last member frees it */
    struct member first_members[2]; /* so that a future costs one allocation */
};

static size_t count_of(lnw_group *group)
{
    /* Acquire: pairs with enrol(). */
    return atomic_load_explicit(&group->count, memory_order_acquire);
}

static void free_members(lnw_group *group)
{
    if (group->members != group->first_members)
        memory_free(group->members, group->capacity * sizeof *group->members);
}

static bool grow(lnw_group *group)
{
    struct member *members = memory_alloc(2 * group->capacity * sizeof *members);
    if (!members)
        return false;
    lock_acquire(&group->lock);
    memcpy(members, group->members, group->capacity * sizeof *members);
    free_members(group);
    group->members = members;
    lock_release(&group->lock);
    group->capacity *= 2;
    return true;
}

static bool enrol(struct observer *observer, lnw_key key, bool unordered, size_t *index)
{
    lnw_group *group = (lnw_group *)observer;
    lock_acquire(&group->door);
    *index = count_of(group);
    bool has_room = *index < group->capacity || grow(group);
    if (has_room && group->sched->exec.virtual_time) {
        group->members[*index].end.key = key;
        group->members[*index].unordered = unordered;
    }
    /* Release: publishes the member to count_of(). */
    atomic_store_explicit(&group->count, *index + has_room, memory_order_release);
    lock_release(&group->door);
    return has_room;
}

static void unlock_or_free(lnw_group *group)
{
    if (!group->abandoned || group->ended < count_of(group)) {
        lock_release(&group->lock);
        return;
    }
    free_members(group);
    memory_free(group, sizeof *group);
}

static void finish(struct observer *observer, size_t index, const lnw_end *end, void *arg)
{
    lnw_group *group = (lnw_group *)observer;
    lock_acquire(&group->lock);
    group->members[index].arg = arg;
    group->members[index].end = *end;
    group->members[index].has_ended = true;
    group->members[group->ended++].nth_to_end = index;
    if (group->waiting_for_any > 0 ||
        (group->waiting_for_all > 0 && group->ended == count_of(group)))
        event_signal(&group->progress);
    unlock_or_free(group);
}

struct observer *group_observer(lnw_group *group, const lnw_sched *sched)
{
    return group->sched == sched ? &group->observer : NULL;
}

lnw_status lnw_group_create(lnw_sched *sched, lnw_group **out)
{
    if (!out)
        return LNW_EINVAL;
    *out = NULL;
    lnw_status status = sched_check(sched);
    if (status != LNW_OK)
        return status;
    lnw_group *group = memory_alloc(sizeof *group);
    if (!group)
        return LNW_ENOMEM;
    group->observer = (struct observer){enrol, finish};
    group->sched = sched;
    group->fork_generation = fork_generation;
    group->members = group->first_members;
    group->capacity = sizeof group->first_members / sizeof *group->first_members;
    *out = group;
    return LNW_OK;
}

static lnw_outcome outcome_of(const lnw_group *group, size_t index)
{
    return (lnw_outcome){index, group->members[index].arg, group->members[index].end};
}

struct group_wait {
    lnw_group *group;
    bool has_outcome;
    lnw_outcome outcome;
};

static bool all_have_ended(void *context)
{
    lnw_group *group = ((struct group_wait *)context)->group;
    lock_acquire(&group->lock);
    bool all = group->ended == count_of(group);
    lock_release(&group->lock);
    return all;
}

/* Takes the next outcome to report, if it has none yet. Also true if none will come. */
static bool take_outcome(void *context)
{
    struct group_wait *wait = context;
    lnw_group *group = wait->group;
    lock_acquire(&group->lock);
    if (!wait->has_outcome && group->reported < group->ended) {
        wait->outcome = outcome_of(group, group->members[group->reported++].nth_to_end);
        wait->has_outcome = true;
    }
    bool is_over = wait->has_outcome || group->reported == count_of(group);
    lock_release(&group->lock);
    return is_over;
}

/* Copies the first live member from `*index` on. False if there is none. */
static bool next_live_member(lnw_group *group, size_t *index, struct member *out)
{
    lock_acquire(&group->lock);
    size_t count = count_of(group);
    while (group->first_live < count && group->members[group->first_live].has_ended)
        group->first_live++;
    *index = MAX_OF(*index, group->first_live);
    while (*index < count && group->members[*index].has_ended)
        ++*index;
    bool found = *index < count;
    if (found)
        *out = group->members[*index];
    lock_release(&group->lock);
    return found;
}

/* Whether a member waits to retry, or stands behind a job that does. */
static bool wait_needs_time(void *context)
{
    lnw_group *group = ((struct group_wait *)context)->group;
    struct member member;
    for (size_t index = 0; next_live_member(group, &index, &member); index++)
        if (exec_key_retries(&group->sched->exec, member.end.key, member.unordered))
            return true;
    return false;
}

static void count_waiter(lnw_group *group, bool for_any, int change)
{
    lock_acquire(&group->lock);
    *(for_any ? &group->waiting_for_any : &group->waiting_for_all) += (unsigned)change;
    lock_release(&group->lock);
}

static lnw_status await(struct group_wait *wait, bool for_any, lnw_ns timeout)
{
    lnw_group *group = wait->group;
    lnw_sched *sched = group ? group->sched : NULL;
    lnw_status status = sched_begin_wait(sched, timeout);
    if (!group || status != LNW_OK)
        return status;
    struct goal goal = {for_any ? take_outcome : all_have_ended, wait_needs_time, wait,
                        &group->progress};
    count_waiter(group, for_any, 1);
    status = sched_await(sched, &goal, timeout);
    count_waiter(group, for_any, -1);
    sched_end_wait(sched);
    return status;
}

lnw_status lnw_group_wait_all(lnw_group *group, lnw_ns timeout)
{
    return await(&(struct group_wait){.group = group}, false, timeout);
}

lnw_status lnw_group_wait_any(lnw_group *group, lnw_ns timeout, lnw_outcome *out)
{
    struct group_wait wait = {.group = group};
    lnw_status status = await(&wait, true, timeout);
    if (wait.has_outcome && out)
        *out = wait.outcome;
    return status == LNW_OK && !wait.has_outcome ? LNW_ESTALE : status;
}

lnw_status lnw_group_outcome(lnw_group *group, size_t index, lnw_outcome *out)
{
    if (!group || !out)
        return LNW_EINVAL;
    if (group->fork_generation != fork_generation)
        return LNW_EFORKED;
    lock_acquire(&group->lock);
    lnw_status status = LNW_EINVAL;
    if (index < count_of(group))
        status = group->members[index].has_ended ? LNW_OK : LNW_RUNNING;
    if (status == LNW_OK)
        *out = outcome_of(group, index);
    lock_release(&group->lock);
    return status;
}

void lnw_group_destroy(lnw_group *group)
{
    if (!group || group->fork_generation != fork_generation)
        return;
    lock_acquire(&group->lock);
    group->abandoned = true;
    unlock_or_free(group);
}
