/* A stripe's ingress: the submitters' end of its queue, and what they remember about its jobs for
 * `unique`, `max_per_key` and dropping.
 *
 * No worker ever waits for its lock, since a submitter may be preempted with it. A worker only
 * lists an ended job's extras, and the lock's next holder takes them out of the tables, which so
 * stay in the submitters' cache. */
#ifndef EXEC_INGRESS_H
#define EXEC_INGRESS_H

#include <lanewheel/stats.h>

#include "exec/job.h"
#include "util/admission.h"
#include "util/in_flight.h"
#include "util/queue.h"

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

/* `ingress` is zeroed. `reader` becomes its queue's other end. False if out of memory. */
bool ingress_init(struct ingress *ingress, struct queue_reader *reader, lnw_pool *segments);
void ingress_destroy(struct ingress *ingress);
void ingress_configure(struct ingress *ingress, const lnw_config *config);

static inline bool config_counts_keys(const lnw_config *config)
{
    return config->max_per_key || config->when_full != LNW_FULL_WAIT;
}

void garbage_free(struct garbage *garbage, lnw_pool *extras, lnw_pool *key_entries);

/* One past the position of the latest urgent job. It needs no lock. */
static inline uint64_t ingress_urgent_until(const struct ingress *ingress)
{
    return counter_read(&ingress->urgent_until);
}

/* Counts a submit that did not answer LNW_OK. It needs no lock. */
static inline void ingress_count_refusal(struct ingress *ingress, lnw_status status)
{
    atomic_fetch_add_explicit(status == LNW_EEXIST ? &ingress->skipped : &ingress->refused, 1,
                              memory_order_relaxed);
}

static inline struct admission_shard *ingress_shard(struct ingress *ingress)
{
    return &ingress->admission;
}

/* The calls that go on after their job can be seen. */
static inline struct in_flight *ingress_in_flight(struct ingress *ingress)
{
    return &ingress->in_flight;
}

/* With no lock held. False if out of memory. */
static inline bool ingress_refill(struct ingress *ingress)
{
    return queue_refill(&ingress->queue);
}

FAST_PATH void ingress_lock(struct ingress *ingress)
{
    lock_acquire(&ingress->admission.lock);
}

FAST_PATH bool ingress_try_lock(struct ingress *ingress)
{
    return lock_try(&ingress->admission.lock);
}

FAST_PATH void ingress_unlock(struct ingress *ingress)
{
    lock_release(&ingress->admission.lock);
}

/* Lets a submitter at the lock. False if one has taken it. */
static inline bool ingress_try_relock(struct ingress *ingress)
{
    ingress_unlock(ingress);
    return ingress_try_lock(ingress);
}

/* Waits for the calls that are still inside, before it is destroyed. */
void ingress_await_calls(struct ingress *ingress);

/* These are called under the lock. */

/* The position that the next record gets. */
static inline uint64_t ingress_position(const struct ingress *ingress)
{
    return ingress->queue.written;
}

/* The jobs so far, and closes of keys. Without the lock it may be stale. */
static inline uint64_t ingress_admitted(const struct ingress *ingress)
{
    return counter_read(&ingress->admission.admitted);
}

/* With a reserved slot. A job must have taken its credit. */
FAST_PATH void ingress_push(struct ingress *ingress, struct record record)
{
    *(struct record *)queue_push(&ingress->queue, sizeof record) = record;
    queue_publish(&ingress->queue);
}

/* After a push: whether the stripe must be marked ready. If so, call ingress_set_notified(). */
FAST_PATH bool ingress_must_notify(struct ingress *ingress)
{
    /* Seq_cst: see ingress_rearm(). */
    return !atomic_load_explicit(&ingress->notified, memory_order_seq_cst);
}

static inline void ingress_set_notified(struct ingress *ingress)
{
    atomic_store_explicit(&ingress->notified, true, memory_order_relaxed);
}

/* Before an urgent job's push. */
static inline void ingress_note_urgent(struct ingress *ingress)
{
    atomic_store_explicit(&ingress->urgent_until, ingress_position(ingress) + 1,
                          memory_order_relaxed);
}

/* That of the latest job that ran on its caller, or 0. */
static inline int64_t ingress_lowest_position(const struct ingress *ingress)
{
    return -(int64_t)ingress->caller_runs;
}

static inline bool ingress_is_closed(const struct ingress *ingress)
{
    return ingress->admission.flags & SHARD_CLOSED;
}

/* Whether a plain job can be pushed with no further look. */
FAST_PATH bool ingress_is_open(const struct ingress *ingress)
{
    return admission_is_open(&ingress->admission) && queue_has_room(&ingress->queue);
}

/* Makes sure of a slot for the next push. False if that takes an ingress_refill(). */
static inline bool ingress_reserve(struct ingress *ingress)
{
    return queue_reserve(&ingress->queue);
}

static inline bool ingress_counts_keys(const struct ingress *ingress)
{
    return ingress->counts_keys;
}

static inline bool ingress_drops(const struct ingress *ingress)
{
    return ingress->drops;
}

/* Whether its table shows that the key has no job, given the position of the queue's head. */
bool ingress_key_is_idle(const struct ingress *ingress, lnw_key key, uint64_t head);

/* Takes the credit of a job that runs on its caller, and returns its position. */
int64_t ingress_admit_caller_run(struct ingress *ingress);
void ingress_admit_close(struct ingress *ingress);

/* Returns how many of the user's jobs it has admitted. */
uint64_t ingress_report(struct ingress *ingress, lnw_stats *stats);

/* Takes the jobs that have ended out of the tables. */
void ingress_reclaim(struct ingress *ingress, struct garbage *garbage);

static inline bool ingress_is_resizing(const struct ingress *ingress)
{
    return ingress->keys.resize_due || ingress->claims.resize_due;
}

/* Takes a step of each resize that is due, as keymap_resize_relocking_with() does. */
bool ingress_resize_relocking(struct ingress *ingress, bool (*relock)(struct lock *lock));

/* LNW_OK, LNW_EEXIST or LNW_EKEYFULL. */
lnw_status ingress_check(struct ingress *ingress, const lnw_job *job, struct garbage *garbage);

/* An update that merged into a twin which is too old to start would be lost with it. */
void ingress_lift_expired_claim(struct ingress *ingress, const lnw_job *job, lnw_ns now);

static inline struct key_entry *ingress_find_key(const struct ingress *ingress, lnw_key key)
{
    return (struct key_entry *)keymap_find(&ingress->keys, key);
}

/* Counts a job for its key. A key that had none takes `*spare`, which becomes NULL. */
struct key_entry *ingress_count_job(struct ingress *ingress, lnw_key key, struct key_entry **spare);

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

/* Whether a worker should reclaim the ended jobs, as no submitter seems about to. */
bool ingress_takes_reclaim(struct ingress *ingress, bool is_idle);

static inline bool ingress_has_ended_jobs(const struct ingress *ingress)
{
    return ingress->ended_count > 0;
}

static inline bool ingress_is_notified(struct ingress *ingress)
{
    return atomic_load_explicit(&ingress->notified, memory_order_relaxed);
}

/* Asks for the stripe to be marked ready at the next submit. False if a submit in progress may have
 * missed that: look at the queue again later. */
bool ingress_rearm(struct ingress *ingress);

#endif
