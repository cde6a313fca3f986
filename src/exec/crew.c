/* A worker's life, from hiring through its stations to retiring. */
#include "exec/crew.h"

#include "os/clock.h"
#include "os/memory.h"
#include "os/thread.h"

static struct station *station_of(const struct crew *crew, unsigned number)
{
    return &crew->stations[number % crew->station_count];
}

static struct stripe *assignment(struct worker *worker)
{
    return atomic_load_explicit(&worker->stripe, memory_order_relaxed);
}

/* From here to worker_main(), the mutex is held. */

static void update_wanted(struct crew *crew)
{
    bool wanted =
        crew->dismissals > 0 || (!crew->config->pinned && !list_is_empty(&crew->stations->stripes));
    if (wanted != atomic_load_explicit(&crew->workers_wanted, memory_order_relaxed))
        atomic_store_explicit(&crew->workers_wanted, wanted, memory_order_relaxed);
}

static void assign(struct worker *worker, struct stripe *stripe)
{
    list_remove(&worker->in_station);
    list_remove(&stripe->in_station);
    atomic_store_explicit(&worker->stripe, stripe, memory_order_relaxed);
    worker->crew->busy++;
    update_wanted(worker->crew);
}

static void unassign(struct worker *worker)
{
    worker->crew->busy -= assignment(worker) != NULL;
    atomic_store_explicit(&worker->stripe, NULL, memory_order_relaxed);
}

static struct worker *assign_idle(struct crew *crew, struct stripe *stripe)
{
    struct list *idle = &station_of(crew, stripe->index)->idle;
    if (list_is_empty(idle))
        return NULL;
    struct worker *worker = CONTAINER_OF(idle->previous, struct worker, in_station);
    assign(worker, stripe);
    return worker;
}

static void wake_all(struct crew *crew)
{
    for (struct worker *worker = crew_workers(crew); worker; worker = worker->older)
        event_signal(&worker->wake);
}

/* False if it was idle for the whole keep-alive, and the crew is larger than its base. */
static bool sleep_idle(struct worker *worker)
{
    struct crew *crew = worker->crew;
    bool is_extra = crew->live > crew->settings.base;
    lnw_ns deadline = is_extra ? time_add(clock_now(), crew->settings.keep_alive) : LNW_NEVER;
    uint32_t seen = event_read(&worker->wake);
    list_append(&worker->station->idle, &worker->in_station);
    pthread_mutex_unlock(&crew->mutex);
    bool woken = event_wait(&worker->wake, seen, deadline);
    pthread_mutex_lock(&crew->mutex);
    list_remove(&worker->in_station);
    return woken || assignment(worker) || crew->live <= crew->settings.base;
}

/* NULL if the worker must retire. */
static struct stripe *await_assignment(struct worker *worker)
{
    struct crew *crew = worker->crew;
    struct list *stripes = &worker->station->stripes;
    while (!assignment(worker)) {
        if (crew->halting || crew->dismissals > 0)
            return NULL;
        if (!list_is_empty(stripes))
            assign(worker, CONTAINER_OF(stripes->next, struct stripe, in_station));
        else if (!sleep_idle(worker) && list_is_empty(stripes))
            return NULL;
    }
    return assignment(worker);
}

static void count_out(struct crew *crew)
{
    crew->live--;
    crew->dismissals -= crew->dismissals > 0;
    update_wanted(crew);
}

/* Each retiring thread joins the one before, so at most one dead stack lingers. */
static void join_previous_retiree(struct worker *worker)
{
    struct crew *crew = worker->crew;
    pthread_mutex_lock(&crew->starting);
    struct worker *previous = crew->retired;
    crew->retired = worker;
    pthread_mutex_unlock(&crew->starting);
    if (previous)
        pthread_join(previous->thread, NULL);
    pthread_mutex_lock(&crew->mutex);
    if (previous)
        previous->employed = false;
    crew->threads--;
    pthread_mutex_unlock(&crew->mutex);
    event_signal(&crew->departure);
}

static void work(struct worker *worker)
{
    struct crew *crew = worker->crew;
    pthread_mutex_lock(&crew->mutex);
    worker->thread = pthread_self();
    for (struct stripe *stripe; (stripe = await_assignment(worker)); unassign(worker)) {
        bool wakes_watchers = crew->watchers_asleep;
        crew->watchers_asleep = false;
        pthread_mutex_unlock(&crew->mutex);
        if (wakes_watchers)
            event_signal(&crew->activity);
        worker_attend(worker, stripe);
        pthread_mutex_lock(&crew->mutex);
    }
    count_out(crew);
    crew->resizes++;
    pthread_mutex_unlock(&crew->mutex);
}

