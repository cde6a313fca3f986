/* The timer loop. A tick reads from top to bottom: drain, expire, maintain, and plan the next. */
#include "timer/loop.h"

#include "os/memory.h"
#include "pool/pool.h"

/* The longest that a cancel's release waits for a sleeping thread. */
#define RELEASE_DELAY LNW_MS(10)
/* Looking this often is cheaper than being woken by a stream of posts. */
#define STREAM_PAUSE LNW_MS(1)
#define MEMORY_PAUSE LNW_US(200)
/* Between small sweeps, which pull live nodes out of their users' caches. */
#define SWEEP_PAUSE LNW_MS(100)
#define RESCAN_PAUSE LNW_MS(10)

enum {
    STREAM_POSTS = 64,
    /* A tick does a bounded amount of each kind of work, so that a poll is short and deadlines are
     * looked at in between. A worker that was woken for fewer timers would soon sleep again. */
    TICK_BATCHES = 32,
    TICK_RELEASES = 1024,
    MAINTENANCE_STEPS = 32,
    /* One more step for so many posts or stale entries, so that a sweep keeps up with them. */
    CHANGES_PER_STEP = 8,
    /* Stale entries that are not worth a sweep while posts keep coming. */
    STALE_ALLOWANCE = 65536,
    PREFETCH_POSTS = 16
};

/* Timers whose end is decided, in order. */
struct timer_list {
    struct timer *first, *last;
};

struct loop {
    /* Constant. */
    struct inboxes *inboxes;
    const struct timebase *time;
    const _Atomic(enum timer_phase) *phase;
    const struct timer_sink *sink;
    lnw_pool *nodes;

    alignas(CACHE_LINE) _Atomic(lnw_ns) wake_by; /* any thread */

    /* Guards the rest. Only loop_drain() contends for it, and nobody waits for it. */
    alignas(CACHE_LINE) _Atomic(bool) in_use;

    /* Out of the wheel. Between ticks it is empty, unless it waits for room in the sink. */
    struct wheel_batch batch;
    size_t batch_done;
    struct wheel_filing filing; /* on its way in */
    struct timer_list ended;    /* next for the sink */
    struct timer_list barriers; /* not yet known to follow every earlier end */
    bool has_pushed;

    /* A scan goes through every node, for those that the wheel cannot lead to. */
    bool scanning;
    bool scan_has_ends; /* an ended timer may be waiting for the next scan */
    size_t scan_cursor;
    lnw_ns scan_at;

    bool sweeping;
    lnw_ns sweep_after;
    int64_t stale; /* entries in the wheel that no longer count, roughly */

    /* What the latest tick found. */
    bool has_more;     /* it stopped with work left */
    bool sink_is_full; /* and memory has run out */
    bool saw_release;  /* more cancels are likely */
    uint64_t posts, new_stale;
    uint64_t prompt_slot; /* slots up to this one are not rounded up to a coarse tick */

    struct wheel wheel;
};

struct loop *loop_create(struct inboxes *inboxes, const _Atomic(enum timer_phase) *phase,
                         const struct timer_sink *sink, lnw_pool *nodes, lnw_pool *chunks)
{
    struct loop *loop = memory_alloc(sizeof *loop);
    if (!loop)
        return NULL;
    loop->inboxes = inboxes;
    loop->time = inboxes->time;
    loop->phase = phase;
    loop->sink = sink;
    loop->nodes = nodes;
    atomic_init(&loop->wake_by, LNW_NEVER);
    loop->scan_at = LNW_NEVER;
    wheel_init(&loop->wheel, chunks, (uint64_t)(timebase_now(loop->time) / loop->time->slot));
    return loop;
}

void loop_destroy(struct loop *loop)
{
    memory_free(loop, sizeof *loop);
}

static bool try_enter(struct loop *loop)
{
    /* Acquire: pairs with leave(). */
    return !atomic_exchange_explicit(&loop->in_use, true, memory_order_acquire);
}

static void leave(struct loop *loop)
{
    /* Release: hands the loop to try_enter(). */
    atomic_store_explicit(&loop->in_use, false, memory_order_release);
}

static void append(struct timer_list *list, struct timer_list tail)
{
    if (!tail.first)
        return;
    tail.last->next = NULL;
    *(list->first ? &list->last->next : &list->first) = tail.first;
    list->last = tail.last;
}

static void scan_by(struct loop *loop, lnw_ns when)
{
    loop->scan_at = MIN_OF(loop->scan_at, when);
}

