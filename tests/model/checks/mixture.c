/* Real source: a whole scheduler, for the features in combination, and for running out of memory.
 * Two threads make random calls on two keys. All that is accepted is released once, with no later
 * call to shake it loose, and one callback of a key runs at a time. */
#include "common.h"

enum { KEYS = 2, CALLS = 4 };

struct world {
    lnw_sched *sched;
    lnw_group *group;
    struct latch accepted, released;
    unsigned callbacks[KEYS]; /* nothing but the key guards them */
};

/* Its release frees it, so any later callback is reported. */
struct piece {
    struct world *world;
};

static lnw_next run(const lnw_call *call, void *piece)
{
    ((struct piece *)piece)->world->callbacks[call->key]++;
    return call->attempt == 1 && model_choose(2) ? lnw_again(LNW_MS(model_choose(2))) : LNW_STOP;
}

static void release(const lnw_end *end, void *piece)
{
    struct world *world = ((struct piece *)piece)->world;
    world->callbacks[end->key]++;
    model_free(piece, sizeof(struct piece));
    latch_arrive(&world->released);
}

static const lnw_task tasks[] = {{.run = run, .release = release},
                                 {.run = run, .release = release, .unique = LNW_UNIQUE_KEEP},
                                 {.run = run, .release = release, .unique = LNW_UNIQUE_REPLACE}};

static const lnw_task *some_task(void)
{
    return &tasks[model_choose(sizeof tasks / sizeof *tasks)];
}

static void add_work(struct world *world, lnw_key key)
{
    struct piece *piece = model_alloc(sizeof *piece);
    piece->world = world;
    lnw_job job = {.key = key, .task = some_task(), .arg = piece};
    job.urgent = model_choose(4) == 0;
    job.transfer = model_choose(8) == 0;
    job.group = model_choose(4) == 0 ? world->group : NULL;
    lnw_status status = model_choose(2) ? lnw_submit_job(world->sched, &job)
                                        : lnw_at(world->sched, key, job.task, piece, 0, NULL);
    REQUIRE(status == LNW_OK || status == LNW_EEXIST || status == LNW_ENOMEM);
    if (status == LNW_OK)
        latch_arrive(&world->accepted);
}

static void make_call(struct world *world, lnw_key key)
{
    switch (model_choose(8)) {
    case 0:
        lnw_cancel_jobs(world->sched, key);
        break;
    case 1:
        lnw_cancel_unique(world->sched, key, &tasks[1 + model_choose(2)]);
        break;
    case 2:
        lnw_pause(world->sched, key);
        dawdle();
        REQUIRE(lnw_resume(world->sched, key) == LNW_OK);
        break;
    case 3:
        REQUIRE(lnw_flush(world->sched, LNW_NEVER) == LNW_OK);
        break;
    default:
        add_work(world, key);
    }
}

static void *make_calls(void *world)
{
    for (int i = 0; i < CALLS; i++)
        make_call(world, model_choose(KEYS));
    return NULL;
}

void check(void)
{
    struct world world = {.sched = create((lnw_config){.workers = 1 + model_choose(2),
                                                       .max_workers = 2,
                                                       .pinned = model_choose(2),
                                                       .max_jobs = 2 + model_choose(4),
                                                       .keep_alive = LNW_NEVER})};
    REQUIRE(lnw_group_create(world.sched, &world.group) == LNW_OK);
    model_make_nodes_scarce(model_choose(2) ? 0 : 16);
    unsigned other = model_spawn(make_calls, &world);
    make_calls(&world);
    model_join(other);
    REQUIRE(lnw_group_wait_all(world.group, LNW_NEVER) == LNW_OK);
    lnw_group_destroy(world.group);
    latch_await(&world.released, latch_count(&world.accepted));
    destroy(world.sched);
    REQUIRE(latch_count(&world.released) == latch_count(&world.accepted));
}
