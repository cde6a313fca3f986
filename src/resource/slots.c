/* Moving slots between the idle stack, the vacant list and the waiters.
 *
 * While anyone waits, either the stack was last found empty or a waiter has been woken to look at
 * it. While there are too many resources, it was last found empty. Only the first waiter wakes for
 * the backoff and the watchdog, so an outage costs the same however many wait. */
#include "resource/slots.h"

#include "os/clock.h"

/* A waiter this old is handed its slot. A younger one is only woken, since a hand-off to a sleeper
 * idles the resource and sends the next borrower to sleep as well. */
#define HANDOFF_AGE LNW_MS(1)

/* In `in_flight`. Besides borrowers, a lowered limit and a close wait for slots to come back. */
enum { HAS_WAITERS = 1, ONE_CALL = 2 };

void slots_init(struct slots *slots, const lnw_respool_config *config, lnw_ns watchdog_interval)
{
    lnw_ns now = clock_now();
    slots->config = config;
    slots->watchdog_interval = watchdog_interval;
    slots->watchdog_at = time_add(now, watchdog_interval);
    backoff_init(&slots->backoff, (uint64_t)now);
    slots->stats = (lnw_respool_stats){.name = config->name, .max = config->max};
    mutex_init(&slots->lock, RANK_RESPOOL_SLOTS);
    list_init(&slots->queue);
    table_init(&slots->table, config->leak_backtrace ? SLOT_FRAMES : 0);
}

void slots_destroy(struct slots *slots)
{
    table_destroy(&slots->table);
}

static void lock(struct slots *slots)
{
    mutex_lock(&slots->lock);
}

static void unlock(struct slots *slots)
{
    mutex_unlock(&slots->lock);
}

/* The limit. */

static bool has_room(const struct slots *slots)
{
    ASSERT_HELD(&slots->lock);
    return slots->size < slots->stats.max;
}

static bool has_excess(const struct slots *slots)
{
    ASSERT_HELD(&slots->lock);
    return slots->size - slots->shedding > slots->stats.max;
}

static size_t count_resources(const struct slots *slots)
{
    ASSERT_HELD(&slots->lock);
    return (size_t)(slots->stats.created - slots->stats.destroyed);
}

/* NULL when memory runs out. */
static struct slot *take_vacant(struct slots *slots)
{
    ASSERT(has_room(slots));
    struct slot *slot = slots->vacant ? slots->vacant : table_add(&slots->table);
    if (!slot)
        return NULL;
    slots->vacant = slot->next_vacant;
    slots->size++;
    slot_move(slot, SLOT_HELD, 0);
    return slot;
}

static void make_vacant(struct slots *slots, struct slot *slot)
{
    ASSERT_HELD(&slots->lock);
    ASSERT(state_of(slot_word(slot)) == SLOT_HELD && !slot_resource(slot));
    slot_move(slot, SLOT_VACANT, 0);
    slot->next_vacant = slots->vacant;
    slots->vacant = slot;
    slots->size--;
}

/* Drops the lock around each destroy. */
static void shed_excess(struct slots *slots)
{
    struct slot *slot;
    while (has_excess(slots) && (slot = table_take_idle(&slots->table))) {
        slots->shedding++;
        unlock(slots);
        slots_empty(slots, slot, DESTROY_EVICTED);
        lock(slots);
        slots->shedding--;
        make_vacant(slots, slot);
    }
}

/* The queue. */

/* Newcomers join at the back. One that left to try a slot goes back to its old place. */
static void enqueue(struct slots *slots, struct waiter *waiter)
{
    ASSERT_HELD(&slots->lock);
    struct list *later = waiter->has_queued ? slots->queue.next : &slots->queue;
    while (later != &slots->queue &&
           CONTAINER_OF(later, struct waiter, link)->since < waiter->since)
        later = later->next;
    list_append(later, &waiter->link); /* just before it */
    waiter->has_queued = true;
    waiter->status = LNW_ETIMEDOUT;
    slots->stats.waiters++;
}