/* Without memory for an entry, the node is marked, and a scan finds it. */
static SLOW_PATH void mark_unfiled(struct loop *loop, uint64_t entry, uint64_t slot)
{
    struct timer *timer = entry_timer(entry);
    uint32_t stamp = timer_stamp(timer);
    if (entry_of(timer, stamp) == entry)
        atomic_compare_exchange_strong_explicit(&timer->stamp, &stamp, stamp | STAMP_UNFILED,
                                                memory_order_relaxed, memory_order_relaxed);
    lnw_ns soonest = time_add(timebase_now(loop->time), loop->time->is_virtual ? 1 : RESCAN_PAUSE);
    scan_by(loop, MAX_OF(timebase_time_of(loop->time, slot), soonest));
}

/* Empties `loop->filing` into the wheel. */
static void file(struct loop *loop, unsigned origin)
{
    struct wheel_filing *filing = &loop->filing;
    wheel_file(&loop->wheel, filing, origin);
    for (size_t i = 0; i < filing->count; i++)
        mark_unfiled(loop, filing->items[i].entry, filing->items[i].tick);
    filing->count = 0;
}

static void add_to_filing(struct loop *loop, uint64_t entry, uint64_t slot)
{
    loop->filing.items[loop->filing.count++] = (struct wheel_item){entry, slot};
}

/* Draining the inboxes. */

static void take_ended(struct loop *loop, struct inbox *inbox, struct timer *timer, lnw_ns kind)
{
    const struct post *ahead = queue_peek_ahead(&inbox->reader, sizeof *ahead, PREFETCH_POSTS);
    if (ahead && atomic_load_explicit(&ahead->when, memory_order_relaxed) == POST_ENDED)
        lnw_prefetch_to_write(entry_timer(ahead->entry));
    loop->saw_release = true;
    append(kind == POST_BARRIER ? &loop->barriers : &loop->ended,
           (struct timer_list){timer, timer});
}

/* Armed nodes are not touched, so they stay in the cache of the thread that armed them. */
static void drain(struct loop *loop, struct inbox *inbox, uint64_t next_slot)
{
    struct inbox_changes changes = inbox_begin_read(loop->inboxes, inbox);
    loop->stale += (int64_t)changes.stale;
    loop->new_stale += changes.stale;
    loop->posts += changes.posts;
    if (changes.posts == 0)
        return;
    for (uint64_t left = changes.posts; left > 0; left--) {
        const struct post *post = queue_peek(&inbox->reader);
        lnw_ns when = atomic_load_explicit(&post->when, memory_order_relaxed);
        if (when == LNW_NEVER) {
            loop->stale--;
        } else if (when < AT_ONCE) {
            take_ended(loop, inbox, entry_timer(post->entry), when);
        } else {
            uint64_t slot = timebase_slot_of(loop->time, when);
            if (UNLIKELY(slot <= next_slot + 1))
                loop->prompt_slot = MAX_OF(loop->prompt_slot, slot);
            add_to_filing(loop, post->entry, slot);
            if (loop->filing.count == WHEEL_CHUNK_ENTRIES)
                file(loop, WHEEL_LEVELS);
        }
        queue_pop(&inbox->reader, sizeof *post);
    }
    file(loop, WHEEL_LEVELS);
    inbox_end_read(inbox);
}

static void drain_all(struct loop *loop, lnw_ns now)
{
    uint64_t next_slot = timebase_slot_of(loop->time, now);
    for (struct inbox *inbox = NULL; (inbox = inboxes_next_active(loop->inboxes, inbox));)
        drain(loop, inbox, next_slot);
    loop->stale = MAX_OF(loop->stale, 0);
}

/* Whether every timer whose end is decided has been posted, or has left the wheel. */
static bool ends_are_all_posted(struct loop *loop)
{
    /* Acquire: a finished stop has asked for its scan. */
    return atomic_load_explicit(loop->phase, memory_order_acquire) != TIMERS_STOPPING &&
           !inboxes_want_scan(loop->inboxes) && !loop->scan_has_ends && !loop->scanning;
}

/* An end that came before a barrier may lie in an inbox that was drained before the barrier's. One
 * more round finds it. */
static void pass_barriers(struct loop *loop, lnw_ns now)
{
    if (LIKELY(!loop->barriers.first) || !ends_are_all_posted(loop))
        return;
    struct timer_list passed = loop->barriers;
    loop->barriers.first = NULL;
    drain_all(loop, now);
    append(&loop->ended, passed);
}

/* Handing timers to the sink. */

