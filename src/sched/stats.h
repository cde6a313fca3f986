/* The statistics that only the metrics show. */
#ifndef SCHED_STATS_H
#define SCHED_STATS_H

#include "exec/task_tally.h"

/* `sched` has passed a public call's checks. */
void sched_sum_tasks(lnw_sched *sched, struct task_totals *totals);

#endif
