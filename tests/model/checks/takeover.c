/* Real source: a whole scheduler, for exec/monitor.c, dispatch.c, pick.c and serve.c.
 * A job blocks until another key's job has run, which takes a second worker on its stripe. More
 * jobs and a timer come for its key while that key's lane is made, emptied and retired. The key's
 * callbacks never overlap, and its jobs keep their order. */
#include "common.h"

enum { BLOCKED_KEY, OTHER_KEY };
enum { JOBS = 4 };

struct world {
    struct latch unblocked, ran;
    unsigned jobs_run, callbacks; /* nothing but the key guards them */
};

struct job {
    struct world *world;
    unsigned number;
};

static lnw_next run_on_key(const lnw_call *call, void *self)
{
    struct world *world = self;
    world->callbacks++;
    return run_arrive(call, &world->ran);
}

static lnw_next run_job(const lnw_call *call, void *self)
{
    const struct job *job = self;
    REQUIRE(job->world->jobs_run == job->number);
    latch_await(&job->world->unblocked, 1);
    job->world->jobs_run++;
    return run_on_key(call, job->world);
}

static const lnw_task job_task = {.run = run_job};
static const lnw_task timer_task = {.run = run_on_key};
static const lnw_task unblock_task = {.run = run_arrive};

void check(void)
{
    lnw_sched *sched = create((lnw_config){
        .workers = 1 + model_choose(2), .max_workers = 3, .stripes = 1, .keep_alive = LNW_NEVER});
    struct world world = {0};
    struct job jobs[JOBS];
    unsigned unblock_after = model_choose(2);
    unsigned timer_after = model_choose(JOBS);
    for (unsigned i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){&world, i};
        REQUIRE(lnw_submit(sched, BLOCKED_KEY, &job_task, &jobs[i]) == LNW_OK);
        if (i == timer_after)
            REQUIRE(lnw_at(sched, BLOCKED_KEY, &timer_task, &world, 0, NULL) == LNW_OK);
        if (i == unblock_after) {
            REQUIRE(lnw_submit(sched, OTHER_KEY, &unblock_task, &world.unblocked) == LNW_OK);
            latch_await(&world.unblocked, 1);
        }
        dawdle();
    }
    REQUIRE(lnw_flush(sched, LNW_NEVER) == LNW_OK);
    REQUIRE(world.jobs_run == JOBS);
    latch_await(&world.ran, JOBS + 1);
    destroy(sched);
    REQUIRE(world.callbacks == JOBS + 1);
}
