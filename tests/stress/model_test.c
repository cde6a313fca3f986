/* Plays random calls, from outside and inside callbacks, against a virtual scheduler and model.h.
 * Every game is played twice and must leave the same transcript. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "dice.h"
#include "model.h"

enum {
    GAMES = SANITIZED ? 40 : 300,
    MOVES = 300,
    MOST_RUNS = 12,
    YEARS_BITS = 58,
    TRANSCRIPT_TAIL = 20000
};

/* Only the first keeps outcomes. */
enum { BATCH, TENANT, GROUPS };
enum { TASKS = 15 };

static struct game {
    struct rng rng;
    lnw_sched *sched;
    lnw_group *groups[GROUPS];
    struct bucket group_limits[GROUPS], task_limits[TASKS];
    size_t reported; /* members that lnw_group_wait_any() has told of */
    size_t key_count, favourite_task;
    uint64_t stop_rarity;
    int callbacks;
    bool driving;
    bool tame; /* a wait has no timeout, so callbacks do nothing that could hold a job for good */
    lnw_ns last_callback_at;
    FILE *transcript;
    char *text;
    size_t length;
} game;

static struct model model;

#define NOTE(format, ...)                                                                          \
    (void)fprintf(game.transcript, "%" PRId64 "%s" format "\n", model.now,                         \
                  model.calling ? "     " : " ", __VA_ARGS__)

static void print_transcript(void)
{
    (void)fflush(game.transcript);
    size_t skipped = game.length > TRANSCRIPT_TAIL ? game.length - TRANSCRIPT_TAIL : 0;
    (void)fprintf(stderr, "%s(tick %" PRId64 ")\n", game.text + skipped, model.config.tick);
    for (size_t i = 0; i < model.count; i++) {
        const struct work *work = &model.list[i];
        lnw_ns owed = model_owed_by(&model, work);
        if (owed == model_next_callback(&model) && owed != LNW_NEVER)
            (void)fprintf(stderr, "#%zu key %" PRIu64 " {%s} at stage %d is owed by %" PRId64 "\n",
                          i, work->key, work->task->name, work->stage, owed);
    }
}

static ptrdiff_t number_of(const struct work *work)
{
    return work - model.list;
}

/* Random arguments */

static lnw_next run(const lnw_call *call, void *arg);
static void release(const lnw_end *end, void *arg);
static void interrupt(void *arg);
static void last(void *arg);

#define TASK(...)                                                                                  \
    {                                                                                              \
        .name = #__VA_ARGS__, .run = run, .release = release, __VA_ARGS__                          \
    }

static const lnw_task tasks[TASKS] = {
    TASK(.repeat = LNW_REPEAT_SKIP),
    TASK(.repeat = LNW_REPEAT_CATCH_UP),
    TASK(.repeat = LNW_REPEAT_DELAY, .retry = {.attempts = 2}),
    TASK(.retry = {.attempts = 4, .base = LNW_US(700), .cap = LNW_MS(2)}),
    TASK(.retry = {.attempts = 9, .base = LNW_SEC(1), .jitter = 0.5}),
    TASK(.repeat = LNW_REPEAT_CATCH_UP, .retry = {.attempts = 3, .base = LNW_MS(5), .jitter = 1}),
    TASK(.unique = LNW_UNIQUE_KEEP, .retry = {.attempts = 3, .base = LNW_MS(1)}),
    TASK(.unique = LNW_UNIQUE_REPLACE, .retry = {.attempts = 3, .base = LNW_MS(1)}),
    TASK(.unique = LNW_UNIQUE_MERGE, .retry = {.attempts = 3, .base = LNW_MS(1)}),
    TASK(.interrupt = interrupt, .timeout = LNW_MS(3), .retry = {.attempts = 3}),
    TASK(.interrupt = interrupt, .unique = LNW_UNIQUE_REPLACE, .expire_after = LNW_SEC(20)),
    TASK(.expire_after = LNW_US(2500), .retry = {.attempts = 9, .base = LNW_MS(1)}),
    TASK(.limit = {.running = 1}, .retry = {.attempts = 2, .base = LNW_MS(1)}),
    TASK(.limit = {.per_second = 300, .burst = 2}, .expire_after = LNW_SEC(1)),
    TASK(.limit = {.running = 2, .per_second = 0.5}, .interrupt = interrupt, .timeout = 1),
};

