/* Real source: a whole scheduler, for util/in_flight.h and the halt in sched/sched.c.
 * The scheduler is destroyed as soon as the effect of another thread's submit, arm or stop shows.
 * The rest of that call touches nothing that is freed. */
#include "common.h"

static const lnw_task task = {.run = run_arrive};

struct world {
    lnw_sched *sched;
    struct latch ran;
    bool stops;
};

static void *call(void *self)
{
    struct world *world = self;
    dawdle();
    if (world->stops)
        REQUIRE(lnw_stop(world->sched, LNW_DRAIN) == LNW_OK);
    else if (model_choose(2))
        REQUIRE(lnw_submit(world->sched, 0, &task, &world->ran) == LNW_OK);
    else
        REQUIRE(lnw_at(world->sched, 0, &task, &world->ran, 0, NULL) == LNW_OK);
    return NULL;
}

void check(void)
{
    struct world world = {.sched = create_pinned(1), .stops = model_choose(3) == 0};
    unsigned caller = model_spawn(call, &world);
    if (world.stops)
        REQUIRE(lnw_join(world.sched, LNW_NEVER) == LNW_OK);
    else
        latch_await(&world.ran, 1);
    destroy(world.sched);
    model_join(caller);
}
