/* The threads and phases of storm.h. */
#include "storm.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "calls.h"
#include "faults.h"
#include "jolts.h"
#include "require.h"
#include "stream.h"
#include "support/wait.h"

enum { MOST_ACTORS = 6, MOST_HOARDED = 2048, WAVE_STEPS = 40, WAVE_SECONDS_IF_HUNG = 60 };

/* A thread that calls the scheduler until it is told to quit. */
struct actor {
    struct caller caller;
    pthread_t thread;
    atomic_bool quit, gone;
    int wake_fd; /* the event loop only */
};

struct storm {
    struct target target;
    struct caller conductor;
    struct actor actors[MOST_ACTORS], completer, event_loop;
    size_t actor_count;
    unsigned cpus[4];
    atomic_long contexts, workers; /* counted in and out by the hooks */
};

/* Hooks */

static _Thread_local long contexts_entered;

static void *capture(void *user)
{
    struct storm *storm = user;
    ADD(storm->contexts, 1);
    return storm;
}

static void enter(void *context, void *user)
{
    REQUIRE(context == user && contexts_entered++ == 0);
}

static void leave(void *context, void *user)
{
    REQUIRE(context == user && --contexts_entered == 0);
}

static void drop(void *context, void *user)
{
    REQUIRE(context == user && ADD(((struct storm *)user)->contexts, -1) > 0);
}

static void worker_start(void *user)
{
    struct storm *storm = user;
    const lnw_config *ceiling = &storm->target.ceiling;
    long workers = ADD(storm->workers, 1) + 1;
    /* Unless it may choose the default, tuning never allows more than this. */
    REQUIRE(!ceiling->max_workers || workers <= 2 * (long)ceiling->workers + 4);
}

static void worker_stop(void *user)
{
    REQUIRE(ADD(((struct storm *)user)->workers, -1) > 0);
}

static void report_stall(const lnw_stall *stall, void *user)
{
    const struct storm *storm = user;
    REQUIRE(stall->duration >= storm->target.ceiling.stall_after);
    REQUIRE(!*stall->task || strcmp(stall->task, "plain") == 0 ||
            strcmp(stall->task, "closing a key") == 0);
}

static void hear_of_room(const lnw_key *key, void *user)
{
    REQUIRE(calls_in_progress == 0 ||
            ((struct storm *)user)->target.ceiling.when_full == LNW_FULL_RUN_ON_CALLER);
    refusals_hear_of_room(&((struct storm *)user)->target.refusals, key);
}

static lnw_hooks any_hooks(struct storm *storm, struct rng *rng)
{
    lnw_hooks hooks = {.user = storm, .worker_start = worker_start, .worker_stop = worker_stop};
    if (storm->target.ceiling.mode == LNW_THREADED && one_in(rng, 3))
        hooks.stall = report_stall;
    if (one_in(rng, 2))
        hooks.room = hear_of_room;
    if (one_in(rng, 4)) {
        hooks.capture = capture;
        hooks.enter = enter;
        hooks.leave = leave;
        hooks.drop = drop;
    }
    return hooks;
}

static lnw_config any_config(enum storm_kind kind, struct rng *rng)
{
    static const lnw_mode modes[STORM_KINDS] = {
        [STORM_EMBEDDED] = LNW_EMBEDDED, [STORM_VIRTUAL] = LNW_VIRTUAL};
    static const lnw_ns ticks[] = {LNW_US(10), LNW_US(100), LNW_MS(1)};
    static const size_t limits[] = {8, 100, 2000, 5000};
    /* Only under the first are jobs plain enough to run in turns. */
    static const lnw_when_full policies[] = {LNW_FULL_WAIT, LNW_FULL_WAIT, LNW_FULL_RUN_ON_CALLER,
                                             LNW_FULL_DROP_OLDEST};
    lnw_config config = {.mode = modes[kind],
                         .pinned = kind == STORM_PINNED,
                         .urgent_reserve = 4,
                         .stall_after = LNW_MS(2)};
    config.workers = 1 + (unsigned)rng_below(rng, 4);
    if (kind == STORM_THREADED && one_in(rng, 2)) {
        config.timer_reserve = (unsigned)rng_below(rng, 3);
        config.max_workers = config.workers + config.timer_reserve + (unsigned)rng_below(rng, 3);
    }
    config.stripes = kind == STORM_THREADED ? (unsigned)rng_below(rng, 6) : 0;
    config.tick = PICK(rng, ticks);
    config.max_jobs = PICK(rng, limits);
    config.max_timers = PICK(rng, limits);
    config.when_full = PICK(rng, policies);
    if (config.pinned && config.when_full == LNW_FULL_RUN_ON_CALLER)
        config.when_full = LNW_FULL_WAIT;
    return config;
}