static uint64_t below(uint64_t bound)
{
    return rng_below(&game.rng, bound);
}

static lnw_key any_key(void)
{
    return below(game.key_count) - 1; /* UINT64_MAX and 0 are ordinary keys */
}

/* From 0 to years, and often within 1 ns of a tick or of a power of two of ticks. */
static lnw_ns any_duration(void)
{
    lnw_ns tick = model.config.tick;
    lnw_ns scale = INT64_C(1) << below(YEARS_BITS);
    lnw_ns nudge = time_below(&game.rng, 3) - 1;
    lnw_ns to_tick = tick - model.now % tick;
    switch (below(8)) {
    case 0:
        return 0;
    case 1:
        return time_below(&game.rng, scale);
    case 2:
        return to_tick + (INT64_C(1) << (63 - __builtin_clzll(scale / tick | 1))) * tick + nudge;
    case 3:
    case 4:
        return to_tick + time_below(&game.rng, 3) * tick + nudge;
    case 5:
        return time_below(&game.rng, 600) * tick;
    default:
        return time_below(&game.rng, 4 * tick);
    }
}

static lnw_ns any_delay(void)
{
    static const lnw_ns extremes[] = {LNW_NEVER, LNW_NEVER - 1, -1};
    if (one_in(&game.rng, 24))
        return PICK(&game.rng, extremes);
    return one_in(&game.rng, 12) ? -any_duration() : any_duration();
}

static lnw_next any_result(void)
{
    static const lnw_next results[] = {LNW_DONE,   LNW_DONE,    LNW_DONE,   LNW_DONE,   LNW_DONE,
                                       LNW_FAILED, 1,           LNW_ENOMEM, INT32_MIN,  UINT32_MAX,
                                       LNW_STOP,   LNW_PENDING, INT64_MIN,  LNW_GIVE_UP};
    return !game.tame && one_in(&game.rng, 5) ? lnw_again(any_delay()) : PICK(&game.rng, results);
}

static struct work *any_draft(void)
{
    struct work *work = model_draft(&model);
    work->key = any_key();
    work->task = &tasks[one_in(&game.rng, 3) ? game.favourite_task : below(TASKS)];
    work->task_limit = &game.task_limits[work->task - tasks];
    return work;
}

/* Mostly live work, often the caller itself. With none of the kind, a draft with zero handles. */
static struct work *any_work(bool (*is_wanted)(const struct work *))
{
    if (model.calling && is_wanted(model.calling) && one_in(&game.rng, 2))
        return model.calling;
    for (size_t tries = model.count; tries > 0; tries--) {
        struct work *work = &model.list[below(model.count)];
        if (is_wanted(work) && (work->stage != RELEASED || one_in(&game.rng, 32)))
            return work;
    }
    struct work *nothing = model_draft(&model);
    nothing->stage = RELEASED;
    return nothing;
}

static bool is_timer(const struct work *work)
{
    return work->is_timer;
}

static bool has_deferred(const struct work *work)
{
    return work->ticket.id || work->ticket.key;
}

static bool names(lnw_timer handle, const struct work *timer)
{
    lnw_timer expected = timer ? timer->timer : (lnw_timer){0};
    return handle.node == expected.node && handle.id == expected.id;
}

/* Calls that return at once */

static lnw_status submit_with_options(struct work *job)
{
    job->unordered = job->task->unique == LNW_UNIQUE_NO && one_in(&game.rng, 3);
    job->urgent = one_in(&game.rng, 3);
    uint64_t group = below(GROUPS + 1);
    job->group_limit = group < GROUPS ? &game.group_limits[group] : NULL;
    lnw_job options = {.key = job->key,
                       .task = job->task,
                       .arg = job,
                       .unordered = job->unordered,
                       .urgent = job->urgent,
                       .group = group < GROUPS ? game.groups[group] : NULL};
    job->key = job->unordered ? 0 : job->key;
    return lnw_submit_job(game.sched, &options);
}

