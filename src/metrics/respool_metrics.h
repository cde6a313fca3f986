/* Resource pools' statistics as Prometheus metrics. */
#ifndef METRICS_RESPOOL_METRICS_H
#define METRICS_RESPOOL_METRICS_H

#include <lanewheel/respool.h>

#include "metrics/exposition.h"

struct respool_reading {
    struct owner owner;
    lnw_respool_stats stats;
};

lnw_status respool_metrics_read(lnw_respool *pool, struct respool_reading *reading);
void respool_metrics_write(struct owners readings, FILE *stream);

#endif
