/* Real source: a whole scheduler in virtual time, for sched/drive.c.
 * Two threads add work and compete to drive it. One drives at a time, and sees all that the other
 * did. */
#include "common.h"

struct world {
    lnw_sched *sched;
    unsigned runs; /* of different keys, so only the turn to drive guards them */
};

static lnw_next run(const lnw_call *call, void *world)
{
    ((struct world *)world)->runs++;
    return call->attempt == 1 ? lnw_again(LNW_MS(1)) : LNW_DONE;
}

static const lnw_task task = {.run = run};

static void *add_and_drive(void *self)
{
    struct world *world = self;
    REQUIRE(lnw_submit(world->sched, model_self(), &task, world) == LNW_OK);
    REQUIRE(lnw_at(world->sched, model_self(), &task, world, 0, NULL) == LNW_OK);
    while (lnw_advance(world->sched, LNW_MS(5)) != LNW_OK)
        model_yield();
    return NULL;
}

void check(void)
{
    struct world world = {.sched = create((lnw_config){.mode = LNW_VIRTUAL})};
    unsigned other = model_spawn(add_and_drive, &world);
    add_and_drive(&world);
    model_join(other);
    REQUIRE(world.runs == 8);
    destroy(world.sched);
}
