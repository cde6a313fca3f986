/* Schedulers' statistics as Prometheus metrics. */
#ifndef METRICS_SCHED_METRICS_H
#define METRICS_SCHED_METRICS_H

#include "metrics/exposition.h"
#include "sched/stats.h"

struct sched_reading {
    struct owner owner;
    lnw_sched *sched;
    lnw_stats stats;
    struct task_totals totals;
};

lnw_status sched_metrics_read(lnw_sched *sched, struct sched_reading *reading);
void sched_metrics_write(struct owners readings, FILE *stream);

#endif
