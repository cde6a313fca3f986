/* Real source: a whole scheduler, for the features in combination, and for running out of memory.
 * Two threads make random calls on two keys, and callbacks are quick or slow. All that is accepted
 * is released once, with no later call to shake it loose, and one callback of a key runs at a time.
 */
#include "common.h"

enum { KEYS = 2, CALLS = 5 };

struct world {
    lnw_sched *sched;
    lnw_group *group;
    struct latch offered, over;
    unsigned callbacks[KEYS]; /* nothing but the key guards them */
};

/* Its release frees it, so any later callback is reported. */
struct piece {
    struct world *world;
    lnw_key key;
    bool is_unordered;
    unsigned interrupts;
};

static void add_work(struct world *world, lnw_key key, bool no_wait);

static void take_turn(const struct piece *piece)
{
    if (!piece->is_unordered)
        piece->world->callbacks[piece->key]++;
}

static lnw_next run(const lnw_call *call, void *self)
{
    struct piece *piece = self;
    take_turn(piece);
    if (model_choose(2))
        model_spend(LNW_US(400));
    if (model_choose(8) == 0)
        add_work(piece->world, model_choose(KEYS), true);
    lnw_next result =
        call->attempt == 1 && model_choose(2) ? lnw_again(LNW_MS(model_choose(2))) : LNW_STOP;
    bool defers =
        model_choose(8) == 0 && lnw_complete(call->sched, lnw_defer(call), result) == LNW_OK;
    return defers ? LNW_PENDING : result;
}

static void interrupt(void *piece)
{
    ((struct piece *)piece)->interrupts++;
}

static void end_piece(void *piece)
{
    struct world *world = ((struct piece *)piece)->world;
    take_turn(piece);
    model_free(piece, sizeof(struct piece));
    latch_arrive(&world->over);
}

static void release(const lnw_end *end, void *piece)
{
    (void)end;
    end_piece(piece);
}

static const lnw_task tasks[] = {
    {.run = run, .release = release, .unique = LNW_UNIQUE_KEEP},
    {.run = run, .release = release, .unique = LNW_UNIQUE_REPLACE, .interrupt = interrupt},
    {.run = run, .release = release, .unique = LNW_UNIQUE_MERGE},
    {.run = run, .release = release, .limit = {.running = 1, .per_second = 500}},
    {.run = run, .release = release, .limit.running = 1, .expire_after = LNW_MS(1)},
    {.run = run, .release = release, .timeout = LNW_US(100), .interrupt = interrupt}};
static const lnw_task plain = {.run = run, .release = release};

static const lnw_task *some_task(void)
{
    return model_choose(3) == 0 ? &plain : &tasks[model_choose(sizeof tasks / sizeof *tasks)];
}

static struct piece *make_piece(struct world *world, lnw_key key)
{
    struct piece *piece = model_alloc(sizeof *piece);
    *piece = (struct piece){.world = world, .key = key};
    return piece;
}

/* Work that is refused is over at once. */
static void settle(struct world *world, lnw_status status)
{
    REQUIRE(status == LNW_OK || status == LNW_EEXIST || status == LNW_ENOMEM ||
            status == LNW_EFULL || status == LNW_EKEYFULL || status == LNW_ESTOPPED);
    if (status != LNW_OK)
        latch_arrive(&world->over);
}

static void add_work(struct world *world, lnw_key key, bool no_wait)
{
    struct piece *piece = make_piece(world, key);
    lnw_job job = {.key = key, .task = some_task(), .arg = piece, .no_wait = no_wait};
    bool is_timer = model_choose(4) == 0;
    job.unordered = piece->is_unordered = !is_timer && !job.task->unique && model_choose(6) == 0;
    job.urgent = model_choose(6) == 0;
    job.transfer = !no_wait && model_choose(8) == 0;
    job.group = model_choose(2) ? world->group : NULL;
    latch_arrive(&world->offered);
    settle(world, is_timer ? lnw_at(world->sched, key, job.task, piece, 0, NULL)
                           : lnw_submit_job(world->sched, &job));
}

static void make_call(struct world *world, lnw_key key)
{
    switch (model_choose(20)) {
    case 0:
        lnw_cancel_jobs(world->sched, key);
        break;
    case 1:
        lnw_cancel_unique(world->sched, key, &tasks[model_choose(3)]);
        break;
    case 2:
        lnw_pause(world->sched, key);
        dawdle();
        REQUIRE(lnw_resume(world->sched, key) == LNW_OK);
        break;
    case 3:
        REQUIRE(lnw_flush(world->sched, LNW_NEVER) == LNW_OK);
        break;
    case 4:
        latch_arrive(&world->offered);
        settle(world, lnw_close_key(world->sched, key, end_piece, make_piece(world, key)));
        break;
    case 5:
        REQUIRE(lnw_group_cancel(world->group) == LNW_OK);
        break;
    case 6:
        REQUIRE(lnw_group_limit(world->group, (lnw_limit){.running = model_choose(2)}) == LNW_OK);
        break;
    case 7:
        REQUIRE((model_choose(2)
                     ? lnw_retry_now(world->sched, key)
                     : lnw_stop(world->sched, (lnw_stop_mode)model_choose(2))) == LNW_OK);
        break;
    default:
        add_work(world, key, false);
    }
}

static void *make_calls(void *world)
{
    for (int i = 0; i < CALLS; i++)
        make_call(world, model_choose(KEYS));
    return NULL;
}

static lnw_config some_config(void)
{
    lnw_config config = {.workers = 1 + model_choose(2),
                         .max_workers = 2,
                         .max_jobs = 2 + model_choose(6),
                         .max_per_key = model_choose(4) == 0 ? 2 : 0,
                         .keep_alive = LNW_NEVER};
    config.when_full = model_choose(2) ? LNW_FULL_WAIT : (lnw_when_full)(1 + model_choose(2));
    config.pinned = config.when_full != LNW_FULL_RUN_ON_CALLER && model_choose(2);
    config.stripes = config.pinned ? 0 : 1 + model_choose(2);
    return config;
}

void check(void)
{
    if (model_choose(2))
        model_disable_monitor();
    struct world world = {.sched = create(some_config())};
    REQUIRE(lnw_group_create(world.sched, &world.group) == LNW_OK);
    REQUIRE(lnw_group_limit(world.group, (lnw_limit){.running = model_choose(2)}) == LNW_OK);
    model_make_nodes_scarce(model_choose(4) > 0 ? 0 : 32);
    unsigned other = model_spawn(make_calls, &world);
    make_calls(&world);
    model_join(other);
    REQUIRE(lnw_group_wait_all(world.group, LNW_NEVER) == LNW_OK);
    for (unsigned known = 0; known < latch_count(&world.offered);) {
        known = latch_count(&world.offered);
        latch_await(&world.over, known);
    }
    destroy(world.sched);
    lnw_group_destroy(world.group);
    REQUIRE(latch_count(&world.over) == latch_count(&world.offered));
    REQUIRE(model_is_freed(world.group));
}
