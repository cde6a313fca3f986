/* Granting credits to shards and revoking them. */
#include "util/admission.h"

#include "os/memory.h"

enum { LARGEST_GRANT = 16384, NO_CREDITS_OUT = 1 };

static uint64_t read_sequence(struct admission *admission)
{
    return atomic_load_explicit(&admission->sequence, memory_order_relaxed);
}

bool admission_init(struct admission *admission, unsigned member_count)
{
    admission->members = memory_alloc(member_count * sizeof *admission->members);
    admission->member_count = member_count;
    mutex_init(&admission->mutex, RANK_ADMISSION);
    return admission->members != NULL;
}

void admission_destroy(struct admission *admission)
{
    memory_free(admission->members, admission->member_count * sizeof *admission->members);
}

static uint64_t total_ended(const struct admission *admission)
{
    uint64_t ended = 0;
    for (unsigned i = 0; i < admission->member_count; i++) {
        const struct admission_member *member = &admission->members[i];
        /* Acquire: pairs with admission_count_end(). */
        ended += atomic_load_explicit(member->ended, memory_order_acquire);
        /* Seq_cst: no lock orders the reader against these ends. */
        if (member->also_ended)
            ended += atomic_load_explicit(member->also_ended, memory_order_seq_cst);
    }
    return ended;
}

/* It never overstates the room: it reads the ends first, and so sees admission_end_exempt() for
 * each end that it counts. */
int64_t admission_room(struct admission *admission)
{
    int64_t ended = (int64_t)total_ended(admission);
    int64_t granted = atomic_load_explicit(&admission->granted, memory_order_acquire);
    return atomic_load_explicit(&admission->limit, memory_order_relaxed) - (granted - ended);
}

static void revoke_credits(struct admission *admission)
{
    for (unsigned i = 0; i < admission->member_count; i++) {
        struct admission_member *member = &admission->members[i];
        if (!member->may_have_credits)
            continue;
        member->may_have_credits = false;
        lock_acquire(&member->shard->lock);
        uint64_t unspent = member->shard->allowed - counter_read(&member->shard->admitted);
        member->shard->allowed -= unspent;
        lock_release(&member->shard->lock);
        atomic_fetch_sub_explicit(&admission->granted, (int64_t)unspent, memory_order_release);
    }
    /* Release: whoever sees this in is_full_unlocked() sees the credits come back. */
    atomic_store_explicit(&admission->sequence, read_sequence(admission) | NO_CREDITS_OUT,
                          memory_order_release);
}

void admission_set_limit(struct admission *admission, size_t limit, size_t reserve)
{
    mutex_lock(&admission->mutex);
    atomic_store_explicit(&admission->limit, (int64_t)MIN_OF(limit, INT64_MAX / 4),
                          memory_order_relaxed);
    atomic_store_explicit(&admission->reserve, (int64_t)reserve, memory_order_relaxed);
    revoke_credits(admission);
    mutex_unlock(&admission->mutex);
}

void admission_close(struct admission *admission)
{
    for (unsigned i = 0; i < admission->member_count; i++) {
        struct admission_shard *shard = admission->members[i].shard;
        lock_acquire(&shard->lock);
        shard->flags |= SHARD_CLOSED;
        lock_release(&shard->lock);
    }
    /* Release: admission_is_finished() sees all that was admitted while a shard was open. */
    atomic_store_explicit(&admission->closed, true, memory_order_release);
}

/* The ends are read first: work that gives rise to more has that admitted before its own end. */
bool admission_is_finished(struct admission *admission)
{
    /* Acquire: pairs with admission_close(). */
    if (!atomic_load_explicit(&admission->closed, memory_order_acquire))
        return false;
    uint64_t ended = total_ended(admission);
    uint64_t admitted = 0;
    for (unsigned i = 0; i < admission->member_count; i++)
        admitted += counter_read(&admission->members[i].shard->admitted);
    return admitted == ended;
}

/* Spares refused callers the mutex. As with a seqcount, the answer stands if no grant was made
 * while the room was read. */
static bool is_full_unlocked(struct admission *admission, int64_t kept)
{
    uint64_t sequence = atomic_load_explicit(&admission->sequence, memory_order_acquire);
    return sequence & NO_CREDITS_OUT && admission_room(admission) <= kept &&
           sequence == read_sequence(admission);
}

bool admission_is_full(struct admission *admission)
{
    return is_full_unlocked(admission, 0);
}

static bool grant(struct admission *admission, struct admission_member *member, int64_t kept)
{
    int64_t room = admission_room(admission);
    if (room <= kept) {
        revoke_credits(admission);
        room = admission_room(admission);
    }
    if (room <= kept)
        return false;
    int64_t reserve = admission_reserve(admission);
    bool is_from_reserve = room <= reserve;
    int64_t available = is_from_reserve ? room : room - reserve;
    int64_t credits =
        MIN_OF(available / admission->member_count + 1, MIN_OF(available, LARGEST_GRANT));
    atomic_store_explicit(&admission->sequence, (read_sequence(admission) | NO_CREDITS_OUT) + 1,
                          memory_order_relaxed);
    /* Release: whoever counts this grant in is_full_unlocked() sees the new sequence. */
    atomic_fetch_add_explicit(&admission->granted, credits, memory_order_release);
    member->may_have_credits = true;
    struct admission_shard *shard = member->shard;
    lock_acquire(&shard->lock);
    shard->allowed += (uint64_t)credits;
    shard->flags &= (uint8_t)~SHARD_IN_RESERVE;
    shard->flags |= is_from_reserve ? SHARD_IN_RESERVE : 0;
    return true;
}

bool admission_enter(struct admission *admission, unsigned member, bool may_use_reserve)
{
    int64_t kept = may_use_reserve ? 0 : admission_reserve(admission);
    if (is_full_unlocked(admission, kept))
        return false;
    mutex_lock(&admission->mutex);
    bool granted = grant(admission, &admission->members[member], kept);
    mutex_unlock(&admission->mutex);
    return granted;
}
