/* Real source: a whole scheduler without its monitor, for exec/worker_pool.[ch] and workers.c.
 * Jobs and timers come to two stripes while workers search, take and leave slots, go idle, retire
 * and are started again. All of them run, with no later call to shake them loose. */
#include "common.h"

enum { STRIPES = 2, MOST_PIECES = 2 };

struct world {
    lnw_sched *sched;
    unsigned pieces; /* from each thread */
    struct latch ran;
};

static lnw_next run(const lnw_call *call, void *ran)
{
    /* A long callback has its worker stop searching, and wake another. */
    model_spend(model_choose(4) == 0 ? LNW_US(100) : 0);
    return run_arrive(call, ran);
}

static const lnw_task task = {.run = run};

static void *bring_work(void *self)
{
    struct world *world = self;
    for (unsigned i = 0; i < world->pieces; i++) {
        lnw_key key = key_on_stripe(world->sched, (int)model_choose(STRIPES));
        dawdle();
        lnw_status status = model_choose(4) > 0
                                ? lnw_submit(world->sched, key, &task, &world->ran)
                                : lnw_at(world->sched, key, &task, &world->ran, 0, NULL);
        REQUIRE(status == LNW_OK);
    }
    return NULL;
}

void check(void)
{
    model_disable_monitor();
    unsigned workers = 1 + model_choose(2);
    struct world world = {
        .sched = create((lnw_config){.workers = workers, .max_workers = 2, .stripes = STRIPES}),
        .pieces = 1 + model_choose(MOST_PIECES)};
    unsigned other = model_spawn(bring_work, &world);
    for (unsigned resizes = model_choose(3); resizes > 0; resizes--) {
        dawdle();
        workers = 3 - workers;
        REQUIRE(lnw_set_workers(world.sched, workers) == LNW_OK);
    }
    bring_work(&world);
    latch_await(&world.ran, 2 * world.pieces);
    model_join(other);
    destroy(world.sched);
}
