/* What a job carries when it uses a feature, and what a stripe's door remembers about such jobs.
 * A plain job has no rider and pays for none of this.
 *
 * The registry stays in the submitters' cache: a worker only marks a rider and, at the job's end,
 * lists it as spent. Whoever holds the gate reaps that list, now and then and before it trusts a
 * key's count. */
#ifndef EXEC_RIDER_H
#define EXEC_RIDER_H

#include <lanewheel/job.h>

#include "exec/record.h"
#include "os/event.h"
#include "os/machine.h"
#include "util/keymap.h"
#include "util/list.h"

struct stripe;

/* Follows a set of jobs: a group. Both calls are made under a stripe's locks. */
struct observer {
    bool (*enrol)(struct observer *observer, lnw_key key, bool unordered,
                  size_t *index); /* false if out of memory */
    void (*finish)(struct observer *observer, size_t index, const lnw_end *end, void *arg);
};

/* Guarded by the stripe's gate. */
struct registry {
    size_t max_per_key;      /* 0: no limit */
    bool counting, ageing;   /* whether new jobs go in the next two */
    struct keymap counts;    /* live jobs per key */
    struct list by_age;      /* riders that are or were droppable, oldest first */
    uint64_t counting_since; /* jobs queued before this position were not counted */
    struct keymap claims;    /* riders of unique jobs, one to a key and task */
    unsigned reaped;         /* of the spent riders */
};

enum { MOST_SPENT = 1024 };

/* Riders of ended jobs that the registry still lists. Filled under the stripe's lock, reaped under
 * the gate, and emptied under both. */
struct spent {
    _Atomic(unsigned) count;
    struct rider *riders[MOST_SPENT];
};

/* A worker touches only the first cache line. The second is filled in if `unique` or `ageing`. */
struct rider {
    /* Constant once admitted. */
    bool unordered, urgent, unique, ageing;
    _Atomic(bool) droppable; /* the first to clear it, a worker or a drop, has the job */
    _Atomic(bool) decided;   /* its claim keeps nobody out any more */
    _Atomic(uint8_t) fate;   /* an lnw_why, replaced or dropped; written under the gate */
    struct key_count *count;
    void *context;
    struct observer *observer;
    size_t observer_index;
    struct event *taken; /* a transfer's submitter; the first worker to take the job clears it */
    _Atomic(size_t) *overdraft; /* what it counts against in place of max_jobs; a drop sets it */

    /* The gate guards these. */
    alignas(CACHE_LINE) struct keymap_node claim; /* its key is always the record's */
    bool claimed;
    const lnw_task *task;
    struct list age;
    lnw_ns accepted_at;
};

/* Shared by every unordered job that uses no other feature, and never written. */
extern struct rider rider_of_unordered;

static inline bool record_is_unordered(const struct record *job)
{
    return job->rider && job->rider->unordered;
}

static inline bool record_is_urgent(const struct record *job)
{
    return job->rider && job->rider->urgent;
}

/* A job's record, as it is if it needs no rider of its own. `serial` is unique in the stripe. */
static inline struct record record_of(const lnw_job *job, uint64_t serial)
{
    if (job->unordered)
        return (struct record){serial, job->task, job->arg, &rider_of_unordered};
    return (struct record){job->key, job->task, job->arg, NULL};
}

/* A submit in progress. */
struct request {
    const lnw_job *job;
    struct observer *observer;
    void *context;
    struct event taken;
    bool replaced; /* it has displaced a unique job */
};

/* Under the gate: LNW_OK, LNW_EEXIST or LNW_EKEYFULL. */
lnw_status rider_check(struct stripe *stripe, const lnw_job *job);

/* Under the gate: takes the spent riders out of the registry, and frees them. */
void rider_reap(struct stripe *stripe);
/* Under both locks: empties their list too. */
void rider_reap_all(struct stripe *stripe);

/* Under the gate, as the last step that can fail: makes the job's record, with a rider if it needs
 * one, and registers it. False if out of memory. */
bool rider_attach(struct stripe *stripe, struct request *request, _Atomic(size_t) *overdraft,
                  struct record *out);

/* Under the gate: the key's unique jobs no longer keep others out. */
void rider_unclaim_key(struct stripe *stripe, lnw_key key);

/* Under the gate: the job that has waited longest without starting, or NULL. */
struct rider *rider_oldest(struct stripe *stripe);

/* Under the gate: that job ends as dropped, and counts against `overdraft` till then. False if it
 * has just started. */
bool rider_drop(struct stripe *stripe, struct rider *rider, _Atomic(size_t) *overdraft);

/* Two steps of a job, which may be repeated: a worker has it, and its end is decided. The first may
 * take the gate, and returns the job's fate. */
lnw_why rider_taken(struct stripe *stripe, struct rider *rider);
void rider_decided(struct rider *rider);

/* Under the stripe's lock: gives up the rider, counts the job's end and tells its observer. */
void rider_finish(struct stripe *stripe, struct rider *rider, const lnw_end *end, void *arg);

#endif
