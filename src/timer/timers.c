/* Arming, changing and ending timers, and the life of the whole.
 *
 * Each call does its work under spin locks, of which the inbox's is the last to go. Whatever may
 * block comes before them, or after them with the call counted as in flight. */
#include "timer/timers.h"

#include "os/thread.h"

/* Making or freeing a table takes as long as it is large, so each is kept small. */
enum { FEWEST_UNIQUE_SHARDS = 64 };

_Static_assert(sizeof(struct timer) == CACHE_LINE, "a timer is one cache line");

/* A tag is never all zeros or all ones, which an uninitialised handle is most likely to hold. */
static uint16_t next_tag(void)
{
    static _Atomic(unsigned) made;
    return (uint16_t)(atomic_fetch_add_explicit(&made, 1, memory_order_relaxed) * 40503ULL % 65533 +
                      1);
}

static bool make_pools(struct timers *timers, struct pool_options options)
{
    const size_t sizes[TIMER_POOL_COUNT] = {[POOL_OF_NODES] = (timers->hooks.capture ? 2 : 1) *
                                                              sizeof(struct timer),
                                            [POOL_OF_CHUNKS] = sizeof(struct wheel_chunk),
                                            [POOL_OF_POSTS] = SEGMENT_SIZE,
                                            [POOL_OF_UNIQUES] = sizeof(struct unique_entry)};
    for (int i = 0; i < TIMER_POOL_COUNT; i++) {
        options.size = sizes[i];
        options.align = i == POOL_OF_UNIQUES ? 0 : CACHE_LINE;
        options.stable = i == POOL_OF_NODES;
        if (pool_create(&options, &timers->pools[i]) != LNW_OK)
            return false;
    }
    return true;
}

lnw_status timers_init(struct timers *timers, const lnw_config *config, struct pool_options pools,
                       struct timer_sink sink, struct alarm *alarm)
{
    timebase_init(&timers->time, config);
    timers->sink = sink;
    timers->hooks = config->hooks;
    timers->tag = next_tag();
    if (!make_pools(timers, pools) ||
        !inboxes_init(&timers->inboxes, &timers->time, alarm, timers->pools[POOL_OF_POSTS]) ||
        !unique_init(&timers->uniques, MAX_OF(timers->inboxes.count, FEWEST_UNIQUE_SHARDS),
                     timers->pools[POOL_OF_UNIQUES]))
        return LNW_ENOMEM;
    timers->loop = loop_create(&timers->inboxes, &timers->phase, &timers->sink,
                               timers->pools[POOL_OF_NODES], timers->pools[POOL_OF_CHUNKS]);
    if (!timers->loop)
        return LNW_ENOMEM;
    timers_set_limit(timers, config->max_timers);
    timers_plan_sleep(timers, timers_now(timers), LNW_NEVER);
    return LNW_OK;
}

void timers_set_limit(struct timers *timers, size_t max_timers)
{
    inboxes_set_limit(&timers->inboxes, max_timers);
}

static void enter_phase(struct timers *timers, enum timer_phase phase)
{
    enum timer_phase old = atomic_load_explicit(&timers->phase, memory_order_relaxed);
    /* Release: pairs with ends_are_all_posted() in the loop. */
    while (old < phase &&
           !atomic_compare_exchange_weak_explicit(&timers->phase, &old, phase, memory_order_release,
                                                  memory_order_relaxed))
        cpu_relax();
}

void timers_close(struct timers *timers)
{
    enter_phase(timers, TIMERS_CLOSED);
}

bool timers_are_finished(struct timers *timers)
{
    return inboxes_are_finished(&timers->inboxes);
}

static void signal_if_finished(struct timers *timers)
{
    /* Acq_rel: of two threads that count the last two ends, the later one here sees both. */
    atomic_fetch_add_explicit(&timers->finish_checks, 1, memory_order_acq_rel);
    if (timers_are_finished(timers))
        event_signal(timers->sink.finished);
}

void timers_stop(struct timers *timers)
{
    /* Acquire: as if this call had made the stop. */
    if (atomic_load_explicit(&timers->phase, memory_order_acquire) == TIMERS_STOPPED)
        return;
    enter_phase(timers, TIMERS_STOPPING);
    inboxes_close(&timers->inboxes);
    enter_phase(timers, TIMERS_STOPPED);
    inboxes_wake_loop(&timers->inboxes, AT_ONCE);
    signal_if_finished(timers);
}