static void bind_workers(struct storm *storm)
{
    cpu_set_t allowed;
    lnw_config *config = &storm->target.ceiling;
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    config->cpus = storm->cpus;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE && config->cpu_count < COUNT_OF(storm->cpus); cpu++)
        if (CPU_ISSET(cpu, &allowed))
            storm->cpus[config->cpu_count++] = cpu;
}

/* Threads */

static void *keep_calling(void *arg)
{
    struct actor *actor = arg;
    uint64_t nap_rarity = UINT64_C(4) << rng_below(&actor->caller.rng, 8);
    while (!LOAD(actor->quit)) {
        call_anything(&actor->caller);
        if (one_in(&actor->caller.rng, nap_rarity)) /* lets the library's threads fall asleep */
            sleep_for(LNW_US(100));
    }
    STORE(actor->gone, true);
    return NULL;
}

static void *keep_completing(void *arg)
{
    struct actor *actor = arg;
    while (!LOAD(actor->quit)) {
        complete_pending(&actor->caller);
        sleep_for(LNW_US(300));
    }
    return NULL;
}

/* It sleeps without a timeout, so work that the descriptor fails to announce hangs the wave. */
static void *keep_polling(void *arg)
{
    struct actor *actor = arg;
    lnw_sched *sched = actor->caller.target->sched;
    struct pollfd watched[] = {{.fd = lnw_fd(sched), .events = POLLIN},
                               {.fd = actor->wake_fd, .events = POLLIN}};
    while (poll(watched, COUNT_OF(watched), -1) > 0 && !watched[1].revents) {
        int budget = 1 << rng_below(&actor->caller.rng, 10);
        int called = lnw_poll(sched, budget);
        REQUIRE(called == LNW_EINVAL || (called >= 0 && called <= budget));
        if (called == LNW_EINVAL) /* a thread that waits is driving */
            sleep_for(LNW_US(100));
    }
    return NULL;
}

static void *keep_advancing(void *arg)
{
    struct actor *actor = arg;
    while (!LOAD(actor->quit)) {
        lnw_ns by = time_below(&actor->caller.rng, LNW_MS(1));
        bool jumps = one_in(&actor->caller.rng, 4);
        REQUIRE_ANSWER((jumps ? lnw_jump : lnw_advance)(actor->caller.target->sched, by),
                       ANSWER(LNW_OK) | ANSWER(LNW_EINVAL));
        sleep_for(LNW_US(50));
    }
    return NULL;
}

static void start(struct storm *storm, struct actor *actor, void *(*main)(void *))
{
    actor->caller =
        (struct caller){.target = &storm->target, .rng = {rng_next(&storm->conductor.rng)}};
    actor->quit = false;
    actor->gone = false;
    actor->thread = spawn(main, actor);
}

static void dismiss(struct actor *actor)
{
    STORE(actor->quit, true);
    pthread_join(actor->thread, NULL);
}

static void start_event_loop(struct storm *storm)
{
    if (storm->target.ceiling.mode == LNW_THREADED)
        return;
    storm->event_loop.wake_fd = eventfd(0, EFD_CLOEXEC);
    start(storm, &storm->event_loop,
          storm->target.ceiling.mode == LNW_VIRTUAL ? keep_advancing : keep_polling);
}

static void dismiss_event_loop(struct storm *storm)
{
    if (storm->target.ceiling.mode == LNW_THREADED)
        return;
    REQUIRE(eventfd_write(storm->event_loop.wake_fd, 1) == 0);
    dismiss(&storm->event_loop);
    close(storm->event_loop.wake_fd);
}

/* Phases */

static void begin_wave(struct storm *storm)
{
    static const size_t key_counts[] = {1, 4, 32, BOOKS_KEYS};
    static const uint64_t block_rarities[] = {20, 200, 20000};
    static const uint64_t flood_rarities[] = {20, 200, UINT64_MAX};
    /* On each side of the times at which stripes deal into lanes, and share their workers. */
    static const lnw_ns run_times[] = {0, 0, 400, LNW_US(3), LNW_US(25)};
    struct target *target = &storm->target;
    struct rng *rng = &storm->conductor.rng;
    alarm(WAVE_SECONDS_IF_HUNG);
    books_open(target->sched, target->ceiling.pinned);
    jolts_vary(rng);
    target->key_count = PICK(rng, key_counts);
    target->block_rarity = PICK(rng, block_rarities);
    target->haste = one_in(rng, 2) ? 1 : 30;
    target->flood_rarity = PICK(rng, flood_rarities);
    target->run_time = PICK(rng, run_times);
    target->faulty = one_in(rng, 3);
    target->calm = false;
    start_event_loop(storm);
    start(storm, &storm->completer, keep_completing);
    storm->actor_count = 1 + rng_below(rng, MOST_ACTORS);
    for (size_t i = 0; i < storm->actor_count; i++)
        start(storm, &storm->actors[i], keep_calling);
}

