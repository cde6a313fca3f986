/* Joining a group, ending in it, and its own life. */
#include "exec/group.h"

#include "os/fork.h"
#include "os/memory.h"

enum { POKES_PER_HOLD = 64 };

static size_t count_of(lnw_group *group)
{
    /* Acquire: sees the chunks, as released in group_join(). */
    return atomic_load_explicit(&group->count, memory_order_acquire);
}

static size_t chunk_length(unsigned chunk)
{
    return (size_t)2 << chunk;
}

/* The index of a chunk's first outcome. */
static size_t chunk_start(unsigned chunk)
{
    return chunk_length(chunk) - 2;
}

static struct outcome *outcome_at(const lnw_group *group, size_t index)
{
    unsigned chunk = 62 - (unsigned)__builtin_clzll(index + 2);
    return &group->chunks[chunk][index - chunk_start(chunk)];
}

lnw_group *group_create(lnw_sched *sched)
{
    lnw_group *group = memory_alloc(sizeof *group);
    if (!group)
        return NULL;
    group->sched = sched;
    group->fork_generation = fork_generation;
    atomic_init(&group->references, 1);
    group->join_lock.rank = RANK_GROUP_JOIN;
    group->lock.rank = RANK_GROUP;
    group->limit_lock.rank = RANK_GROUP_LIMIT;
    group->keeps_outcomes = true;
    group->chunks[group->chunk_count++] = group->first_chunk;
    list_init(&group->watched);
    limit_init(&group->limit, &group->limit_lock);
    return group;
}

void group_retain(lnw_group *group)
{
    atomic_fetch_add_explicit(&group->references, 1, memory_order_relaxed);
}

void group_release(lnw_group *group)
{
    /* Acq_rel: every other use comes before the free. */
    if (atomic_fetch_sub_explicit(&group->references, 1, memory_order_acq_rel) > 1)
        return;
    for (unsigned chunk = 1; chunk < group->chunk_count; chunk++)
        memory_free(group->chunks[chunk], chunk_length(chunk) * sizeof(struct outcome));
    memory_free(group, sizeof *group);
}

void group_abandon(lnw_group *group)
{
    lock_acquire(&group->lock);
    group->is_abandoned = true;
    bool has_ended = group->ended == count_of(group);
    lock_release(&group->lock);
    if (has_ended)
        group_release(group);
}

bool group_discard_outcomes(lnw_group *group)
{
    lock_acquire(&group->join_lock);
    lock_acquire(&group->lock);
    bool is_empty = count_of(group) == 0;
    group->keeps_outcomes &= !is_empty;
    lock_release(&group->lock);
    lock_release(&group->join_lock);
    return is_empty;
}

bool group_join(lnw_group *group, struct extras *member)
{
    lock_acquire(&group->join_lock);
    member->group_index = count_of(group);
    bool fits = !group->keeps_outcomes || member->group_index < chunk_start(group->chunk_count);
    /* Release: pairs with count_of(). */
    atomic_store_explicit(&group->count, member->group_index + fits, memory_order_release);
    lock_release(&group->join_lock);
    return fits;
}

bool group_grow(lnw_group *group)
{
    lock_acquire(&group->join_lock);
    unsigned chunk = group->chunk_count;
    bool is_full = count_of(group) >= chunk_start(chunk);
    lock_release(&group->join_lock);
    if (!is_full)
        return true;
    size_t bytes = chunk_length(chunk) * sizeof(struct outcome);
    struct outcome *outcomes = chunk < GROUP_CHUNKS ? memory_alloc(bytes) : NULL;
    if (!outcomes)
        return false;
    lock_acquire(&group->join_lock);
    bool is_first = group->chunk_count == chunk;
    if (is_first)
        group->chunks[group->chunk_count++] = outcomes;
    lock_release(&group->join_lock);
    if (!is_first)
        memory_free(outcomes, bytes);
    return true;
}

