/* Real source: a whole scheduler, for exec/key_control.c, key_state.c, sched/sched.c and
 * util/in_flight.h. Another thread completes a deferred job, before or after its run returns, while
 * the scheduler is stopped and destroyed. That job and the one behind it are released once and in
 * order, and the completing call touches nothing that is freed. */
#include "common.h"

struct world {
    lnw_sched *sched;
    lnw_ticket ticket;
    unsigned completer;
    struct latch deferred;
    bool has_reply; /* written before the completion, and read by the release */
    unsigned releases;
};

static void *complete(void *self)
{
    struct world *world = self;
    dawdle();
    world->has_reply = true;
    REQUIRE(lnw_complete(world->sched, world->ticket, model_choose(2) ? LNW_DONE : LNW_FAILED) ==
            LNW_OK);
    return NULL;
}

static lnw_next run_first(const lnw_call *call, void *self)
{
    struct world *world = self;
    if (call->attempt > 1)
        return LNW_DONE;
    world->ticket = lnw_defer(call);
    world->completer = model_spawn(complete, world);
    latch_arrive(&world->deferred);
    return LNW_PENDING;
}

static void release_first(const lnw_end *end, void *self)
{
    struct world *world = self;
    REQUIRE(end->attempts > 0 && world->has_reply && world->releases++ == 0);
}

static lnw_next run_second(const lnw_call *call, void *self)
{
    (void)call;
    REQUIRE(((struct world *)self)->releases == 1);
    return LNW_DONE;
}

static void release_second(const lnw_end *end, void *self)
{
    (void)end;
    REQUIRE(((struct world *)self)->releases++ == 1);
}

static const lnw_task first = {
    .run = run_first, .release = release_first, .retry = {.attempts = 2, .base = LNW_MS(1)}};
static const lnw_task second = {.run = run_second, .release = release_second};

void check(void)
{
    struct world world = {.sched = create_pinned(1)};
    REQUIRE(lnw_submit(world.sched, 0, &first, &world) == LNW_OK);
    REQUIRE(lnw_submit(world.sched, 0, &second, &world) == LNW_OK);
    latch_await(&world.deferred, 1);
    dawdle();
    if (model_choose(2))
        REQUIRE(lnw_stop(world.sched, LNW_DISCARD) == LNW_OK);
    destroy(world.sched);
    REQUIRE(world.releases == 2);
    model_join(world.completer);
}