static void *worker_main(void *self)
{
    struct worker *worker = self;
    const lnw_hooks *hooks = &worker->crew->exec->hooks;
    atomic_store_explicit(&worker->id, thread_id(), memory_order_relaxed);
    thread_sharpen_sleeps();
    run_enter(&worker->run, worker->crew->exec->sched, hooks);
    if (hooks->worker_start)
        hooks->worker_start(hooks->user);
    work(worker);
    if (hooks->worker_stop)
        hooks->worker_stop(hooks->user);
    run_leave(&worker->run);
    join_previous_retiree(worker);
    return NULL;
}

/* Under the mutex. */
static struct worker *find_vacancy(struct crew *crew)
{
    struct worker *newest = crew_workers(crew);
    for (struct worker *worker = newest; worker; worker = worker->older)
        if (!worker->employed)
            return worker;
    struct worker *worker = memory_alloc(sizeof *worker);
    if (!worker)
        return NULL;
    worker->run.tally = &worker->tally;
    worker->crew = crew;
    worker->older = newest;
    worker->number = newest ? newest->number + 1 : 0;
    worker->station = station_of(crew, worker->number);
    /* Release: publishes the worker to crew_workers(). */
    atomic_store_explicit(&crew->newest, worker, memory_order_release);
    return worker;
}

/* Starts a worker, bound for `stripe` if that is not NULL. Lets go of the mutex meanwhile. */
static lnw_status hire(struct crew *crew, struct stripe *stripe)
{
    struct worker *worker = find_vacancy(crew);
    if (!worker)
        return LNW_ENOMEM;
    worker->employed = true;
    crew->live++;
    crew->threads++;
    /* The stripe keeps its place in the station, in case no thread starts. */
    atomic_store_explicit(&worker->stripe, stripe, memory_order_relaxed);
    crew->busy += stripe != NULL;
    pthread_mutex_unlock(&crew->mutex);

    const lnw_config *config = crew->config;
    struct thread_options options = {
        config->name, "worker", config->stack_size,
        config->cpu_count ? &config->cpus[worker->number % config->cpu_count] : NULL};
    pthread_t thread;
    pthread_mutex_lock(&crew->starting);
    lnw_status status = thread_start(&thread, &options, worker_main, worker);
    pthread_mutex_unlock(&crew->starting);

    pthread_mutex_lock(&crew->mutex);
    crew->resizes += status == LNW_OK;
    if (status != LNW_OK) {
        unassign(worker);
        worker->employed = false;
        crew->threads--;
        count_out(crew);
    }
    return status;
}

void crew_summon(struct crew *crew, struct stripe *stripe)
{
    pthread_mutex_lock(&crew->mutex);
    struct worker *worker = assign_idle(crew, stripe);
    if (!worker && !list_is_linked(&stripe->in_station)) {
        list_append(&station_of(crew, stripe->index)->stripes, &stripe->in_station);
        update_wanted(crew);
    }
    pthread_mutex_unlock(&crew->mutex);
    if (worker)
        event_signal(&worker->wake);
}

bool crew_reinforce(struct crew *crew, struct stripe *stripe)
{
    pthread_mutex_lock(&crew->mutex);
    struct worker *worker = assign_idle(crew, stripe);
    bool sent = worker || (crew->live < crew->settings.most && !crew->halting &&
                           hire(crew, stripe) == LNW_OK);
    pthread_mutex_unlock(&crew->mutex);
    if (worker)
        event_signal(&worker->wake);
    return sent;
}

/* Under the mutex. Workers that were added for a reason stay, unless they exceed the new most. */
static void apply(struct crew *crew, struct crew_settings settings)
{
    unsigned extra = crew->live - MIN_OF(crew->live, crew->settings.base + crew->dismissals);
    unsigned target = MIN_OF(settings.base + extra, settings.most);
    crew->settings = settings;
    atomic_store_explicit(&crew->stripes_each,
                          (crew->exec->stripe_count - 1) / MAX_OF(settings.base, 1) + 1,
                          memory_order_relaxed);
    crew->dismissals = crew->live - MIN_OF(crew->live, target);
    update_wanted(crew);
    wake_all(crew);
}

lnw_status crew_tune(struct crew *crew, const lnw_config *config)
{
    lnw_status status = LNW_OK;
    pthread_mutex_lock(&crew->mutex);
    struct crew_settings old = crew->settings;
    apply(crew, (struct crew_settings){config->workers, config->max_workers, config->cpu_low,
                                       config->cpu_high, config->keep_alive});
    while (status == LNW_OK && crew->live < config->workers && !crew->halting)
        status = hire(crew, NULL);
    if (status != LNW_OK)
        apply(crew, old);
    pthread_mutex_unlock(&crew->mutex);
    return status;
}

