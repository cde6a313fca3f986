/* Granting credits to shards and calling them in. */
#include "util/admission.h"

#include "os/memory.h"

enum { LARGEST_GRANT = 16384, DRY = 1 };

static uint64_t era_of(struct admission *admission)
{
    return atomic_load_explicit(&admission->era, memory_order_relaxed);
}

bool admission_init(struct admission *admission, unsigned member_count)
{
    admission->members = memory_alloc(member_count * sizeof *admission->members);
    admission->member_count = member_count;
    pthread_mutex_init(&admission->mutex, NULL);
    return admission->members != NULL;
}

void admission_destroy(struct admission *admission)
{
    memory_free(admission->members, admission->member_count * sizeof *admission->members);
}

static uint64_t total_ended(const struct admission *admission)
{
    uint64_t ended = 0;
    /* Acquire: pairs with admission_count_end(). */
    for (unsigned i = 0; i < admission->member_count; i++)
        ended += atomic_load_explicit(admission->members[i].ended, memory_order_acquire);
    return ended;
}

/* Never too much: it reads the ends first, and so sees admission_end_exempt() for each that it
 * counts.
 */
static int64_t room(struct admission *admission)
{
    int64_t ended = (int64_t)total_ended(admission);
    int64_t granted = atomic_load_explicit(&admission->granted, memory_order_acquire);
    return atomic_load_explicit(&admission->limit, memory_order_relaxed) - (granted - ended);
}

static void call_in(struct admission *admission)
{
    for (unsigned i = 0; i < admission->member_count; i++) {
        struct admission_shard *shard = admission->members[i].shard;
        lock_acquire(&shard->lock);
        int64_t unspent = (int64_t)(shard->allowed - shard->admitted);
        shard->allowed = shard->admitted;
        shard->closed = atomic_load_explicit(&admission->closed, memory_order_relaxed);
        lock_release(&shard->lock);
        atomic_fetch_sub_explicit(&admission->granted, unspent, memory_order_release);
    }
    /* Release: whoever sees this in is_plainly_full() sees the credits come back. */
    atomic_store_explicit(&admission->era, era_of(admission) | DRY, memory_order_release);
}

void admission_set_limit(struct admission *admission, size_t limit)
{
    pthread_mutex_lock(&admission->mutex);
    atomic_store_explicit(&admission->limit, (int64_t)MIN_OF(limit, INT64_MAX / 2),
                          memory_order_relaxed);
    call_in(admission);
    pthread_mutex_unlock(&admission->mutex);
}

void admission_close(struct admission *admission)
{
    pthread_mutex_lock(&admission->mutex);
    atomic_store_explicit(&admission->closed, true, memory_order_relaxed);
    call_in(admission);
    pthread_mutex_unlock(&admission->mutex);
}

bool admission_is_finished(struct admission *admission)
{
    uint64_t admitted = 0;
    bool closed = true;
    for (unsigned i = 0; closed && i < admission->member_count; i++) {
        struct admission_shard *shard = admission->members[i].shard;
        lock_acquire(&shard->lock);
        closed = shard->closed;
        admitted += shard->admitted;
        lock_release(&shard->lock);
    }
    return closed && admitted == total_ended(admission);
}

/* Spares a crowd of refused callers the mutex. With no room and no credit out, nothing has moved
 * unless the era has. */
static bool is_plainly_full(struct admission *admission)
{
    uint64_t era = atomic_load_explicit(&admission->era, memory_order_acquire);
    return era & DRY && room(admission) <= 0 && era == era_of(admission);
}

static lnw_status grant(struct admission *admission, struct admission_shard *shard)
{
    if (atomic_load_explicit(&admission->closed, memory_order_relaxed))
        return LNW_ESTOPPED;
    int64_t available = room(admission);
    if (available <= 0) {
        call_in(admission);
        available = room(admission);
    }
    if (available <= 0)
        return LNW_EFULL;
    int64_t credits =
        MIN_OF(available / admission->member_count + 1, MIN_OF(available, LARGEST_GRANT));
    atomic_store_explicit(&admission->era, (era_of(admission) | DRY) + 1, memory_order_relaxed);
    /* Release: whoever counts this grant in is_plainly_full() sees that the shards are not dry. */
    atomic_fetch_add_explicit(&admission->granted, credits, memory_order_release);
    lock_acquire(&shard->lock);
    shard->allowed += (uint64_t)credits;
    return LNW_OK;
}

lnw_status admission_enter(struct admission *admission, struct admission_shard *shard)
{
    if (is_plainly_full(admission))
        return atomic_load_explicit(&admission->closed, memory_order_relaxed) ? LNW_ESTOPPED
                                                                              : LNW_EFULL;
    pthread_mutex_lock(&admission->mutex);
    lnw_status status = grant(admission, shard);
    pthread_mutex_unlock(&admission->mutex);
    return status;
}