void timers_halt(struct timers *timers)
{
    inboxes_halt(&timers->inboxes);
}

void timers_destroy(struct timers *timers)
{
    loop_destroy(timers->loop);
    unique_destroy(&timers->uniques);
    inboxes_destroy(&timers->inboxes);
    for (int i = 0; i < TIMER_POOL_COUNT; i++)
        lnw_pool_destroy(timers->pools[i]);
}

void timers_report(struct timers *timers, lnw_stats *stats)
{
    inboxes_report(&timers->inboxes, stats);
    stats->unique_timers = unique_count(&timers->uniques);
}

/* Entering and leaving an inbox. */

/* The calling thread's inbox number with HAS_INBOX, or 0 before it has one. */
static THREAD_LOCAL unsigned inbox_number;
enum { HAS_INBOX = 1 << 30 };

/* Workers get the odd inboxes, so that an application thread never holds the one that a callback
 * arms through. A thread keeps its inbox, which keeps its timers in order. */
static SLOW_PATH void assign_inbox(struct timers *timers)
{
    inbox_number = HAS_INBOX | (2 * thread_number() + timers->sink.is_inside(timers->sink.self));
}

/* A thread's first call may allocate. */
FAST_PATH struct inbox *own_inbox(struct timers *timers)
{
    if (UNLIKELY(!inbox_number))
        assign_inbox(timers);
    return inboxes_at(&timers->inboxes, inbox_number);
}

/* For all but an arm, the order of posts does not matter. The caller holds a node, so a thread with
 * no inbox uses the first until it next follows up. */
FAST_PATH struct inbox *lock_any_inbox(struct timers *timers)
{
    return inbox_lock_any(&timers->inboxes, inboxes_at(&timers->inboxes, inbox_number));
}

/* Unlocks, and does what could not be done under the lock. The caller is then still in flight. */
static void unlock_and_follow_up(struct timers *timers, struct inbox *inbox, lnw_ns wake)
{
    if (inbox_unlock_and_follow_up(&timers->inboxes, inbox, wake))
        loop_drain(timers->loop);
    if (!inbox_number)
        assign_inbox(timers);
}

static SLOW_PATH void leave_inbox_slowly(struct timers *timers, struct inbox *inbox, lnw_ns wake)
{
    unlock_and_follow_up(timers, inbox, wake);
    inbox_leave_call(inbox);
}

/* Unlocks the caller's last lock, and wakes the loop by `wake` unless that is LNW_NEVER. */
FAST_PATH void leave_inbox(struct timers *timers, struct inbox *inbox, lnw_ns wake)
{
    if (inbox_needs_follow_up(inbox, wake))
        leave_inbox_slowly(timers, inbox, wake);
    else
        inbox_unlock(inbox);
}

/* Ending. */

static SLOW_PATH void end_slowly(struct timers *timers, struct inbox *inbox, struct timer *timer,
                                 uint64_t word)
{
    bool is_closed = inbox_is_closed(inbox);
    unlock_and_follow_up(timers, inbox, LNW_NEVER);
    if (word & TIMER_AWAITED)
        waiters_wake(&timers->waiters, timer);
    lnw_pool_put(timers->pools[POOL_OF_NODES], timer);
    if (is_closed)
        signal_if_finished(timers);
    inbox_leave_call(inbox);
}

FAST_PATH void end(struct timers *timers, struct timer *timer, uint64_t word)
{
    lnw_pool *nodes = timers->pools[POOL_OF_NODES];
    struct inbox *inbox = lock_any_inbox(timers);
    if (timer_state(word) == TIMER_ARMED)
        inbox_drop_entry(&timers->inboxes, inbox, timer);
    inbox_count_end(inbox, timer, word);
    timer_unlock(timer, TIMER_FREE);
    if (UNLIKELY(word & TIMER_AWAITED || inbox_is_closed(inbox) ||
                 inbox_needs_follow_up(inbox, LNW_NEVER) || !timer_cache_has_room(nodes))) {
        end_slowly(timers, inbox, timer, word);
        return;
    }
    lnw_pool_cache_push(timer_cache(nodes), timer);
    inbox_unlock(inbox);
}

void timers_end(struct timers *timers, struct timer *timer, uint64_t word)
{
    ASSERT_HELD(timer);
    ASSERT(word & TIMER_DECIDED);
    end(timers, timer, word);
}

