/* Real source: a whole scheduler, for timer/node.h, timers.c, loop.c and exec/run_timer.c.
 * A timer falls due while one thread resets it and another cancels it, and its node goes on to a
 * successor. The answers are true, nothing runs early, it ends once, and the old handle never
 * touches the successor. */
#include "common.h"

struct world {
    lnw_sched *sched;
    lnw_timer timer;
    lnw_ns reset_to;
    lnw_status reset;
    struct latch started, ended;

    /* The timer's callbacks. */
    unsigned runs, releases;
    lnw_ns latest_due;
    lnw_why why;
};

static lnw_next run(const lnw_call *call, void *self)
{
    struct world *world = self;
    latch_arrive(&world->started);
    REQUIRE(world->releases == 0 && lnw_now(call->sched) >= call->due);
    world->runs++;
    world->latest_due = call->due;
    return LNW_DONE;
}

static void release(const lnw_end *end, void *self)
{
    struct world *world = self;
    world->releases++;
    world->why = end->why;
    latch_arrive(&world->ended);
}

static const lnw_task task = {.run = run, .release = release};
static const lnw_task bare_task = {.run = run}; /* a cancel frees its node on the spot */
static const lnw_task successor_task = {.run = run_arrive};

static void *reset(void *self)
{
    struct world *world = self;
    dawdle();
    world->reset = lnw_reset_at(world->sched, world->timer, world->reset_to);
    for (int looks = 0; looks < 8; looks++) {
        lnw_ns left;
        lnw_remaining(world->sched, world->timer, &left);
        REQUIRE(left != LNW_NEVER); /* that is the successor's */
    }
    return NULL;
}

static void judge(const struct world *world, bool is_bare, lnw_status cancelled)
{
    REQUIRE(world->releases == !is_bare);
    if (!is_bare)
        REQUIRE(world->why == (cancelled == LNW_ESTALE ? LNW_END_DONE : LNW_END_CANCELLED));
    REQUIRE(world->runs <= 1U + (world->reset == LNW_RUNNING));
    if (cancelled == LNW_OK)
        return;
    REQUIRE(world->runs > 0);
    if (world->reset == LNW_OK || (world->reset == LNW_RUNNING && cancelled == LNW_ESTALE))
        REQUIRE(world->latest_due == world->reset_to);
}

void check(void)
{
    lnw_sched *sched = create_pinned(1);
    lnw_ns now = lnw_now(sched);
    struct world world = {.sched = sched, .reset_to = model_choose(2) ? 1 : now + LNW_MS(3)};
    bool is_bare = model_choose(2);
    REQUIRE(lnw_at(sched, 0, is_bare ? &bare_task : &task, &world, model_choose(2) ? 2 : now,
                   &world.timer) == LNW_OK);
    unsigned resetter = model_spawn(reset, &world);

    dawdle();
    lnw_status cancelled = lnw_cancel(sched, world.timer);
    unsigned runs_by_then = latch_count(&world.started);
    if (!is_bare)
        latch_await(&world.ended, 1);

    struct latch successor_ran = {0};
    lnw_timer successor;
    REQUIRE(lnw_at(sched, 1, &successor_task, &successor_ran, LNW_NEVER, &successor) == LNW_OK);
    REQUIRE(lnw_cancel(sched, world.timer) == LNW_ESTALE);
    model_join(resetter);
    REQUIRE(lnw_cancel(sched, successor) == LNW_OK);
    destroy(sched);

    REQUIRE(latch_count(&successor_ran) == 0);
    REQUIRE(cancelled != LNW_OK || world.runs == runs_by_then);
    judge(&world, is_bare, cancelled);
}