struct crew_settings crew_settings(struct crew *crew)
{
    pthread_mutex_lock(&crew->mutex);
    struct crew_settings settings = crew->settings;
    pthread_mutex_unlock(&crew->mutex);
    return settings;
}

bool crew_watch_sleep(struct crew *crew, lnw_ns pause)
{
    uint32_t seen = event_read(&crew->activity);
    pthread_mutex_lock(&crew->mutex);
    bool halting = crew->halting;
    bool sleeps = !halting && (pause != LNW_NEVER || crew->busy == 0);
    crew->watchers_asleep |= sleeps && pause == LNW_NEVER;
    pthread_mutex_unlock(&crew->mutex);
    if (sleeps)
        event_wait(&crew->activity, seen, time_add(clock_now(), pause));
    return !halting;
}

static lnw_status start_watchers(struct crew *crew)
{
    const lnw_config *config = crew->config;
    lnw_status status = LNW_OK;
    if (!config->pinned) {
        crew->watch = watch_create(crew);
        struct thread_options options = {.prefix = config->name, .role = "watch"};
        status = crew->watch ? thread_start(&crew->watcher, &options, watch_main, crew->watch)
                             : LNW_ENOMEM;
        crew->has_watcher = status == LNW_OK;
    }
    if (status == LNW_OK && config->hooks.stall) {
        struct thread_options options = {.prefix = config->name, .role = "stall"};
        status = thread_start(&crew->reporter, &options, stall_main, crew);
        crew->has_reporter = status == LNW_OK;
    }
    return status;
}

lnw_status crew_start(struct exec *exec, const lnw_config *config)
{
    struct crew *crew = exec->crew = memory_alloc(sizeof *crew);
    if (!crew)
        return LNW_ENOMEM;
    crew->exec = exec;
    crew->config = config;
    crew->first_base = config->workers;
    pthread_mutex_init(&crew->mutex, NULL);
    pthread_mutex_init(&crew->starting, NULL);
    crew->station_count = config->pinned ? config->stripes : 1;
    crew->stations = memory_alloc(crew->station_count * sizeof *crew->stations);
    if (!crew->stations)
        return LNW_ENOMEM;
    for (unsigned i = 0; i < crew->station_count; i++) {
        list_init(&crew->stations[i].idle);
        list_init(&crew->stations[i].stripes);
    }
    lnw_status status = crew_tune(crew, config);
    return status == LNW_OK ? start_watchers(crew) : status;
}

void crew_halt(struct crew *crew)
{
    pthread_mutex_lock(&crew->mutex);
    crew->halting = true;
    wake_all(crew);
    pthread_mutex_unlock(&crew->mutex);
    event_signal(&crew->activity);
    if (crew->has_watcher)
        pthread_join(crew->watcher, NULL);
    if (crew->has_reporter)
        pthread_join(crew->reporter, NULL);
    for (;;) {
        uint32_t seen = event_read(&crew->departure);
        pthread_mutex_lock(&crew->mutex);
        unsigned threads = crew->threads;
        pthread_mutex_unlock(&crew->mutex);
        if (threads == 0)
            break;
        event_wait(&crew->departure, seen, LNW_NEVER);
    }
    if (crew->retired)
        pthread_join(crew->retired->thread, NULL);
}

void crew_free(struct crew *crew)
{
    for (struct worker *worker = crew_workers(crew), *older; worker; worker = older) {
        older = worker->older;
        memory_free(worker, sizeof *worker);
    }
    watch_free(crew->watch);
    memory_free(crew->stations, crew->station_count * sizeof *crew->stations);
    memory_free(crew, sizeof *crew);
}

void crew_report(struct crew *crew, lnw_stats *stats)
{
    pthread_mutex_lock(&crew->mutex);
    stats->workers = crew->live;
    stats->base_workers = crew->settings.base;
    stats->busy_workers = crew->busy;
    stats->resizes = crew->resizes - crew->first_base;
    pthread_mutex_unlock(&crew->mutex);
    unsigned blocked = atomic_load_explicit(&crew->blocked, memory_order_relaxed);
    stats->blocked_workers = MIN_OF(blocked, stats->busy_workers);
    stats->takeovers = atomic_load_explicit(&crew->takeovers, memory_order_relaxed);
    for (struct worker *worker = crew_workers(crew); worker; worker = worker->older)
        tally_report(&worker->tally, stats);
}
