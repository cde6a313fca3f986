/* The calls of <lanewheel/group.h>. */
#include "exec/group.h"

#include "sched/drive.h"

static lnw_status group_check(const lnw_group *group)
{
    if (!group)
        return LNW_EINVAL;
    return group->fork_generation == fork_generation ? LNW_OK : LNW_EFORKED;
}

lnw_status lnw_group_create(lnw_sched *sched, lnw_group **out)
{
    if (!out)
        return LNW_EINVAL;
    *out = NULL;
    lnw_status status = sched_check(sched);
    if (status != LNW_OK)
        return status;
    *out = group_create(sched);
    return *out ? LNW_OK : LNW_ENOMEM;
}

lnw_status lnw_group_discard_outcomes(lnw_group *group)
{
    lnw_status status = group_check(group);
    return status == LNW_OK && !group_discard_outcomes(group) ? LNW_EINVAL : status;
}

lnw_status lnw_group_limit(lnw_group *group, lnw_limit limit)
{
    lnw_status status = limit_is_valid(&limit) ? group_check(group) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    lnw_sched *sched = group->sched;
    struct shared *shared = &sched->exec.shared;
    in_flight_enter(&sched->in_flight);
    group_retain(group);
    apply_limit_effects(shared, limit_set(&shared->limits, &group->limit, limit));
    group_release(group);
    in_flight_leave(&sched->in_flight);
    return LNW_OK;
}

lnw_status lnw_group_cancel(lnw_group *group)
{
    lnw_status status = group_check(group);
    if (status != LNW_OK)
        return status;
    lnw_sched *sched = group->sched;
    in_flight_enter(&sched->in_flight);
    group_retain(group);
    group_cancel(group);
    group_release(group);
    wake_worker_pools(&sched->exec.shared);
    event_signal(&sched->exec.shared.interrupts);
    in_flight_leave(&sched->in_flight);
    return LNW_OK;
}

struct group_wait {
    lnw_group *group;
    lnw_status status; /* of group_take_outcome() */
    lnw_outcome outcome;
};

static bool all_have_ended(void *context)
{
    return group_has_ended(((struct group_wait *)context)->group);
}

static bool take_outcome(void *context)
{
    struct group_wait *wait = context;
    if (wait->status == LNW_RUNNING)
        wait->status = group_take_outcome(wait->group, &wait->outcome);
    return wait->status != LNW_RUNNING;
}

static bool is_member(const struct job *job, void *group)
{
    return job->record.extras && job->record.extras->group == group;
}

static bool wait_needs_time(void *context)
{
    lnw_group *group = ((struct group_wait *)context)->group;
    return exec_waits_for_time(&group->sched->exec, is_member, group);
}

static lnw_status await(struct group_wait *wait, bool for_any, lnw_ns timeout)
{
    lnw_group *group = wait->group;
    lnw_sched *sched = group ? group->sched : NULL;
    lnw_status status = sched_begin_wait(sched, timeout);
    if (!group || status != LNW_OK)
        return status;
    struct goal goal = {for_any ? take_outcome : all_have_ended, wait, &group->progress,
                        wait_needs_time, NULL};
    group_count_waiter(group, for_any, 1);
    status =
        for_any && !group_keeps_outcomes(group) ? LNW_EINVAL : sched_await(sched, &goal, timeout);
    if (status != LNW_EFORKED)
        group_count_waiter(group, for_any, -1);
    sched_end_wait(sched);
    return status;
}

lnw_status lnw_group_wait_all(lnw_group *group, lnw_ns timeout)
{
    return await(&(struct group_wait){.group = group}, false, timeout);
}

lnw_status lnw_group_wait_any(lnw_group *group, lnw_ns timeout, lnw_outcome *out)
{
    struct group_wait wait = {.group = group, .status = LNW_RUNNING};
    lnw_status status = await(&wait, true, timeout);
    if (wait.status == LNW_OK && out)
        *out = wait.outcome;
    return status == LNW_OK ? wait.status : status;
}

lnw_status lnw_group_outcome(lnw_group *group, size_t index, lnw_outcome *out)
{
    lnw_status status = out ? group_check(group) : LNW_EINVAL;
    return status == LNW_OK ? group_outcome(group, index, out) : status;
}

void lnw_group_destroy(lnw_group *group)
{
    if (group_check(group) == LNW_OK)
        group_abandon(group);
}
