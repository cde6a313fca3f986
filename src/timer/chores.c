/* The driver's work that no deadline waits for: scanning the nodes, spreading a large bucket, and
 * sweeping out stale entries. Each goes in small steps. */
#include "timer/inbox.h"
#include "timer/turn.h"

/* Steps in one turn, so that deadlines are looked at in between. */
enum { CHORE_BATCHES = 128 };
/* Stale entries that are not worth a sweep while posts keep coming. */
enum { STALE_ALLOWANCE = 65536 };

/* Between small sweeps, which pull live nodes out of their users' caches. */
#define SWEEP_PAUSE LNW_MS(100)
#define RESCAN_PAUSE LNW_MS(10)

static void scan_by(struct timers *timers, lnw_ns when)
{
    timers->crank->scan_at = MIN_OF(timers->crank->scan_at, when);
}

SLOW_PATH void chores_note_unfiled(struct timers *timers, uint64_t entry, uint64_t slot)
{
    uint32_t stamp = entry & STAMP_MASK;
    atomic_compare_exchange_strong_explicit(&entry_timer(entry)->stamp, &stamp, STAMP_UNFILED,
                                            memory_order_relaxed, memory_order_relaxed);
    lnw_ns soonest = time_add(timers_now(timers), timers->mode == LNW_VIRTUAL ? 1 : RESCAN_PAUSE);
    lnw_ns due = turn_time_of(timers, slot);
    scan_by(timers, MAX_OF(due, soonest));
}

/* Ends an armed timer after a stop, and finds one that has no entry. Returns a new entry, or 0. */
static uint64_t scan_node(struct timers *timers, struct timer *timer)
{
    uint64_t word = timer_read(timer);
    if (timer_state(word) != TIMER_ARMED)
        return 0;
    bool is_stopped = timers_are_stopped(timers);
    if (!is_stopped && atomic_load_explicit(&timer->stamp, memory_order_relaxed) != STAMP_UNFILED)
        return 0;
    if (!timer_try_lock(timer, word)) {
        scan_by(timers, timers_now(timers));
        return 0;
    }
    word &= ~(uint64_t)TIMER_BUSY;
    uint32_t stamp = atomic_load_explicit(&timer->stamp, memory_order_relaxed);
    bool ends = is_stopped && timer->task;
    if (ends && !(word & TIMER_DECIDED))
        word = timer_decide(word, LNW_END_SHUTDOWN);
    bool needs_entry = ends || stamp == STAMP_UNFILED;
    if (needs_entry) {
        stamp = (uint32_t)(word >> TIMER_SERIAL_SHIFT) & STAMP_MASK;
        atomic_store_explicit(&timer->stamp, stamp, memory_order_relaxed);
    }
    timer_unlock(timer, word);
    return needs_entry ? entry_of(timer, stamp) : 0;
}

static bool scan_batch(struct timers *timers)
{
    struct crank *crank = timers->crank;
    void *nodes[WHEEL_CHUNK_ENTRIES];
    size_t count = pool_scan(timers->nodes, &crank->scan_cursor, nodes, WHEEL_CHUNK_ENTRIES);
    crank->batch.level = WHEEL_LEVELS;
    crank->batch.earliest = 0;
    crank->batch.upcoming = NULL;
    for (size_t i = 0; i < count; i++) {
        uint64_t entry = scan_node(timers, nodes[i]);
        if (entry)
            crank->batch.entries[crank->batch.count++] = entry;
    }
    return count > 0;
}

static void consider_scan(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    /* Acquire: sees the nodes and the stop that the request was made for. */
    if (atomic_load_explicit(&timers->scan_wanted, memory_order_relaxed) &&
        atomic_exchange_explicit(&timers->scan_wanted, false, memory_order_acquire))
        scan_by(timers, now);
    if (!crank->scanning && crank->scan_at <= now) {
        crank->scanning = true;
        crank->scan_cursor = 0;
        crank->scan_at = LNW_NEVER;
    }
}

static size_t keep_current(uint64_t *entries, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(entry_timer(entries[i]));
    for (size_t i = 0; i < count; i++)
        if (timer_state(timer_read(entry_timer(entries[i]))) == TIMER_ARMED &&
            entry_is_current(entries[i]))
            entries[kept++] = entries[i];
    return kept;
}

/* A sweep waits until half the entries are stale, so each costs two looks at most. Once the posts
 * cease, a few stale entries are swept too, or each would wake an idle scheduler. */
static void consider_sweep(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    uint64_t staled = 0;
    for (unsigned i = 0; i < timers->shard_count; i++)
        staled += atomic_load_explicit(&timers->inboxes[i].staled, memory_order_relaxed);
    crank->stale_gone = MIN_OF(crank->stale_gone, staled);
    uint64_t stale = staled - crank->stale_gone;
    if (!crank->sweeping && stale > crank->wheel.count / 2 &&
        (stale > STALE_ALLOWANCE || (crank->posts == 0 && now >= crank->sweep_after))) {
        crank->sweep_after = time_add(now, SWEEP_PAUSE);
        crank->sweeping = true;
        crank->stale_gone = staled;
    }
}

/* False if there was none. */
static bool do_chore(struct timers *timers)
{
    struct crank *crank = timers->crank;
    if (crank->scanning)
        crank->scanning = scan_batch(timers);
    else if (wheel_take_ahead(&crank->wheel, &crank->batch))
        return true;
    else if (crank->sweeping)
        crank->sweeping = wheel_sweep(&crank->wheel, keep_current);
    else
        return false;
    return true;
}

void chores_do(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    consider_scan(timers, now);
    consider_sweep(timers, now);
    /* Sweeping keeps pace with posting, or stale entries could pile up faster than they go. */
    uint64_t batches = CHORE_BATCHES + crank->posts / 8;
    while (batches > 0 && do_chore(timers) && visit_batch(timers))
        batches--;
    crank->has_chores |= batches == 0;
}

void chores_sweep_now(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    consider_sweep(timers, now);
    while (crank->sweeping)
        crank->sweeping = wheel_sweep(&crank->wheel, keep_current);
}
