/* Real source: a whole scheduler, for a lane's turn in exec/serve.c, and for flush.c.
 * A worker runs a key's jobs without the stripe's lock. Meanwhile the key is paused, cancelled or
 * flushed, or a submitter waits for the room that the first job leaves. No job starts after a call
 * that it could know has stopped it, and no waiter is kept for a later job. */
#include "common.h"

enum { KEY, JOBS = 4 };
enum call { PAUSE, CANCEL, FLUSH, SUBMIT, CALLS };

struct world {
    lnw_sched *sched;
    struct latch started, called, released;
    _Atomic(bool) is_stopped; /* by a call that has returned */
    bool knows_of_stop;       /* these three have nothing but the key to guard them */
    unsigned runs, releases;
    unsigned blocking_run; /* this one, from 1, waits for the call to return */
};

static lnw_next run(const lnw_call *call, void *self)
{
    struct world *world = self;
    REQUIRE(!world->knows_of_stop ||
            !atomic_load_explicit(&world->is_stopped, memory_order_relaxed));
    run_arrive(call, &world->started);
    dawdle();
    if (++world->runs == world->blocking_run)
        latch_await(&world->called, 1);
    world->knows_of_stop = atomic_load_explicit(&world->is_stopped, memory_order_acquire);
    return LNW_DONE;
}

static void release(const lnw_end *end, void *self)
{
    struct world *world = self;
    (void)end;
    world->releases++;
    latch_arrive(&world->released);
}

static const lnw_task task = {.run = run, .release = release};

static void submit(struct world *world)
{
    REQUIRE(lnw_submit(world->sched, KEY, &task, world) == LNW_OK);
}

static void pause_for_a_while(struct world *world)
{
    REQUIRE(lnw_pause(world->sched, KEY) == LNW_OK);
    atomic_store_explicit(&world->is_stopped, true, memory_order_release);
    dawdle();
    atomic_store_explicit(&world->is_stopped, false, memory_order_relaxed);
    REQUIRE(lnw_resume(world->sched, KEY) == LNW_OK);
}

static void make_call(struct world *world, enum call call)
{
    if (call == PAUSE) {
        pause_for_a_while(world);
    } else if (call == CANCEL) {
        REQUIRE(lnw_cancel_jobs(world->sched, KEY) == LNW_OK);
        atomic_store_explicit(&world->is_stopped, true, memory_order_release);
    } else if (call == FLUSH) {
        REQUIRE(lnw_flush(world->sched, LNW_NEVER) == LNW_OK);
        REQUIRE(world->releases == JOBS);
    } else {
        submit(world);
    }
    latch_arrive(&world->called);
}

void check(void)
{
    enum call call = (enum call)model_choose(CALLS);
    struct world world = {.sched =
                              create((lnw_config){.workers = 1, .pinned = true, .max_jobs = JOBS}),
                          .blocking_run = call == SUBMIT ? 2 : 0};
    /* The pause gathers the jobs in a lane. */
    REQUIRE(lnw_pause(world.sched, KEY) == LNW_OK);
    for (int i = 0; i < JOBS; i++)
        submit(&world);
    for (int i = 0; i < 4; i++)
        dawdle();
    REQUIRE(lnw_resume(world.sched, KEY) == LNW_OK);
    latch_await(&world.started, 1);
    make_call(&world, call);
    latch_await(&world.released, JOBS + (call == SUBMIT));
    destroy(world.sched);
}