static void submit(void)
{
    struct work *job = any_draft();
    uint64_t way = below(3);
    lnw_status answer = way == 0   ? lnw_submit(game.sched, job->key, job->task, job)
                        : way == 1 ? lnw_try_submit(game.sched, job->key, job->task, job)
                                   : submit_with_options(job);
    NOTE("submit #%td key %" PRIu64 " {%s} unordered %d urgent %d group %td: %d", number_of(job),
         job->key, job->task->name, job->unordered, job->urgent,
         job->group_limit ? job->group_limit - game.group_limits : -1, answer);
    model_admit(&model, job, 0, answer);
}

static lnw_status arm_somehow(struct work *timer, lnw_ns delay)
{
    lnw_timer *out = &timer->timer;
    switch (below(3)) {
    case 0:
        return lnw_after(game.sched, timer->key, timer->task, timer, delay, out);
    case 1:
        return lnw_at(game.sched, timer->key, timer->task, timer, saturating_add(model.now, delay),
                      out);
    default:
        timer->period = one_in(&game.rng, 32) ? LNW_NEVER : 1 + any_duration();
        return lnw_every(game.sched, timer->key, timer->task, timer, delay, timer->period, out);
    }
}

static void arm(void)
{
    struct work *timer = any_draft();
    timer->is_timer = true;
    lnw_ns delay = any_delay();
    /* If both deadlines have passed, a merge may keep either. */
    delay = timer->task->unique == LNW_UNIQUE_MERGE && delay < 0 ? 0 : delay;
    lnw_status answer = arm_somehow(timer, delay);
    NOTE("arm #%td key %" PRIu64 " {%s} delay %" PRId64 " period %" PRId64 ": %d", number_of(timer),
         timer->key, timer->task->name, delay, timer->period, answer);
    if (answer != LNW_OK)
        REQUIRE(names(timer->timer, answer == LNW_EEXIST ? model_twin(&model, timer) : NULL));
    model_admit(&model, timer, saturating_add(model.now, delay), answer);
}

static void reset(void)
{
    struct work *timer = any_work(is_timer);
    lnw_ns delay = any_delay();
    lnw_ns when = saturating_add(model.now, delay);
    lnw_status answer = one_in(&game.rng, 2) ? lnw_reset(game.sched, timer->timer, delay)
                                             : lnw_reset_at(game.sched, timer->timer, when);
    NOTE("reset #%td to %" PRId64 ": %d", number_of(timer), when, answer);
    model_reset(&model, timer, when, answer);
}

static void cancel(void)
{
    struct work *timer = any_work(is_timer);
    lnw_status answer = lnw_cancel(game.sched, timer->timer);
    NOTE("cancel #%td: %d", number_of(timer), answer);
    model_cancel(timer, answer);
}

static void ask_remaining(void)
{
    struct work *timer = any_work(is_timer);
    lnw_ns left = 0;
    lnw_status answer = lnw_remaining(game.sched, timer->timer, &left);
    NOTE("remaining #%td %" PRId64 ": %d", number_of(timer), left, answer);
    model_remaining(&model, timer, left, answer);
}

static void find_and_cancel_unique(void)
{
    struct work *like = any_draft();
    like->is_timer = true;
    if (like->task->unique == LNW_UNIQUE_NO)
        return;
    struct work *twin = model_twin(&model, like);
    NOTE("find and cancel key %" PRIu64 " {%s}", like->key, like->task->name);
    REQUIRE_STATUS(lnw_find_unique(game.sched, like->key, like->task, &like->timer),
                   twin ? LNW_OK : LNW_ESTALE);
    REQUIRE(names(like->timer, twin));
    model_cancel(twin, lnw_cancel_unique(game.sched, like->key, like->task));
}

