/* A writer of the Prometheus text format. Numbers never depend on the locale.
 *
 * The format wants all of a metric's series together, so a page is written a metric at a time, each
 * for all of its owners: the schedulers, or the resource pools. */
#ifndef METRICS_EXPOSITION_H
#define METRICS_EXPOSITION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include <lanewheel/base.h>

struct metric_label {
    const char *name;
    const char *value; /* any bytes */
};

#define NO_LABEL ((struct metric_label){NULL, NULL})

struct exposition {
    FILE *stream;
    const char *prefix;        /* of every metric's name */
    struct metric_label owner; /* on every series */
    struct metric_label part;  /* on those that follow, until the next metric */
    const char *family;        /* the metric being written */
};

/* Whether two values would be written alike. */
bool exposition_same_label(const char *first, const char *second);

/* Starts a metric. Its series follow. */
void exposition_family(struct exposition *out, const char *name, const char *type,
                       const char *help);

/* Durations in buckets. Each upper bound is the last one shifted, and the last bucket has none. */
struct histogram {
    const uint64_t *counts; /* not cumulative */
    unsigned buckets;
    lnw_ns first_bound;
    unsigned shift;
    lnw_ns sum;
};

void exposition_sample(struct exposition *out, struct metric_label label, uint64_t count);
void exposition_summary(struct exposition *out, uint64_t count, lnw_ns sum);
void exposition_histogram(struct exposition *out, struct histogram histogram);

/* The first member of a struct that holds one owner's statistics. */
struct owner {
    const char *name;
};

/* An array of those structs. */
struct owners {
    void *first;
    size_t count, size;
};

static inline struct owner *owner_at(struct owners owners, size_t index)
{
    return (void *)((char *)owners.first + index * owners.size);
}

/* Prometheus would keep only one of two series that are labelled alike. */
bool owners_are_distinct(struct owners owners);

/* A series that is one number in such a struct. With no name, it goes on with the last metric. */
struct field {
    const char *name, *type, *help;
    struct metric_label label;
    size_t offset, size;
    bool is_duration;
};

#define FIELD_OF(type, member)                                                                     \
    .offset = offsetof(type, member), .size = sizeof((type *)0)->member,                           \
    .is_duration = _Generic(((type *)0)->member, lnw_ns                                            \
                            : true, default                                                        \
                            : false)

/* Writes the fields up to one that is all zero. */
void exposition_fields(struct exposition *out, const struct field *fields, struct owners owners);

/* Flushes. LNW_EIO if any write failed. */
lnw_status exposition_finish(FILE *stream);

#endif