static void dequeue(struct slots *slots, struct waiter *waiter, lnw_status status)
{
    ASSERT_HELD(&slots->lock);
    list_remove(&waiter->link);
    waiter->status = status;
    slots->stats.waiters--;
}

static struct waiter *first_waiter(const struct slots *slots)
{
    ASSERT_HELD(&slots->lock);
    return list_is_empty(&slots->queue) ? NULL
                                        : CONTAINER_OF(slots->queue.next, struct waiter, link);
}

static bool is_first(const struct slots *slots, const struct waiter *waiter)
{
    return first_waiter(slots) == waiter;
}

static lnw_status find_slot(struct slots *slots, struct waiter *waiter, lnw_ns now)
{
    if (slots_are_closed(slots))
        return LNW_ESTOPPED;
    waiter->slot = table_take_idle(&slots->table);
    if (waiter->slot)
        return LNW_OK;
    if (waiter->idle_only || !has_room(slots) || !backoff_admit(&slots->backoff, now))
        return LNW_ETIMEDOUT;
    waiter->slot = take_vacant(slots);
    return waiter->slot ? LNW_OK : LNW_ENOMEM;
}

/* True if the waiter has its answer now, and so has left the queue. */
static bool serve(struct slots *slots, struct waiter *waiter, lnw_ns now)
{
    lnw_status status = find_slot(slots, waiter, now);
    if (status != LNW_ETIMEDOUT)
        dequeue(slots, waiter, status);
    return status != LNW_ETIMEDOUT;
}

static lnw_ns next_wake(const struct slots *slots, const struct waiter *waiter)
{
    if (!is_first(slots, waiter))
        return waiter->deadline;
    bool will_retry = has_room(slots) && backoff_is_active(&slots->backoff);
    lnw_ns duty = MIN_OF(will_retry ? slots->backoff.retry_at : LNW_NEVER, slots->watchdog_at);
    return MIN_OF(waiter->deadline, duty);
}

static void serve_queue(struct slots *slots)
{
    lnw_ns now = list_is_empty(&slots->queue) ? 0 : clock_now();
    for (struct waiter *first; (first = first_waiter(slots));) {
        bool young = now - first->since < HANDOFF_AGE;
        bool served = !young && serve(slots, first, now);
        if (young || served || next_wake(slots, first) < first->wakes_at)
            event_signal(&first->wake);
        if (!served)
            return;
    }
}

/* returner: push a slot;     change `in_flight` and read HAS_WAITERS
 * waiter:   set HAS_WAITERS; pop
 * If both missed the other, the waiter would sleep beside an idle resource. */
static void update_has_waiters(struct slots *slots)
{
    ASSERT_HELD(&slots->lock);
    bool wanted = slots->stats.waiters || slots->size > slots->stats.max || slots_are_closed(slots);
    bool is_set = atomic_load_explicit(&slots->in_flight, memory_order_relaxed) & HAS_WAITERS;
    /* Acquire: sees what each call did before the release in try_leave_unlocked(). */
    if (wanted && !is_set)
        atomic_fetch_add_explicit(&slots->in_flight, HAS_WAITERS, memory_order_acquire);
    if (is_set && !wanted)
        atomic_fetch_sub_explicit(&slots->in_flight, HAS_WAITERS, memory_order_relaxed);
}

static void notify_closer_and_unlock(struct slots *slots)
{
    if (slots_are_closed(slots))
        event_signal(&slots->changed);
    unlock(slots);
}

/* Ends any change: destroys the idle resources beyond the limit, and serves the queue. */
static void settle_and_unlock(struct slots *slots)
{
    update_has_waiters(slots);
    shed_excess(slots);
    serve_queue(slots);
    notify_closer_and_unlock(slots);
}

/* Calls in flight. */

void slots_enter(struct slots *slots)
{
    atomic_fetch_add_explicit(&slots->in_flight, ONE_CALL, memory_order_relaxed);
}

bool slots_try_enter(struct slots *slots)
{
    lock(slots);
    bool alive = !slots_are_closed(slots) || slots->size > 0;
    if (alive)
        slots_enter(slots);
    unlock(slots);
    return alive;
}

