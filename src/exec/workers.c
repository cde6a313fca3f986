/* A worker thread's life, and the count of them. */
#include "exec/workers.h"

#include "os/memory.h"
#include "timer/timers.h"

static unsigned read_count(_Atomic(unsigned) *count)
{
    return atomic_load_explicit(count, memory_order_relaxed);
}

static void add_count(_Atomic(unsigned) *count, int change)
{
    atomic_fetch_add_explicit(count, (unsigned)change, memory_order_relaxed);
}

static bool is_halting(struct workers *workers)
{
    return atomic_load_explicit(&workers->is_halting, memory_order_relaxed);
}

/* A worker's loop. */

static bool must_leave(struct worker *worker)
{
    struct dispatcher *dispatcher = &worker->dispatcher;
    if (UNLIKELY(atomic_load_explicit(&dispatcher->slot, memory_order_relaxed) & SLOT_LOST))
        dispatcher_set_role(dispatcher, dispatcher->role);
    return pool_free_slots(dispatcher->pool, dispatcher->role) < 0 ||
           read_count(&worker->workers->excess) > 0;
}

/* Timers that never cease must not keep the only worker from the jobs. */
static bool jobs_need_this_worker(struct dispatcher *dispatcher)
{
    struct worker_pool *pool = dispatcher->pool;
    return dispatcher->role == ROLE_TIMERS &&
           dispatcher->now - dispatcher->busy_since > LNW_MS(1) &&
           pool_has_work_for(pool, ROLE_JOBS) && pool_holders(pool, ROLE_JOBS) == 0 &&
           !pool_has_idle_worker(pool);
}

static void take_job_role(struct dispatcher *dispatcher)
{
    if (!pool_take_slot(dispatcher->pool, ROLE_JOBS))
        return;
    dispatcher_stop_searching(dispatcher);
    dispatcher_set_role(dispatcher, ROLE_JOBS);
    pool_leave_slot(dispatcher->pool, ROLE_TIMERS);
    dispatcher->role = ROLE_JOBS;
}

static void serve(struct worker *worker)
{
    struct dispatcher *dispatcher = &worker->dispatcher;
    struct workers *workers = worker->workers;
    dispatcher_set_role(dispatcher, dispatcher->role);
    /* Seq_cst, like the slot: the stall reporter sets the one and then reads the other. */
    if (UNLIKELY(atomic_load_explicit(&workers->has_stall_sleeper, memory_order_seq_cst)))
        event_signal(&workers->for_stall_reporter);
    dispatcher->now = dispatcher->busy_since = clock_now();
    for (;;) {
        if (!dispatch(dispatcher)) {
            if (!dispatch_await_more(dispatcher))
                break;
        }
        if (must_leave(worker))
            break;
        if (UNLIKELY(jobs_need_this_worker(dispatcher)))
            take_job_role(dispatcher);
    }
    dispatcher_set_role(dispatcher, ROLE_NONE);
}

/* A sleeper's cached nodes would each keep a page from going back to the system. */
static void flush_caches(struct shared *shared)
{
    if (!atomic_load_explicit(&shared->is_trimming, memory_order_relaxed))
        return;
    for (int i = 0; i < EXEC_POOL_COUNT; i++)
        pool_flush(shared->pools[i]);
    for (int i = 0; i < TIMER_POOL_COUNT; i++)
        pool_flush(shared->timers->pools[i]);
}

/* `state` is what its idler's must be. It may have been given a role meanwhile. */
static bool retire(struct worker *worker, unsigned state, bool has_timed_out)
{
    struct workers *workers = worker->workers;
    if (!has_timed_out && !is_halting(workers) && read_count(&workers->excess) == 0)
        return false;
    mutex_lock(&workers->spawn_mutex);
    bool may = is_halting(workers) || read_count(&workers->excess) > 0 ||
               (has_timed_out && read_count(&workers->live) > read_count(&workers->base));
    unsigned next = state == IDLE_WAITING ? IDLE_RETIRED : IDLE_UNLISTED;
    bool retires =
        may && atomic_compare_exchange_strong_explicit(&worker->idler.state, &state, next,
                                                       memory_order_relaxed, memory_order_relaxed);
    if (retires) {
        add_count(&workers->live, -1);
        add_count(&workers->excess, -(read_count(&workers->excess) > 0));
        add_count(&workers->exiting, 1);
        workers->resizes++;
        worker->life = WORKER_EXITING;
    }
    mutex_unlock(&workers->spawn_mutex);
    return retires;
}

