/* Registering a job's features at the door, and undoing that as it ends. */
#include "exec/rider.h"

#include "exec/stripe.h"
#include "os/clock.h"

enum { REAP_EVERY = 32 }; /* admissions */

struct key_count {
    struct keymap_node node;
    size_t jobs;
};

_Static_assert(sizeof(struct key_count) <= SMALL_NODE, "counts come from the small pool");
_Static_assert(sizeof(struct rider) <= LARGE_NODE, "riders come from the large pool");

struct rider rider_of_unordered = {.unordered = true, .fate = WHY_UNDECIDED};

static struct key_count *find_count(const struct registry *registry, lnw_key key)
{
    return (struct key_count *)keymap_find(&registry->counts, key);
}

static struct rider *rider_of_claim(struct keymap_node *claim)
{
    return claim ? CONTAINER_OF(claim, struct rider, claim) : NULL;
}

static struct rider *find_claim(const struct registry *registry, const lnw_job *job)
{
    struct keymap_node *node = keymap_find(&registry->claims, job->key);
    while (node && rider_of_claim(node)->task != job->task)
        node = keymap_find_next(node);
    return rider_of_claim(node);
}

static void unclaim(struct registry *registry, struct rider *rider)
{
    if (rider->claimed)
        keymap_remove(&registry->claims, &rider->claim);
    rider->claimed = false;
}

static struct key_count *count_job(struct stripe *stripe, lnw_key key)
{
    struct key_count *count = find_count(&stripe->registry, key);
    if (!count) {
        count = lnw_pool_get(stripe->exec->small_nodes);
        if (!count)
            return NULL;
        count->jobs = 0;
        keymap_add(&stripe->registry.counts, &count->node, key);
    }
    count->jobs++;
    return count;
}

static void uncount_job(struct stripe *stripe, struct key_count *count)
{
    if (!count || --count->jobs > 0)
        return;
    keymap_remove(&stripe->registry.counts, &count->node);
    lnw_pool_put(stripe->exec->small_nodes, count);
}

/* Whether its second cache line is filled in. */
static bool has_links(const struct rider *rider)
{
    return rider->unique || rider->ageing;
}

static void unregister(struct stripe *stripe, struct rider *rider)
{
    uncount_job(stripe, rider->count);
    if (has_links(rider)) {
        unclaim(&stripe->registry, rider);
        list_remove(&rider->age);
    }
    lnw_pool_put(stripe->exec->large_nodes, rider);
}

void rider_reap(struct stripe *stripe)
{
    struct rider **riders = stripe->spent.riders;
    /* Acquire: pairs with spend(). */
    unsigned count = atomic_load_explicit(&stripe->spent.count, memory_order_acquire);
    for (unsigned i = stripe->registry.reaped; i < count; i++)
        lnw_prefetch_to_write(riders[i]);
    while (stripe->registry.reaped < count)
        unregister(stripe, riders[stripe->registry.reaped++]);
}

static bool key_is_full(const struct registry *registry, lnw_key key)
{
    const struct key_count *count = find_count(registry, key);
    return count && count->jobs >= registry->max_per_key;
}

/* The rider whose claim stands in this job's way, or NULL. */
static struct rider *find_twin(struct registry *registry, const lnw_job *job)
{
    struct rider *twin = find_claim(registry, job);
    /* Acquire: pairs with rider_decided(). */
    if (!twin || !atomic_load_explicit(&twin->decided, memory_order_acquire))
        return twin;
    unclaim(registry, twin);
    return NULL;
}

lnw_status rider_check(struct stripe *stripe, const lnw_job *job)
{
    struct registry *registry = &stripe->registry;
    if (job->task->unique == LNW_UNIQUE_KEEP && find_twin(registry, job))
        return LNW_EEXIST;
    if (!registry->max_per_key || job->unordered || !key_is_full(registry, job->key))
        return LNW_OK;
    rider_reap(stripe);
    return key_is_full(registry, job->key) ? LNW_EKEYFULL : LNW_OK;
}

static bool is_counted(const struct stripe *stripe, const lnw_job *job)
{
    return stripe->registry.counting && !job->unordered;
}

static bool needs_rider(const struct stripe *stripe, const lnw_job *job)
{
    return job->task->unique || job->urgent || job->transfer || job->group ||
           is_counted(stripe, job) || stripe->registry.ageing || stripe->exec->hooks.capture;
}

/* The steps that need memory. */
static bool enrol(struct stripe *stripe, const lnw_job *job, lnw_key key, struct rider *rider)
{
    if (is_counted(stripe, job)) {
        rider->count = count_job(stripe, job->key);
        if (!rider->count)
            return false;
    }
    if (!rider->observer ||
        rider->observer->enrol(rider->observer, key, rider->unordered, &rider->observer_index))
        return true;
    uncount_job(stripe, rider->count);
    return false;
}

static void claim(struct registry *registry, struct request *request, struct rider *rider)
{
    struct rider *old = find_twin(registry, request->job);
    if (old) {
        unclaim(registry, old);
        list_remove(&old->age);
        atomic_store_explicit(&old->fate, LNW_END_REPLACED, memory_order_relaxed);
        request->replaced = true;
    }
    keymap_add(&registry->claims, &rider->claim, request->job->key);
    rider->claimed = true;
}

