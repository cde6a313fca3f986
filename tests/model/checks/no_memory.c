/* Real source: a whole scheduler in virtual time, for exec/pick.c and lane.c without nodes.
 * Nodes grow scarce while another thread's retry, cancel and urgent job pass through one stripe.
 * Every job is released all the same. */
#include "common.h"

enum { RETRYING_KEY, CANCELLED_KEY, URGENT_KEY };

struct world {
    lnw_sched *sched;
    struct latch released;
};

static lnw_next run(const lnw_call *call, void *world)
{
    (void)world;
    return call->attempt == 1 ? lnw_again(LNW_MS(1)) : LNW_DONE;
}

static void release(const lnw_end *end, void *world)
{
    (void)end;
    latch_arrive(&((struct world *)world)->released);
}

static const lnw_task task = {.run = run, .release = release};

static void *add_work(void *self)
{
    struct world *world = self;
    REQUIRE(lnw_submit(world->sched, RETRYING_KEY, &task, world) == LNW_OK);
    REQUIRE(lnw_cancel_jobs(world->sched, CANCELLED_KEY) == LNW_OK);
    dawdle();
    lnw_job urgent = {.key = URGENT_KEY, .task = &task, .arg = world, .urgent = true};
    REQUIRE(lnw_submit_job(world->sched, &urgent) == LNW_OK);
    return NULL;
}

void check(void)
{
    struct world world = {.sched = create((lnw_config){.mode = LNW_VIRTUAL})};
    unsigned other = model_spawn(add_work, &world);
    dawdle();
    REQUIRE(lnw_poll(world.sched, 1) >= 0);
    model_join(other);
    model_make_nodes_scarce(8);
    destroy(world.sched);
    REQUIRE(latch_count(&world.released) == 2);
}