/* Sleeps in the idle list until it has a role. False if it has retired instead. */
static bool await_role(struct worker *worker)
{
    struct workers *workers = worker->workers;
    struct idler *idler = &worker->idler;
    lnw_ns idle_since = worker->dispatcher.now;
    for (bool has_timed_out = false;;) {
        uint32_t seen = event_read(&idler->wake);
        /* Acquire: pairs with the waker's release, so it has been counted as a searcher. */
        unsigned state = atomic_load_explicit(&idler->state, memory_order_acquire);
        if (state < ROLES) {
            worker->dispatcher.role = state;
            /* Release: pairs with dispatcher_stop_searching(). */
            atomic_store_explicit(&worker->dispatcher.searches_for, state, memory_order_release);
            return true;
        }
        if (retire(worker, IDLE_WAITING, has_timed_out))
            return false;
        bool is_extra = read_count(&workers->live) > read_count(&workers->base);
        lnw_ns keep_alive = atomic_load_explicit(&workers->keep_alive, memory_order_relaxed);
        sleep_meter_skip_sleep(&worker->dispatcher.meter);
        has_timed_out = !event_wait(&idler->wake, seen,
                                    is_extra ? time_add(idle_since, keep_alive) : LNW_NEVER);
    }
}

static void work(struct worker *worker)
{
    struct dispatcher *dispatcher = &worker->dispatcher;
    struct worker_pool *pool = dispatcher->pool;
    dispatcher->now = clock_now();
    sleep_meter_start(&dispatcher->meter);
    pool_join_idle(pool, &worker->idler);
    for (bool stays = true;;) {
        pool_wake_all_roles(pool);
        if (!stays || !await_role(worker))
            return;
        bool has_slot = pool_take_slot(pool, dispatcher->role);
        if (has_slot)
            serve(worker);
        flush_caches(dispatcher->shared);
        /* From here it could only be given its next role, and never get to retire. */
        stays = !retire(worker, atomic_load_explicit(&worker->idler.state, memory_order_relaxed),
                        false);
        if (stays)
            pool_join_idle(pool, &worker->idler);
        if (has_slot)
            pool_leave_slot(pool, dispatcher->role);
        dispatcher_stop_searching(dispatcher);
    }
}

static void *worker_main(void *self)
{
    struct worker *worker = self;
    struct dispatcher *dispatcher = &worker->dispatcher;
    const lnw_hooks *hooks = &dispatcher->shared->hooks;
    jmp_buf after_fork;
    if (setjmp(after_fork))
        return NULL;
    atomic_store_explicit(&worker->id, thread_id(), memory_order_relaxed);
    thread_sharpen_sleeps();
    run_enter(&dispatcher->run, dispatcher->shared->sched, hooks, &after_fork);
    if (hooks->worker_start)
        hooks->worker_start(hooks->user);
    work(worker);
    if (hooks->worker_stop)
        hooks->worker_stop(hooks->user);
    run_leave(&dispatcher->run);
    event_signal(&worker->workers->for_monitor);
    return NULL;
}

/* The set of them. The static functions are called under the spawn mutex. */

bool workers_init(struct workers *workers, struct shared *shared, const lnw_config *config)
{
    workers->shared = shared;
    workers->config = config;
    workers->resizes = -(uint64_t)config->workers;
    mutex_init(&workers->spawn_mutex, RANK_SPAWN);
    workers->by_index = memory_alloc((MOST_WORKERS + 1) * sizeof *workers->by_index);
    for (unsigned i = 0; i < shared->worker_pool_count; i++)
        shared->worker_pools[i].idlers = workers->by_index;
    return workers->by_index != NULL;
}

