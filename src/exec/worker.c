/* A worker thread's life, from hiring to retiring. */
#include "exec/crew.h"
#include "os/memory.h"
#include "os/thread.h"

/* A worker is live only once its thread exists, or another might retire in favour of one that never
 * starts. The new thread and its hirer both call this, under the mutex. */
static void count_in(struct worker *worker)
{
    worker->crew->live += !worker->counted;
    worker->crew->resizes += !worker->counted;
    worker->counted = true;
}

static void count_out(struct crew *crew)
{
    crew->live--;
    crew->resizes++;
    crew->dismissals -= crew->dismissals > 0;
    station_update_wanted(crew);
}

/* Each retiring thread joins the one before, so at most one dead stack lingers. */
static void join_previous_retiree(struct worker *worker)
{
    struct crew *crew = worker->crew;
    pthread_mutex_lock(&crew->staffing);
    struct worker *previous = crew->retired;
    crew->retired = worker;
    pthread_mutex_unlock(&crew->staffing);
    if (previous)
        thread_join(previous->thread);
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
    count_in(worker);
    for (struct stripe *stripe; (stripe = station_await(worker)); station_unassign(worker)) {
        bool wakes_watchers = crew->watchers_asleep;
        crew->watchers_asleep = false;
        pthread_mutex_unlock(&crew->mutex);
        if (wakes_watchers)
            event_signal(&crew->activity);
        worker_attend(worker, stripe);
        pthread_mutex_lock(&crew->mutex);
    }
    count_out(crew);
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
    worker->run.random = hash_of((uintptr_t)worker);
    worker->crew = crew;
    worker->older = newest;
    worker->number = newest ? newest->number + 1 : 0;
    worker->station = station_of(crew, worker->number);
    /* Release: publishes the worker to crew_workers(). */
    atomic_store_explicit(&crew->newest, worker, memory_order_release);
    return worker;
}

lnw_status worker_hire(struct crew *crew, struct stripe *stripe)
{
    struct worker *worker = find_vacancy(crew);
    if (!worker)
        return LNW_ENOMEM;
    worker->employed = true;
    worker->counted = false;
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
    lnw_status status = thread_start(&thread, &options, worker_main, worker);

    pthread_mutex_lock(&crew->mutex);
    if (status == LNW_OK) {
        count_in(worker);
    } else {
        station_unassign(worker);
        worker->employed = false;
        crew->threads--;
    }
    return status;
}
