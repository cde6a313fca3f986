/* Finding ready stripes, counting slots and waking workers. */
#include "exec/worker_pool.h"

#include "timer/timers.h"

/* The timer thread's look falls on a whole millisecond, where it is likely to be awake anyway. */
#define LOOK_GRAIN LNW_MS(1)
#define SOONEST_LOOK LNW_US(400)

#define LONGEST_STREAK LNW_MS(8)

static int read_count(_Atomic(int) *count)
{
    return atomic_load_explicit(count, memory_order_seq_cst);
}

static void add_count(_Atomic(int) *count, int change)
{
    atomic_fetch_add_explicit(count, change, memory_order_seq_cst);
}

unsigned pool_next_ready(struct worker_pool *pool, enum work_kind kind, unsigned from)
{
    unsigned word = from / 64 < pool->words ? from / 64 : 0;
    for (unsigned step = 0; step <= pool->words; step++) {
        uint64_t bits = pool_ready_word(pool, kind, word);
        if (step == 0)
            bits &= UINT64_MAX << from % 64;
        if (bits)
            return word * 64 + (unsigned)__builtin_ctzll(bits);
        word = word + 1 < pool->words ? word + 1 : 0;
    }
    return NO_STRIPE;
}

/* The compute slots that ready work could take. */
static int compute_room(struct worker_pool *pool)
{
    int slots = read_count(&pool->compute_slots);
    return slots > 0 && pool_has(pool, WORK_COMPUTING) ? slots - read_count(&pool->computing) : 0;
}

static bool has_computing_that_needs_no_slot(struct worker_pool *pool)
{
    return pool_has(pool, WORK_COMPUTING) && !pool_has_compute_slots(pool);
}

bool pool_has_work_for(struct worker_pool *pool, enum role role)
{
    if (role == ROLE_TIMERS)
        return pool_has(pool, WORK_TIMERS);
    return pool_has(pool, WORK_NEW) || pool_has(pool, WORK_BACKLOG) ||
           has_computing_that_needs_no_slot(pool) || compute_room(pool) > 0;
}

int pool_holders(struct worker_pool *pool, enum role role)
{
    return read_count(&pool->slots[role].active) - read_count(&pool->slots[role].blocked);
}

static int slots_left(struct worker_pool *pool, enum role role, int active)
{
    struct slots *slots = &pool->slots[role];
    int count = read_count(&slots->count) + read_count(&slots->blocked);
    if (role == ROLE_TIMERS || pool_has(pool, WORK_NEW))
        count += read_count(&slots->spare);
    if (role == ROLE_JOBS) {
        count += read_count(&pool->computing);
        int room = compute_room(pool);
        count = room > 0 ? MAX_OF(count, active) + room : count;
    }
    return MIN_OF(count, read_count(&slots->most)) - active;
}

int pool_free_slots(struct worker_pool *pool, enum role role)
{
    return slots_left(pool, role, read_count(&pool->slots[role].active));
}

static int common_holders(struct worker_pool *pool)
{
    return pool_holders(pool, ROLE_JOBS) - read_count(&pool->computing);
}

/* Whether the workers for jobs fit without the spare slots. */
static bool may_take_backlog(struct worker_pool *pool)
{
    return common_holders(pool) <= read_count(&pool->slots[ROLE_JOBS].count);
}

bool pool_is_only_for_computing(struct worker_pool *pool)
{
    struct slots *slots = &pool->slots[ROLE_JOBS];
    return UNLIKELY(pool_has_compute_slots(pool)) &&
           common_holders(pool) > read_count(&slots->count) + read_count(&slots->spare);
}

bool pool_take_compute_slot(struct worker_pool *pool)
{
    for (int seen = read_count(&pool->computing); seen < read_count(&pool->compute_slots);)
        if (atomic_compare_exchange_weak_explicit(&pool->computing, &seen, seen + 1,
                                                  memory_order_seq_cst, memory_order_seq_cst))
            return true;
    return false;
}

void pool_leave_compute_slot(struct worker_pool *pool)
{
    add_count(&pool->computing, -1);
}

/* Without compute slots the two take turns. With them the common backlog has other workers, and
 * gets a slice from this one now and then only if no thread can be had. */
enum work_kind pool_choose_backlog(struct worker_pool *pool, lnw_ns computing_streak)
{
    if (!pool_has_backlog(pool))
        return WORK_KINDS;
    bool has_common = pool_has(pool, WORK_BACKLOG) && may_take_backlog(pool);
    if (compute_room(pool) > 0)
        return has_common && computing_streak >= LONGEST_STREAK && common_holders(pool) <= 1
                   ? WORK_BACKLOG
                   : WORK_COMPUTING;
    bool has_computing = has_computing_that_needs_no_slot(pool) && may_take_backlog(pool);
    if (has_common && (!has_computing || computing_streak > 0))
        return WORK_BACKLOG;
    return has_computing ? WORK_COMPUTING : WORK_KINDS;
}

void pool_configure(struct worker_pool *pool, int base, int most, int timer_reserve)
{
    for (enum role role = 0; role < ROLES; role++) {
        struct slots *slots = &pool->slots[role];
        atomic_store_explicit(&slots->count, base, memory_order_seq_cst);
        atomic_store_explicit(&slots->most, role == ROLE_JOBS ? most - timer_reserve : most,
                              memory_order_seq_cst);
    }
    atomic_store_explicit(&pool->separates_computing, most - timer_reserve >= 2 * base,
                          memory_order_relaxed);
}

