/* The stall reporter: a thread of its own, so that a slow hook holds up neither timers nor the
 * monitor, and so that it reports when every worker is stuck. */
#ifndef EXEC_STALL_H
#define EXEC_STALL_H

#include "exec/workers.h"

struct stall_reporter {
    pthread_t thread;
    bool has_thread;
};

lnw_status stall_reporter_start(struct stall_reporter *reporter, struct workers *workers);

/* After workers_begin_halt(). */
void stall_reporter_halt(struct stall_reporter *reporter);

#endif