static struct worker *find_vacancy(struct workers *workers)
{
    unsigned count = workers_count(workers);
    for (unsigned i = 0; i < count; i++) {
        struct worker *worker = workers_at(workers, i);
        /* Acquire: whoever took it out of the idle list has finished with it. */
        if (worker->life == WORKER_VACANT &&
            atomic_load_explicit(&worker->idler.state, memory_order_acquire) == IDLE_UNLISTED)
            return worker;
    }
    struct worker *worker = count < MOST_WORKERS ? memory_alloc(sizeof *worker) : NULL;
    if (!worker)
        return NULL;
    dispatcher_init(&worker->dispatcher, workers->shared, count, workers->config->seed);
    dispatcher_keep_tally(&worker->dispatcher);
    worker->dispatcher.run.label = workers->config->hooks.stall ? &worker->label : NULL;
    worker->workers = workers;
    worker->idler.index = count + 1;
    atomic_init(&worker->idler.state, IDLE_UNLISTED);
    atomic_store_explicit(&workers->by_index[count + 1], &worker->idler, memory_order_relaxed);
    /* Release: pairs with workers_count(). */
    atomic_store_explicit(&workers->count, count + 1, memory_order_release);
    return worker;
}

static lnw_status spawn(struct workers *workers)
{
    const lnw_config *config = workers->config;
    struct worker *worker = find_vacancy(workers);
    if (!worker)
        return LNW_ENOMEM;
    worker->cpu = config->cpu_count ? worker->dispatcher.number % config->cpu_count : 0;
    struct thread_options options = {config->name, "worker", config->stack_size,
                                     config->cpu_count ? &config->cpus[worker->cpu] : NULL};
    add_count(&workers->live, 1);
    lnw_status status = thread_start(&worker->thread, &options, worker_main, worker);
    if (status != LNW_OK) {
        add_count(&workers->live, -1);
        return status;
    }
    worker->life = WORKER_LIVE;
    workers->resizes++;
    return LNW_OK;
}

bool workers_spawn(struct workers *workers)
{
    mutex_lock(&workers->spawn_mutex);
    bool is_spawned = read_count(&workers->live) < workers->settings.most && !is_halting(workers) &&
                      spawn(workers) == LNW_OK;
    mutex_unlock(&workers->spawn_mutex);
    return is_spawned;
}

static void wake_all(struct workers *workers)
{
    for (unsigned i = 0; i < workers_count(workers); i++)
        event_signal(&workers_at(workers, i)->idler.wake);
    event_signal(&workers->for_monitor);
}

static void set_slots(struct workers *workers, struct worker_settings settings)
{
    struct shared *shared = workers->shared;
    int base = workers->config->pinned ? 1 : (int)settings.base;
    int most = (int)MIN_OF(settings.most, MOST_WORKERS);
    int reserve = (int)MIN_OF(settings.timer_reserve, MOST_WORKERS / 2);
    for (unsigned i = 0; i < shared->worker_pool_count; i++)
        pool_configure(&shared->worker_pools[i], base, most, reserve);
}

/* Workers that were added for a reason stay, unless they exceed the new most. */
static void apply(struct workers *workers, struct worker_settings settings, lnw_ns keep_alive)
{
    unsigned live = read_count(&workers->live);
    unsigned counted = workers->settings.base + read_count(&workers->excess);
    unsigned extra = live - MIN_OF(live, counted);
    unsigned target = MIN_OF(settings.base + extra, settings.most);
    workers->settings = settings;
    atomic_store_explicit(&workers->base, settings.base, memory_order_relaxed);
    atomic_store_explicit(&workers->excess, live - MIN_OF(live, target), memory_order_relaxed);
    atomic_store_explicit(&workers->keep_alive, keep_alive, memory_order_relaxed);
    set_slots(workers, settings);
    wake_all(workers);
}

lnw_status workers_configure(struct workers *workers, const lnw_config *config)
{
    lnw_status status = LNW_OK;
    mutex_lock(&workers->spawn_mutex);
    struct worker_settings old = workers->settings;
    lnw_ns old_keep_alive = atomic_load_explicit(&workers->keep_alive, memory_order_relaxed);
    apply(workers,
          (struct worker_settings){config->workers, config->max_workers, config->timer_reserve,
                                   config->cpu_low, config->cpu_high},
          config->keep_alive);
    while (status == LNW_OK && read_count(&workers->live) < config->workers && !is_halting(workers))
        status = spawn(workers);
    if (status != LNW_OK)
        apply(workers, old, old_keep_alive);
    mutex_unlock(&workers->spawn_mutex);
    return status;
}

