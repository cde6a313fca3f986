/* A writer of the Prometheus text format. Numbers never depend on the locale. */
#ifndef METRICS_EXPOSITION_H
#define METRICS_EXPOSITION_H

#include <stdio.h>

#include <lanewheel/base.h>

struct exposition {
    FILE *stream;
    const char *prefix; /* of every metric's name */
    const char *label;  /* on every series */
    const char *owner;  /* that label's value: any bytes */
    const char *family; /* the metric being written */
};

/* Starts a metric. Its samples follow. */
void exposition_family(struct exposition *out, const char *name, const char *type,
                       const char *help);

/* One sample of that metric, told from the others by a label. */
void exposition_sample(struct exposition *out, const char *label, const char *value,
                       uint64_t count);

/* Whole metrics. */
void exposition_gauge(struct exposition *out, const char *name, const char *help, uint64_t value);
void exposition_counter(struct exposition *out, const char *name, const char *help, uint64_t value);
void exposition_duration(struct exposition *out, const char *name, const char *help, lnw_ns value);
void exposition_summary(struct exposition *out, const char *name, const char *help, uint64_t count,
                        lnw_ns sum);

/* Durations in buckets whose upper bounds double. The last bucket has none. */
struct histogram {
    const uint64_t *counts; /* not cumulative */
    unsigned buckets;
    lnw_ns first_bound;
    lnw_ns sum;
};

void exposition_histogram(struct exposition *out, const char *name, const char *help,
                          const struct histogram *histogram);

/* Flushes. LNW_EIO if any write failed. */
lnw_status exposition_finish(struct exposition *out);

#endif
