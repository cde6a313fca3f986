/* Real source: a whole scheduler in virtual time, for exec/pick.c and stripe.c without nodes.
 * Nodes grow scarce while another thread's retry, cancel and urgent job pass through one stripe,
 * and a paused key's backlog after them. Every job is released all the same. */
#include "common.h"

enum { RETRYING_KEY, CANCELLED_KEY, URGENT_KEY, PAUSED_KEY, LAST_KEY };
enum { BACKLOG = 6, SCARCE_GETS = 24 };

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

/* The backlog must move into its lane before the last job can run, which takes nodes. */
static void pass_a_paused_backlog(struct world *world)
{
    lnw_job last = {.key = LAST_KEY, .task = &task, .arg = world};
    REQUIRE(lnw_group_create(world->sched, &last.group) == LNW_OK);
    REQUIRE(lnw_pause(world->sched, PAUSED_KEY) == LNW_OK);
    for (int i = 0; i < BACKLOG; i++)
        REQUIRE(lnw_submit(world->sched, PAUSED_KEY, &task, world) == LNW_OK);
    REQUIRE(lnw_submit_job(world->sched, &last) == LNW_OK);
    model_make_nodes_scarce(SCARCE_GETS);
    REQUIRE(lnw_group_wait_all(last.group, LNW_NEVER) == LNW_OK);
    lnw_group_destroy(last.group);
}

void check(void)
{
    struct world world = {.sched = create((lnw_config){.mode = LNW_VIRTUAL})};
    unsigned other = model_spawn(add_work, &world);
    dawdle();
    REQUIRE(lnw_poll(world.sched, 1) >= 0);
    model_join(other);
    pass_a_paused_backlog(&world);
    destroy(world.sched);
    REQUIRE(latch_count(&world.released) == 3 + BACKLOG);
}
