/* Real source: a whole scheduler, for the stop in exec/exec.c and key_control.c.
 * Two workers end the last jobs at once, during a stop. One of the three threads finds that they
 * were the last, and only then is a timer ended as shutdown. */
#include "common.h"

enum { STRIPES = 2 };

struct world {
    bool has_ended[STRIPES];
    bool timer_has_ended;
};

static lnw_next run(const lnw_call *call, void *self)
{
    (void)call;
    (void)self;
    dawdle();
    return LNW_DONE;
}

static void release_job(const lnw_end *end, void *self)
{
    ((struct world *)self)->has_ended[lnw_stripe_of(end->sched, end->key)] = true;
}

static void release_timer(const lnw_end *end, void *self)
{
    struct world *world = self;
    REQUIRE(end->why == LNW_END_SHUTDOWN && world->has_ended[0] && world->has_ended[1]);
    world->timer_has_ended = true;
}

static const lnw_task job = {.run = run, .release = release_job};
static const lnw_task timer = {.run = run, .release = release_timer};

void check(void)
{
    lnw_sched *sched = create_pinned(STRIPES);
    struct world world = {0};
    REQUIRE(lnw_at(sched, 0, &timer, &world, LNW_NEVER, NULL) == LNW_OK);
    for (int stripe = 0; stripe < STRIPES; stripe++)
        REQUIRE(lnw_submit(sched, key_on_stripe(sched, stripe), &job, &world) == LNW_OK);
    dawdle();
    REQUIRE(lnw_stop(sched, model_choose(2) ? LNW_DRAIN : LNW_DISCARD) == LNW_OK);
    REQUIRE(lnw_join(sched, LNW_NEVER) == LNW_OK);
    REQUIRE(world.timer_has_ended);
    destroy(sched);
}