/* False if anyone waits. The call has then left too, but holds the lock. */
static bool try_leave_unlocked(struct slots *slots)
{
    uint64_t word = atomic_load_explicit(&slots->in_flight, memory_order_relaxed);
    /* Release: publishes this call's work to the acquire in update_has_waiters(). */
    while (!(word & HAS_WAITERS))
        if (atomic_compare_exchange_weak_explicit(&slots->in_flight, &word, word - ONE_CALL,
                                                  memory_order_release, memory_order_relaxed))
            return true;
    lock(slots);
    atomic_fetch_sub_explicit(&slots->in_flight, ONE_CALL, memory_order_relaxed);
    return false;
}

void slots_leave(struct slots *slots)
{
    if (!try_leave_unlocked(slots))
        notify_closer_and_unlock(slots);
}

/* Waiting. */

/* Drops the lock while it sleeps. Returns the time when it woke. */
static lnw_ns sleep_in_queue(struct slots *slots, struct waiter *waiter, lnw_ns now)
{
    lnw_ns until = waiter->wakes_at = next_wake(slots, waiter);
    uint32_t seen = event_read(&waiter->wake);
    slots->stats.waits += !waiter->has_slept;
    waiter->has_slept = true;
    unlock(slots);
    event_wait(&waiter->wake, seen, until);
    lock(slots);
    lnw_ns woke = clock_now();
    slots->stats.wait_total = time_add(slots->stats.wait_total, woke - now);
    return woke;
}

/* A server that never answers fails no create, but leaves most slots waiting for one. */
static lnw_timeout_cause explain_timeout(const struct slots *slots)
{
    bool mostly_creating = 2 * count_resources(slots) < slots->size;
    return backoff_is_active(&slots->backoff) || mostly_creating ? LNW_TIMEOUT_UNAVAILABLE
                                                                 : LNW_TIMEOUT_EXHAUSTED;
}

/* True if the waiter has left the queue empty-handed: at its deadline, or for the watchdog. */
static bool give_up(struct slots *slots, struct waiter *waiter, lnw_ns now)
{
    if (now >= waiter->deadline) {
        waiter->cause = explain_timeout(slots);
    } else if (is_first(slots, waiter) && now >= slots->watchdog_at) {
        waiter->cause = LNW_TIMEOUT_NONE;
        slots->watchdog_at = time_add(now, slots->watchdog_interval);
    } else {
        return false;
    }
    dequeue(slots, waiter, LNW_ETIMEDOUT);
    return true;
}

lnw_status slots_wait(struct slots *slots, struct waiter *waiter)
{
    lock(slots);
    serve_queue(slots);
    enqueue(slots, waiter);
    update_has_waiters(slots);
    lnw_ns now = clock_now();
    bool answered = serve(slots, waiter, now);
    while (!answered && !give_up(slots, waiter, now)) {
        now = sleep_in_queue(slots, waiter, now);
        answered = waiter->status != LNW_ETIMEDOUT ||
                   (is_first(slots, waiter) && serve(slots, waiter, now));
    }
    settle_and_unlock(slots);
    return waiter->status;
}

void slots_feed_watchdog(struct slots *slots)
{
    lock(slots);
    slots->watchdog_at = time_add(clock_now(), slots->watchdog_interval);
    unlock(slots);
}

void slots_record_timeout(struct slots *slots, lnw_timeout_cause cause)
{
    lock(slots);
    slots->stats.timeouts++;
    slots->stats.unavailable += cause == LNW_TIMEOUT_UNAVAILABLE;
    unlock(slots);
}

/* Making resources. */

struct slot *slots_take_vacant(struct slots *slots)
{
    lock(slots);
    struct slot *slot = has_room(slots) ? take_vacant(slots) : NULL;
    unlock(slots);
    return slot;
}

bool slots_are_over_limit(struct slots *slots)
{
    lock(slots);
    bool over = has_excess(slots);
    unlock(slots);
    return over;
}