void group_watch(lnw_group *group, struct extras *member)
{
    lock_acquire(&group->lock);
    list_append(&group->watched, &member->group_link);
    lock_release(&group->lock);
}

void group_unwatch(lnw_group *group, struct extras *member)
{
    lock_acquire(&group->lock);
    list_remove(&member->group_link);
    lock_release(&group->lock);
}

bool group_finish(struct member member, const lnw_end *end, void *arg)
{
    lnw_group *group = member.group;
    lock_acquire(&group->lock);
    if (group->keeps_outcomes) {
        struct outcome *outcome = outcome_at(group, member.index);
        *outcome = (struct outcome){arg,           end->key,          outcome->nth_to_end,
                                    end->attempts, (uint8_t)end->why, true};
        outcome_at(group, group->ended)->nth_to_end = member.index;
    }
    group->ended++;
    bool is_last =
        (group->is_abandoned || group->waiting_for_all > 0) && group->ended == count_of(group);
    bool announces = is_last || group->waiting_for_any > 0;
    /* The last member of an abandoned group gives up the reference that the owner shared. */
    if (announces && !(is_last && group->is_abandoned))
        group_retain(group);
    lock_release(&group->lock);
    return announces;
}

void group_announce(lnw_group *group)
{
    event_signal(&group->progress);
    group_release(group);
}

void group_cancel(lnw_group *group)
{
    struct list members;
    list_init(&members);
    lock_acquire(&group->lock);
    atomic_store_explicit(&group->cancelled, count_of(group), memory_order_relaxed);
    list_splice(&members, &group->watched);
    for (unsigned poked = 1; !list_is_empty(&members); poked++) {
        struct extras *member = CONTAINER_OF(members.next, struct extras, group_link);
        list_remove(&member->group_link);
        extras_abort(member, LNW_END_CANCELLED);
        if (poked % POKES_PER_HOLD == 0) {
            lock_release(&group->lock);
            lock_acquire(&group->lock);
        }
    }
    lock_release(&group->lock);
}

bool group_keeps_outcomes(lnw_group *group)
{
    lock_acquire(&group->lock);
    bool keeps = group->keeps_outcomes;
    lock_release(&group->lock);
    return keeps;
}

void group_count_waiter(lnw_group *group, bool for_any, int change)
{
    lock_acquire(&group->lock);
    *(for_any ? &group->waiting_for_any : &group->waiting_for_all) += (unsigned)change;
    lock_release(&group->lock);
}

bool group_has_ended(lnw_group *group)
{
    lock_acquire(&group->lock);
    bool has_ended = group->ended == count_of(group);
    lock_release(&group->lock);
    return has_ended;
}

static lnw_outcome read_outcome(const lnw_group *group, size_t index)
{
    const struct outcome *outcome = outcome_at(group, index);
    return (lnw_outcome){index,
                         outcome->arg,
                         {outcome->key, (lnw_why)outcome->why, outcome->attempts, group->sched}};
}

lnw_status group_take_outcome(lnw_group *group, lnw_outcome *out)
{
    lock_acquire(&group->lock);
    lnw_status status = group->reported == count_of(group) ? LNW_ESTALE : LNW_RUNNING;
    if (group->keeps_outcomes && group->reported < group->ended) {
        *out = read_outcome(group, outcome_at(group, group->reported++)->nth_to_end);
        status = LNW_OK;
    }
    lock_release(&group->lock);
    return status;
}

lnw_status group_outcome(lnw_group *group, size_t index, lnw_outcome *out)
{
    lock_acquire(&group->lock);
    lnw_status status = LNW_EINVAL;
    if (group->keeps_outcomes && index < count_of(group))
        status = outcome_at(group, index)->has_ended ? LNW_OK : LNW_RUNNING;
    if (status == LNW_OK)
        *out = read_outcome(group, index);
    lock_release(&group->lock);
    return status;
}
