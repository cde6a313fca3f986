/* The loans that need more than a CAS: hooks, a new resource, or a wait. */
#include "resource/loans.h"

#include "os/clock.h"

bool loans_init(struct loans *loans)
{
    const lnw_respool_config *config = loans->config;
    loans->plain = !hooks_can_fail(config) && !config->leak_backtrace && config->demand_factor == 0;
    return hints_init(&loans->hints);
}

void loans_destroy(struct loans *loans)
{
    hints_destroy(&loans->hints);
}

/* The hints go before the idle resources do, since destroying those may take long. */
void loans_stop(struct loans *loans)
{
    slots_close(loans->slots);
    hints_void(&loans->hints);
    slots_shed(loans->slots);
}

static struct slot *take_idle(struct loans *loans)
{
    struct slot *slot = hints_get(&loans->hints);
    if (slot && slot_hold(slot, with_state(phase_of(slot_word(slot)), SLOT_IDLE)))
        return slot;
    return table_take_idle(slots_table(loans->slots));
}

/* True if it destroyed the held slot's resource. */
static bool evict_if_expired(struct loans *loans, struct slot *slot)
{
    bool expired = plan_has_expired(loans->plan, slot);
    if (expired)
        slots_empty(loans->slots, slot, DESTROY_EVICTED);
    return expired;
}

/* Whether a resource that was idle may be lent. If not, it is destroyed and the slot still held. */
static bool is_fit_to_lend(struct loans *loans, struct slot *slot)
{
    if (evict_if_expired(loans, slot))
        return false;
    if (hooks_check(loans->hooks, slot))
        return true;
    maintenance_check_all(loans->maintenance);
    return false;
}

/* A timeout of 0 sets no time limit on hooks. It allows one create, and every idle resource. */
static bool is_single_try(const struct waiter *waiter)
{
    return waiter->deadline == waiter->since;
}

static bool is_out_of_time(const struct waiter *waiter)
{
    return !is_single_try(waiter) && clock_now() >= waiter->deadline;
}

static bool create(struct loans *loans, struct waiter *waiter)
{
    waiter->idle_only = is_single_try(waiter);
    return hooks_create(loans->hooks, waiter->slot);
}

/* One dead resource suggests that the other idle ones are dead too, and each may be slow to fail.
 * So the borrower makes a new one in the same slot, which also keeps its turn. */
static bool replace(struct loans *loans, struct waiter *waiter)
{
    return !waiter->idle_only && slots_admit_create(loans->slots) && create(loans, waiter);
}

/* For the slot that a wait has given. */
static bool make_ready(struct loans *loans, struct waiter *waiter)
{
    if (!slot_resource(waiter->slot))
        return create(loans, waiter);
    return is_fit_to_lend(loans, waiter->slot) ||
           (!is_out_of_time(waiter) && replace(loans, waiter));
}

/* A waiter scans for leaks when their timer is overdue. It may be that every worker waits here. */
static lnw_status wait_for_slot(struct loans *loans, struct waiter *waiter)
{
    for (;;) {
        lnw_status status = slots_wait(loans->slots, waiter);
        if (status != LNW_ETIMEDOUT || waiter->cause != LNW_TIMEOUT_NONE)
            return status;
        leaks_scan(loans->leaks);
    }
}

/* `waiter->slot` is held and has lost its resource, or is NULL. On LNW_OK it is ready to lend. */
static lnw_status obtain(struct loans *loans, struct waiter *waiter)
{
    bool ready = waiter->slot && replace(loans, waiter);
    while (!ready) {
        if (waiter->slot) {
            slots_vacate(loans->slots, waiter->slot);
            waiter->cause = LNW_TIMEOUT_UNAVAILABLE;
            if (is_out_of_time(waiter))
                return slots_are_closed(loans->slots) ? LNW_ESTOPPED : LNW_ETIMEDOUT;
        }
        lnw_status status = wait_for_slot(loans, waiter);
        if (status != LNW_OK)
            return status;
        ready = make_ready(loans, waiter);
    }
    return LNW_OK;
}

/* As obtain(), for `*slot`. A timeout leaves its cause in `out`. */
static lnw_status obtain_within(struct loans *loans, lnw_ns timeout, struct slot **slot,
                                lnw_lease *out)
{
    lnw_ns now = clock_now();
    struct waiter waiter = {.since = now, .deadline = time_add(now, timeout), .slot = *slot};
    slots_enter(loans->slots);
    lnw_status status = obtain(loans, &waiter);
    if (status == LNW_ETIMEDOUT) {
        slots_record_timeout(loans->slots, waiter.cause);
        out->id = waiter.cause;
    }
    slots_leave(loans->slots);
    *slot = waiter.slot;
    return status;
}

SLOW_PATH lnw_status loans_borrow_slowly(struct loans *loans, lnw_ns timeout, lnw_lease *out,
                                         const char *file, int line)
{
    *out = (lnw_lease){0};
    if (slots_are_closed(loans->slots))
        return LNW_ESTOPPED;
    struct slot *slot = take_idle(loans);
    if (!slot || !is_fit_to_lend(loans, slot)) {
        lnw_status status = obtain_within(loans, timeout, &slot, out);
        if (status != LNW_OK)
            return status;
    }
    if (loans->config->leak_backtrace)
        leaks_note_stack(slot);
    if (loans->config->demand_factor > 0)
        demand_rise(loans->demand);
    return loans_write_lease(slot, slot_move(slot, SLOT_BORROWED, SLOT_LOAN), out, file, line);
}

/* On LNW_OK the slot is held. */
static lnw_status end_loan(struct loans *loans, struct slot *slot, uint64_t id)
{
    if (slot->table != slots_table(loans->slots))
        return LNW_EINVAL;
    if (!slot_hold(slot, id))
        return LNW_ESTALE;
    if (loans->config->demand_factor > 0)
        demand_fall(loans->demand);
    return LNW_OK;
}

SLOW_PATH lnw_status loans_return_slowly(struct loans *loans, struct slot *slot, uint64_t id)
{
    lnw_status status = end_loan(loans, slot, id);
    if (status != LNW_OK)
        return status;
    uint64_t epoch = hints_epoch(&loans->hints);
    bool good = !evict_if_expired(loans, slot) && hooks_validate(loans->hooks, slot);
    if (good && !slots_are_closed(loans->slots))
        hints_set(&loans->hints, slot, epoch);
    hooks_release(loans->hooks, slot);
    return LNW_OK;
}

lnw_status loans_discard(struct loans *loans, struct slot *slot, uint64_t id)
{
    lnw_status status = end_loan(loans, slot, id);
    if (status != LNW_OK)
        return status;
    slots_empty(loans->slots, slot, DESTROY_DISCARDED);
    slots_vacate(loans->slots, slot);
    return LNW_OK;
}
