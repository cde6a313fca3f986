/* The worker threads: who is idle, who goes to which stripe, who is hired and who retires.
 *
 * The mutex is taken when a worker sleeps or is woken, which costs a system call anyway, and never
 * for a job on a stripe that is attended. */
#ifndef EXEC_CREW_H
#define EXEC_CREW_H

#include "exec/stripe.h"

/* Where idle workers and unattended stripes meet: one for all, or one per stripe when pinned. */
struct station {
    struct list idle;    /* the latest goes first, so that a surplus ages and retires */
    struct list stripes; /* the earliest goes first */
};

/* What a watching thread remembers of a worker. */
struct sighting {
    uint64_t step;
    lnw_ns since;
};

/* Kept until the executor is destroyed, and used again, so watchers read it without a lock. */
struct worker {
    struct run run;
    struct timer_tally tally;

    /* Constant. */
    alignas(CACHE_LINE) struct crew *crew;
    struct worker *older;
    unsigned number;
    struct station *station;

    /* The crew's mutex, for writing. */
    _Atomic(struct stripe *) stripe; /* where it is, or is sent; NULL while idle */
    _Atomic(pid_t) id;
    bool counted;  /* in `live` */
    bool employed; /* it has a thread, which has not been joined */
    pthread_t thread;
    struct list in_station;
    struct event wake;

    /* The watcher. */
    struct sighting watched;
    lnw_ns examined_at, first_cpu, last_cpu;
    unsigned times_asleep; /* in a row */
    bool computing;

    /* The stall reporter. */
    struct sighting reported;
};

struct crew_settings {
    unsigned base, most;
    double cpu_low, cpu_high;
    lnw_ns keep_alive;
};

struct crew {
    /* Constant. */
    struct exec *exec;
    const lnw_config *config; /* only its fixed fields may be read */
    struct station *stations;
    unsigned station_count, first_base;
    struct watch *watch;
    pthread_t watcher, reporter;
    bool has_watcher, has_reporter;

    _Atomic(struct worker *) newest; /* the list of all, through `older` */
    _Atomic(bool) workers_wanted;    /* a stripe waits in a station, or someone must retire */
    _Atomic(unsigned) stripes_each;  /* for a base worker, rounded up */
    _Atomic(unsigned) blocked;       /* as the watcher last counted */
    _Atomic(uint64_t) takeovers;
    struct event departure; /* `threads` fell */
    struct event activity;  /* for the watching threads: a worker woke, or the crew is halting */

    /* Taken before the mutex, and kept while a thread starts: hires come one at a time, and no
     * thread is joined before it is named. */
    pthread_mutex_t staffing;
    struct worker *retired; /* the last to retire, which the next one joins */

    alignas(CACHE_LINE) pthread_mutex_t mutex; /* guards the rest */
    struct crew_settings settings;
    unsigned live, busy;
    unsigned threads;    /* the live workers, and those still on their way out */
    unsigned dismissals; /* workers that must retire because a setting fell */
    bool watchers_asleep, halting;
    uint64_t resizes;
};

/* Sets exec->crew and starts the threads. Halt and free it even after a failure. */
lnw_status crew_start(struct exec *exec, const lnw_config *config);
lnw_status crew_tune(struct crew *crew, const lnw_config *config);
void crew_halt(struct crew *crew);
void crew_free(struct crew *crew);
void crew_report(struct crew *crew, lnw_stats *stats);

/* Sends an idle worker to the stripe, or leaves it for the next that comes free. */
void crew_summon(struct crew *crew, struct stripe *stripe);

/* Sends one more worker, a new one if none is idle. False if that would make more than `most_busy`
 * or max_workers, or if no thread starts. */
bool crew_reinforce(struct crew *crew, struct stripe *stripe, unsigned most_busy);

struct crew_settings crew_settings(struct crew *crew);

/* A watching thread's pause: for `pause`, or while all workers are idle if that is LNW_NEVER. False
 * once the crew is halting. */
bool crew_watch_sleep(struct crew *crew, lnw_ns pause);

static inline struct worker *crew_workers(struct crew *crew)
{
    /* Acquire: sees the worker that worker_hire() published. */
    return atomic_load_explicit(&crew->newest, memory_order_acquire);
}

/* Notes the worker's step. Returns how long it has been seen in one callback, or -1 outside one. */
static inline lnw_ns worker_sight(struct worker *worker, struct sighting *sighting, lnw_ns now)
{
    /* Acquire: pairs with mark_step(). */
    uint64_t step = atomic_load_explicit(&worker->run.step, memory_order_acquire);
    if (step != sighting->step)
        *sighting = (struct sighting){step, now};
    return step % 2 ? now - sighting->since : -1;
}

/* station.c. All but the last are called under the mutex. */
struct station *station_of(const struct crew *crew, unsigned number);
void station_update_wanted(struct crew *crew);
/* Sleeps until the worker has a stripe. NULL if it must retire. */
struct stripe *station_await(struct worker *worker);
void station_unassign(struct worker *worker);
bool crew_send_idle(struct crew *crew, struct stripe *stripe, unsigned most_busy);

/* worker.c: starts a worker, bound for `stripe` if that is not NULL. Both mutexes are held, and it
 * lets go of the inner one meanwhile. */
lnw_status worker_hire(struct crew *crew, struct stripe *stripe);

/* attend.c: serves a stripe until it is dry, or the worker is better used elsewhere. */
void worker_attend(struct worker *worker, struct stripe *stripe);

/* watch.c and stall.c */
struct watch *watch_create(struct crew *crew);
void watch_free(struct watch *watch);
void *watch_main(void *self); /* a struct watch */
void *stall_main(void *self); /* a struct crew */

#endif