static void resume_all_keys(struct target *target)
{
    for (lnw_key key = 0; key < target->key_count; key++)
        REQUIRE_OK(lnw_resume(target->sched, key));
}

/* Takes pooled lanes, under keys that nobody uses. Returns the key after the last. */
static lnw_key hoard_lanes(lnw_sched *sched, lnw_key key)
{
    while (key < MOST_HOARDED && lnw_pause(sched, key) == LNW_OK)
        key++;
    return key;
}

static void let_it_rage(struct storm *storm, uint64_t steps)
{
    struct rng *rng = &storm->conductor.rng;
    struct target *target = &storm->target;
    lnw_key hoard_end = BOOKS_KEYS;
    /* Under many jolts a step can take long, as it resumes each key past every other caller. */
    for (lnw_ns end = monotonic_now() + LNW_MS(10 * WAVE_STEPS); steps > 0 && monotonic_now() < end;
         steps--) {
        enum resource lacking = one_in(rng, 3) ? THREADS : MEMORY;
        if (target->faulty && one_in(rng, 2)) {
            fault_inject((struct fault){lacking, .lasting = true});
            if (lacking == MEMORY && one_in(rng, 8))
                hoard_end = hoard_lanes(target->sched, hoard_end);
        }
        sleep_for(LNW_MS(1));
        resume_all_keys(target);
        if (one_in(rng, 8))
            faults_lift();
    }
    faults_lift();
    while (hoard_end > BOOKS_KEYS)
        REQUIRE_OK(lnw_resume(target->sched, --hoard_end));
}

/* An actor may be waiting for a job whose key another has paused. */
static bool has_got_free(struct actor *actor)
{
    resume_all_keys(actor->caller.target);
    return LOAD(actor->gone);
}

static void dismiss_actors(struct storm *storm)
{
    for (size_t i = 0; i < storm->actor_count; i++)
        STORE(storm->actors[i].quit, true);
    for (size_t i = 0; i < storm->actor_count; i++) {
        WAIT_UNTIL(has_got_free(&storm->actors[i]));
        dismiss(&storm->actors[i]);
    }
}

static lnw_stats stats_of(lnw_sched *sched)
{
    lnw_stats stats;
    REQUIRE_OK(lnw_stats_get(sched, &stats));
    return stats;
}

static bool is_idle(lnw_sched *sched)
{
    lnw_stats stats = stats_of(sched);
    return stats.jobs == 0 && stats.timers == 0;
}

/* Helps only the work that could not end by itself. */
static bool has_settled(struct target *target)
{
    size_t count = books_count();
    resume_all_keys(target);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = books_entry(i);
        if (entry->accepted && LOAD(entry->far_off) && !LOAD(entry->released))
            books_cancel(entry, lnw_cancel(target->sched, entry->timer));
    }
    return books_balance() && is_idle(target->sched) && books_count() == count;
}

static void keep_stale_handles(struct target *target)
{
    for (size_t slot = 0; slot < TARGET_SLOTS; slot++) {
        struct entry *timer = atomic_exchange(&target->timers[slot], NULL);
        if (timer)
            target->stale[slot] = timer->timer;
    }
}

/* In a crowd, the next call makes up for a lost wake-up. Here nothing does. */
static size_t let_it_drip(struct storm *storm)
{
    books_open(storm->target.sched, storm->target.ceiling.pinned);
    start(storm, &storm->completer, keep_completing);
    for (lnw_ns end = monotonic_now() + LNW_MS(WAVE_STEPS); monotonic_now() < end;)
        call_and_await(&storm->conductor);
    WAIT_UNTIL(books_balance() && is_idle(storm->target.sched));
    dismiss(&storm->completer);
    return books_audit();
}

static void let_it_stream(struct storm *storm)
{
    stream_jobs(storm->target.sched, &storm->conductor.rng, LNW_MS(WAVE_STEPS / 4));
    WAIT_UNTIL(is_idle(storm->target.sched));
}

static bool has_its_workers(lnw_sched *sched)
{
    lnw_stats stats = stats_of(sched);
    return stats.workers >= stats.base_workers;
}