/* Changing a timer through its handle. */

/* Whether a handle came from these timers, so that its node may be read. */
static bool is_ours(const struct timers *timers, lnw_timer handle)
{
    return (uint16_t)handle.id == timers->tag && handle.node;
}

/* Whether a timer with this word may still be reset or cancelled. */
static bool is_undecided(struct timers *timers, uint64_t word)
{
    return !(word & TIMER_DECIDED) && !timers_are_stopped(timers);
}

/* Locks the timer and returns its word, or 0 if it has ended. */
FAST_PATH uint64_t lock_handle(struct timers *timers, lnw_timer handle)
{
    return LIKELY(is_ours(timers, handle)) ? timer_lock(handle.node, handle.id) : 0;
}

static lnw_status status_of(uint64_t word)
{
    return timer_state(word) == TIMER_RUNNING ? LNW_RUNNING : LNW_OK;
}

static lnw_status leave_stale(struct timer *timer, uint64_t word)
{
    if (word)
        timer_unlock(timer, word);
    return LNW_ESTALE;
}

/* Whether a deadline that is chosen now must wait, or a virtual clock might never move. */
static bool waits_for_next_tick(struct timers *timers, lnw_ns when)
{
    return UNLIKELY(timers->time.is_virtual) && when <= timers_now(timers) &&
           timers->sink.is_inside(timers->sink.self);
}

/* A virtual clock may jump past the horizon, and costs nothing to read. */
FAST_PATH bool may_have_passed(struct timers *timers, lnw_ns when)
{
    return when < inboxes_horizon(&timers->inboxes) || when <= timebase_virtual_now(&timers->time);
}

/* The flags that go with a node's new deadline. One that has passed is late only from now on. */
static uint64_t flags_for_deadline(struct timers *timers, struct timer *timer, lnw_ns when)
{
    if (!may_have_passed(timers, when))
        return 0;
    lnw_ns now = timers_now(timers);
    inboxes_lower_horizon(&timers->inboxes, MAX_OF(when, now));
    if (when < now)
        timer->overdue_since = now;
    return (when < now ? TIMER_OVERDUE : 0) |
           (waits_for_next_tick(timers, when) ? TIMER_NEXT_TICK : 0);
}

bool timers_repost(struct timers *timers, struct timer *timer, uint64_t word)
{
    ASSERT_HELD(timer);
    struct inbox *inbox = lock_any_inbox(timers);
    if (UNLIKELY(inbox_is_closed(inbox))) {
        inbox_unlock(inbox);
        return false;
    }
    leave_inbox(timers, inbox, inbox_post(&timers->inboxes, inbox, timer, word));
    return true;
}

/* Gives a locked timer a deadline that may need a new entry in the wheel, and unlocks it. */
static SLOW_PATH void reschedule(struct timers *timers, struct timer *timer, uint64_t word,
                                 lnw_ns when)
{
    timer_set_deadline(timer, when);
    word &= ~(uint64_t)(TIMER_RETRYING | TIMER_NEXT_TICK);
    word |= flags_for_deadline(timers, timer, when);
    if (timer_state(word) != TIMER_ARMED)
        timer_unlock(timer, word | TIMER_RESET); /* the worker posts it */
    else if (!timers_repost(timers, timer, word))
        timer_unlock(timer, word); /* a stop has come meanwhile, and its scan finds the timer */
}

lnw_status timers_reset(struct timers *timers, lnw_timer handle, lnw_ns when)
{
    struct timer *timer = handle.node;
    uint64_t word = lock_handle(timers, handle);
    if (LIKELY((word & (TIMER_STATE | TIMER_DECIDED | TIMER_NEXT_TICK)) == TIMER_ARMED &&
               when >= timer_deadline(timer) && !timers_are_stopped(timers) &&
               !waits_for_next_tick(timers, when))) {
        /* The loop finds the new deadline when the old one comes up. */
        timer_set_deadline(timer, when);
        timer_unlock(timer, word & ~(uint64_t)TIMER_RETRYING);
        return LNW_OK;
    }
    if (!word || !is_undecided(timers, word))
        return leave_stale(timer, word);
    reschedule(timers, timer, word, when);
    return status_of(word);
}

