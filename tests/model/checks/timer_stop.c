/* Real source: a whole scheduler, for timer/timers.c, the scan in loop.c, and lnw_cancel_wait().
 * A stop comes while one timer beats and another is armed, reset or cancelled. Each that was
 * accepted is released once, and a cancel that waits sees its release. */
#include "common.h"

struct tally {
    unsigned runs, releases;
};

static lnw_next run(const lnw_call *call, void *self)
{
    (void)call;
    struct tally *tally = self;
    REQUIRE(tally->releases == 0);
    return ++tally->runs < 3 ? LNW_DONE : LNW_STOP;
}

static void release(const lnw_end *end, void *tally)
{
    (void)end;
    ((struct tally *)tally)->releases++;
}

static const lnw_task task = {.run = run, .release = release};

struct world {
    lnw_sched *sched;
    struct tally beating, late;
    bool late_was_accepted;
};

static void *arm_late(void *self)
{
    struct world *world = self;
    lnw_timer timer;
    dawdle();
    lnw_status status =
        lnw_at(world->sched, 1, &task, &world->late, model_choose(2) ? 0 : LNW_NEVER, &timer);
    REQUIRE(status == LNW_OK || status == LNW_ESTOPPED);
    world->late_was_accepted = status == LNW_OK;
    dawdle();
    if (model_choose(2)) {
        lnw_reset_at(world->sched, timer, model_choose(2) ? 0 : LNW_NEVER);
    } else {
        lnw_cancel_wait(world->sched, timer);
        REQUIRE(world->late.releases == world->late_was_accepted);
    }
    return NULL;
}

void check(void)
{
    struct world world = {.sched = create_pinned(1)};
    unsigned other = model_spawn(arm_late, &world);
    REQUIRE(lnw_every(world.sched, 0, &task, &world.beating, -1, LNW_MS(1), NULL) == LNW_OK);
    dawdle();
    REQUIRE(lnw_stop(world.sched, LNW_DRAIN) == LNW_OK);
    REQUIRE(lnw_join(world.sched, LNW_NEVER) == LNW_OK);
    REQUIRE(world.beating.releases == 1);
    unsigned late_releases = world.late.releases;
    model_join(other);
    REQUIRE(late_releases == world.late_was_accepted);
    destroy(world.sched);
}
