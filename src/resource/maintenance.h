/* What a pool does by the clock: evict, validate, refill and look for leaks. */
#ifndef RESOURCE_MAINTENANCE_H
#define RESOURCE_MAINTENANCE_H

#include "resource/respool.h"

/* Makes resources until the spares and the demand are met, or one fails. Needs a visit. */
void maintenance_refill(lnw_respool *pool);

/* One pass, by one thread at a time. Needs a visit, and the scheduler for its clock. */
void maintenance_run(lnw_respool *pool);

#endif
