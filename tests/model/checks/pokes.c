/* Real source: a whole scheduler, for exec/job.c, limit.c and group.c.
 * Another thread gives a job that waits a reason to go on: a permit, a replacement, a drop or its
 * group's cancel. The job is released with no later call to shake it loose, and whatever the poke
 * touches lasts until it has been read. */
#include "common.h"

enum { STRIPES = 2, LIMITED_JOBS = 3 };

struct world {
    lnw_sched *sched;
    lnw_group *group;
    struct latch ran, released;
    unsigned attempts; /* nothing but the limit guards it */
};

static void release(const lnw_end *end, void *world)
{
    (void)end;
    latch_arrive(&((struct world *)world)->released);
}

static void submit(struct world *world, int stripe, const lnw_task *task)
{
    lnw_job job = {.key = key_on_stripe(world->sched, stripe), .task = task, .arg = world};
    job.group = world->group;
    REQUIRE(lnw_submit_job(world->sched, &job) == LNW_OK);
}

static lnw_next run_limited(const lnw_call *call, void *world)
{
    (void)call;
    dawdle();
    ((struct world *)world)->attempts++;
    return LNW_DONE;
}

static unsigned pass_permits(struct world *world)
{
    static const lnw_task tasks[] = {{.run = run_limited, .release = release},
                                     {.run = run_limited, .release = release, .limit.running = 1}};
    unsigned has_task_limit = model_choose(2);
    if (!has_task_limit || model_choose(2))
        REQUIRE(lnw_group_limit(world->group, (lnw_limit){.running = 1}) == LNW_OK);
    for (int i = 0; i < LIMITED_JOBS; i++)
        submit(world, i % STRIPES, &tasks[has_task_limit]);
    dawdle();
    if (model_choose(2))
        REQUIRE(lnw_group_cancel(world->group) == LNW_OK);
    return LIMITED_JOBS;
}

/* It asks for a retry that never comes, or ends while it may be poked. */
static lnw_next run_waiting(const lnw_call *call, void *world)
{
    run_arrive(call, &((struct world *)world)->ran);
    if (call->attempt > 1)
        return LNW_DONE;
    return lnw_again(model_choose(2) ? LNW_NEVER : 1);
}

static unsigned end_backoffs(struct world *world)
{
    static const lnw_task task = {
        .run = run_waiting, .release = release, .unique = LNW_UNIQUE_REPLACE};
    submit(world, 0, &task);
    latch_await(&world->ran, 1);
    dawdle();
    submit(world, 0, &task);
    latch_await(&world->released, 1);
    dawdle();
    REQUIRE(lnw_group_cancel(world->group) == LNW_OK);
    return 2;
}

/* The scheduler is full with one job, whose key may be paused. */
static unsigned drop(struct world *world)
{
    static const lnw_task task = {.run = run_waiting, .release = release};
    if (model_choose(2))
        REQUIRE(lnw_pause(world->sched, key_on_stripe(world->sched, 0)) == LNW_OK);
    submit(world, 0, &task);
    dawdle();
    lnw_job job = {
        .key = key_on_stripe(world->sched, 1), .task = &task, .arg = world, .group = world->group};
    lnw_status status = lnw_submit_job(world->sched, &job);
    REQUIRE(status == LNW_OK || status == LNW_ETIMEDOUT);
    if (status == LNW_OK)
        latch_await(&world->released, 1);
    REQUIRE(lnw_group_cancel(world->group) == LNW_OK);
    return 1 + (status == LNW_OK);
}

/* The job ends with its poke unread, and the scheduler may be destroyed before a worker comes. */
static lnw_next run_cancelling(const lnw_call *call, void *self)
{
    struct world *world = self;
    if (call->attempt == 1)
        return lnw_again(1);
    REQUIRE(lnw_group_cancel(world->group) == LNW_OK);
    return LNW_DONE;
}

static void destroy_with_a_poke_unread(void)
{
    static const lnw_task task = {.run = run_cancelling, .unique = LNW_UNIQUE_KEEP};
    struct world world = {.sched = create((lnw_config){.mode = LNW_VIRTUAL})};
    REQUIRE(lnw_group_create(world.sched, &world.group) == LNW_OK);
    submit(&world, 0, &task);
    REQUIRE(lnw_poll(world.sched, 1) == 1);
    REQUIRE(lnw_retry_now(world.sched, 0) == LNW_OK);
    REQUIRE(lnw_poll(world.sched, 1) == 1);
    destroy(world.sched);
    lnw_group_destroy(world.group);
    REQUIRE(model_is_freed(world.group));
}

void check(void)
{
    if (model_choose(64) == 0) {
        destroy_with_a_poke_unread();
        return;
    }
    static unsigned (*const scenes[])(struct world *) = {pass_permits, end_backoffs, drop};
    unsigned scene = model_choose(sizeof scenes / sizeof *scenes);
    lnw_config config = {.workers = STRIPES, .pinned = true};
    if (scenes[scene] == drop) {
        config.max_jobs = 1;
        config.when_full = LNW_FULL_DROP_OLDEST;
        config.full_timeout = LNW_MS(1);
    }
    struct world world = {.sched = create(config)};
    REQUIRE(lnw_group_create(world.sched, &world.group) == LNW_OK);
    unsigned jobs = scenes[scene](&world);
    lnw_group_destroy(world.group);
    latch_await(&world.released, jobs);
    destroy(world.sched);
    REQUIRE(model_is_freed(world.group));
}