static void complete_with(struct work *job, lnw_next result)
{
    lnw_status answer = lnw_complete(game.sched, job->ticket, result);
    NOTE("complete #%td with %" PRId64 ": %d", number_of(job), result, answer);
    model_complete(&model, job, result, answer);
}

static void complete(void)
{
    struct work *job = any_work(has_deferred);
    complete_with(job, any_result());
}

static void steer_key(void)
{
    lnw_key key = any_key();
    uint64_t way = below(5);
    if (way == 0) {
        NOTE("pause key %" PRIu64, key);
        model_pause(&model, key, lnw_pause(game.sched, key));
    } else if (way == 1) {
        NOTE("cancel jobs of key %" PRIu64, key);
        REQUIRE_OK(lnw_cancel_jobs(game.sched, key));
        model_cancel_jobs(&model, key);
    } else if (way == 2) {
        NOTE("retry key %" PRIu64 " now", key);
        REQUIRE_OK(lnw_retry_now(game.sched, key));
        model_retry_now(&model, key);
    } else {
        NOTE("resume key %" PRIu64, key);
        REQUIRE_OK(lnw_resume(game.sched, key));
        model_resume(&model, key);
    }
}

static void close_key(void)
{
    static const lnw_task no_task = {.name = "close"};
    struct work *close = model_draft(&model);
    *close = (struct work){.key = any_key(), .task = &no_task, .is_close = true};
    NOTE("close #%td key %" PRIu64, number_of(close), close->key);
    REQUIRE_OK(lnw_close_key(game.sched, close->key, last, close));
    model_close_key(&model, close);
}

static void steer_group(void)
{
    static const double rates[] = {0, 0, 0.1, 50, 1e4, 1e9};
    size_t group = below(GROUPS);
    if (one_in(&game.rng, 3)) {
        NOTE("cancel group %zu", group);
        REQUIRE_OK(lnw_group_cancel(game.groups[group]));
        model_cancel_group(&model, &game.group_limits[group]);
        return;
    }
    lnw_limit limit = {.running = (unsigned)below(3)};
    limit.per_second = PICK(&game.rng, rates);
    limit.burst = (unsigned)below(4);
    NOTE("limit group %zu to %u, %g a second, burst %u", group, limit.running, limit.per_second,
         limit.burst);
    REQUIRE_OK(lnw_group_limit(game.groups[group], limit));
    bucket_set(&game.group_limits[group], limit, model.config.tick, model.now);
}

static void change_limits(void)
{
    lnw_config *config = &model.config;
    config->max_jobs = 1 + below(100);
    config->max_timers = 1 + below(100);
    config->max_per_key = one_in(&game.rng, 2) ? 0 : below(6);
    config->urgent_reserve = 1 + below(3);
    NOTE("limits %zu+%zu jobs, %zu a key, %zu timers", config->max_jobs, config->urgent_reserve,
         config->max_per_key, config->max_timers);
    REQUIRE_OK(lnw_reconfigure(game.sched, config));
}

static void stop_with(lnw_stop_mode mode)
{
    NOTE("stop %d", mode);
    REQUIRE_OK(lnw_stop(game.sched, mode));
    model_stop(&model, mode);
}

static void upset(void)
{
    static void (*const upsets[])(void) = {change_limits, close_key, steer_group, steer_group};
    if (one_in(&game.rng, game.stop_rarity))
        stop_with(one_in(&game.rng, 4) ? LNW_DISCARD : LNW_DRAIN);
    else
        PICK(&game.rng, upsets)();
}

static void make_any_call(void)
{
    static void (*const calls[])(void) = {
        submit, submit, submit,   submit,   arm,       arm,   arm,           arm,
        reset,  reset,  complete, complete, steer_key, upset, ask_remaining, find_and_cancel_unique,
        cancel};
    if (model.count < MODEL_CAPACITY)
        PICK(&game.rng, calls)();
}

/* Callbacks */

