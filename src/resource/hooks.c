/* Calls the user's hooks, with no lock held. */
#include "resource/hooks.h"

#include "os/clock.h"

typedef bool hook_function(void *resource, void *user);

static bool passes(const struct hooks *hooks, struct slot *slot, hook_function *hook)
{
    ASSERT_NO_LOCKS();
    if (!hook || hook(slot_resource(slot), hooks->config->user))
        return true;
    slots_empty(hooks->slots, slot, DESTROY_INVALID);
    return false;
}

/* Resources that were made together must not expire together. So each slot gives up its own share
 * of the lifetime's last quarter. Multiples of the golden ratio spread evenly for any count. */
static lnw_ns lifetime_in(const struct slot *slot, lnw_ns max_lifetime)
{
    if (max_lifetime == 0)
        return LNW_NEVER;
    uint32_t share = (slot->index - 1) * UINT32_C(0x9E3779B9) >> 22; /* in 1,024ths */
    return max_lifetime - max_lifetime / 4 / 1024 * share;
}

bool hooks_create(const struct hooks *hooks, struct slot *slot)
{
    ASSERT_NO_LOCKS();
    const lnw_respool_config *config = hooks->config;
    void *resource = config->create(config->user);
    if (!resource) {
        slots_record_create(hooks->slots, CREATE_FAILED);
        return false;
    }
    lnw_ns now = sched_ref_now(hooks->clock);
    slot_fill(slot, resource, now, time_add(now, lifetime_in(slot, config->max_lifetime)));
    bool valid = !config->validate || config->validate(resource, config->user);
    slots_record_create(hooks->slots, valid ? CREATE_OK : CREATE_INVALID);
    if (!valid)
        slots_empty(hooks->slots, slot, DESTROY_INVALID);
    return valid;
}

bool hooks_validate(const struct hooks *hooks, struct slot *slot)
{
    return passes(hooks, slot, hooks->config->validate);
}

bool hooks_check(const struct hooks *hooks, struct slot *slot)
{
    return passes(hooks, slot, hooks->config->activate) && hooks_validate(hooks, slot);
}

bool hooks_release(const struct hooks *hooks, struct slot *slot)
{
    bool good = slot_resource(slot) && passes(hooks, slot, hooks->config->passivate);
    if (good)
        slots_put_idle(hooks->slots, slot);
    else
        slots_vacate(hooks->slots, slot);
    return good;
}
