/* Stations: where idle workers and unattended stripes meet. The static functions, like those whose
 * names begin with station_, are called under the crew's mutex. */
#include "exec/crew.h"
#include "os/clock.h"

struct station *station_of(const struct crew *crew, unsigned number)
{
    return &crew->stations[number % crew->station_count];
}

static struct stripe *assignment(struct worker *worker)
{
    return atomic_load_explicit(&worker->stripe, memory_order_relaxed);
}

void station_update_wanted(struct crew *crew)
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
    station_update_wanted(worker->crew);
}

void station_unassign(struct worker *worker)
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

struct stripe *station_await(struct worker *worker)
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

void crew_summon(struct crew *crew, struct stripe *stripe)
{
    pthread_mutex_lock(&crew->mutex);
    struct worker *worker = assign_idle(crew, stripe);
    if (!worker && !list_is_linked(&stripe->in_station)) {
        list_append(&station_of(crew, stripe->index)->stripes, &stripe->in_station);
        station_update_wanted(crew);
    }
    pthread_mutex_unlock(&crew->mutex);
    if (worker)
        event_signal(&worker->wake);
}

bool crew_send_idle(struct crew *crew, struct stripe *stripe, unsigned most_busy)
{
    pthread_mutex_lock(&crew->mutex);
    struct worker *worker = crew->busy < most_busy ? assign_idle(crew, stripe) : NULL;
    pthread_mutex_unlock(&crew->mutex);
    if (worker)
        event_signal(&worker->wake);
    return worker != NULL;
}
