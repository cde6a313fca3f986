/* Real source: a whole scheduler, for the requests for room in exec/backpressure.c and submit.c.
 * A submitter is refused because the scheduler is full, its key is, or its key is stuck and only
 * the reserve is left. It sleeps until the room hook is called, or in its submit. Neither misses
 * the room that comes. */
#include "common.h"

#include "sched/scheduler.h"

enum { JOBS = 4 };
enum obstacle { FULL, KEY_FULL, STUCK, OBSTACLES };

static lnw_next run(const lnw_call *call, void *ran)
{
    dawdle();
    return call->attempt == 1 && model_choose(2) ? lnw_again(1) : run_arrive(call, ran);
}

static const lnw_task task = {.run = run};

static void note_room(const lnw_key *key, void *calls)
{
    (void)key;
    latch_arrive(calls);
}

static void submit_when_told(lnw_sched *sched, lnw_key key, struct latch *ran, struct latch *calls)
{
    for (;;) {
        unsigned seen = latch_count(calls);
        lnw_status status = lnw_try_submit(sched, key, &task, ran);
        if (status == LNW_OK)
            return;
        REQUIRE(status == LNW_EFULL || status == LNW_EKEYFULL);
        latch_await(calls, seen + 1);
    }
}

void check(void)
{
    enum obstacle obstacle = (enum obstacle)model_choose(OBSTACLES);
    struct latch ran = {0};
    struct latch calls = {0};
    lnw_sched *sched = create((lnw_config){.workers = 2,
                                           .pinned = true,
                                           .max_jobs = obstacle == FULL ? 1 + model_choose(2) : 0,
                                           .max_per_key = obstacle == KEY_FULL,
                                           .hooks = {.room = note_room, .user = &calls}});
    /* Only the default limit has a reserve, and that is too large to fill here. */
    if (obstacle == STUCK)
        admission_set_limit(&sched->exec.shared.admission, 3, 2);
    for (int i = 0; i < JOBS; i++) {
        lnw_key key = key_on_stripe(sched, model_choose(4) == 0);
        if (obstacle != KEY_FULL && model_choose(4) == 0)
            REQUIRE(lnw_submit(sched, key, &task, &ran) == LNW_OK);
        else
            submit_when_told(sched, key, &ran, &calls);
        dawdle();
    }
    latch_await(&ran, JOBS);
    destroy(sched);
}