static void enter_callback(void)
{
    REQUIRE(game.driving);
    model_clock_reads(&model, lnw_now(game.sched));
    game.callbacks++;
    game.last_callback_at = model.now;
}

static void make_calls_from_callback(void)
{
    while (!game.tame && one_in(&game.rng, 3))
        make_any_call();
    /* Chains of follow-ups then reach the depth at which a drain refuses them. */
    if (!game.tame && model.calling->drain_depth && model.count < MODEL_CAPACITY &&
        one_in(&game.rng, 2))
        submit();
    REQUIRE_STATUS(lnw_advance(game.sched, 1), LNW_EDEADLK);
}

/* Without threads, these features show only on pending attempts. */
static bool needs_pending(const lnw_task *task)
{
    return task->interrupt || task->limit.running;
}

static lnw_next run(const lnw_call *call, void *arg)
{
    struct work *work = arg;
    enter_callback();
    NOTE("run #%td attempt %" PRIu32 " due %" PRId64 " missed %" PRIu64, number_of(work),
         call->attempt, call->due, call->missed);
    model_run_begins(&model, work, call);
    bool defers =
        !game.tame && !work->is_timer && one_in(&game.rng, needs_pending(work->task) ? 2 : 6);
    if (defers) {
        NOTE("defer #%td", number_of(work));
        work->ticket = lnw_defer(call);
        work->has_ticket = true;
    }
    make_calls_from_callback();
    if (one_in(&game.rng, 3)) {
        NOTE("ask whether #%td is interrupted", number_of(work));
        model_run_asks(&model, lnw_interrupted(call));
    }
    lnw_next result = defers && !one_in(&game.rng, 4) ? LNW_PENDING : any_result();
    result = work->runs < MOST_RUNS ? result : LNW_STOP;
    NOTE("return %" PRId64, result);
    model_run_returns(&model, result);
    return result;
}

static void release(const lnw_end *end, void *arg)
{
    enter_callback();
    NOTE("release #%td why %d attempts %" PRIu32, number_of(arg), end->why, end->attempts);
    REQUIRE(end->sched == game.sched);
    model_release_begins(&model, arg, end);
    make_calls_from_callback();
    model_release_returns(&model);
}

static void last(void *arg)
{
    const struct work *close = arg;
    release(&(lnw_end){.key = close->key, .sched = game.sched}, arg);
}

static void interrupt(void *arg)
{
    enter_callback();
    NOTE("interrupt #%td", number_of(arg));
    model_interrupt_begins(&model, arg);
    if (one_in(&game.rng, 2))
        complete_with(arg, any_result());
    make_calls_from_callback();
    model_interrupt_returns(&model);
}

static void hear_of_room(const lnw_key *key, void *user)
{
    REQUIRE(game.driving && user == &game);
    NOTE("room for %s %" PRIu64, key ? "key" : "all", key ? *key : 0);
    model_room_hook(&model, key);
}

/* Calls that drive */

static void require_quiet(void)
{
    lnw_stats stats;
    REQUIRE_OK(lnw_stats_get(game.sched, &stats));
    model_is_quiet(&model, &stats);
}

static void advance(void)
{
    lnw_ns until = model.now + any_duration();
    NOTE("advance to %" PRId64, until);
    REQUIRE_OK(lnw_advance(game.sched, until - model.now));
    model_clock_reads(&model, until);
    require_quiet();
}

static void jump(void)
{
    lnw_ns by = any_duration();
    NOTE("jump by %" PRId64, by);
    REQUIRE_OK(lnw_jump(game.sched, by));
    REQUIRE(game.callbacks == 0);
    model_jump(&model, by);
}

static void poll_once(void)
{
    lnw_ns start = model.now;
    int budget = 1 + (int)below(8);
    NOTE("poll %d", budget);
    int called = lnw_poll(game.sched, budget);
    REQUIRE(called == game.callbacks && called <= budget && model.now == start);
    if (called < budget)
        require_quiet();
}

