/* Settings: their defaults, their bounds, and changing them under load. */
#ifndef SCHED_SETTINGS_H
#define SCHED_SETTINGS_H

#include "sched/scheduler.h"

/* Fills in the defaults of a new scheduler's config. False if it is invalid. */
bool settings_complete(struct settings *settings);

/* The part of max_jobs that stuck keys may not use. */
static inline size_t settings_job_reserve(const struct settings *settings)
{
    return settings->has_default_max_jobs ? settings->config.max_jobs / 4 : 0;
}

#endif
