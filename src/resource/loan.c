/* Borrowing and returning. A thread that gets back what it last returned pays one CAS each way. */
#include <execinfo.h>

#include "os/clock.h"
#include "resource/hooks.h"

#define FIRST_BACKOFF LNW_MS(1)
#define LONGEST_BACKOFF LNW_MS(250)

/* Release, here and in record_stack(): maintenance that reads these also sees the loan's word. */
FAST_PATH lnw_status write_lease(struct entry *entry, uint64_t word, lnw_lease *out,
                                 const char *file, int line)
{
    atomic_store_explicit(&entry->file, file, memory_order_release);
    atomic_store_explicit(&entry->line, line, memory_order_release);
    *out = (lnw_lease){entry_resource(entry), entry, phase_of(word)};
    return LNW_OK;
}

static void record_stack(struct entry *entry)
{
    void *frames[ENTRY_FRAMES];
    int count = backtrace(frames, ENTRY_FRAMES);
    for (int i = 0; i < count; i++)
        atomic_store_explicit(&entry->frames[i], frames[i], memory_order_release);
    atomic_store_explicit(&entry->frame_count, count, memory_order_release);
}

FAST_PATH struct entry *last_returned(lnw_respool *pool)
{
    struct entry **hint = local_find(&pool->last_returned);
    return hint ? *hint : NULL;
}

static struct entry *take_idle(lnw_respool *pool)
{
    struct entry *entry = last_returned(pool);
    if (entry && entry_hold(entry, with_state(phase_of(entry_word(entry)), ENTRY_IDLE)))
        return entry;
    return stock_take_idle(&pool->stock);
}

/* Swaps a held entry without a resource for an idle one. Failing that it makes a resource in place,
 * so that the borrower does not lose its turn. True if it made one. */
static bool replace(lnw_respool *pool, struct entry **entry)
{
    struct entry *idle = stock_take_idle(&pool->stock);
    if (!idle && !stock_is_over_limit(&pool->stock) && hooks_create(pool, *entry))
        return true;
    stock_vacate(&pool->stock, *entry);
    *entry = idle;
    return false;
}

/* Tries resources, starting from a held entry, until one is good. NULL if none is by `cutoff`. */
static struct entry *make_ready(lnw_respool *pool, struct entry *entry, lnw_ns cutoff)
{
    while (entry) {
        if (!entry_resource(entry)) {
            if (replace(pool, &entry))
                break;
        } else if (hooks_wake(pool, entry)) {
            break;
        } else if (clock_now() >= cutoff) {
            stock_vacate(&pool->stock, entry);
            return NULL;
        }
    }
    return entry;
}

/* `*entry` is held and has lost its resource, or is NULL. On LNW_OK it is ready to lend. */
static lnw_status obtain(lnw_respool *pool, lnw_ns timeout, struct entry **entry)
{
    lnw_ns now = clock_now();
    struct borrower borrower = {.since = now, .deadline = time_add(now, timeout), .entry = *entry};
    lnw_ns cutoff = timeout ? borrower.deadline : LNW_NEVER;
    for (lnw_ns backoff = FIRST_BACKOFF;; backoff = MIN_OF(2 * backoff, LONGEST_BACKOFF)) {
        lnw_status status = borrower.entry ? LNW_OK : stock_wait(&pool->stock, &borrower);
        if (status != LNW_OK)
            return status;
        *entry = borrower.entry = make_ready(pool, borrower.entry, cutoff);
        if (*entry)
            return LNW_OK;
        now = clock_now();
        if (now >= borrower.deadline)
            return stock_is_closed(&pool->stock) ? LNW_ESTOPPED : LNW_ETIMEDOUT;
        borrower.create_after = time_add(now, backoff);
    }
}

