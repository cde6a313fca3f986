/* The watcher thread: sends more workers where a stripe is stuck or falls behind. It runs only
 * while some worker is busy, and it alone grows the crew beyond its base.
 *
 * Workers that sleep in a callback are replaced, up to max_workers. Workers that compute are helped
 * up to twice the base. Workers that merely wait for a CPU are not: another would wait as well. */
#include "exec/crew.h"
#include "os/clock.h"
#include "os/cpus.h"
#include "os/memory.h"
#include "os/thread.h"

#define CALM_PAUSE LNW_MS(1)
#define ALERT_PAUSE LNW_US(250) /* while some stripe has a backlog of slow callbacks */
#define SLOW_CALLBACK LNW_US(2) /* shorter ones gain nothing from a second worker */
#define LONG_CALLBACK LNW_MS(1)
#define ROUTINE_EXAM LNW_MS(10) /* how often a long callback is examined when nothing is stuck */
#define CPU_WINDOW LNW_MS(4) /* running threads' CPU time is only as fresh as the kernel's tick */

enum { IDLE_LOOKS = 2, LOCK_TRIES = 64, SAMPLES = 4 };

/* One stripe, as of the latest look. */
struct view {
    uint64_t started, backlog;
    unsigned workers, asleep, computing;
    bool slow;   /* it has a backlog, and its callbacks take long */
    bool behind; /* and had one at the look before */
    bool stuck;  /* and started nothing since */
    bool urgent; /* an urgent job waits */
    bool slept;  /* its workers mostly did, when they were last sampled */
};

struct watch {
    struct crew *crew;
    unsigned cpus, stripe_count;
    struct crew_settings settings;
    lnw_ns now, looked_at;
    lnw_ns window_start, window_cpu;
    double cpu_share; /* in the last whole window */
    unsigned busy, blocked;
    struct view views[];
};

static size_t watch_bytes(unsigned stripe_count)
{
    return sizeof(struct watch) + stripe_count * sizeof(struct view);
}

struct watch *watch_create(struct crew *crew)
{
    struct watch *watch = memory_alloc(watch_bytes(crew->exec->stripe_count));
    if (watch) {
        watch->crew = crew;
        watch->cpus = cpus_allowed();
        watch->stripe_count = crew->exec->stripe_count;
    }
    return watch;
}

void watch_free(struct watch *watch)
{
    if (watch)
        memory_free(watch, watch_bytes(watch->stripe_count));
}

static struct stripe *stripe_at(const struct watch *watch, unsigned index)
{
    return &watch->crew->exec->stripes[index];
}

static struct view *view_of(struct watch *watch, struct worker *worker)
{
    struct stripe *stripe = atomic_load_explicit(&worker->stripe, memory_order_relaxed);
    return stripe ? &watch->views[stripe->index] : NULL;
}

/* A lock that stays held means a worker that is busy, or preempted: neither needs help. */
static bool lock_briefly(struct stripe *stripe)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++, cpu_relax())
        if (!lock_is_held(&stripe->lock) && lock_try(&stripe->lock))
            return true;
    return false;
}

static void look_at_stripe(struct watch *watch, struct stripe *stripe, struct view *view)
{
    struct view before = *view;
    *view = (struct view){.started = before.started, .slept = before.slept};
    if (!lock_briefly(stripe))
        return;
    stripe->looks++;
    view->started = stripe->started;
    view->backlog = stripe_backlog(stripe);
    if (view->backlog == 0)
        stripe->surplus = 0;
    view->urgent =
        !list_is_empty(&stripe->urgent) ||
        atomic_load_explicit(&stripe->urgent_until, memory_order_relaxed) > stripe->jobs.taken;
    unsigned present = MAX_OF(stripe->present, 1);
    lock_release(&stripe->lock);

    lnw_ns if_quick = (lnw_ns)(view->started - before.started) * SLOW_CALLBACK;
    view->slow = view->backlog > 0 && if_quick < (watch->now - watch->looked_at) * present;
    view->behind = view->slow && before.backlog > view->started - before.started;
    view->stuck = view->slow && view->started == before.started;
}

