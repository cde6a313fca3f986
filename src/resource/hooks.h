/* The order of a resource's hooks. Each step needs the slot held; if it fails, it has destroyed the
 * resource and the slot is still held. */
#ifndef RESOURCE_HOOKS_H
#define RESOURCE_HOOKS_H

#include "resource/sched_ref.h"
#include "resource/slots.h"

/* All fixed. */
struct hooks {
    const lnw_respool_config *config;
    struct slots *slots;
    struct sched_ref *clock;
};

/* Create, validate. */
bool hooks_create(const struct hooks *hooks, struct slot *slot);

/* Activate, validate. */
bool hooks_check(const struct hooks *hooks, struct slot *slot);

bool hooks_validate(const struct hooks *hooks, struct slot *slot);

/* Lets go of the slot: passivates its resource and makes it idle, or vacates it if none is left.
 * True if it is idle. */
bool hooks_release(const struct hooks *hooks, struct slot *slot);

static inline bool hooks_can_fail(const lnw_respool_config *config)
{
    return config->validate || config->activate || config->passivate;
}

#endif