static void cancel_and_wait(void)
{
    if (model.count == MODEL_CAPACITY)
        return;
    struct work *timer = any_work(is_timer);
    lnw_ns start = model.now;
    bool accepted = timer < model_end(&model);
    lnw_status expected = timer->stage == WAITING ? LNW_OK : LNW_ESTALE;
    NOTE("cancel and wait #%td", number_of(timer));
    model_cancel(timer, expected);
    REQUIRE_STATUS(lnw_cancel_wait(game.sched, timer->timer), expected);
    REQUIRE((!accepted || timer->stage == RELEASED) && model.now == start);
}

/* Counts those of the first `count` pieces of work that are wanted and not yet released. */
static size_t count_live(size_t count, bool (*is_wanted)(const struct work *))
{
    size_t live = 0;
    for (size_t i = 0; i < count; i++)
        live += is_wanted(&model.list[i]) && model.list[i].stage != RELEASED;
    return live;
}

static bool is_job(const struct work *work)
{
    return !work->is_timer;
}

static bool is_member(const struct work *work)
{
    return work->group_limit == &game.group_limits[BATCH];
}

static bool is_of_tenant(const struct work *work)
{
    return work->group_limit == &game.group_limits[TENANT];
}

/* A wait ends with its last callback, or else exactly at its timeout. */
static void check_wait(lnw_status answer, lnw_ns deadline, bool satisfied)
{
    REQUIRE_STATUS(answer, satisfied ? LNW_OK : LNW_ETIMEDOUT);
    model_clock_reads(&model, satisfied ? game.last_callback_at : deadline);
    REQUIRE(model.now <= deadline);
}

static bool may_never_end(const struct work *work)
{
    return is_job(work) &&
           (work->stage == PENDING || model.keys[work->key % MODEL_KEYS].is_paused ||
            work->due_max - model.now > INT64_C(1) << YEARS_BITS);
}

static lnw_ns any_deadline(const char *wait, bool needs_stop)
{
    game.tame = (model.stopped || !needs_stop) && count_live(model.count, may_never_end) == 0 &&
                one_in(&game.rng, 2);
    lnw_ns deadline = game.tame ? LNW_NEVER : model.now + any_duration();
    NOTE("%s until %" PRId64, wait, deadline);
    return deadline;
}

static lnw_ns timeout_at(lnw_ns deadline)
{
    return deadline == LNW_NEVER ? LNW_NEVER : deadline - model.now;
}

static void flush(void)
{
    size_t accepted = model.count;
    lnw_ns deadline = any_deadline("flush", false);
    lnw_status answer = lnw_flush(game.sched, timeout_at(deadline));
    check_wait(answer, deadline, count_live(accepted, is_job) == 0);
}

static bool has_finished(void)
{
    return model.stopped &&
           count_live(model.count, is_job) + count_live(model.count, is_timer) == 0;
}

static void join(void)
{
    lnw_ns deadline = any_deadline("join", true);
    lnw_status answer = lnw_join(game.sched, timeout_at(deadline));
    check_wait(answer, deadline, has_finished());
}

static void shut_down(void)
{
    lnw_ns deadline = any_deadline("shut down", false);
    model_begin_shutdown(&model, deadline);
    lnw_status answer = lnw_shutdown(game.sched, timeout_at(deadline));
    check_wait(answer, deadline, has_finished());
    if (answer == LNW_ETIMEDOUT)
        model_stop(&model, LNW_DISCARD);
}

static void wait_for_group(void)
{
    lnw_ns deadline = any_deadline("wait for all", false);
    size_t group = below(GROUPS);
    lnw_status answer = lnw_group_wait_all(game.groups[group], timeout_at(deadline));
    check_wait(answer, deadline,
               count_live(model.count, group == BATCH ? is_member : is_of_tenant) == 0);
    REQUIRE_STATUS(lnw_group_outcome(game.groups[TENANT], 0, &(lnw_outcome){0}), LNW_EINVAL);
}