static void check_totals(struct storm *storm)
{
    WAIT_UNTIL(has_its_workers(storm->target.sched));
    lnw_stats stats = stats_of(storm->target.sched);
    REQUIRE(stats.queued == 0 && stats.periodic_timers == 0 && stats.unique_timers == 0);
    REQUIRE(stats.waiting_submitters == 0 && stats.oldest_job == 0);
    REQUIRE(stats.retrying_keys + stats.pending_keys + stats.limited_keys == 0);
    REQUIRE(stats.accepted == stats.completed + stats.failed + stats.cancelled + stats.replaced +
                                  stats.shut_down + stats.dropped + stats.expired);
}

static lnw_next never_run(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    require_failed(__FILE__, __LINE__, "a paused job or a timer without a deadline ran");
}

/* Room that a race had lost or made up would show here. */
static void check_room_is_exact(struct target *target)
{
    static const lnw_task filler = {.run = never_run};
    lnw_sched *sched = target->sched;
    const lnw_config *limits = &target->ceiling;
    lnw_timer *timers = calloc(limits->max_timers, sizeof *timers);
    REQUIRE_OK(lnw_reconfigure(sched, limits));
    REQUIRE_OK(lnw_pause(sched, 0));
    for (size_t i = 0; i < limits->max_jobs; i++)
        REQUIRE_OK(lnw_try_submit(sched, 0, &filler, NULL));
    for (size_t i = 0; i < limits->max_timers; i++)
        REQUIRE_OK(lnw_at(sched, i, &filler, NULL, LNW_NEVER, &timers[i]));
    REQUIRE_STATUS(lnw_try_submit(sched, 1, &filler, NULL), LNW_EFULL);
    REQUIRE_STATUS(lnw_at(sched, 1, &filler, NULL, LNW_NEVER, NULL), LNW_EFULL);

    REQUIRE_OK(lnw_cancel_jobs(sched, 0));
    REQUIRE_OK(lnw_resume(sched, 0));
    for (size_t i = 0; i < limits->max_timers; i++)
        REQUIRE_OK(lnw_cancel(sched, timers[i]));
    free(timers);
    WAIT_UNTIL(is_idle(sched));
}

struct storm *storm_create(enum storm_kind kind, struct rng *rng)
{
    struct storm *storm = calloc(1, sizeof *storm);
    REQUIRE(storm);
    storm->conductor = (struct caller){.target = &storm->target, .rng = {rng_next(rng)}};
    storm->target.ceiling = any_config(kind, rng);
    storm->target.ceiling.hooks = any_hooks(storm, rng);
    if (kind == STORM_THREADED && one_in(rng, 4))
        bind_workers(storm);
    REQUIRE_OK(lnw_create(&storm->target.ceiling, &storm->target.sched));
    REQUIRE_OK(lnw_group_create(storm->target.sched, &storm->target.tenant));
    REQUIRE_OK(lnw_group_discard_outcomes(storm->target.tenant));
    REQUIRE_OK(lnw_group_limit(storm->target.tenant, (lnw_limit){.running = BOOKS_RUNNING}));
    loans_open(&storm->target.loans);
    return storm;
}

size_t storm_blow(struct storm *storm)
{
    begin_wave(storm);
    let_it_rage(storm, WAVE_STEPS);
    dismiss_actors(storm);
    STORE(storm->target.calm, true);
    WAIT_UNTIL(has_settled(&storm->target));
    if (storm->target.ceiling.hooks.room)
        WAIT_UNTIL(refusals_are_answered(&storm->target.refusals));
    dismiss(&storm->completer);
    size_t accepted = books_audit();
    keep_stale_handles(&storm->target);
    accepted += let_it_drip(storm);
    let_it_stream(storm);
    check_totals(storm);
    jolts_cease();
    check_room_is_exact(&storm->target);
    let_it_stream(storm); /* without jolts, and at the highest limits, it is faster */
    dismiss_event_loop(storm);
    alarm(0);
    return accepted;
}

size_t storm_finish(struct storm *storm)
{
    struct rng *rng = &storm->conductor.rng;
    begin_wave(storm);
    let_it_rage(storm, rng_below(rng, WAVE_STEPS));
    for (uint64_t stops = rng_below(rng, 4); stops > 0; stops--) {
        if (one_in(rng, 4))
            call_shutdown(&storm->conductor);
        else
            call_stop(&storm->conductor, one_in(rng, 3) ? LNW_DISCARD : LNW_DRAIN);
        let_it_rage(storm, rng_below(rng, 4));
    }
    dismiss_actors(storm);
    dismiss_event_loop(storm);
    storm->target.stopping = true;
    REQUIRE_OK(lnw_destroy(storm->target.sched));
    dismiss(&storm->completer);
    lnw_group_destroy(storm->target.tenant);
    loans_close(&storm->target.loans);
    REQUIRE(storm->contexts == 0 && storm->workers == 0);
    free(storm);
    alarm(0);
    return books_audit();
}
