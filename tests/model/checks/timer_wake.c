/* Real source: a whole scheduler, for timer/inbox.[ch], loop.c and the thread in sched/drive.c.
 * Two threads post while the timer thread plans its sleep: a new timer, a reset of one that was
 * never due, or a cancel that owes a release. Each is served, with no later call to wake it. */
#include "common.h"

static void release_arrive(const lnw_end *end, void *latch)
{
    (void)end;
    latch_arrive(latch);
}

static lnw_next run_nothing(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    return LNW_DONE;
}

static const lnw_task task = {.run = run_nothing, .release = release_arrive};

static void *post(void *sched)
{
    struct latch *released = model_alloc(sizeof *released);
    lnw_ns delay = model_choose(2) ? 0 : LNW_MS(20);
    bool is_parked = model_choose(3) > 0;
    lnw_timer timer;
    dawdle();
    REQUIRE(lnw_after(sched, 0, &task, released, is_parked ? LNW_NEVER : delay, &timer) == LNW_OK);
    if (is_parked) {
        dawdle();
        lnw_status status =
            model_choose(2) ? lnw_cancel(sched, timer) : lnw_reset(sched, timer, delay);
        REQUIRE(status == LNW_OK);
    }
    latch_await(released, 1);
    return NULL;
}

void check(void)
{
    lnw_sched *sched = create_pinned(1);
    unsigned other = model_spawn(post, sched);
    post(sched);
    model_join(other);
    destroy(sched);
}
