/* One turn of the wheel: posts in, due timers out, and the chores between. */
#include "timer/turn.h"

#include "exec/stripe.h"
#include "timer/inbox.h"

enum {
    PUBLISH_EVERY =
        32, /* batches; a worker woken for fewer would outrun the wheel and sleep again */
    CHORE_BATCHES = 128,    /* per turn, so that deadlines are looked at in between */
    STALE_ALLOWANCE = 65536 /* entries that are not worth a sweep while posts keep coming */
};

#define RESCAN_PAUSE LNW_MS(10)
#define SWEEP_PAUSE                                                                                \
    LNW_MS(100) /* between small sweeps, which pull live nodes out of their users' caches */

static void scan_by(struct timers *timers, lnw_ns when)
{
    timers->crank->scan_at = MIN_OF(timers->crank->scan_at, when);
}

/* Without memory for an entry, the node is marked, and a scan finds it. */
static SLOW_PATH void leave_unfiled(struct timers *timers, uint64_t entry, uint64_t slot)
{
    uint32_t stamp = entry & STAMP_MASK;
    atomic_compare_exchange_strong_explicit(&entry_timer(entry)->stamp, &stamp, STAMP_UNFILED,
                                            memory_order_relaxed, memory_order_relaxed);
    lnw_ns soonest = time_add(timers_now(timers), timers->mode == LNW_VIRTUAL ? 1 : RESCAN_PAUSE);
    lnw_ns due = turn_time_of(timers, slot);
    scan_by(timers, MAX_OF(due, soonest));
}

FAST_PATH void file(struct timers *timers, uint64_t entry, uint64_t slot, unsigned origin)
{
    if (UNLIKELY(!wheel_file(&timers->crank->wheel, entry, slot, origin)))
        leave_unfiled(timers, entry, slot);
}

/* The nodes are not touched, so they stay in the cache of the thread that will reset or cancel
 * them. */
static void drain(struct timers *timers, struct inbox *inbox, uint64_t next_slot)
{
    struct crank *crank = timers->crank;
    uint64_t count = queue_refresh(&inbox->posts);
    if (count == 0)
        return;
    crank->posts += count;
    for (; count > 0; count--) {
        const struct post *post = queue_peek(&inbox->posts);
        lnw_ns when = atomic_load_explicit(&post->when, memory_order_relaxed);
        queue_pop(&inbox->posts, sizeof *post);
        if (when == LNW_NEVER) {
            crank->stale_gone++;
            continue;
        }
        uint64_t slot = turn_slot_of(timers, when);
        if (UNLIKELY(slot <= next_slot + 1)) {
            crank->saw_release |= when == POST_RELEASE;
            crank->prompt_slot = MAX_OF(crank->prompt_slot, slot);
        }
        file(timers, post->entry, slot, WHEEL_LEVELS);
    }
    atomic_store_explicit(&inbox->drained, inbox->posts.taken, memory_order_relaxed);
}

static void drain_all(struct timers *timers, lnw_ns now)
{
    for (unsigned i = 0; i < timers->shard_count; i++)
        drain(timers, &timers->inboxes[i], turn_slot_of(timers, now));
}

/* With the node locked, which it unlocks. False if the executor has no memory for it. */
static bool hand_over(struct timers *timers, struct timer *timer, uint64_t word)
{
    const struct exec *exec = timers->exec;
    struct stripe *stripe = timer->task ? stripe_of(exec, timer->key) : &exec->stripes[timer->key];
    bool taken = stripe_fire(stripe, timer->key, timer->task, timer);
    timer_unlock(timer, taken ? timer_with_state(word, TIMER_QUEUED) : word);
    return taken;
}

/* The slot that an armed timer belongs in now, or WHEEL_NEVER. */
static uint64_t slot_for(struct timers *timers, struct timer *timer, uint64_t word)
{
    lnw_ns deadline = word & TIMER_DECIDED ? POST_AT_ONCE : timer_deadline(timer);
    return deadline == LNW_NEVER ? WHEEL_NEVER : turn_slot_of(timers, deadline);
}

