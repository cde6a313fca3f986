/* Granting credits to gates and calling them in. */
#include "exec/quota.h"

#include "os/memory.h"

enum { LARGEST_GRANT = 16384, DRY = 1 };

static uint64_t era_of(struct quota *quota)
{
    return atomic_load_explicit(&quota->era, memory_order_relaxed);
}

bool quota_init(struct quota *quota, unsigned member_count)
{
    quota->members = memory_alloc(member_count * sizeof *quota->members);
    quota->member_count = member_count;
    pthread_mutex_init(&quota->mutex, NULL);
    return quota->members != NULL;
}

void quota_destroy(struct quota *quota)
{
    memory_free(quota->members, quota->member_count * sizeof *quota->members);
}

static uint64_t total_ended(const struct quota *quota)
{
    uint64_t ended = 0;
    /* Acquire: pairs with quota_count_end(). */
    for (unsigned i = 0; i < quota->member_count; i++)
        ended += atomic_load_explicit(quota->members[i].ended, memory_order_acquire);
    return ended;
}

/* Never too much: it reads the ends first, and so sees quota_end_exempt() for each that it counts.
 */
static int64_t room(struct quota *quota)
{
    int64_t ended = (int64_t)total_ended(quota);
    int64_t granted = atomic_load_explicit(&quota->granted, memory_order_acquire);
    return atomic_load_explicit(&quota->limit, memory_order_relaxed) - (granted - ended);
}

static void call_in(struct quota *quota)
{
    for (unsigned i = 0; i < quota->member_count; i++) {
        struct gate *gate = quota->members[i].gate;
        lock_acquire(&gate->lock);
        int64_t unspent = (int64_t)(gate->allowed - gate->admitted);
        gate->allowed = gate->admitted;
        gate->closed = atomic_load_explicit(&quota->closed, memory_order_relaxed);
        lock_release(&gate->lock);
        atomic_fetch_sub_explicit(&quota->granted, unspent, memory_order_release);
    }
    /* Release: whoever sees this in is_plainly_full() sees the credits come back. */
    atomic_store_explicit(&quota->era, era_of(quota) | DRY, memory_order_release);
}

void quota_set_limit(struct quota *quota, size_t limit)
{
    pthread_mutex_lock(&quota->mutex);
    atomic_store_explicit(&quota->limit, (int64_t)MIN_OF(limit, INT64_MAX / 2),
                          memory_order_relaxed);
    call_in(quota);
    pthread_mutex_unlock(&quota->mutex);
}

void quota_close(struct quota *quota)
{
    pthread_mutex_lock(&quota->mutex);
    atomic_store_explicit(&quota->closed, true, memory_order_relaxed);
    call_in(quota);
    pthread_mutex_unlock(&quota->mutex);
}

bool quota_is_finished(struct quota *quota)
{
    uint64_t admitted = 0;
    bool closed = true;
    for (unsigned i = 0; closed && i < quota->member_count; i++) {
        struct gate *gate = quota->members[i].gate;
        lock_acquire(&gate->lock);
        closed = gate->closed;
        admitted += gate->admitted;
        lock_release(&gate->lock);
    }
    return closed && admitted == total_ended(quota);
}

/* Spares a crowd of refused callers the mutex. With no room and no credit out, nothing has moved
 * unless the era has. */
static bool is_plainly_full(struct quota *quota)
{
    uint64_t era = atomic_load_explicit(&quota->era, memory_order_acquire);
    return era & DRY && room(quota) <= 0 && era == era_of(quota);
}

static lnw_status grant(struct quota *quota, struct gate *gate)
{
    if (atomic_load_explicit(&quota->closed, memory_order_relaxed))
        return LNW_ESTOPPED;
    int64_t available = room(quota);
    if (available <= 0) {
        call_in(quota);
        available = room(quota);
    }
    if (available <= 0)
        return LNW_EFULL;
    int64_t credits = MIN_OF(available / quota->member_count + 1, MIN_OF(available, LARGEST_GRANT));
    atomic_store_explicit(&quota->era, (era_of(quota) | DRY) + 1, memory_order_relaxed);
    /* Release: whoever counts this grant in is_plainly_full() sees that the gates are not dry. */
    atomic_fetch_add_explicit(&quota->granted, credits, memory_order_release);
    lock_acquire(&gate->lock);
    gate->allowed += (uint64_t)credits;
    return LNW_OK;
}

lnw_status quota_enter(struct quota *quota, struct gate *gate)
{
    if (is_plainly_full(quota))
        return atomic_load_explicit(&quota->closed, memory_order_relaxed) ? LNW_ESTOPPED
                                                                          : LNW_EFULL;
    pthread_mutex_lock(&quota->mutex);
    lnw_status status = grant(quota, gate);
    pthread_mutex_unlock(&quota->mutex);
    return status;
}
