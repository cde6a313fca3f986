/* The policy of maintenance: lifetimes, idle time, spares, demand, and which resources to check. */
#include "resource/plan.h"

#include "os/clock.h"
#include "resource/hooks.h"

enum {
    CHECKS_PER_UPDATE = 4, /* more idle resources than this take turns */
    MOST_TURNS = 8         /* each is checked at least once in this many updates */
};

void plan_init(struct plan *plan, const lnw_respool_config *config, struct slots *slots,
               struct demand *demand, struct hints *hints)
{
    plan->config = config;
    plan->slots = slots;
    plan->demand = demand;
    plan->hints = hints;
    mutex_init(&plan->lock, RANK_RESPOOL_PLAN);
}

static lnw_ns latest_time(struct plan *plan)
{
    return atomic_load_explicit(&plan->time, memory_order_relaxed);
}

static bool is_paused(struct plan *plan)
{
    ASSERT_HELD(&plan->lock);
    return latest_time(plan) < plan->paused_until;
}

static size_t count_demanded(struct plan *plan, size_t max)
{
    double exact = (double)demand_peak(plan->demand) * plan->config->demand_factor;
    exact = MIN_OF(exact, (double)max);
    size_t whole = (size_t)exact;
    return whole + ((double)whole < exact);
}

/* How many idle resources there are beyond the spares and the demand. Negative: too few. */
static ptrdiff_t count_surplus(struct plan *plan, const lnw_respool_stats *stats)
{
    ptrdiff_t beyond_spares = (ptrdiff_t)stats->idle - (ptrdiff_t)stats->min_idle;
    ptrdiff_t beyond_demand =
        (ptrdiff_t)(stats->created - stats->destroyed - count_demanded(plan, stats->max));
    return MIN_OF(beyond_spares, beyond_demand);
}

static size_t count_shortfall(struct plan *plan, const lnw_respool_stats *stats)
{
    ASSERT_HELD(&plan->lock);
    ptrdiff_t missing = -count_surplus(plan, stats) - (ptrdiff_t)plan->preparing;
    ptrdiff_t room = (ptrdiff_t)stats->max - (ptrdiff_t)(stats->created - stats->destroyed);
    missing = MIN_OF(missing, room);
    return (size_t)MAX_OF(missing, 0);
}

/* A power of two, so that each slot's turn still comes when the number changes. */
static uint32_t count_turns(size_t idle)
{
    uint32_t turns = 1;
    while (turns < MOST_TURNS && idle > (size_t)turns * CHECKS_PER_UPDATE)
        turns *= 2;
    return turns;
}

static void assign(struct plan *plan, struct slot *slot, enum action action)
{
    ASSERT_HELD(&plan->lock);
    if (slot->planned != ACTION_NONE)
        plan->pending[slot->planned]--;
    if (action != ACTION_NONE)
        plan->pending[action]++;
    slot->planned = action;
}

static bool is_due_for_check(struct plan *plan, struct slot *slot, lnw_ns idle_for, uint32_t turns)
{
    if (!hooks_can_fail(plan->config))
        return false;
    bool has_turn = slot->planned == ACTION_CHECK || (slot->index + plan->updates) % turns == 0;
    bool was_just_used = idle_for == 0;
    return plan->suspect || (has_turn && !was_just_used);
}

static enum action decide(struct plan *plan, struct slot *slot, ptrdiff_t surplus, uint32_t turns)
{
    ASSERT_HELD(&plan->lock);
    const lnw_respool_config *config = plan->config;
    uint64_t phase = phase_of(slot_word(slot));
    if (state_of(phase) != SLOT_IDLE)
        return ACTION_NONE;
    lnw_ns idle_for = slot_observe(slot, &slot->idle, phase, lnw_now(config->sched));
    if (plan_has_expired(plan, slot))
        return surplus > 0 ? ACTION_EVICT : ACTION_RENEW;
    bool timed_out = config->idle_timeout > 0 && idle_for >= config->idle_timeout;
    if (surplus > 0 && (timed_out || config->demand_factor > 0))
        return ACTION_EVICT;
    return is_due_for_check(plan, slot, idle_for, turns) ? ACTION_CHECK : ACTION_NONE;
}