/* Fires the entry's timer, files it again, or forgets the entry. False if it must be tried again.
 */
static bool visit(struct timers *timers, uint64_t entry)
{
    struct crank *crank = timers->crank;
    struct timer *timer = entry_timer(entry);
    uint64_t cursor = crank->wheel.cursor;
    uint64_t word = timer_read(timer);
    if (timer_state(word) != TIMER_ARMED || !entry_is_current(entry)) {
        crank->stale_gone++;
        return true;
    }
    uint64_t slot = slot_for(timers, timer, word);
    slot = MAX_OF(slot, crank->batch.earliest);
    if (slot <= cursor && !timer_try_lock(timer, word)) {
        /* Someone is changing it. A virtual clock may never reach the next slot. */
        crank->has_chores |= timers->mode == LNW_VIRTUAL;
        if (timers->mode == LNW_VIRTUAL)
            return false;
        slot = cursor + 1;
        crank->prompt_slot = MAX_OF(crank->prompt_slot, slot);
    } else if (slot <= cursor) {
        /* A postponement leaves the word as it was, so only a deadline read under the lock counts.
         */
        word &= ~(uint64_t)TIMER_BUSY;
        slot = slot_for(timers, timer, word);
        if (slot <= cursor)
            return hand_over(timers, timer, word);
        timer_unlock(timer, word);
    }
    if (slot != WHEEL_NEVER)
        file(timers, entry, slot, crank->batch.level);
    return true;
}

/* False if the rest of the batch must wait for the next turn. */
static bool visit_batch(struct timers *timers)
{
    struct crank *crank = timers->crank;
    struct wheel_batch *batch = &crank->batch;
    const struct wheel_chunk *upcoming = batch->upcoming;
    for (size_t i = crank->batch_done; i < batch->count; i++)
        lnw_prefetch_to_write(entry_timer(batch->entries[i]));
    for (size_t i = crank->batch_done; i < batch->count; i++) {
        if (upcoming && i < upcoming->count)
            lnw_prefetch_to_write(entry_timer(upcoming->entries[i]));
        if (!visit(timers, batch->entries[i])) {
            crank->batch_done = i;
            return false;
        }
    }
    batch->count = 0;
    crank->batch_done = 0;
    return true;
}

static void publish(const struct timers *timers)
{
    for (unsigned i = 0; i < timers->exec->stripe_count; i++)
        stripe_publish_fired(&timers->exec->stripes[i]);
}

static bool fire_due(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    for (unsigned batches = 1;
         wheel_take(&crank->wheel, (uint64_t)(now / timers->slot), &crank->batch); batches++) {
        if (!visit_batch(timers))
            return false;
        if (batches % PUBLISH_EVERY == 0)
            publish(timers);
    }
    return true;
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

static void do_chores(struct timers *timers, lnw_ns now)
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

void turn(struct timers *timers, lnw_ns now)
{
    struct crank *crank = timers->crank;
    lock_acquire(&crank->lock);
    crank->has_chores = false;
    crank->saw_release = false;
    crank->posts = 0;
    /* `now` was read before the inboxes are, so a timer armed in time is filed before its slot
     * goes. */
    if (visit_batch(timers)) {
        drain_all(timers, now);
        if (fire_due(timers, now))
            do_chores(timers, now);
    }
    publish(timers);
    lock_release(&crank->lock);
}

void turn_tidy(struct timers *timers)
{
    struct crank *crank = timers->crank;
    lock_acquire(&crank->lock);
    if (crank->batch.count == 0) {
        lnw_ns now = timers_now(timers);
        drain_all(timers, now);
        consider_sweep(timers, now);
        while (crank->sweeping)
            crank->sweeping = wheel_sweep(&crank->wheel, keep_current);
    }
    lock_release(&crank->lock);
}

bool turn_lacks_memory(struct timers *timers)
{
    struct crank *crank = timers->crank;
    lock_acquire(&crank->lock);
    bool lacks = crank->batch.count > 0 || crank->scan_at <= time_add(timers_now(timers), 1);
    lock_release(&crank->lock);
    return lacks;
}
