/* The order of a resource's hooks. Each step needs the entry held; if it fails, it has destroyed
 * the resource and the entry is still held. */
#ifndef RESOURCE_HOOKS_H
#define RESOURCE_HOOKS_H

#include "resource/respool.h"

/* Create, validate. */
bool hooks_create(lnw_respool *pool, struct entry *entry);

/* Activate, validate. */
bool hooks_wake(lnw_respool *pool, struct entry *entry);

bool hooks_validate(lnw_respool *pool, struct entry *entry);

/* Lets go of the entry: passivates and shelves its resource, or vacates it if none is left.
 * True if it was shelved. */
bool hooks_put_away(lnw_respool *pool, struct entry *entry);

static inline bool hooks_can_fail(const lnw_respool_config *config)
{
    return config->validate || config->activate || config->passivate;
}

#endif