/* True if any resource has expired, idle or not. */
static bool assign_all(struct plan *plan, ptrdiff_t surplus, uint32_t turns)
{
    struct table *table = slots_table(plan->slots);
    bool any_expired = false;
    for (uint32_t index = table_count(table); index > 0; index--) {
        struct slot *slot = table_slot(table, index);
        assign(plan, slot, decide(plan, slot, surplus, turns));
        surplus -= slot->planned == ACTION_EVICT;
        any_expired |= plan_has_expired(plan, slot);
    }
    return any_expired;
}

void plan_update(struct plan *plan)
{
    mutex_lock(&plan->lock);
    lnw_ns now = lnw_now(plan->config->sched);
    atomic_store_explicit(&plan->time, now, memory_order_relaxed);
    demand_sample(plan->demand, now, plan->config->demand_window);
    lnw_respool_stats stats;
    slots_stats(plan->slots, &stats);
    ptrdiff_t surplus = count_surplus(plan, &stats);
    bool any_expired = assign_all(plan, surplus, count_turns(stats.idle));
    /* Threads that each kept their own resource warm would let none time out. Without hints they
     * all go to the top of the stack, and use only as many as they need at once. */
    bool may_shrink = surplus > 0 && plan->config->idle_timeout > 0;
    if (any_expired || may_shrink)
        hints_void(plan->hints);
    plan->pending[ACTION_CREATE] = is_paused(plan) ? 0 : count_shortfall(plan, &stats);
    plan->suspect = false;
    plan->updates++;
    mutex_unlock(&plan->lock);
}

bool plan_suspect_all(struct plan *plan, lnw_ns now)
{
    mutex_lock(&plan->lock);
    plan->suspect = true;
    bool hurry = now >= plan->hurry_after;
    if (hurry)
        plan->hurry_after = time_add(now, plan->config->maintain_every);
    mutex_unlock(&plan->lock);
    return hurry;
}

bool plan_has_pending(struct plan *plan, enum action action)
{
    mutex_lock(&plan->lock);
    bool pending = plan->pending[action] > 0;
    mutex_unlock(&plan->lock);
    return pending;
}

/* The cursor goes round, so that a backlog starves no slot. */
static struct slot *take_idle(struct plan *plan, enum action action)
{
    ASSERT_HELD(&plan->lock);
    struct table *table = slots_table(plan->slots);
    while (plan->pending[action] > 0) {
        plan->cursor[action] = plan->cursor[action] % table_count(table) + 1;
        struct slot *slot = table_slot(table, plan->cursor[action]);
        if (slot->planned != action)
            continue;
        assign(plan, slot, ACTION_NONE);
        if (slot_hold(slot, slot->idle.phase))
            return slot;
    }
    return NULL;
}

static struct slot *take_vacant(struct plan *plan)
{
    ASSERT_HELD(&plan->lock);
    size_t *missing = &plan->pending[ACTION_CREATE];
    struct slot *slot = *missing > 0 ? slots_take_vacant(plan->slots) : NULL;
    *missing = slot ? *missing - 1 : 0;
    return slot;
}

struct slot *plan_take(struct plan *plan, enum action action)
{
    mutex_lock(&plan->lock);
    struct slot *slot = action == ACTION_CREATE ? take_vacant(plan) : take_idle(plan, action);
    plan->preparing += slot && action != ACTION_EVICT;
    mutex_unlock(&plan->lock);
    return slot;
}

size_t plan_take_shortfall(struct plan *plan)
{
    mutex_lock(&plan->lock);
    lnw_respool_stats stats;
    slots_stats(plan->slots, &stats);
    size_t missing = count_shortfall(plan, &stats);
    plan->pending[ACTION_CREATE] = 0;
    plan->preparing += missing;
    mutex_unlock(&plan->lock);
    return missing;
}

void plan_finish(struct plan *plan, enum action action)
{
    mutex_lock(&plan->lock);
    plan->preparing -= action != ACTION_EVICT;
    mutex_unlock(&plan->lock);
}

void plan_pause_creates(struct plan *plan)
{
    mutex_lock(&plan->lock);
    plan->paused_until = time_add(latest_time(plan), BACKOFF_LONGEST);
    plan->pending[ACTION_CREATE] = 0;
    mutex_unlock(&plan->lock);
}

bool plan_may_create(struct plan *plan)
{
    mutex_lock(&plan->lock);
    bool paused = is_paused(plan);
    mutex_unlock(&plan->lock);
    return !paused;
}
