/* What the checks of the resource pool share. */
#ifndef CHECKS_RESPOOL_SUPPORT_H
#define CHECKS_RESPOOL_SUPPORT_H

#include "common.h"

/* Nothing but the pool orders its uses, so two holders, or a use after its destroy, is a race. */
struct resource {
    unsigned serial; /* from 1 */
    unsigned uses;
};

/* Its counters order no memory. */
struct server {
    lnw_respool *pool;
    unsigned most_open;
    _Atomic(unsigned) open, serials;
    _Atomic(int) faults; /* how many more creates and checks may fail, at random */
};

/* Opens `server->pool`, with `create` and `destroy` added to the settings. */
void server_open_pool(struct server *server, lnw_respool_config config);

/* Destroys it, and requires that no resource is left. */
void server_close_pool(struct server *server);

/* For `activate`. */
bool server_ping(void *resource, void *server);

/* Borrows with no timeout, and uses the resource. */
lnw_lease server_borrow(struct server *server);

void server_return(struct server *server, lnw_lease lease);

#endif
