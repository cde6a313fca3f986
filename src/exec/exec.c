/* The executor as a whole: its making, settings, stopping and statistics, and the timers' way in.
 */
#include "exec/exec.h"

#include "exec/key_control.h"
#include "os/cpus.h"
#include "os/memory.h"

/* How late a waiter may come for a limit's tokens, on a real clock, without losing them. */
#define RATE_SLACK LNW_MS(10)

static bool make_pools(struct shared *shared, struct pool_options options)
{
    static const struct {
        size_t size, align;
    } shapes[EXEC_POOL_COUNT] = {
        [POOL_OF_JOB_SEGMENTS] = {SEGMENT_SIZE, CACHE_LINE},
        [POOL_OF_EXTRAS] = {sizeof(struct extras), CACHE_LINE},
        [POOL_OF_KEY_ENTRIES] = {sizeof(struct key_entry), 0},
        [POOL_OF_TIMER_SEGMENTS] = {SEGMENT_SIZE, CACHE_LINE},
        [POOL_OF_LANES] = {LANE_NODE_SIZE, CACHE_LINE},
        [POOL_OF_ENTRIES] = {sizeof(struct entry), 0},
    };
    for (int i = 0; i < EXEC_POOL_COUNT; i++) {
        options.size = shapes[i].size;
        options.align = shapes[i].align;
        if (pool_create(&options, &shared->pools[i]) != LNW_OK)
            return false;
    }
    return true;
}

static bool make_stripes(struct shared *shared, struct exec_parts parts)
{
    const lnw_config *config = parts.config;
    shared->stripes = memory_alloc(config->stripes * sizeof *shared->stripes);
    shared->stripe_count = shared->stripes ? config->stripes : 0;
    shared->worker_pool_count = config->pinned ? config->stripes : 1;
    shared->worker_pools = memory_alloc(shared->worker_pool_count * sizeof *shared->worker_pools);
    if (!shared->stripes || !shared->worker_pools ||
        !admission_init(&shared->admission, config->stripes))
        return false;
    for (unsigned i = 0; i < shared->worker_pool_count; i++) {
        struct worker_pool *pool = &shared->worker_pools[i];
        pool->words = (config->stripes + 63) / 64;
        pool->alarm = shared->has_threads ? NULL : parts.alarm;
        pool->timers = shared->has_threads && !config->pinned ? parts.timers : NULL;
    }
    for (unsigned i = 0; i < config->stripes; i++)
        if (!stripe_init(&shared->stripes[i], shared, i, config->seed))
            return false;
    return true;
}

lnw_status exec_init(struct exec *exec, struct exec_parts parts)
{
    struct shared *shared = &exec->shared;
    const lnw_config *config = parts.config;
    shared->sched = parts.sched;
    shared->timers = parts.timers;
    shared->hooks = config->hooks;
    shared->backpressure = &exec->backpressure;
    shared->has_threads = config->mode == LNW_THREADED;
    shared->is_virtual = config->mode == LNW_VIRTUAL;
    shared->cpus = (int)(config->cpu_count ? config->cpu_count : cpus_allowed());
    atomic_init(&shared->last_retry_time, LNW_NEVER);
    backpressure_init(&exec->backpressure);
    limits_init(&shared->limits, parts.timers,
                config->tick + (shared->is_virtual ? 0 : RATE_SLACK));
    if (!make_pools(shared, parts.pools) || !make_stripes(shared, parts))
        return LNW_ENOMEM;
    task_names_init(&shared->task_names);
    dispatcher_init(&exec->driver, shared, 0, config->seed);
    dispatcher_keep_tally(&exec->driver);
    if (!shared->has_threads)
        return LNW_OK;
    shared->interrupter = &exec->interrupter;
    interrupter_init(&exec->interrupter, shared, config);
    return workers_init(&exec->workers, shared, config) ? LNW_OK : LNW_ENOMEM;
}

lnw_status exec_configure(struct exec *exec, const lnw_config *config, size_t reserve)
{
    struct shared *shared = &exec->shared;
    lnw_status status = shared->has_threads ? workers_configure(&exec->workers, config) : LNW_OK;
    if (status != LNW_OK)
        return status;
    for (unsigned i = 0; i < shared->stripe_count; i++)
        ingress_configure(&shared->stripes[i].ingress, config);
    atomic_store_explicit(&shared->counts_keys, config_counts_keys(config), memory_order_relaxed);
    atomic_store_explicit(&shared->placement, config->placement, memory_order_relaxed);
    backpressure_configure(shared, config, reserve);
    /* A worker's next slice tells the room hook, if the limit has risen. */
    if (shared->hooks.room && atomic_load_explicit(&shared->room_wanted, memory_order_seq_cst))
        pool_mark_ready(shared->worker_pools, WORK_NEW, 0);
    wake_worker_pools(shared);
    return LNW_OK;
}