/* Sends a locked, armed timer on to the release that `word` has decided on. */
FAST_PATH void post_ended(struct timers *timers, struct timer *timer, uint64_t word)
{
    struct inbox *inbox = lock_any_inbox(timers);
    leave_inbox(timers, inbox, inbox_post_ended(&timers->inboxes, inbox, timer, word));
}

/* `word` is what lock_handle() returned. */
static SLOW_PATH lnw_status cancel(struct timers *timers, struct timer *timer, uint64_t word)
{
    if (!word || !is_undecided(timers, word))
        return leave_stale(timer, word);
    word = timer_decide(word, LNW_END_CANCELLED);
    if (timer_state(word) != TIMER_ARMED)
        timer_unlock(timer, word); /* a worker has it, or is about to */
    else if (word & TIMER_NO_RELEASE)
        timers_end(timers, timer, word);
    else
        post_ended(timers, timer, word);
    return status_of(word);
}

static SLOW_PATH lnw_status lock_and_cancel(struct timers *timers, lnw_timer handle)
{
    return cancel(timers, handle.node, lock_handle(timers, handle));
}

lnw_status timers_cancel(struct timers *timers, lnw_timer handle)
{
    lnw_prefetch_to_write(handle.node);
    if (UNLIKELY(!is_ours(timers, handle) || timers_are_stopped(timers)))
        return lock_and_cancel(timers, handle);
    /* One comparison finds a timer that is armed and idle. The shorter this path is, the sooner the
     * processor can start on the cache miss of the caller's next one. */
    struct timer *timer = handle.node;
    uint64_t armed = timer_serial(handle.id) | TIMER_ARMED;
    uint64_t word = timer_read(timer);
    if (word == (armed | TIMER_NO_RELEASE) && LIKELY(timer_try_lock(timer, word)))
        end(timers, timer, timer_decide(TIMER_ARMED, LNW_END_CANCELLED));
    else if (LIKELY(word == armed && timer_try_lock(timer, word)))
        post_ended(timers, timer, timer_decide(armed, LNW_END_CANCELLED));
    else
        return lock_and_cancel(timers, handle);
    return LNW_OK;
}

lnw_status timers_cancel_awaited(struct timers *timers, lnw_timer handle,
                                 struct timer_waiter *waiter)
{
    uint64_t word = lock_handle(timers, handle);
    if (!word) {
        event_signal(&waiter->ended);
        return LNW_ESTALE;
    }
    waiters_add(&timers->waiters, waiter, handle.node);
    return cancel(timers, handle.node, word | TIMER_AWAITED);
}

lnw_status timers_remaining(struct timers *timers, lnw_timer handle, lnw_ns *out)
{
    *out = 0;
    if (!is_ours(timers, handle) || !timer_is(timer_read(handle.node), handle.id))
        return LNW_ESTALE;
    /* Without the busy bit, which would put off a firing. Acquire keeps the second look last. */
    struct timer *timer = handle.node;
    lnw_ns deadline = atomic_load_explicit(&timer->deadline, memory_order_acquire);
    uint64_t word = timer_read(timer);
    if (!timer_is(word, handle.id) || !is_undecided(timers, word))
        return LNW_ESTALE;
    lnw_ns now = timebase_latest_now(&timers->time);
    if (status_of(word) == LNW_OK && deadline > now)
        *out = deadline == LNW_NEVER ? LNW_NEVER : deadline - now;
    return status_of(word);
}

lnw_timer timers_find_unique(struct timers *timers, lnw_key key, const lnw_task *task)
{
    struct unique_shard *shard = unique_lock(&timers->uniques, key);
    lnw_timer found = unique_find(shard, key, task);
    if (found.node && !is_undecided(timers, timer_read(found.node)))
        found = (lnw_timer){NULL, 0};
    unique_unlock(shard);
    return found;
}

/* Arming. */

FAST_PATH void fill_node(struct timer *timer, const struct timer_request *request)
{
    timer_set_deadline(timer, request->when);
    timer->attempts = 0;
    timer->key = request->key;
    timer->task = request->task;
    timer->arg = request->arg;
    timer->period = request->period;
}

/* With the inbox locked, a credit and a reserved slot. Returns when to wake the loop. */
FAST_PATH lnw_ns post_new(struct timers *timers, struct inbox *inbox, struct timer *timer,
                          const struct timer_request *request, uint64_t word, lnw_timer *out)
{
    fill_node(timer, request);
    if (out)
        *out = timers_handle(timers, timer, word);
    inbox_count_arm(&timers->inboxes, inbox, request->period);
    return inbox_send(&timers->inboxes, inbox, timer, word, timer_next_stamp(timer, word),
                      request->when);
}

