/* Real source: a whole scheduler, for exec/ingress.c, stripe.c and workers.c.
 * Submitters and the timer thread bring work to a stripe while its worker goes to sleep. All of it
 * runs, with no later call to shake it loose. */
#include "common.h"

enum { MOST_PIECES = 2 };

static const lnw_task task = {.run = run_arrive};

struct world {
    lnw_sched *sched;
    unsigned pieces; /* from each thread */
    struct latch ran;
};

static void *bring_work(void *self)
{
    struct world *world = self;
    for (lnw_key key = 0; key < world->pieces; key++) {
        dawdle();
        lnw_status status = model_choose(2)
                                ? lnw_submit(world->sched, key, &task, &world->ran)
                                : lnw_at(world->sched, key, &task, &world->ran, 0, NULL);
        REQUIRE(status == LNW_OK);
    }
    return NULL;
}

void check(void)
{
    struct world world = {.sched = create_pinned(1), .pieces = 1 + model_choose(MOST_PIECES)};
    unsigned other = model_spawn(bring_work, &world);
    bring_work(&world);
    latch_await(&world.ran, 2 * world.pieces);
    model_join(other);
    destroy(world.sched);
}