lnw_status exec_start(struct exec *exec, const lnw_config *config, size_t reserve)
{
    lnw_status status = exec_configure(exec, config, reserve);
    if (status == LNW_OK && pool_has_monitor(exec->shared.worker_pools))
        status = monitor_start(&exec->monitor, &exec->workers);
    if (status == LNW_OK && config->hooks.stall)
        status = stall_reporter_start(&exec->stall_reporter, &exec->workers);
    return status;
}

/* The timers' sink. */

static bool push_timer(void *self, lnw_key key, const lnw_task *task, struct timer *timer)
{
    struct exec *exec = self;
    unsigned index = stripe_index_of(&exec->shared, key);
    struct stripe *stripe = &exec->shared.stripes[index];
    if (!due_timers_push(&stripe->due_timers, (struct record){key, task, timer, NULL}))
        return false;
    exec->unpublished[index / 64] |= UINT64_C(1) << index % 64;
    return true;
}

static bool refill_for_timer(void *self, lnw_key key)
{
    return due_timers_refill(&stripe_of(&((struct exec *)self)->shared, key)->due_timers);
}

static void wake_for_timers(struct worker_pool *pool)
{
    /* Asked for here, a look costs no wake of this thread. */
    pool_watch(pool);
    pool_wake(pool, ROLE_TIMERS);
    if (!pool->alarm && !pool_has_idle_worker(pool))
        event_signal(&pool->batch_wait);
}

static void publish_timers(void *self)
{
    struct exec *exec = self;
    struct shared *shared = &exec->shared;
    struct worker_pool *unwoken = NULL;
    for (unsigned word = 0; word < shared->worker_pools->words; word++) {
        for (uint64_t bits = exec->unpublished[word]; bits; bits &= bits - 1) {
            struct stripe *stripe = &shared->stripes[word * 64 + (unsigned)__builtin_ctzll(bits)];
            due_timers_publish(&stripe->due_timers);
            stripe_mark_ready(stripe, WORK_TIMERS);
            if (unwoken && unwoken != stripe_pool(stripe))
                wake_for_timers(unwoken);
            unwoken = stripe_pool(stripe);
        }
        exec->unpublished[word] = 0;
    }
    if (unwoken)
        wake_for_timers(unwoken);
}

static void on_wake(void *self, lnw_ns now)
{
    struct exec *exec = self;
    lnw_ns next_look = monitor_check(&exec->monitor, now);
    timers_wake_by(exec->shared.timers, MIN_OF(next_look, stripes_wake_if_due(&exec->shared, now)));
}

static bool is_inside(void *self)
{
    return run_is_inside(((struct exec *)self)->shared.sched);
}

struct timer_sink exec_timer_sink(struct exec *exec)
{
    return (struct timer_sink){.self = exec,
                               .push = push_timer,
                               .publish = publish_timers,
                               .on_wake = on_wake,
                               .refill = refill_for_timer,
                               .is_inside = is_inside,
                               .finished = &exec->shared.progress};
}

/* Stopping. */

void exec_stop(struct exec *exec, lnw_stop_mode mode, lnw_ns last_retry)
{
    struct shared *shared = &exec->shared;
    /* Both close before the first hand-back, whose release may try either. */
    admission_close(&shared->admission);
    timers_close(shared->timers);
    lnw_ns known = atomic_load_explicit(&shared->last_retry_time, memory_order_relaxed);
    while (last_retry < known &&
           !atomic_compare_exchange_weak_explicit(&shared->last_retry_time, &known, last_retry,
                                                  memory_order_relaxed, memory_order_relaxed))
        cpu_relax();
    enum phase running = PHASE_RUNNING;
    if (mode == LNW_DISCARD)
        atomic_store_explicit(&shared->phase, PHASE_DISCARDING, memory_order_relaxed);
    else
        atomic_compare_exchange_strong_explicit(&shared->phase, &running, PHASE_DRAINING,
                                                memory_order_relaxed, memory_order_relaxed);
    backpressure_wake_all(&exec->backpressure);
    keys_review(shared);
    keys_check_finished(shared);
}

/* The timers stop only after the jobs have ended, but a timer's release may still close a key. */
bool exec_is_finished(struct exec *exec)
{
    return timers_are_finished(exec->shared.timers) &&
           admission_is_finished(&exec->shared.admission);
}

