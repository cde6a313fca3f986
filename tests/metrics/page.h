/* A page of metrics in memory. */
#ifndef TESTS_METRICS_PAGE_H
#define TESTS_METRICS_PAGE_H

#include <lanewheel/lanewheel.h>

/* The caller frees it. */
char *page_of(lnw_sched *sched);

/* The value of the series whose line begins so, after the prefix. -1 if there is none. */
double page_value(lnw_sched *sched, const char *series);

#endif
