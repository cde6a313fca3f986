/* Groups: an observer of jobs that keeps their outcomes for whoever waits. */
#include <string.h>

#include <lanewheel/group.h>

#include "os/memory.h"
#include "sched/scheduler.h"

struct member {
    void *arg;
    lnw_end end;       /* until then, its key in the executor */
    size_t nth_to_end; /* not about this member: which one was the nth to end, n being this index */
    bool has_ended, unordered;
};

struct lnw_group {
    struct observer observer;
    lnw_sched *sched;
    unsigned fork_generation;
    struct event progress;

    struct lock lock; /* guards the rest */
    struct member *members;
    size_t capacity, count, ended, reported;
    size_t first_live; /* all before it have ended */
    unsigned waiting_for_any;
    bool abandoned;                 /* its last member frees it */
    struct member first_members[2]; /* so that a future costs one allocation */
};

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
    memcpy(members, group->members, group->capacity * sizeof *members);
    free_members(group);
    group->members = members;
    group->capacity *= 2;
    return true;
}

static bool enrol(struct observer *observer, lnw_key key, bool unordered, size_t *index)
{
    lnw_group *group = (lnw_group *)observer;
    lock_acquire(&group->lock);
    bool has_room = group->count < group->capacity || grow(group);
    if (has_room) {
        *index = group->count++;
        group->members[*index].end.key = key;
        group->members[*index].unordered = unordered;
    }
    lock_release(&group->lock);
    return has_room;
}

static void unlock_or_free(lnw_group *group)
{
    if (!group->abandoned || group->ended < group->count) {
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
    if (group->ended == group->count || group->waiting_for_any > 0)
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
    bool all = group->ended == group->count;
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
    bool is_over = wait->has_outcome || group->reported == group->count;
    lock_release(&group->lock);
    return is_over;
}

/* Copies the first live member from `*index` on. False if there is none. */
static bool next_live_member(lnw_group *group, size_t *index, struct member *out)
{
    lock_acquire(&group->lock);
    while (group->first_live < group->count && group->members[group->first_live].has_ended)
        group->first_live++;
    *index = MAX_OF(*index, group->first_live);
    while (*index < group->count && group->members[*index].has_ended)
        ++*index;
    bool found = *index < group->count;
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

static void count_waiter(lnw_group *group, int change)
{
    lock_acquire(&group->lock);
    group->waiting_for_any += (unsigned)change;
    lock_release(&group->lock);
}

lnw_status lnw_group_wait_all(lnw_group *group, lnw_ns timeout)
{
    lnw_sched *sched = group ? group->sched : NULL;
    lnw_status status = sched_begin_wait(sched, timeout);
    if (!group || status != LNW_OK)
        return status;
    struct group_wait wait = {.group = group};
    status = sched_await(
        sched, &(struct goal){all_have_ended, wait_needs_time, &wait, &group->progress}, timeout);
    sched_end_wait(sched);
    return status;
}

lnw_status lnw_group_wait_any(lnw_group *group, lnw_ns timeout, lnw_outcome *out)
{
    lnw_sched *sched = group ? group->sched : NULL;
    lnw_status status = sched_begin_wait(sched, timeout);
    if (!group || status != LNW_OK)
        return status;
    struct group_wait wait = {.group = group};
    count_waiter(group, 1);
    status = sched_await(
        sched, &(struct goal){take_outcome, wait_needs_time, &wait, &group->progress}, timeout);
    count_waiter(group, -1);
    sched_end_wait(sched);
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
    if (index < group->count)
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