/* An arm in progress, with the memory that it may need. */
struct arming {
    const struct timer_request *request;
    lnw_timer *out;
    struct inbox *inbox;
    struct timer *timer;        /* NULL once it is armed */
    struct unique_entry *entry; /* NULL once it is in the index */
    uint64_t flags;
};

static lnw_ns post_arming(struct timers *timers, struct arming *arming)
{
    struct timer *timer = arming->timer;
    arming->timer = NULL;
    return post_new(timers, arming->inbox, timer, arming->request,
                    inbox_next_word(arming->inbox, arming->flags), arming->out);
}

static lnw_status try_arm(struct timers *timers, struct arming *arming)
{
    lnw_status status = inbox_lock_to_arm(arming->inbox);
    if (status == LNW_OK)
        leave_inbox(timers, arming->inbox, post_arming(timers, arming));
    return status;
}

/* A locked twin stands in the way. Unlocks it and the shard. */
static lnw_status yield_to_twin(struct timers *timers, struct arming *arming,
                                struct unique_shard *shard, lnw_timer twin, uint64_t word)
{
    const struct timer_request *request = arming->request;
    struct timer *timer = twin.node;
    if (arming->out)
        *arming->out = twin;
    unique_unlock(shard);
    bool is_sooner =
        request->task->unique == LNW_UNIQUE_MERGE && request->when < timer_deadline(timer);
    /* A timer that is queued for its run is due already. */
    if (!is_sooner || (timer_state(word) == TIMER_QUEUED && !(word & TIMER_RESET)))
        timer_unlock(timer, word);
    else
        reschedule(timers, timer, word, request->when);
    return LNW_EEXIST;
}

/* Under the inbox's lock: a new timer has taken a locked twin's place. Unlocks the twin, and
 * returns when to wake the loop. */
static lnw_ns displace_twin(struct timers *timers, struct inbox *inbox, struct timer *twin,
                            uint64_t word)
{
    word = twin->task->unique == LNW_UNIQUE_MERGE ? word | TIMER_SUPERSEDED
                                                  : timer_decide(word, LNW_END_REPLACED);
    if (timer_state(word) == TIMER_ARMED)
        return inbox_post_ended(&timers->inboxes, inbox, twin, word);
    timer_unlock(twin, word);
    return LNW_NEVER;
}

/* The twin stays locked meanwhile, so it starts no run after the new timer is in, and is left as it
 * was if that is refused. */
static lnw_status try_arm_unique(struct timers *timers, struct arming *arming)
{
    const struct timer_request *request = arming->request;
    struct inbox *inbox = arming->inbox;
    lnw_unique policy = request->task->unique;
    struct unique_shard *shard = unique_lock_to_change(&timers->uniques, request->key);
    lnw_timer twin = unique_find(shard, request->key, request->task);
    uint64_t word = twin.node ? timer_lock(twin.node, twin.id) : 0;
    bool has_twin = word && is_undecided(timers, word);
    if (has_twin && (policy == LNW_UNIQUE_KEEP ||
                     (policy == LNW_UNIQUE_MERGE && timer_state(word) != TIMER_RUNNING)))
        return yield_to_twin(timers, arming, shard, twin, word);

    lnw_status status = inbox_lock_to_arm(inbox);
    if (word && (!has_twin || status != LNW_OK))
        timer_unlock(twin.node, word);
    if (status != LNW_OK) {
        unique_unlock(shard);
        return status;
    }
    unique_add(shard, request->key, request->task,
               timers_handle(timers, arming->timer, inbox_next_word(inbox, 0)), &arming->entry);
    lnw_ns wake = post_arming(timers, arming);
    lnw_ns twin_wake = has_twin ? displace_twin(timers, inbox, twin.node, word) : LNW_NEVER;
    unique_unlock(shard);
    leave_inbox(timers, inbox, MIN_OF(wake, twin_wake));
    return LNW_OK;
}