/* Field by field: an initialiser would clear both cache lines, with a slow string instruction. */
static void fill(struct rider *rider, const struct registry *registry, struct request *request,
                 _Atomic(size_t) *overdraft)
{
    const lnw_job *job = request->job;
    rider->unordered = job->unordered;
    rider->urgent = job->urgent;
    rider->unique = job->task->unique != LNW_UNIQUE_NO;
    rider->ageing = registry->ageing && !overdraft && !job->urgent;
    atomic_init(&rider->droppable, rider->ageing);
    atomic_init(&rider->decided, false);
    atomic_init(&rider->fate, WHY_UNDECIDED);
    rider->count = NULL;
    rider->context = request->context;
    rider->observer = request->observer;
    rider->taken = job->transfer ? &request->taken : NULL;
    rider->overdraft = overdraft;
}

static void register_rider(struct registry *registry, struct request *request, lnw_key key,
                           struct rider *rider)
{
    rider->claim.key = key;
    rider->claimed = false;
    rider->task = request->job->task;
    rider->age = (struct list){NULL, NULL};
    if (rider->unique)
        claim(registry, request, rider);
    if (rider->ageing) {
        rider->accepted_at = clock_now();
        list_append(&registry->by_age, &rider->age);
    }
}

bool rider_attach(struct stripe *stripe, struct request *request, _Atomic(size_t) *overdraft,
                  struct record *out)
{
    *out = record_of(request->job, counter_read(&stripe->gate.admitted));
    if (!overdraft && !needs_rider(stripe, request->job))
        return true;
    if (counter_read(&stripe->gate.admitted) % REAP_EVERY == 0)
        rider_reap(stripe);
    struct rider *rider = lnw_pool_get(stripe->exec->large_nodes);
    if (!rider)
        return false;
    fill(rider, &stripe->registry, request, overdraft);
    if (!enrol(stripe, request->job, out->key, rider)) {
        lnw_pool_put(stripe->exec->large_nodes, rider);
        return false;
    }
    if (has_links(rider))
        register_rider(&stripe->registry, request, out->key, rider);
    out->rider = rider;
    return true;
}

void rider_unclaim_key(struct stripe *stripe, lnw_key key)
{
    for (struct keymap_node *node; (node = keymap_find(&stripe->registry.claims, key));)
        unclaim(&stripe->registry, rider_of_claim(node));
}

struct rider *rider_oldest(struct stripe *stripe)
{
    for (struct list *by_age = &stripe->registry.by_age; !list_is_empty(by_age);) {
        struct rider *rider = CONTAINER_OF(by_age->next, struct rider, age);
        if (atomic_load_explicit(&rider->droppable, memory_order_relaxed))
            return rider;
        list_remove(&rider->age);
    }
    return NULL;
}

bool rider_drop(struct stripe *stripe, struct rider *rider, _Atomic(size_t) *overdraft)
{
    if (!atomic_exchange_explicit(&rider->droppable, false, memory_order_relaxed))
        return false;
    unclaim(&stripe->registry, rider);
    rider->overdraft = overdraft;
    atomic_store_explicit(&rider->fate, LNW_END_DROPPED, memory_order_relaxed);
    admission_exempt(&stripe->exec->admission);
    return true;
}

lnw_why rider_taken(struct stripe *stripe, struct rider *rider)
{
    /* A drop that came first may still be at work, under the gate. */
    if (rider->ageing && !atomic_exchange_explicit(&rider->droppable, false, memory_order_relaxed))
        lock_await_release(&stripe->gate.lock);
    if (rider->taken) {
        event_signal(rider->taken);
        rider->taken = NULL;
    }
    return atomic_load_explicit(&rider->fate, memory_order_relaxed);
}

void rider_decided(struct rider *rider)
{
    /* Release: whoever is let in after this job sees what it did. */
    if (rider->unique)
        atomic_store_explicit(&rider->decided, true, memory_order_release);
}

void rider_reap_all(struct stripe *stripe)
{
    rider_reap(stripe);
    stripe->registry.reaped = 0;
    atomic_store_explicit(&stripe->spent.count, 0, memory_order_relaxed);
}

static void spend(struct stripe *stripe, struct rider *rider)
{
    unsigned count = atomic_load_explicit(&stripe->spent.count, memory_order_relaxed);
    stripe->spent.riders[count++] = rider;
    /* Release: hands the rider to rider_reap(). */
    atomic_store_explicit(&stripe->spent.count, count, memory_order_release);
    if (count == MOST_SPENT) {
        lock_acquire(&stripe->gate.lock);
        rider_reap_all(stripe);
        lock_release(&stripe->gate.lock);
    }
}

/* In this order, whoever takes the job's room finds its key's count gone, and whoever its observer
 * wakes finds both. */
void rider_finish(struct stripe *stripe, struct rider *rider, const lnw_end *end, void *arg)
{
    _Atomic(size_t) *overdraft = rider->overdraft;
    struct observer *observer = rider->observer;
    size_t index = rider->observer_index;
    if (rider->count || has_links(rider))
        spend(stripe, rider);
    else if (rider != &rider_of_unordered)
        lnw_pool_put(stripe->exec->large_nodes, rider);
    if (overdraft) {
        /* Release: pairs with room_overdraw(). */
        atomic_fetch_sub_explicit(overdraft, 1, memory_order_release);
        admission_end_exempt(&stripe->exec->admission);
    }
    admission_count_end(&stripe->ended);
    if (observer)
        observer->finish(observer, index, end, arg);
}
