/* The submitters' tables, and the hand-over between them and the workers. */
#include "exec/ingress.h"

#include "exec/group.h"

/* How often a worker looks at a lock that is held, in case its holder is about to leave. */
enum { REARM_TRIES = 32 };
enum { MOST_UNRECLAIMED = 1024 };

bool ingress_init(struct ingress *ingress, struct queue_reader *reader, lnw_pool *segments)
{
    ingress->admission.lock.rank = RANK_INGRESS;
    list_init(&ingress->by_age);
    return queue_init(&ingress->queue, reader, segments);
}

void ingress_await_calls(struct ingress *ingress)
{
    lock_await_release(&ingress->admission.lock);
    in_flight_await(&ingress->in_flight);
}

void ingress_destroy(struct ingress *ingress)
{
    keymap_destroy(&ingress->keys);
    keymap_destroy(&ingress->claims);
}

void ingress_configure(struct ingress *ingress, const lnw_config *config)
{
    ingress_lock(ingress);
    if (!ingress->counts_keys)
        ingress->counting_since = ingress->queue.written;
    ingress->max_per_key = config->max_per_key;
    ingress->counts_keys = config_counts_keys(config);
    ingress->drops = config->when_full == LNW_FULL_DROP_OLDEST;
    /* Then every job needs extras. */
    admission_set_owner_flag(&ingress->admission, ingress->counts_keys || config->hooks.capture);
    ingress_unlock(ingress);
}

int64_t ingress_admit_caller_run(struct ingress *ingress)
{
    admission_take_credit(&ingress->admission);
    ingress->caller_runs++;
    return ingress_lowest_position(ingress);
}

void ingress_admit_close(struct ingress *ingress)
{
    ingress->closes++;
    admission_add_exempt_credit(&ingress->admission);
    admission_take_credit(&ingress->admission);
}

uint64_t ingress_report(struct ingress *ingress, lnw_stats *stats)
{
    uint64_t admitted = ingress_admitted(ingress) - ingress->closes;
    stats->accepted += admitted;
    stats->caller_runs += ingress->caller_runs;
    stats->skipped += counter_read(&ingress->skipped);
    stats->refused += counter_read(&ingress->refused);
    return admitted;
}

void garbage_free(struct garbage *garbage, lnw_pool *extras, lnw_pool *key_entries)
{
    for (struct extras *ended; (ended = garbage->extras);) {
        garbage->extras = ended->next_ended;
        if (ended->group)
            group_release(ended->group);
        lnw_pool_put(extras, ended);
    }
    for (struct keymap_node *entry; (entry = garbage->key_entries);) {
        garbage->key_entries = entry->next;
        lnw_pool_put(key_entries, entry);
    }
}

static struct extras *extras_of_claim(struct keymap_node *claim)
{
    return claim ? CONTAINER_OF(claim, struct extras, claim) : NULL;
}

static void unclaim(struct ingress *ingress, struct extras *extras)
{
    if (extras->is_claimed)
        keymap_remove(&ingress->claims, &extras->claim);
    extras->is_claimed = false;
}

static void unregister(struct ingress *ingress, struct extras *extras, struct garbage *garbage)
{
    struct key_entry *entry = extras->key_entry;
    if (entry && --entry->jobs == 0) {
        keymap_remove(&ingress->keys, &entry->node);
        entry->node.next = garbage->key_entries;
        garbage->key_entries = &entry->node;
    }
    if (extras->unique || extras->droppable) {
        unclaim(ingress, extras);
        list_remove(&extras->age);
    }
    extras->next_ended = garbage->extras;
    garbage->extras = extras;
}

void ingress_list_ended(struct ingress *ingress, struct extras *extras)
{
    struct extras *top = atomic_load_explicit(&ingress->ended, memory_order_relaxed);
    ingress->ended_count = top ? ingress->ended_count + 1 : 1;
    struct extras **recent =
        &ingress->recently_ended[ingress->ended_count % ENDED_PREFETCH_DISTANCE];
    extras->ended_ahead = *recent;
    *recent = extras;
    do {
        extras->next_ended = top;
        /* Release: hands the extras to ingress_reclaim(). */
    } while (!atomic_compare_exchange_weak_explicit(&ingress->ended, &top, extras,
                                                    memory_order_release, memory_order_relaxed));
}

bool ingress_takes_reclaim(struct ingress *ingress, bool is_idle)
{
    if (!is_idle && ingress->ended_count < MOST_UNRECLAIMED)
        return false;
    ingress->ended_count = 0;
    return true;
}

void ingress_reclaim(struct ingress *ingress, struct garbage *garbage)
{
    ASSERT_HELD(&ingress->admission.lock);
    /* Acquire: pairs with ingress_list_ended(). */
    struct extras *extras = atomic_exchange_explicit(&ingress->ended, NULL, memory_order_acquire);
    for (struct extras *next; extras; extras = next) {
        next = extras->next_ended;
        __builtin_prefetch(extras->ended_ahead);
        unregister(ingress, extras, garbage);
    }
}

bool ingress_resize_relocking(struct ingress *ingress, bool (*relock)(struct lock *lock))
{
    struct lock *lock = &ingress->admission.lock;
    return (!ingress->keys.resize_due ||
            keymap_resize_relocking_with(&ingress->keys, lock, relock)) &&
           (!ingress->claims.resize_due ||
            keymap_resize_relocking_with(&ingress->claims, lock, relock));
}

