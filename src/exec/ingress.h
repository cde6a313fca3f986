/* A stripe's ingress: the submitters' end of its queue, and what they remember about its jobs for
 * `unique`, `max_per_key` and dropping.
 *
 * No worker ever waits for its lock, since a submitter may be preempted with it. A worker only
 * lists an ended job's extras, and the lock's next holder takes them out of the tables, which so
 * stay in the submitters' cache. */
#ifndef EXEC_INGRESS_H
#define EXEC_INGRESS_H

#include "exec/job.h"
#include "util/admission.h"
#include "util/in_flight.h"
#include "util/queue.h"

/* In the admission shard's flags: every job needs extras. */
enum { INGRESS_TRACKS_ALL = SHARD_OWNER_FLAG };

enum { ENDED_PREFETCH_DISTANCE = 8 };

/* A key's live jobs, while they are counted. */
struct key_entry {
    struct keymap_node node;
    size_t jobs;
    uint64_t cancelled_until; /* its jobs before this position are */
    _Atomic(bool) wants_room; /* it was refused, and the room hook has not been called since */
};

struct ingress {
    /* Submitters, under admission.lock. */
    alignas(CACHE_LINE) struct admission_shard admission;
    /* The stripe has been marked ready, and no worker has asked to be told again. */
    _Atomic(bool) notified;
    struct queue_writer queue;

    size_t max_per_key;      /* 0: no limit */
    bool counts_keys, drops; /* whether new jobs go in the next two */
    struct keymap keys;
    struct list by_age;      /* extras that are or were droppable, oldest first */
    uint64_t counting_since; /* jobs queued before this position were not counted */
    struct keymap claims;    /* extras of unique jobs, one to a key and task */
    uint64_t caller_runs, closes;

    _Atomic(uint64_t) skipped, refused;
    struct in_flight in_flight;

    /* Written rarely, and read by the workers. */
    alignas(CACHE_LINE) _Atomic(uint64_t) urgent_until; /* one past the latest urgent job */

    /* The workers, under the stripe's lock. Submitters take `ended`. */
    alignas(CACHE_LINE) _Atomic(struct extras *) ended;
    unsigned ended_count; /* since it was last found empty */
    struct extras *recently_ended[ENDED_PREFETCH_DISTANCE];
};

/* Nodes that were taken out of the tables, to be freed once no lock is held. */
struct garbage {
    struct extras *extras;
    struct keymap_node *key_entries;
};

/* `ingress` is zeroed. */
void ingress_init(struct ingress *ingress);
void ingress_destroy(struct ingress *ingress);
void ingress_configure(struct ingress *ingress, const lnw_config *config);

static inline bool ingress_counts_keys(const lnw_config *config)
{
    return config->max_per_key || config->when_full != LNW_FULL_WAIT;
}

void garbage_free(struct garbage *garbage, lnw_pool *extras, lnw_pool *key_entries);

/* These are called under the lock. */

/* Takes the jobs that have ended out of the tables. */
void ingress_reclaim(struct ingress *ingress, struct garbage *garbage);

/* Takes a step of each resize that is due. False if there was none. */
bool ingress_resize_relocking(struct ingress *ingress);

/* LNW_OK, LNW_EEXIST or LNW_EKEYFULL. */
lnw_status ingress_check(struct ingress *ingress, const lnw_job *job, struct garbage *garbage);

/* An update that merged into a twin which is too old to start would be lost with it. */
void ingress_lift_expired_claim(struct ingress *ingress, const lnw_job *job, lnw_ns now);

static inline struct key_entry *ingress_find_key(const struct ingress *ingress, lnw_key key)
{
    return (struct key_entry *)keymap_find(&ingress->keys, key);
}

void ingress_add_key(struct ingress *ingress, struct key_entry *entry, lnw_key key);

/* Enters a unique or droppable job in the tables. Returns whether it has replaced another. */
bool ingress_register(struct ingress *ingress, struct extras *extras);

/* The key's jobs so far keep no twin out, and will not end as dropped. */
void ingress_note_cancel(struct ingress *ingress, lnw_key key);

/* The job that has waited longest without starting, or NULL. */
struct extras *ingress_oldest(struct ingress *ingress);

/* That job, which the caller has taken to DROP_CHOSEN, ends without a run. */
void ingress_drop(struct ingress *ingress, struct extras *extras, _Atomic(size_t) *allowance);

/* These are called by a worker, under the stripe's lock. */

static inline bool extras_are_in_tables(const struct extras *extras)
{
    return extras->unique || extras->droppable || extras->key_entry;
}

void ingress_list_ended(struct ingress *ingress, struct extras *extras);

/* Asks for the stripe to be marked ready at the next submit. False if a submit in progress may have
 * missed that: look at the queue again later. */
bool ingress_rearm(struct ingress *ingress);

#endif
