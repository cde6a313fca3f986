/* The crew as a whole: starting, resizing and halting it. */
#include "exec/crew.h"

#include "os/clock.h"
#include "os/memory.h"
#include "os/thread.h"

static void begin_staffing(struct crew *crew)
{
    pthread_mutex_lock(&crew->staffing);
    pthread_mutex_lock(&crew->mutex);
}

static void end_staffing(struct crew *crew)
{
    pthread_mutex_unlock(&crew->mutex);
    pthread_mutex_unlock(&crew->staffing);
}

static void wake_all(struct crew *crew)
{
    for (struct worker *worker = crew_workers(crew); worker; worker = worker->older)
        event_signal(&worker->wake);
}

bool crew_reinforce(struct crew *crew, struct stripe *stripe, unsigned most_busy)
{
    if (crew_send_idle(crew, stripe, most_busy))
        return true;
    begin_staffing(crew);
    bool hired = crew->live < MIN_OF(crew->settings.most, most_busy) && !crew->halting &&
                 worker_hire(crew, stripe) == LNW_OK;
    end_staffing(crew);
    return hired;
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
    station_update_wanted(crew);
    wake_all(crew);
}

lnw_status crew_tune(struct crew *crew, const lnw_config *config)
{
    lnw_status status = LNW_OK;
    begin_staffing(crew);
    struct crew_settings old = crew->settings;
    apply(crew, (struct crew_settings){config->workers, config->max_workers, config->cpu_low,
                                       config->cpu_high, config->keep_alive});
    while (status == LNW_OK && crew->live < config->workers && !crew->halting)
        status = worker_hire(crew, NULL);
    if (status != LNW_OK)
        apply(crew, old);
    end_staffing(crew);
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
    pthread_mutex_init(&crew->staffing, NULL);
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
        thread_join(crew->watcher);
    if (crew->has_reporter)
        thread_join(crew->reporter);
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
        thread_join(crew->retired->thread);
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