struct worker_settings workers_settings(struct workers *workers)
{
    mutex_lock(&workers->spawn_mutex);
    struct worker_settings settings = workers->settings;
    mutex_unlock(&workers->spawn_mutex);
    return settings;
}

void workers_reap(struct workers *workers)
{
    mutex_lock(&workers->spawn_mutex);
    for (unsigned i = 0; i < workers_count(workers); i++) {
        struct worker *worker = workers_at(workers, i);
        if (worker->life == WORKER_EXITING && thread_try_join(worker->thread)) {
            worker->life = WORKER_VACANT;
            add_count(&workers->exiting, -1);
        }
    }
    mutex_unlock(&workers->spawn_mutex);
}

static size_t emptiest(const uint16_t loads[], size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = loads[i] < loads[best] ? i : best;
    return best;
}

void workers_spread(struct workers *workers, bool (*counts)(struct worker *worker))
{
    const lnw_config *config = workers->config;
    uint16_t loads[CPU_SETSIZE] = {0};
    mutex_lock(&workers->spawn_mutex);
    for (unsigned i = 0; i < workers_count(workers); i++) {
        struct worker *worker = workers_at(workers, i);
        if (worker->life == WORKER_LIVE && counts(worker))
            loads[worker->cpu]++;
    }
    size_t target = emptiest(loads, config->cpu_count);
    for (unsigned i = 0; i < workers_count(workers); i++) {
        struct worker *worker = workers_at(workers, i);
        if (loads[worker->cpu] < loads[target] + 2 || worker->life != WORKER_LIVE ||
            !counts(worker))
            continue;
        thread_move(worker->thread, config->cpus[target]);
        loads[worker->cpu]--;
        loads[target]++;
        worker->cpu = target;
        target = emptiest(loads, config->cpu_count);
    }
    mutex_unlock(&workers->spawn_mutex);
}

void workers_begin_halt(struct workers *workers)
{
    mutex_lock(&workers->spawn_mutex);
    atomic_store_explicit(&workers->is_halting, true, memory_order_relaxed);
    wake_all(workers);
    mutex_unlock(&workers->spawn_mutex);
    event_signal(&workers->for_stall_reporter);
}

void workers_halt(struct workers *workers)
{
    for (unsigned i = 0; i < workers_count(workers); i++) {
        struct worker *worker = workers_at(workers, i);
        mutex_lock(&workers->spawn_mutex);
        bool has_thread = worker->life != WORKER_VACANT;
        mutex_unlock(&workers->spawn_mutex);
        /* The caller may be a retired worker, in one of its thread-local destructors. */
        if (has_thread && pthread_equal(worker->thread, pthread_self()))
            pthread_detach(worker->thread);
        else if (has_thread)
            thread_join(worker->thread);
    }
}

void workers_destroy(struct workers *workers)
{
    for (unsigned i = 0; i < workers_count(workers); i++)
        memory_free(workers_at(workers, i), sizeof(struct worker));
    memory_free(workers->by_index, (MOST_WORKERS + 1) * sizeof *workers->by_index);
}

void workers_report(struct workers *workers, lnw_stats *stats)
{
    mutex_lock(&workers->spawn_mutex);
    stats->workers = read_count(&workers->live);
    stats->base_workers = workers->settings.base;
    stats->resizes = workers->resizes;
    mutex_unlock(&workers->spawn_mutex);
    for (unsigned i = 0; i < workers_count(workers); i++) {
        struct dispatcher *dispatcher = &workers_at(workers, i)->dispatcher;
        unsigned slot = atomic_load_explicit(&dispatcher->slot, memory_order_relaxed);
        stats->busy_workers += slot != ROLE_NONE;
        stats->blocked_workers += (slot & SLOT_LOST) != 0;
        tally_report(&dispatcher->tally, stats);
    }
    stats->busy_workers = MIN_OF(stats->busy_workers, stats->workers);
    stats->blocked_workers = MIN_OF(stats->blocked_workers, stats->busy_workers);
}
