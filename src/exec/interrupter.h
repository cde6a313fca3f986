/* The interrupter: a thread that calls lnw_task.interrupt when no worker is free to, which is just
 * when it is needed most. It starts with the first job that has such a hook. */
#ifndef EXEC_INTERRUPTER_H
#define EXEC_INTERRUPTER_H

#include "exec/dispatch.h"

struct interrupter {
    struct dispatcher dispatcher;
    const lnw_config *config; /* constant */
    struct mutex starting;
    pthread_t thread;
    _Atomic(bool) is_started, is_halting;
};

/* `interrupter` is zeroed. */
void interrupter_init(struct interrupter *interrupter, struct shared *shared,
                      const lnw_config *config);

/* Unless it runs already. LNW_OK or LNW_ENOMEM. */
lnw_status interrupter_start(struct interrupter *interrupter);

void interrupter_halt(struct interrupter *interrupter);

#endif
