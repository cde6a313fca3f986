/* The line of submitters, the requests for room, and dropping. */
#include "exec/backpressure.h"

#include "os/clock.h"

void backpressure_init(struct backpressure *backpressure)
{
    mutex_init(&backpressure->dropping, RANK_DROP);
    mutex_init(&backpressure->mutex, RANK_WAITERS);
    list_init(&backpressure->line);
}

void backpressure_wake_all(struct backpressure *backpressure)
{
    event_signal(&backpressure->freed);
    event_signal(&backpressure->freed_for_stuck);
}

void backpressure_configure(struct shared *shared, const lnw_config *config, size_t reserve)
{
    struct backpressure *backpressure = shared->backpressure;
    size_t highest = atomic_load_explicit(&backpressure->highest_limit, memory_order_relaxed);
    if (config->max_jobs < admission_limit(&shared->admission))
        atomic_store_explicit(&backpressure->is_above_lowered_limit, true, memory_order_relaxed);
    atomic_store_explicit(&backpressure->when_full, config->when_full, memory_order_relaxed);
    atomic_store_explicit(&backpressure->full_timeout, config->full_timeout, memory_order_relaxed);
    atomic_store_explicit(&backpressure->urgent_reserve, config->urgent_reserve,
                          memory_order_relaxed);
    admission_set_limit(&shared->admission, config->max_jobs, reserve);
    atomic_store_explicit(&backpressure->highest_limit,
                          MAX_OF(highest, admission_limit(&shared->admission)),
                          memory_order_relaxed);
    backpressure_wake_all(backpressure);
}

/* Requests. */

bool backpressure_ask(struct shared *shared, unsigned who)
{
    bool is_news = !(atomic_load_explicit(&shared->room_wanted, memory_order_seq_cst) & who);
    if (is_news)
        atomic_fetch_or_explicit(&shared->room_wanted, who, memory_order_seq_cst);
    for (unsigned i = 0; (is_news || who & ~(unsigned)ROOM_FOR_HOOK) && i < shared->stripe_count;
         i++)
        stripe_await_unlock(&shared->stripes[i]);
    return is_news;
}

/* Returns those of the requests that stood. */
static unsigned take_requests(struct shared *shared, unsigned who)
{
    if (!(atomic_load_explicit(&shared->room_wanted, memory_order_seq_cst) & who))
        return 0;
    return atomic_fetch_and_explicit(&shared->room_wanted, ~who, memory_order_seq_cst) & who;
}

void backpressure_tell(struct shared *shared)
{
    if (take_requests(shared, ROOM_FOR_WAITER))
        event_signal(&shared->backpressure->freed);
    if (shared->hooks.room && !admission_is_full(&shared->admission) &&
        take_requests(shared, ROOM_FOR_HOOK))
        shared->hooks.room(NULL, shared->hooks.user);
}

void backpressure_tell_stuck(struct shared *shared)
{
    struct admission *admission = &shared->admission;
    order_ends(shared);
    if (!take_key_recovery(shared) && admission_room(admission) <= admission_reserve(admission))
        return;
    unsigned requests = take_requests(shared, ROOM_FOR_STUCK_WAITERS | ROOM_FOR_STUCK_HOOK);
    if (requests & ROOM_FOR_STUCK_WAITERS)
        event_signal(&shared->backpressure->freed_for_stuck);
    if (requests & ROOM_FOR_STUCK_HOOK)
        shared->hooks.room(NULL, shared->hooks.user);
}

/* Callbacks that wait for room in another scheduler, in the whole process. */

struct foreign_wait {
    struct list link;
    const struct run *waiter;
    const lnw_sched *awaited;
    bool is_reached, is_followed; /* by the search in progress */
};

static struct mutex foreign_mutex;
static struct list foreign_waits;

/* A child has none of those threads. */
static void reset_foreign_waits(void)
{
    mutex_init(&foreign_mutex, RANK_WAITERS);
    list_init(&foreign_waits);
}

__attribute__((constructor(FORK_HANDLER_PRIORITY))) static void init_foreign_waits(void)
{
    reset_foreign_waits();
    pthread_atfork(NULL, NULL, reset_foreign_waits);
}

static struct foreign_wait *foreign_wait_at(struct list *link)
{
    return CONTAINER_OF(link, struct foreign_wait, link);
}

/* Marks the waits that callbacks of `sched` are in. */
static void reach_waits_of(const lnw_sched *sched)
{
    for (struct list *link = foreign_waits.next; link != &foreign_waits; link = link->next)
        for (const struct run *run = foreign_wait_at(link)->waiter; run; run = run->outer)
            foreign_wait_at(link)->is_reached |= run->call.sched == sched;
}

