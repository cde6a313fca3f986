/* The line of submitters that wait for room, and dropping the oldest job. */
#include "exec/room.h"

#include "exec/lane.h"
#include "os/clock.h"

struct place {
    struct list link;
    struct event is_first;
};

void room_init(struct room *room)
{
    pthread_mutex_init(&room->mutex, NULL);
    list_init(&room->line);
}

static void signal_first(struct room *room)
{
    if (!list_is_empty(&room->line))
        event_signal(&CONTAINER_OF(room->line.next, struct place, link)->is_first);
}

static void join_line(struct room *room, struct place *place)
{
    pthread_mutex_lock(&room->mutex);
    list_append(&room->line, &place->link);
    room->waits++;
    if (room->line.next == &place->link)
        signal_first(room);
    pthread_mutex_unlock(&room->mutex);
}

static void leave_line(struct room *room, struct place *place, lnw_ns waited)
{
    pthread_mutex_lock(&room->mutex);
    bool was_first = room->line.next == &place->link;
    list_remove(&place->link);
    if (was_first)
        signal_first(room);
    room->wait_total = time_add(room->wait_total, waited);
    room->wait_longest = MAX_OF(room->wait_longest, waited);
    pthread_mutex_unlock(&room->mutex);
}

/* Under each stripe's lock, so a job's end either shows in the next try or is signalled. */
static void ask_for_room(struct exec *exec)
{
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        struct stripe *stripe = &exec->stripes[i];
        lock_acquire(&stripe->lock);
        stripe->room_wanted = true;
        stripe_update_observed(stripe);
        lock_release(&stripe->lock);
    }
}

static lnw_status wait_as_first(struct exec *exec, lnw_status (*admit)(void *), void *context,
                                lnw_ns deadline)
{
    lnw_status status = admit(context);
    while (status == LNW_EFULL) {
        uint32_t seen = event_read(&exec->room.freed);
        ask_for_room(exec);
        exec_end_naps(exec);
        status = admit(context);
        if (status == LNW_EFULL &&
            (!event_wait(&exec->room.freed, seen, deadline) || clock_now() >= deadline))
            return LNW_ETIMEDOUT;
    }
    return status;
}

lnw_status room_wait(struct exec *exec, lnw_status (*admit)(void *), void *context)
{
    lnw_ns began = clock_now();
    lnw_ns deadline =
        time_add(began, atomic_load_explicit(&exec->full_timeout, memory_order_relaxed));
    struct place place = {.link = {NULL, NULL}};
    join_line(&exec->room, &place);
    lnw_status status = LNW_ETIMEDOUT;
    if (event_wait(&place.is_first, 0, deadline))
        status = wait_as_first(exec, admit, context, deadline);
    leave_line(&exec->room, &place, clock_now() - began);
    return status;
}

bool room_overdraw(_Atomic(size_t) *overdraft, size_t most)
{
    size_t taken = atomic_load_explicit(overdraft, memory_order_relaxed);
    /* Acquire: pairs with rider_finish(). */
    while (taken < most)
        if (atomic_compare_exchange_weak_explicit(overdraft, &taken, taken + 1,
                                                  memory_order_acquire, memory_order_relaxed))
            return true;
    return false;
}

static struct stripe *stripe_with_oldest(struct exec *exec)
{
    struct stripe *found = NULL;
    lnw_ns earliest = LNW_NEVER;
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        struct stripe *stripe = &exec->stripes[i];
        lock_acquire(&stripe->gate.lock);
        const struct rider *oldest = rider_oldest(stripe);
        if (oldest && oldest->accepted_at < earliest) {
            earliest = oldest->accepted_at;
            found = stripe;
        }
        lock_release(&stripe->gate.lock);
    }
    return found;
}

bool room_drop_oldest(struct exec *exec)
{
    size_t limit = (size_t)atomic_load_explicit(&exec->admission.limit, memory_order_relaxed);
    if (!room_overdraw(&exec->full_overdraft, limit))
        return false;
    for (struct stripe *stripe; (stripe = stripe_with_oldest(exec));) {
        lock_acquire(&stripe->gate.lock);
        struct rider *oldest = rider_oldest(stripe);
        lnw_key key = oldest ? oldest->claim.key : 0;
        /* It may have started meanwhile. */
        bool dropped = oldest && rider_drop(stripe, oldest, &exec->full_overdraft);
        lock_release(&stripe->gate.lock);
        if (dropped) {
            exec_review_key(stripe, key);
            return true;
        }
    }
    atomic_fetch_sub_explicit(&exec->full_overdraft, 1, memory_order_relaxed);
    return false;
}

void room_report(struct room *room, lnw_stats *stats)
{
    pthread_mutex_lock(&room->mutex);
    stats->submit_waits = room->waits;
    stats->submit_wait_total = room->wait_total;
    stats->submit_wait_longest = room->wait_longest;
    pthread_mutex_unlock(&room->mutex);
}