SLOW_PATH static lnw_status borrow_slowly(lnw_respool *pool, lnw_ns timeout, lnw_lease *out,
                                          const char *file, int line)
{
    *out = (lnw_lease){0};
    lnw_status status = respool_check(pool);
    if (status != LNW_OK || timeout < 0)
        return status != LNW_OK ? status : LNW_EINVAL;
    if (stock_is_closed(&pool->stock))
        return LNW_ESTOPPED;
    struct entry *entry = take_idle(pool);
    if (!entry || !hooks_wake(pool, entry)) {
        stock_visit(&pool->stock);
        status = obtain(pool, timeout, &entry);
        if (status == LNW_ETIMEDOUT)
            stock_count(&pool->stock, &pool->stock.stats.timeouts);
        stock_leave(&pool->stock);
        if (status != LNW_OK)
            return status;
    }
    if (pool->config.leak_backtrace)
        record_stack(entry);
    if (pool->config.demand_factor > 0)
        demand_rise(&pool->demand);
    return write_lease(entry, entry_move(entry, ENTRY_BORROWED, ENTRY_LOAN), out, file, line);
}

lnw_status lnw_respool_borrow_at(lnw_respool *pool, lnw_ns timeout, lnw_lease *out,
                                 const char *file, int line)
{
    if (UNLIKELY(!out))
        return LNW_EINVAL;
    bool simple = respool_check(pool) == LNW_OK && pool->plain && timeout >= 0 &&
                  !stock_is_closed(&pool->stock);
    struct entry *entry = LIKELY(simple) ? last_returned(pool) : NULL;
    if (LIKELY(entry)) {
        uint64_t idle = with_state(entry_word(entry), ENTRY_IDLE);
        uint64_t lent = with_state(idle, ENTRY_BORROWED) + ENTRY_LOAN;
        if (LIKELY(entry_swap(entry, idle, lent)))
            return write_lease(entry, lent, out, file, line);
    }
    return borrow_slowly(pool, timeout, out, file, line);
}

lnw_status(lnw_respool_borrow)(lnw_respool *pool, lnw_ns timeout, lnw_lease *out)
{
    return lnw_respool_borrow_at(pool, timeout, out, NULL, 0);
}

FAST_PATH lnw_status check_lease(lnw_respool *pool, struct entry *entry, uint64_t id)
{
    lnw_status status = respool_check(pool);
    if (UNLIKELY(status != LNW_OK))
        return status;
    if (UNLIKELY(!entry || state_of(id) != ENTRY_BORROWED))
        return LNW_ESTALE;
    return LIKELY(entry->pool == pool) ? LNW_OK : LNW_EINVAL;
}

/* Holds the entry, unless its loan has ended already. */
static bool end_loan(lnw_respool *pool, struct entry *entry, uint64_t id)
{
    if (!entry_hold(entry, id))
        return false;
    if (pool->config.demand_factor > 0)
        demand_fall(&pool->demand);
    return true;
}

SLOW_PATH static lnw_status return_slowly(lnw_respool *pool, struct entry *entry, uint64_t id)
{
    if (!end_loan(pool, entry, id))
        return LNW_ESTALE;
    struct entry **hint = local_claim(&pool->last_returned);
    if (hint)
        *hint = entry;
    if (respool_has_expired(pool, entry))
        stock_empty(&pool->stock, entry, &pool->stock.stats.evicted);
    else
        hooks_validate(pool, entry);
    hooks_put_away(pool, entry);
    return LNW_OK;
}

lnw_status lnw_respool_return_parts(lnw_respool *pool, void *loan, uint64_t id)
{
    struct entry *entry = loan;
    lnw_status status = check_lease(pool, entry, id);
    if (UNLIKELY(status != LNW_OK))
        return status;
    bool simple = pool->plain && last_returned(pool) == entry && !respool_has_expired(pool, entry);
    uint64_t lent = id | ENTRY_LISTED;
    /* The pool may be freed as soon as this swap succeeds. */
    if (LIKELY(simple && entry_swap(entry, lent, with_state(lent, ENTRY_IDLE))))
        return LNW_OK;
    return return_slowly(pool, entry, id);
}

lnw_status(lnw_respool_return)(lnw_respool *pool, lnw_lease lease)
{
    return lnw_respool_return_inline(pool, lease);
}

lnw_status lnw_respool_discard(lnw_respool *pool, lnw_lease lease)
{
    lnw_status status = check_lease(pool, lease.entry, lease.id);
    if (status != LNW_OK)
        return status;
    if (!end_loan(pool, lease.entry, lease.id))
        return LNW_ESTALE;
    stock_retire(&pool->stock, lease.entry, &pool->stock.stats.discarded);
    return LNW_OK;
}