void pool_set_slots(struct worker_pool *pool, enum role role, int count, int spare)
{
    atomic_store_explicit(&pool->slots[role].count, count, memory_order_seq_cst);
    atomic_store_explicit(&pool->slots[role].spare, spare, memory_order_seq_cst);
}

void pool_set_compute_slots(struct worker_pool *pool, int count)
{
    count = pool_separates_computing(pool) ? count : 0;
    if (read_count(&pool->compute_slots) != count)
        atomic_store_explicit(&pool->compute_slots, count, memory_order_seq_cst);
}

bool pool_take_slot(struct worker_pool *pool, enum role role)
{
    _Atomic(int) *active = &pool->slots[role].active;
    for (int seen = read_count(active); slots_left(pool, role, seen) > 0;)
        if (atomic_compare_exchange_weak_explicit(active, &seen, seen + 1, memory_order_seq_cst,
                                                  memory_order_seq_cst))
            return true;
    return false;
}

void pool_leave_slot(struct worker_pool *pool, enum role role)
{
    add_count(&pool->slots[role].active, -1);
}

void pool_count_blocked(struct worker_pool *pool, enum role role, int change)
{
    add_count(&pool->slots[role].blocked, change);
}

void pool_count_searcher(struct worker_pool *pool, enum role role, int change)
{
    add_count(&pool->slots[role].searching, change);
}

static struct idler *idler_at(struct worker_pool *pool, uint32_t index)
{
    return atomic_load_explicit(&pool->idlers[index], memory_order_relaxed);
}

static struct stack_link *link_of(void *pool, uint32_t index)
{
    return &idler_at(pool, index)->link;
}

void pool_join_idle(struct worker_pool *pool, struct idler *idler)
{
    atomic_store_explicit(&idler->state, IDLE_WAITING, memory_order_relaxed);
    stack_push(&pool->idle, &idler->link, idler->index);
    add_count(&pool->idle_count, 1);
}

/* False if it has retired. */
static bool assign(struct worker_pool *pool, struct idler *idler, enum role role)
{
    unsigned state = IDLE_WAITING;
    pool_count_searcher(pool, role, 1);
    /* Release: the worker counts itself out of the searchers only after it was counted in. */
    if (atomic_compare_exchange_strong_explicit(&idler->state, &state, role, memory_order_release,
                                                memory_order_relaxed))
        return true;
    /* Release: a new thread may have the record from here on. */
    atomic_store_explicit(&idler->state, IDLE_UNLISTED, memory_order_release);
    pool_count_searcher(pool, role, -1);
    return false;
}

bool pool_wake_idle(struct worker_pool *pool, enum role role)
{
    /* A count of 0 may hide a worker that is joining the list. That one will look for itself. */
    for (int count = read_count(&pool->idle_count); count > 0;) {
        if (!atomic_compare_exchange_weak_explicit(&pool->idle_count, &count, count - 1,
                                                   memory_order_seq_cst, memory_order_seq_cst))
            continue;
        struct idler *idler = idler_at(pool, stack_pop(&pool->idle, link_of, pool));
        race_point();
        if (assign(pool, idler, role)) {
            event_signal(&idler->wake);
            return true;
        }
        count = read_count(&pool->idle_count);
    }
    return false;
}

void pool_watch(struct worker_pool *pool)
{
    if (!pool_has_monitor(pool) || atomic_load_explicit(&pool->watched, memory_order_seq_cst))
        return;
    lnw_ns when = ((clock_now() + SOONEST_LOOK) / LOOK_GRAIN + 1) * LOOK_GRAIN;
    atomic_store_explicit(&pool->look_at, when, memory_order_seq_cst);
    /* Before the flag too, since others rely on that though this thread may be preempted. */
    timers_wake_by(pool->timers, when);
    pool_start_watching(pool);
    timers_wake_by(pool->timers, when);
}

void pool_start_watching(struct worker_pool *pool)
{
    atomic_store_explicit(&pool->watched, true, memory_order_seq_cst);
}

/* monitor: clear `watched`;             read the slots and the ready sets
 * others:  take a slot, or mark ready;  read `watched`
 * All are seq_cst, so either this sees the work or the other asks for a look. */
void pool_stop_watching(struct worker_pool *pool, int known_holders)
{
    atomic_store_explicit(&pool->watched, false, memory_order_seq_cst);
    if (pool_all_holders(pool) > known_holders || pool_has_any_work(pool))
        pool_watch(pool);
}

void pool_wake(struct worker_pool *pool, enum role role)
{
    ASSERT_MAY_BLOCK();
    if (pool->alarm) {
        if (!atomic_load_explicit(&pool->is_driven, memory_order_seq_cst))
            alarm_ring(pool->alarm);
    } else if (read_count(&pool->slots[role].searching) > 0 || pool_free_slots(pool, role) <= 0 ||
               !pool_wake_idle(pool, role)) {
        pool_watch(pool);
    }
}

void pool_wake_all_roles(struct worker_pool *pool)
{
    for (enum role role = 0; role < ROLES; role++)
        if (pool_has_work_for(pool, role))
            pool_wake(pool, role);
}