FAST_PATH bool push(struct loop *loop, struct timer *timer)
{
    bool pushed = loop->sink->push(loop->sink->self, timer->key, timer->task, timer);
    loop->has_pushed |= pushed;
    return pushed;
}

static SLOW_PATH bool refill(struct loop *loop, lnw_key key)
{
    loop->sink_is_full = !loop->sink->refill(loop->sink->self, key);
    return !loop->sink_is_full;
}

static void push_ended(struct loop *loop)
{
    for (int tries = 0; loop->ended.first && tries < TICK_RELEASES; tries++) {
        struct timer *timer = loop->ended.first;
        struct timer *next = timer->next;
        if (LIKELY(push(loop, timer)))
            loop->ended.first = next;
        else if (!refill(loop, timer->key))
            return;
    }
}

/* Expiring the entries that come out of the wheel: each is pushed, filed again or forgotten. */

/* The slot that an armed timer belongs in now, or WHEEL_NEVER. */
static uint64_t slot_for(const struct loop *loop, struct timer *timer)
{
    lnw_ns deadline = timer_deadline(timer);
    return deadline == LNW_NEVER ? WHEEL_NEVER : timebase_slot_of(loop->time, deadline);
}

/* Someone is changing a due timer. True if its entry went back into the wheel, for the next slot; a
 * virtual clock may never get there, so that tries again at once. */
static bool defer(struct loop *loop, uint64_t entry)
{
    if (loop->time->is_virtual) {
        loop->has_more = true;
        return false;
    }
    loop->prompt_slot = MAX_OF(loop->prompt_slot, loop->wheel.cursor + 1);
    add_to_filing(loop, entry, loop->wheel.cursor + 1);
    return true;
}

/* As slot_for(), for a locked timer. A postponement does not change the word, so one may have come
 * between an earlier look and the lock. */
static uint64_t locked_slot_for(const struct loop *loop, struct timer *timer, uint64_t word)
{
    if (LIKELY(!(word & TIMER_NEXT_TICK)))
        return slot_for(loop, timer);
    return timebase_slot_of(loop->time, time_add(timer_late_since(timer, word), 1));
}

/* False if the entry must wait for the next tick. */
FAST_PATH bool expire(struct loop *loop, uint64_t entry)
{
    struct timer *timer = entry_timer(entry);
    uint64_t word = timer_read(timer) & ~(uint64_t)TIMER_BUSY;
    if (timer_state(word) != TIMER_ARMED || !entry_is_current(entry)) {
        loop->stale--;
        return true;
    }
    uint64_t slot = slot_for(loop, timer);
    while (slot <= loop->wheel.cursor) {
        if (!timer_try_lock(timer, word))
            return defer(loop, entry);
        slot = locked_slot_for(loop, timer, word);
        if (LIKELY(slot <= loop->wheel.cursor && push(loop, timer))) {
            timer_unlock(timer, timer_with_state(word & ~(uint64_t)TIMER_NEXT_TICK, TIMER_QUEUED));
            return true;
        }
        lnw_key key = timer->key;
        timer_unlock(timer, word);
        if (slot <= loop->wheel.cursor && !refill(loop, key))
            return false;
    }
    if (slot != WHEEL_NEVER)
        add_to_filing(loop, entry, slot);
    return true;
}

/* False if the rest of the batch must wait for the next tick. */
static bool expire_batch(struct loop *loop)
{
    struct wheel_batch *batch = &loop->batch;
    const struct wheel_chunk *upcoming = batch->upcoming;
    for (size_t i = loop->batch_done; i < batch->count; i++)
        lnw_prefetch_to_write(entry_timer(batch->entries[i]));
    size_t done = loop->batch_done;
    for (; done < batch->count && expire(loop, batch->entries[done]); done++)
        if (upcoming && done < upcoming->count)
            lnw_prefetch_to_write(entry_timer(upcoming->entries[done]));
    file(loop, batch->level);
    if (done == batch->count)
        done = batch->count = 0;
    loop->batch_done = done;
    return batch->count == 0;
}

/* False if a batch is left over. */
static bool expire_due(struct loop *loop, lnw_ns now)
{
    uint64_t until = (uint64_t)(now / loop->time->slot);
    for (int batches = 0; batches < TICK_BATCHES; batches++) {
        if (!wheel_take(&loop->wheel, until, &loop->batch))
            return true;
        if (!expire_batch(loop))
            return false;
    }
    loop->has_more = true;
    return true;
}

/* Maintenance, which no deadline waits for: scanning the nodes, spreading a large bucket, and
 * sweeping out stale entries. Each goes in small steps. */