static bool closes_cycle(struct foreign_wait *wait)
{
    for (struct list *link = foreign_waits.next; link != &foreign_waits; link = link->next)
        foreign_wait_at(link)->is_reached = foreign_wait_at(link)->is_followed = false;
    reach_waits_of(wait->awaited);
    for (struct list *link = foreign_waits.next; link != &foreign_waits && !wait->is_reached;) {
        struct foreign_wait *other = foreign_wait_at(link);
        link = link->next;
        if (other->is_reached && !other->is_followed) {
            other->is_followed = true;
            reach_waits_of(other->awaited);
            link = foreign_waits.next;
        }
    }
    return wait->is_reached;
}

/* False if the wait could deadlock. */
static bool begin_foreign_wait(struct foreign_wait *wait)
{
    mutex_lock(&foreign_mutex);
    list_append(&foreign_waits, &wait->link);
    bool is_safe = !closes_cycle(wait);
    if (!is_safe)
        list_remove(&wait->link);
    mutex_unlock(&foreign_mutex);
    return is_safe;
}

static void end_foreign_wait(struct foreign_wait *wait)
{
    mutex_lock(&foreign_mutex);
    list_remove(&wait->link);
    mutex_unlock(&foreign_mutex);
}

/* Waiting. */

struct place {
    struct list link;
    struct event is_first;
};

static void signal_first(struct backpressure *backpressure)
{
    if (!list_is_empty(&backpressure->line))
        event_signal(&CONTAINER_OF(backpressure->line.next, struct place, link)->is_first);
}

static void join_line(struct backpressure *backpressure, struct place *place)
{
    mutex_lock(&backpressure->mutex);
    list_append(&backpressure->line, &place->link);
    if (backpressure->line.next == &place->link)
        signal_first(backpressure);
    mutex_unlock(&backpressure->mutex);
}

static void leave_line(struct backpressure *backpressure, struct place *place)
{
    mutex_lock(&backpressure->mutex);
    bool was_first = backpressure->line.next == &place->link;
    list_remove(&place->link);
    if (was_first)
        signal_first(backpressure);
    mutex_unlock(&backpressure->mutex);
}

/* Tries at each signal, until the key becomes stuck or recovers: then LNW_EFULL. */
static lnw_status watch_for_room(struct shared *shared, struct attempt *attempt, bool is_stuck,
                                 lnw_ns deadline)
{
    struct backpressure *backpressure = shared->backpressure;
    struct event *freed = is_stuck ? &backpressure->freed_for_stuck : &backpressure->freed;
    lnw_status status = attempt->admit(attempt);
    while (status == LNW_EFULL && attempt->is_stuck == is_stuck) {
        uint32_t seen = event_read(freed);
        backpressure_ask(shared, is_stuck ? ROOM_FOR_STUCK_WAITERS : ROOM_FOR_WAITER);
        end_batch_waits(shared);
        status = attempt->admit(attempt);
        if (status == LNW_EFULL && attempt->is_stuck == is_stuck &&
            (!event_wait(freed, seen, deadline) || clock_now() >= deadline))
            return LNW_ETIMEDOUT;
    }
    return status;
}

static lnw_status wait_in_line(struct shared *shared, struct attempt *attempt, lnw_ns deadline)
{
    struct place place = {.link = {NULL, NULL}};
    join_line(shared->backpressure, &place);
    lnw_status status = LNW_ETIMEDOUT;
    if (event_wait(&place.is_first, 0, deadline))
        status = watch_for_room(shared, attempt, false, deadline);
    leave_line(shared->backpressure, &place);
    return status;
}

static void count_wait(struct backpressure *backpressure, uint64_t waits, lnw_ns waited)
{
    mutex_lock(&backpressure->mutex);
    backpressure->waits += waits;
    backpressure->waiting = waits ? backpressure->waiting + 1 : backpressure->waiting - 1;
    backpressure->wait_total = time_add(backpressure->wait_total, waited);
    backpressure->wait_longest = MAX_OF(backpressure->wait_longest, waited);
    mutex_unlock(&backpressure->mutex);
}

lnw_status backpressure_wait(struct shared *shared, struct attempt *attempt)
{
    struct backpressure *backpressure = shared->backpressure;
    struct foreign_wait foreign = {.waiter = run_innermost, .awaited = shared->sched};
    if (foreign.waiter && !begin_foreign_wait(&foreign))
        return LNW_EDEADLK;
    count_wait(backpressure, 1, 0);
    lnw_ns began = clock_now();
    lnw_ns deadline =
        time_add(began, atomic_load_explicit(&backpressure->full_timeout, memory_order_relaxed));
    lnw_status status = LNW_EFULL;
    while (status == LNW_EFULL)
        status = attempt->is_stuck ? watch_for_room(shared, attempt, true, deadline)
                                   : wait_in_line(shared, attempt, deadline);
    count_wait(backpressure, 0, clock_now() - began);
    if (foreign.waiter)
        end_foreign_wait(&foreign);
    return status;
}