bool slots_admit_create(struct slots *slots)
{
    lock(slots);
    bool admitted = !has_excess(slots) && backoff_admit(&slots->backoff, clock_now());
    unlock(slots);
    return admitted;
}

void slots_record_create(struct slots *slots, enum create_result result)
{
    lock(slots);
    ++*(result == CREATE_FAILED ? &slots->stats.create_failures : &slots->stats.created);
    if (result == CREATE_OK)
        backoff_reset(&slots->backoff);
    else
        backoff_fail(&slots->backoff, clock_now());
    serve_queue(slots);
    unlock(slots);
}

/* Giving slots back. */

/* Gives a held slot to the first waiter, if that is old enough, where no newcomer sees it. */
static bool hand_off(struct slots *slots, struct slot *slot)
{
    lock(slots);
    struct waiter *first = first_waiter(slots);
    bool due = first && clock_now() - first->since >= HANDOFF_AGE && !has_excess(slots);
    if (due) {
        first->slot = slot;
        dequeue(slots, first, LNW_OK);
        event_signal(&first->wake);
        serve_queue(slots);
    }
    unlock(slots);
    return due;
}

void slots_put_idle(struct slots *slots, struct slot *slot)
{
    if (table_put_in_place(slot))
        return;
    bool has_waiters = atomic_load_explicit(&slots->in_flight, memory_order_relaxed) & HAS_WAITERS;
    if (has_waiters && hand_off(slots, slot))
        return;
    slots_enter(slots);
    table_push_idle(&slots->table, slot);
    race_point();
    if (!try_leave_unlocked(slots))
        settle_and_unlock(slots);
}

void slots_empty(struct slots *slots, struct slot *slot, enum destroy_reason reason)
{
    ASSERT_NO_LOCKS();
    void *resource = slot_resource(slot);
    slot_fill(slot, NULL, LNW_NEVER, LNW_NEVER);
    slots->config->destroy(resource, slots->config->user);
    lock(slots);
    slots->stats.destroyed++;
    slots->stats.invalid += reason == DESTROY_INVALID;
    slots->stats.discarded += reason == DESTROY_DISCARDED;
    slots->stats.evicted += reason == DESTROY_EVICTED;
    unlock(slots);
}

void slots_vacate(struct slots *slots, struct slot *slot)
{
    lock(slots);
    make_vacant(slots, slot);
    settle_and_unlock(slots);
}

/* The pool as a whole. */

void slots_stats(struct slots *slots, lnw_respool_stats *out)
{
    lock(slots);
    *out = slots->stats;
    unlock(slots);
    table_census(&slots->table, out);
}

bool slots_set_limits(struct slots *slots, size_t min_idle, size_t max)
{
    lock(slots);
    bool open = !slots_are_closed(slots);
    if (open) {
        slots->stats.min_idle = min_idle;
        slots->stats.max = max;
    }
    /* A full pool creates nothing, so no success would end the backoff. */
    if (count_resources(slots) >= max)
        backoff_reset(&slots->backoff);
    settle_and_unlock(slots);
    return open;
}

void slots_close(struct slots *slots)
{
    lock(slots);
    atomic_store_explicit(&slots->closed, true, memory_order_relaxed);
    slots->stats.min_idle = slots->stats.max = 0;
    for (struct waiter *waiter; (waiter = first_waiter(slots));) {
        dequeue(slots, waiter, LNW_ESTOPPED);
        event_signal(&waiter->wake);
    }
    unlock(slots);
}

void slots_shed(struct slots *slots)
{
    lock(slots);
    settle_and_unlock(slots);
}

bool slots_await_empty(struct slots *slots, lnw_ns deadline)
{
    for (;;) {
        lock(slots);
        uint32_t seen = event_read(&slots->changed);
        bool empty = slots->size == 0 &&
                     atomic_load_explicit(&slots->in_flight, memory_order_relaxed) < ONE_CALL;
        unlock(slots);
        if (empty || !event_wait(&slots->changed, seen, deadline))
            return empty;
    }
}