static bool claim_stands(struct extras *twin)
{
    bool is_lifted = false;
    /* Acquire: pairs with extras_lift_claim(). Release: pairs with extras_begin(), so that a job
     * which this one merges into sees what the caller wrote. */
    return atomic_compare_exchange_strong_explicit(&twin->claim_is_lifted, &is_lifted, false,
                                                   memory_order_acq_rel, memory_order_acquire) &&
           !group_is_cancelled(twin);
}

/* The job whose claim stands in the way of this key and task, or NULL. */
static struct extras *find_twin(struct ingress *ingress, lnw_key key, const lnw_task *task)
{
    struct keymap_node *node = keymap_find(&ingress->claims, key);
    while (node && extras_of_claim(node)->task != task)
        node = keymap_find_next(node);
    struct extras *twin = extras_of_claim(node);
    if (!twin || claim_stands(twin))
        return twin;
    unclaim(ingress, twin);
    return NULL;
}

void ingress_lift_expired_claim(struct ingress *ingress, const lnw_job *job, lnw_ns now)
{
    struct extras *twin = find_twin(ingress, job->key, job->task);
    if (twin && now - twin->accepted_at >= job->task->expire_after)
        unclaim(ingress, twin);
}

/* Jobs queued before the counting began could be the key's. */
bool ingress_key_is_idle(const struct ingress *ingress, lnw_key key, uint64_t head)
{
    return ingress->counts_keys && head >= ingress->counting_since &&
           !ingress_find_key(ingress, key);
}

static bool key_is_full(const struct ingress *ingress, lnw_key key)
{
    const struct key_entry *entry = ingress_find_key(ingress, key);
    return entry && entry->jobs >= ingress->max_per_key;
}

lnw_status ingress_check(struct ingress *ingress, const lnw_job *job, struct garbage *garbage)
{
    lnw_unique unique = job->task->unique;
    if (unique && unique != LNW_UNIQUE_REPLACE && find_twin(ingress, job->key, job->task))
        return LNW_EEXIST;
    if (!ingress->max_per_key || job->unordered || !key_is_full(ingress, job->key))
        return LNW_OK;
    ingress_reclaim(ingress, garbage);
    return key_is_full(ingress, job->key) ? LNW_EKEYFULL : LNW_OK;
}

struct key_entry *ingress_count_job(struct ingress *ingress, lnw_key key, struct key_entry **spare)
{
    struct key_entry *entry = ingress_find_key(ingress, key);
    if (!entry) {
        entry = *spare;
        *spare = NULL;
        entry->jobs = entry->cancelled_until = 0;
        atomic_init(&entry->wants_room, false);
        keymap_add(&ingress->keys, &entry->node, key);
    }
    entry->jobs++;
    return entry;
}

bool ingress_register(struct ingress *ingress, struct extras *extras)
{
    extras->is_claimed = extras->unique;
    extras->position = ingress->queue.written;
    extras->age = (struct list){NULL, NULL};
    if (extras->droppable)
        list_append(&ingress->by_age, &extras->age);
    if (!extras->unique)
        return false;
    bool replaces = extras->task->unique == LNW_UNIQUE_REPLACE;
    struct extras *old = replaces ? find_twin(ingress, extras->claim.key, extras->task) : NULL;
    if (old) {
        unclaim(ingress, old);
        list_remove(&old->age);
        extras_abort(old, LNW_END_REPLACED);
    }
    keymap_add(&ingress->claims, &extras->claim, extras->claim.key);
    return old != NULL;
}

void ingress_note_cancel(struct ingress *ingress, lnw_key key)
{
    for (struct keymap_node *node; (node = keymap_find(&ingress->claims, key));)
        unclaim(ingress, extras_of_claim(node));
    struct key_entry *entry = ingress_find_key(ingress, key);
    if (entry)
        entry->cancelled_until = ingress->queue.written;
}

struct extras *ingress_oldest(struct ingress *ingress)
{
    while (!list_is_empty(&ingress->by_age)) {
        struct extras *extras = CONTAINER_OF(ingress->by_age.next, struct extras, age);
        if (atomic_load_explicit(&extras->drop_state, memory_order_relaxed) == DROP_ALLOWED)
            return extras;
        list_remove(&extras->age);
    }
    return NULL;
}

void ingress_drop(struct ingress *ingress, struct extras *extras, _Atomic(size_t) *allowance)
{
    bool was_cancelled =
        group_is_cancelled(extras) ||
        (extras->key_entry && extras->position < extras->key_entry->cancelled_until);
    unclaim(ingress, extras);
    extras->allowance = allowance;
    extras_abort(extras, was_cancelled ? LNW_END_CANCELLED : LNW_END_DROPPED);
    /* Release: pairs with extras_begin(). */
    atomic_store_explicit(&extras->drop_state, DROP_NEVER, memory_order_release);
}

/* submitter: lock; publish; read `notified`; unlock
 * worker:    clear `notified`; see whether it is locked; read the queue
 * The lock, the flag and the look are seq_cst. So if the lock is free, each submitter has either
 * published already or will find the flag clear. */
bool ingress_rearm(struct ingress *ingress)
{
    atomic_store_explicit(&ingress->notified, false, memory_order_seq_cst);
    race_point();
    for (int tries = 0; tries < REARM_TRIES; tries++, cpu_relax())
        if (!lock_is_held(&ingress->admission.lock))
            return true;
    return false;
}
