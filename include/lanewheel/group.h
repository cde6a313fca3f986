/** @file
 *  Groups: jobs that can be waited for, limited and cancelled together.
 *  A group of one is a future.
 */
#ifndef LANEWHEEL_GROUP_H
#define LANEWHEEL_GROUP_H

#include <lanewheel/task.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A set of jobs and their outcomes. A job joins through lnw_job.group. Members are numbered from 0
 *  in the order accepted. Any thread may use a group. */
typedef struct lnw_group lnw_group;

/** How one member ended. */
typedef struct {
    size_t index; /**< Its number in the group. */
    void *arg;    /**< Its argument, which its release may have freed. */
    lnw_end end;  /**< What its release was told. */
} lnw_outcome;

/** Makes an empty group for jobs of `sched`. */
LNW_API lnw_status lnw_group_create(lnw_sched *sched, lnw_group **out);

/** Has a group keep no outcomes, so that it can live as long as a tenant in constant memory.
 *  lnw_group_wait_any() and lnw_group_outcome() then answer ::LNW_EINVAL, as this does if the group
 *  has had a member. */
LNW_API lnw_status lnw_group_discard_outcomes(lnw_group *group);

/** Limits the members' attempts, at any time; a zeroed limit lifts it. A job whose task has a limit
 *  too needs both. Tokens that the bucket has are kept, up to the new burst. */
LNW_API lnw_status lnw_group_limit(lnw_group *group, lnw_limit limit);

/** Cancels the members that the group has now, as lnw_cancel_jobs() would. Their keys' other jobs,
 *  and later members, are not touched. Never waits, and needs no memory. */
LNW_API lnw_status lnw_group_cancel(lnw_group *group);

/** Waits, as lnw_flush() does, until every member has ended and its release has returned. */
LNW_API lnw_status lnw_group_wait_all(lnw_group *group, lnw_ns timeout);

/** Waits for a member's end. Each is reported once, in the order they ended. `out` may be NULL.
 *  @return ::LNW_ESTALE once all have been reported, else as lnw_flush(). */
LNW_API lnw_status lnw_group_wait_any(lnw_group *group, lnw_ns timeout, lnw_outcome *out);

/** Reads one member's outcome without waiting.
 *  @return ::LNW_OK, ::LNW_RUNNING if it has not ended, or ::LNW_EINVAL if there is no such member.
 */
LNW_API lnw_status lnw_group_outcome(lnw_group *group, size_t index, lnw_outcome *out);

/** Gives the group up, without waiting: its members run on. It may outlive its scheduler, but then
 *  only lnw_group_outcome() and this may be called. NULL is ignored. */
LNW_API void lnw_group_destroy(lnw_group *group);

#ifdef __cplusplus
}
#endif

#endif