static enum thread_state state_of(struct worker *worker)
{
    return thread_state(atomic_load_explicit(&worker->id, memory_order_relaxed));
}

/* Finds out what a worker that is still in the same callback does there. */
static void examine(const struct watch *watch, struct worker *worker, lnw_ns age)
{
    lnw_ns cpu = thread_cpu_time(atomic_load_explicit(&worker->id, memory_order_relaxed));
    bool is_first = worker->examined_at <= worker->watched.since;
    bool has_run = is_first || cpu != worker->last_cpu;
    /* A sleeper that has not run is spared /proc. Without /proc, not running for long must do. */
    enum thread_state state =
        !has_run && worker->times_asleep >= 2 ? THREAD_ASLEEP : state_of(worker);
    bool asleep =
        state == THREAD_ASLEEP || (state == THREAD_UNKNOWN && !has_run && age >= ROUTINE_EXAM);
    if (is_first)
        worker->first_cpu = cpu;
    worker->times_asleep = asleep ? worker->times_asleep + 1 : 0;
    worker->computing = !asleep && cpu - worker->first_cpu >= LONG_CALLBACK;
    worker->last_cpu = cpu;
    worker->examined_at = watch->now;
}

static void look_at_worker(struct watch *watch, struct worker *worker, bool some_stuck)
{
    lnw_ns age = worker_sight(worker, &worker->watched, watch->now);
    struct view *view = view_of(watch, worker);
    if (age <= 0) {
        worker->times_asleep = 0;
        worker->computing = false;
    }
    if (!view)
        return;
    /* On busy CPUs, short sleeps are no reason to add threads. */
    lnw_ns patience = watch->cpu_share < watch->settings.cpu_high ? 1 : LONG_CALLBACK;
    bool is_routine = age >= ROUTINE_EXAM && watch->now - worker->examined_at >= ROUTINE_EXAM;
    if (is_routine || (some_stuck && age >= patience && worker->times_asleep < 2))
        examine(watch, worker, age);
    view->workers++;
    view->asleep += worker->times_asleep > 0;
    view->computing += worker->computing;
    watch->busy++;
    /* Twice, so that a computing callback's moment on a lock does not count. */
    watch->blocked += worker->times_asleep >= 2;
}

/* Sends up to `wanted` workers, while fewer than `most_busy` are busy. Returns whether any went. */
static bool send(struct watch *watch, unsigned index, uint64_t wanted, unsigned most_busy)
{
    unsigned sent = 0;
    wanted = MIN_OF(wanted, watch->views[index].backlog);
    while (sent < wanted && crew_reinforce(watch->crew, stripe_at(watch, index), most_busy))
        sent++;
    return sent > 0;
}

/* Each round doubles a stripe's workers, so that many blocked keys cost few rounds. */
static void take_over(struct watch *watch)
{
    unsigned most_busy = 2 * watch->settings.base + watch->blocked + watch->blocked / 4;
    unsigned held_up = 0;
    for (unsigned i = 0; i < watch->stripe_count; i++)
        held_up += watch->views[i].asleep + watch->views[i].computing;
    for (unsigned i = 0; i < watch->stripe_count; i++) {
        const struct view *view = &watch->views[i];
        bool needs_help =
            view->stuck && held_up > 0 && view->asleep + view->computing == view->workers;
        if (needs_help && send(watch, i, MAX_OF(view->asleep, 1), most_busy + view->urgent))
            atomic_fetch_add_explicit(&watch->crew->takeovers, 1, memory_order_relaxed);
    }
}

/* Base workers with nothing to do go to the fullest stripe that is behind. */
static void share_idle_workers(struct watch *watch)
{
    const struct view *fullest = NULL;
    for (const struct view *view = watch->views; view < watch->views + watch->stripe_count; view++)
        if (view->behind && !view->stuck && (!fullest || view->backlog > fullest->backlog))
            fullest = view;
    if (fullest)
        send(watch, (unsigned)(fullest - watch->views), fullest->workers + 1, watch->settings.base);
}