static lnw_status admit(struct timers *timers, struct arming *arming, void *context)
{
    const lnw_task *task = arming->request->task;
    bool is_unique = task->unique != LNW_UNIQUE_NO;
    if (timers_are_stopped(timers) ||
        (timers_are_closed(timers) && !timers->sink.is_inside(timers->sink.self)))
        return LNW_ESTOPPED;
    arming->timer = lnw_pool_get(timers->pools[POOL_OF_NODES]);
    arming->entry = is_unique ? lnw_pool_get(timers->pools[POOL_OF_UNIQUES]) : NULL;
    if (!arming->timer || (is_unique && !arming->entry))
        return LNW_ENOMEM;
    if (timers->hooks.capture)
        arming->timer->context[0] = context;
    arming->flags = (task->release || is_unique || timers->hooks.drop ? 0 : TIMER_NO_RELEASE) |
                    flags_for_deadline(timers, arming->timer, arming->request->when);
    lnw_status status;
    do
        status = is_unique ? try_arm_unique(timers, arming) : try_arm(timers, arming);
    while (status != LNW_OK && inbox_supply(&timers->inboxes, arming->inbox, status));
    return status;
}

static void refuse(struct timers *timers, struct arming *arming, lnw_status status, void *context)
{
    inbox_count_refusal(arming->inbox, status);
    if (arming->out && status != LNW_EEXIST)
        *arming->out = (lnw_timer){NULL, 0};
    if (timers->hooks.drop)
        timers->hooks.drop(context, timers->hooks.user);
}

/* Keeps a thread that only arms and cancels from filling memory faster than the loop empties it. */
static void give_way_to_loop(struct timers *timers, struct inbox *inbox)
{
    ASSERT_MAY_BLOCK();
    if (timers->time.has_thread && inbox_is_flooded(inbox) &&
        !timers->sink.is_inside(timers->sink.self))
        thread_sleep(LNW_US(10));
}

/* Any timer. The call is in flight throughout, since it may have memory to put back at the end. */
static SLOW_PATH lnw_status arm_slowly(struct timers *timers, const struct timer_request *request,
                                       lnw_timer *out)
{
    const lnw_hooks *hooks = &timers->hooks;
    struct arming arming = {.request = request, .out = out, .inbox = own_inbox(timers)};
    void *context = hooks->capture ? hooks->capture(hooks->user) : NULL;
    give_way_to_loop(timers, arming.inbox);
    inbox_enter_call(arming.inbox);
    lnw_status status = admit(timers, &arming, context);
    if (status != LNW_OK)
        refuse(timers, &arming, status, context);
    if (arming.timer)
        lnw_pool_put(timers->pools[POOL_OF_NODES], arming.timer);
    if (arming.entry)
        lnw_pool_put(timers->pools[POOL_OF_UNIQUES], arming.entry);
    inbox_leave_call(arming.inbox);
    return status;
}

lnw_status timers_arm(struct timers *timers, struct timer_request request, lnw_timer *out)
{
    struct inbox *inbox = own_inbox(timers);
    lnw_pool *nodes = timers->pools[POOL_OF_NODES];
    if (UNLIKELY(timers->hooks.capture || request.task->unique || timers_are_closed(timers) ||
                 may_have_passed(timers, request.when) || !timer_cache_has_node(nodes) ||
                 !inbox_try_lock_to_arm(inbox))) {
        struct timer_request in_memory = request;
        return arm_slowly(timers, &in_memory, out);
    }
    struct timer *timer = lnw_pool_cache_pop(timer_cache(nodes));
    uint64_t word = inbox_next_word(inbox, request.task->release ? 0 : TIMER_NO_RELEASE);
    leave_inbox(timers, inbox, post_new(timers, inbox, timer, &request, word, out));
    return LNW_OK;
}

lnw_status timers_arm_barrier(struct timers *timers, lnw_key key, const lnw_task *task, void *arg)
{
    struct timer *timer = lnw_pool_get(timers->pools[POOL_OF_NODES]);
    if (!timer)
        return LNW_ENOMEM;
    /* Its own inbox, so that one thread's barriers stay in order. */
    struct inbox *inbox = own_inbox(timers);
    if (!inbox_lock_with_slot(inbox)) {
        lnw_pool_put(timers->pools[POOL_OF_NODES], timer);
        return LNW_ENOMEM;
    }
    fill_node(timer, &(struct timer_request){.key = key, .task = task, .arg = arg});
    leave_inbox(timers, inbox, inbox_post_barrier(&timers->inboxes, inbox, timer));
    return LNW_OK;
}