void exec_halt(struct exec *exec)
{
    struct shared *shared = &exec->shared;
    for (unsigned i = 0; i < shared->stripe_count; i++) {
        stripe_await_unlock(&shared->stripes[i]);
        ingress_await_calls(&shared->stripes[i].ingress);
    }
    if (!shared->has_threads)
        return;
    interrupter_halt(&exec->interrupter);
    workers_begin_halt(&exec->workers);
    monitor_halt(&exec->monitor);
    stall_reporter_halt(&exec->stall_reporter);
    workers_halt(&exec->workers);
}

void exec_destroy(struct exec *exec)
{
    struct shared *shared = &exec->shared;
    workers_destroy(&exec->workers);
    for (unsigned i = 0; i < shared->stripe_count; i++)
        stripe_destroy(&shared->stripes[i]);
    limits_destroy(&shared->limits);
    for (int i = 0; i < EXEC_POOL_COUNT; i++)
        lnw_pool_destroy(shared->pools[i]);
    admission_destroy(&shared->admission);
    memory_free(shared->worker_pools, shared->worker_pool_count * sizeof *shared->worker_pools);
    memory_free(shared->stripes, shared->stripe_count * sizeof *shared->stripes);
}

/* Waiting. */

void exec_begin_flush(struct exec *exec, struct flush *flush, struct flush_mark *marks)
{
    *flush = (struct flush){.marks_left = exec->shared.stripe_count};
    for (unsigned i = 0; i < exec->shared.stripe_count; i++) {
        marks[i] = (struct flush_mark){.flush = flush};
        stripe_add_flush_mark(&exec->shared.stripes[i], &marks[i]);
    }
}

void exec_end_flush(struct exec *exec, struct flush_mark *marks)
{
    for (unsigned i = 0; i < exec->shared.stripe_count; i++)
        stripe_remove_flush_mark(&exec->shared.stripes[i], &marks[i]);
}

void exec_begin_drive(struct exec *exec, int64_t budget, jmp_buf *after_fork)
{
    struct worker_pool *pool = exec->shared.worker_pools;
    run_enter(&exec->driver.run, exec->shared.sched, &exec->shared.hooks, after_fork);
    exec->driver.run.budget = budget;
    pool_begin_drive(pool);
}

void exec_drive(struct exec *exec)
{
    dispatch(&exec->driver);
}

bool exec_has_work(struct exec *exec)
{
    struct worker_pool *pool = exec->shared.worker_pools;
    return pool_has_any_work(pool);
}

int64_t exec_end_drive(struct exec *exec)
{
    pool_end_drive(exec->shared.worker_pools);
    run_leave(&exec->driver.run);
    return exec_budget(exec);
}

static bool has_awaited_job(struct lane *lane, bool (*is_awaited)(const struct job *, void *),
                            void *context)
{
    bool has = lane->first.record.task && is_awaited(&lane->first, context);
    for (const struct entry *entry = line_first(&lane->jobs); entry && !has;
         entry = line_after(&lane->jobs, entry))
        has = is_awaited(&entry->job, context);
    return has;
}

bool exec_waits_for_time(struct exec *exec,
                         bool (*is_awaited)(const struct job *job, void *context), void *context)
{
    struct stripe *stripe = exec->shared.stripes;
    struct lane_cursor cursor;
    bool waits = false;
    stripe_lock(stripe);
    lane_cursor_open(&stripe->lanes, &cursor);
    for (struct lane *lane; !waits && stripe_has_deadlines(stripe) &&
                            (lane = lane_cursor_next(&stripe->lanes, &cursor));)
        /* Another lane may keep the time for a limit. */
        waits = (list_is_linked(&lane->deadline.link) || lane->wait == WAIT_LIMIT) &&
                has_awaited_job(lane, is_awaited, context);
    lane_cursor_close(&cursor);
    stripe_unlock(stripe);
    return waits;
}

bool exec_lacks_memory(struct exec *exec)
{
    return stripe_lacks_memory(exec->shared.stripes);
}

void exec_report(struct exec *exec, lnw_stats *stats)
{
    stats->stripes = exec->shared.stripe_count;
    for (unsigned i = 0; i < exec->shared.stripe_count; i++)
        stripe_report(&exec->shared.stripes[i], stats);
    backpressure_report(&exec->backpressure, stats);
    tally_report(&exec->driver.tally, stats);
    if (exec->shared.has_threads)
        workers_report(&exec->workers, stats);
    stats->takeovers = counter_read(&exec->monitor.takeovers);
}