/* Whether at least half of a few workers that are in callbacks on that stripe are asleep. */
static bool mostly_sleeps(struct watch *watch, const struct view *view)
{
    unsigned sampled = 0;
    unsigned asleep = 0;
    for (struct worker *worker = crew_workers(watch->crew); worker && sampled < SAMPLES;
         worker = worker->older) {
        if (view_of(watch, worker) != view || worker->watched.step % 2 == 0 ||
            worker->times_asleep >= 2)
            continue;
        bool is_asleep = state_of(worker) == THREAD_ASLEEP;
        /* One that has moved on may be asleep for want of work, or on one of our locks. */
        bool moved_on = atomic_load_explicit(&worker->run.step, memory_order_relaxed) % 2 == 0;
        asleep += is_asleep && !moved_on;
        sampled++;
    }
    return asleep > 0 && 2 * asleep >= sampled;
}

static void ask_to_leave(struct stripe *stripe, unsigned workers)
{
    if (!lock_briefly(stripe))
        return;
    stripe->surplus = workers;
    lock_release(&stripe->lock);
}

/* Growing while the CPUs are idle and stopping when they are not settles near
 * CPUs x (1 + wait / compute) workers, without knowing either time. */
static void adapt(struct watch *watch, unsigned index)
{
    struct view *view = &watch->views[index];
    const struct crew_settings *settings = &watch->settings;
    unsigned awake = view->workers - view->asleep;
    if (!view->behind)
        return;
    if (watch->cpu_share < settings->cpu_high) {
        unsigned more = watch->cpu_share < settings->cpu_low ? awake : awake / 8;
        /* Twice, so that a computing callback's page fault or moment on a lock does not count. */
        bool slept_before = view->slept;
        view->slept = mostly_sleeps(watch, view);
        if (view->slept && slept_before)
            send(watch, index, MAX_OF(more, 1), settings->most);
    } else if (awake > 2 * settings->base && !mostly_sleeps(watch, view)) {
        ask_to_leave(stripe_at(watch, index), awake / 8 + 1);
    }
}

static void open_window(struct watch *watch)
{
    watch->window_start = clock_now();
    watch->window_cpu = clock_process_cpu();
}

static void close_window(struct watch *watch)
{
    lnw_ns start = watch->window_start;
    lnw_ns cpu = watch->window_cpu;
    open_window(watch);
    watch->cpu_share =
        (double)(watch->window_cpu - cpu) / (double)(watch->window_start - start) / watch->cpus;
    for (unsigned i = 0; i < watch->stripe_count; i++)
        adapt(watch, i);
}

/* Returns the pause until the next look. */
static lnw_ns look(struct watch *watch)
{
    bool some_slow = false;
    bool some_stuck = false;
    watch->settings = crew_settings(watch->crew);
    watch->now = clock_now();
    watch->busy = 0;
    watch->blocked = 0;
    for (unsigned i = 0; i < watch->stripe_count; i++) {
        look_at_stripe(watch, stripe_at(watch, i), &watch->views[i]);
        some_slow |= watch->views[i].slow;
        some_stuck |= watch->views[i].stuck;
    }
    for (struct worker *worker = crew_workers(watch->crew); worker; worker = worker->older)
        look_at_worker(watch, worker, some_stuck);
    atomic_store_explicit(&watch->crew->blocked, watch->blocked, memory_order_relaxed);

    take_over(watch);
    share_idle_workers(watch);
    if (watch->now - watch->window_start >= CPU_WINDOW)
        close_window(watch);
    watch->looked_at = watch->now;
    return some_slow && watch->busy < watch->settings.most ? ALERT_PAUSE : CALM_PAUSE;
}

void *watch_main(void *self)
{
    struct watch *watch = self;
    thread_sharpen_sleeps();
    while (crew_watch_sleep(watch->crew, LNW_NEVER)) {
        watch->cpu_share = 1;
        open_window(watch);
        watch->looked_at = watch->window_start;
        lnw_ns pause = CALM_PAUSE;
        for (unsigned idle_looks = 0;
             idle_looks < IDLE_LOOKS && crew_watch_sleep(watch->crew, pause);) {
            pause = look(watch);
            idle_looks = watch->busy == 0 ? idle_looks + 1 : 0;
        }
    }
    return NULL;
}