/* Going beyond the limit. */

bool allowance_take(_Atomic(size_t) *allowance, size_t most)
{
    size_t taken = atomic_load_explicit(allowance, memory_order_relaxed);
    /* Acquire: pairs with key_finish_extras(). */
    while (taken < most)
        if (atomic_compare_exchange_weak_explicit(allowance, &taken, taken + 1,
                                                  memory_order_acquire, memory_order_relaxed))
            return true;
    return false;
}

void allowance_give_back(_Atomic(size_t) *allowance)
{
    atomic_fetch_sub_explicit(allowance, 1, memory_order_relaxed);
}

bool backpressure_may_force(struct shared *shared)
{
    size_t highest =
        atomic_load_explicit(&shared->backpressure->highest_limit, memory_order_relaxed);
    return -admission_room(&shared->admission) < (int64_t)MAX_OF(2 * highest, LNW_WORKERS_MAX);
}

static struct stripe *stripe_with_oldest(struct shared *shared)
{
    struct stripe *found = NULL;
    lnw_ns earliest = LNW_NEVER;
    for (unsigned i = 0; i < shared->stripe_count; i++) {
        struct stripe *stripe = &shared->stripes[i];
        ingress_lock(&stripe->ingress);
        const struct extras *oldest = ingress_oldest(&stripe->ingress);
        if (oldest && oldest->accepted_at < earliest) {
            earliest = oldest->accepted_at;
            found = stripe;
        }
        ingress_unlock(&stripe->ingress);
    }
    return found;
}

/* Keeps the oldest job from starting, and returns it. NULL if there is none. */
static struct extras *choose_oldest(struct shared *shared, struct stripe **its_stripe)
{
    while ((*its_stripe = stripe_with_oldest(shared))) {
        struct ingress *ingress = &(*its_stripe)->ingress;
        uint8_t state = DROP_ALLOWED;
        ingress_lock(ingress);
        struct extras *oldest = ingress_oldest(ingress);
        /* It may have started meanwhile. */
        bool is_chosen = oldest && atomic_compare_exchange_strong_explicit(
                                       &oldest->drop_state, &state, DROP_CHOSEN,
                                       memory_order_relaxed, memory_order_relaxed);
        ingress_unlock(ingress);
        if (is_chosen)
            return oldest;
    }
    return NULL;
}

/* A limit that was set below the backlog refuses work until the backlog is under it. */
static bool may_displace(struct shared *shared)
{
    _Atomic(bool) *is_above = &shared->backpressure->is_above_lowered_limit;
    if (admission_room(&shared->admission) >= 0)
        atomic_store_explicit(is_above, false, memory_order_relaxed);
    return !atomic_load_explicit(is_above, memory_order_relaxed) &&
           allowance_take(&shared->backpressure->full_allowance,
                          admission_limit(&shared->admission));
}

static lnw_status displace(struct shared *shared, struct attempt *attempt)
{
    struct stripe *stripe;
    struct extras *oldest = choose_oldest(shared, &stripe);
    if (!oldest)
        return LNW_EFULL;
    lnw_status status = attempt->admit(attempt);
    if (status != LNW_OK) {
        /* Release: pairs with escapes_drop(), after which a worker may free the job. */
        atomic_store_explicit(&oldest->drop_state, DROP_ALLOWED, memory_order_release);
        return status;
    }
    admission_exempt(&shared->admission);
    ingress_lock(&stripe->ingress);
    ingress_drop(&stripe->ingress, oldest, &shared->backpressure->full_allowance);
    ingress_unlock(&stripe->ingress);
    pool_wake_all_roles(stripe_pool(stripe));
    return LNW_OK;
}

lnw_status backpressure_displace(struct shared *shared, struct attempt *attempt)
{
    struct backpressure *backpressure = shared->backpressure;
    lnw_status status = LNW_EFULL;
    mutex_lock(&backpressure->dropping);
    if (may_displace(shared)) {
        status = displace(shared, attempt);
        if (status != LNW_OK)
            allowance_give_back(&backpressure->full_allowance);
    }
    mutex_unlock(&backpressure->dropping);
    return status;
}

void backpressure_report(struct backpressure *backpressure, lnw_stats *stats)
{
    mutex_lock(&backpressure->mutex);
    stats->waiting_submitters = backpressure->waiting;
    stats->submit_waits = backpressure->waits;
    stats->submit_wait_total = backpressure->wait_total;
    stats->submit_wait_longest = backpressure->wait_longest;
    mutex_unlock(&backpressure->mutex);
}