static void scan_at_once(struct loop *loop)
{
    loop->scan_has_ends = true;
    scan_by(loop, AT_ONCE);
}

/* Ends an armed timer after a stop, and finds one that has no entry or post. */
static void scan_node(struct loop *loop, struct timer *timer)
{
    bool is_stopped = atomic_load_explicit(loop->phase, memory_order_relaxed) >= TIMERS_STOPPING;
    uint64_t word = timer_read(timer);
    bool is_unfiled = timer_stamp(timer) & STAMP_UNFILED;
    /* A busy node that is marked is about to be armed. */
    bool is_armed = timer_state(word) == TIMER_ARMED || (is_unfiled && word & TIMER_BUSY);
    if (!is_armed || (!is_stopped && !is_unfiled))
        return;
    if (word & TIMER_BUSY || !timer_try_lock(timer, word)) {
        scan_at_once(loop);
        return;
    }
    if (is_stopped && !(word & TIMER_DECIDED))
        word = timer_decide(word, LNW_END_SHUTDOWN);
    uint32_t stamp = timer_stamp(timer) & ~STAMP_UNFILED;
    timer_set_stamp(timer, stamp);
    if (word & TIMER_DECIDED) {
        word = timer_with_state(word, TIMER_QUEUED);
        append(&loop->ended, (struct timer_list){timer, timer});
    } else {
        loop->batch.entries[loop->batch.count++] = entry_of(timer, stamp);
    }
    timer_unlock(timer, word);
}

static bool scan_step(struct loop *loop)
{
    void *nodes[WHEEL_CHUNK_ENTRIES];
    size_t count = pool_scan(loop->nodes, &loop->scan_cursor, nodes, WHEEL_CHUNK_ENTRIES);
    loop->batch.level = WHEEL_LEVELS;
    loop->batch.upcoming = NULL;
    for (size_t i = 0; i < count; i++)
        scan_node(loop, nodes[i]);
    return count > 0;
}