static void wait_for_member(void)
{
    lnw_outcome outcome;
    lnw_ns deadline = any_deadline("wait for any", false);
    lnw_status answer = lnw_group_wait_any(game.groups[BATCH], timeout_at(deadline), &outcome);
    size_t live = count_live(model.count, is_member);
    size_t members = 0;
    for (size_t i = 0; i < model.count; i++)
        members += is_member(&model.list[i]);
    if (members == game.reported) {
        REQUIRE_STATUS(answer, LNW_ESTALE);
        return;
    }
    check_wait(answer, deadline, members - live > game.reported);
    if (answer != LNW_OK)
        return;
    const struct work *member = outcome.arg;
    REQUIRE(is_member(member) && member->stage == RELEASED && outcome.end.why == member->why);
    REQUIRE_OK(lnw_group_outcome(game.groups[BATCH], outcome.index, &outcome));
    REQUIRE(outcome.arg == member);
    game.reported++;
}

static void drive(void (*driver)(void))
{
    game.callbacks = 0;
    game.last_callback_at = model.now;
    game.driving = true;
    driver();
    game.driving = game.tame = false;
    REQUIRE(lnw_now(game.sched) == model.now);
}

/* Games */

static void set_up(uint64_t seed)
{
    static const lnw_ns ticks[] = {LNW_US(10), 33333, LNW_MS(1), LNW_MS(16), LNW_SEC(10)};
    game = (struct game){.rng = {seed}};
    game.transcript = open_memstream(&game.text, &game.length);
    game.key_count = (size_t)1 << below(6);
    model = (struct model){.config = {.mode = LNW_VIRTUAL, .tick = PICK(&game.rng, ticks)}};
    model.config.seed = below(3);
    model.config.hooks = (lnw_hooks){.user = &game, .room = hear_of_room};
    model.last_retry = LNW_NEVER;
    game.favourite_task = below(TASKS);
    game.stop_rarity = one_in(&game.rng, 3) ? 16 : 200;
    for (size_t i = 0; i < TASKS; i++)
        bucket_set(&game.task_limits[i], tasks[i].limit, model.config.tick, 0);
    REQUIRE_OK(lnw_create(&model.config, &game.sched));
    for (size_t i = 0; i < GROUPS; i++)
        REQUIRE_OK(lnw_group_create(game.sched, &game.groups[i]));
    REQUIRE_OK(lnw_group_discard_outcomes(game.groups[TENANT]));
    change_limits();
}

static void tear_down(void)
{
    if (one_in(&game.rng, 2))
        drive(shut_down);
    stop_with(LNW_DRAIN);
    drive(join);
    stop_with(LNW_DISCARD);
    for (struct work *work = model.list; work < model_end(&model); work++)
        if (work->stage == PENDING)
            complete_with(work, LNW_FAILED);
    game.driving = true;
    REQUIRE_OK(lnw_destroy(game.sched));
    REQUIRE(has_finished());
    for (size_t i = 0; i < GROUPS; i++)
        lnw_group_destroy(game.groups[i]);
    REQUIRE(fclose(game.transcript) == 0);
}

/* Returns the transcript, for the caller to free. */
static char *play(uint64_t seed)
{
    static void (*const drivers[])(void) = {
        advance, advance, advance, advance,         advance,        poll_once,      poll_once,
        jump,    flush,   join,    cancel_and_wait, wait_for_group, wait_for_member};
    set_up(seed);
    uint64_t calls_per_drive = 2 + below(8);
    for (int move = 0; move < MOVES; move++) {
        if (one_in(&game.rng, calls_per_drive))
            drive(PICK(&game.rng, drivers));
        else
            make_any_call();
    }
    tear_down();
    return game.text;
}

static void virtual_time_follows_the_model_and_repeats(void **state)
{
    (void)state;
    struct rng seeds = rng_seeded();
    for (int i = 0; i < GAMES; i++) {
        uint64_t seed = rng_next(&seeds);
        char *first = play(seed);
        char *second = play(seed);
        assert_string_equal(first, second);
        free(first);
        free(second);
    }
}

int main(void)
{
    require_explain = print_transcript;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(virtual_time_follows_the_model_and_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