static void consider_scan(struct loop *loop, lnw_ns now)
{
    if (inboxes_take_scan_request(loop->inboxes))
        scan_at_once(loop);
    if (!loop->scanning && loop->scan_at <= now) {
        loop->scanning = true;
        loop->scan_has_ends = false;
        loop->scan_cursor = 0;
        loop->scan_at = LNW_NEVER;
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
static void consider_sweep(struct loop *loop, lnw_ns now)
{
    if (!loop->sweeping && loop->stale > (int64_t)(loop->wheel.count / 2) &&
        (loop->stale > STALE_ALLOWANCE || (loop->posts == 0 && now >= loop->sweep_after))) {
        loop->sweep_after = time_add(now, SWEEP_PAUSE);
        loop->sweeping = true;
        loop->stale = 0;
    }
}

/* False if there was nothing to do. It may leave a batch to expire. */
static bool maintenance_step(struct loop *loop)
{
    if (loop->scanning)
        loop->scanning = scan_step(loop);
    else if (wheel_take_ahead(&loop->wheel, &loop->batch))
        return true;
    else if (loop->sweeping)
        loop->sweeping = wheel_sweep(&loop->wheel, keep_current);
    else
        return false;
    return true;
}

static uint64_t extra_steps(const struct loop *loop)
{
    return MAX_OF(loop->posts, loop->new_stale) / CHANGES_PER_STEP;
}

static void maintain(struct loop *loop, lnw_ns now)
{
    consider_scan(loop, now);
    consider_sweep(loop, now);
    uint64_t steps = MAINTENANCE_STEPS + extra_steps(loop);
    while (steps > 0 && maintenance_step(loop) && expire_batch(loop))
        steps--;
    loop->has_more |= steps == 0;
}

/* requester: store its data; read `wake_by`, and find an earlier request
 * loop:      reset `wake_by`; read the data in on_wake()
 * All four are seq_cst, so a request that was skipped is seen by the call that it relied on. */
static void answer_wake_request(struct loop *loop, lnw_ns now)
{
    if (LIKELY(atomic_load_explicit(&loop->wake_by, memory_order_relaxed) > now))
        return;
    atomic_exchange_explicit(&loop->wake_by, LNW_NEVER, memory_order_seq_cst);
    loop->sink->on_wake(loop->sink->self, now);
}

void loop_tick(struct loop *loop, lnw_ns now)
{
    answer_wake_request(loop, now);
    if (!try_enter(loop))
        return;
    loop->has_pushed = loop->has_more = loop->sink_is_full = loop->saw_release = false;
    loop->posts = loop->new_stale = 0;
    inboxes_set_horizon(loop->inboxes, now);
    /* `now` was read first, so a timer armed in time is filed before its slot goes by. */
    if (expire_batch(loop)) {
        drain_all(loop, now);
        if (expire_due(loop, now))
            maintain(loop, now);
        if (loop->batch.count == 0)
            pass_barriers(loop, now);
    }
    push_ended(loop);
    if (loop->has_pushed)
        loop->sink->publish(loop->sink->self);
    leave(loop);
}

void loop_drain(struct loop *loop)
{
    if (!try_enter(loop))
        return;
    if (loop->batch.count == 0) {
        lnw_ns now = timebase_now(loop->time);
        loop->posts = loop->new_stale = 0;
        drain_all(loop, now);
        if (loop->stale > STALE_ALLOWANCE)
            consider_sweep(loop, now);
        for (uint64_t steps = extra_steps(loop); steps > 0 && loop->sweeping; steps--)
            loop->sweeping = wheel_sweep(&loop->wheel, keep_current);
    }
    leave(loop);
}

bool loop_lacks_memory(struct loop *loop)
{
    if (!try_enter(loop))
        return true;
    bool lacks = loop->sink_is_full || loop->scan_at <= time_add(timebase_now(loop->time), 1);
    leave(loop);
    return lacks;
}

/* Sleeping and waking. The protocol is drawn in inbox.h. */

static lnw_ns next_tick(struct loop *loop, lnw_ns now)
{
    if (loop->sink_is_full)
        return time_add(now, MEMORY_PAUSE);
    if (loop->has_more || loop->ended.first || (loop->barriers.first && ends_are_all_posted(loop)))
        return now;
    uint64_t slot = wheel_next(&loop->wheel);
    /* A coarse tick is several slots, so that a past deadline need not wait for all of them. */
    if (slot > loop->prompt_slot && slot != WHEEL_NEVER)
        slot = timebase_whole_tick(loop->time, slot);
    lnw_ns next = timebase_time_of(loop->time, slot);
    if (loop->time->has_thread && loop->posts >= STREAM_POSTS)
        next = MIN_OF(next, now + STREAM_PAUSE);
    if (loop->time->has_thread && loop->saw_release)
        next = MIN_OF(next, now + RELEASE_DELAY);
    return MIN_OF(next, loop->scan_at);
}

void loop_awake(struct loop *loop)
{
    inboxes_set_next_wake(loop->inboxes, AT_ONCE, false);
}

/* Announces a sleep until `next`, and returns when it must really end. */
static lnw_ns begin_sleep(struct loop *loop, lnw_ns now, lnw_ns next)
{
    const struct timebase *time = loop->time;
    alarm_set(loop->inboxes->alarm, next);
    inboxes_set_horizon(loop->inboxes, next);
    next = MIN_OF(next, atomic_load_explicit(&loop->wake_by, memory_order_relaxed));
    inboxes_set_next_wake(loop->inboxes, next, !time->has_thread || next - now > RELEASE_DELAY);
    race_point();
    lnw_ns wake_by = atomic_load_explicit(&loop->wake_by, memory_order_seq_cst);
    next = MIN_OF(next, wake_by);
    if (inboxes_are_quiet(loop->inboxes))
        return next;
    return time->is_virtual ? now : MIN_OF(next, timebase_round_to_slot(time, now + 1));
}

lnw_ns loop_plan_sleep(struct loop *loop, lnw_ns now, lnw_ns latest)
{
    lnw_ns next = now;
    if (try_enter(loop)) {
        lnw_ns wake_by = atomic_load_explicit(&loop->wake_by, memory_order_relaxed);
        next = MIN_OF(next_tick(loop, now), MIN_OF(latest, wake_by));
        if (next > now)
            next = begin_sleep(loop, now, next);
        leave(loop);
    }
    alarm_commit(loop->inboxes->alarm, next > now ? next : AT_ONCE);
    return MAX_OF(next, now);
}

/* requester: lower `wake_by`;     read the next wake
 * loop:      write the next wake; read `wake_by`
 * If both reads saw old values the loop would oversleep, so all four are seq_cst. */
void loop_wake_by(struct loop *loop, lnw_ns when)
{
    when = MAX_OF(when, AT_ONCE);
    time_lower(&loop->wake_by, when);
    /* Even if an earlier request stands, since its maker may have been preempted. */
    if (when < inboxes_next_wake(loop->inboxes))
        inboxes_wake_loop(loop->inboxes, when);
}
