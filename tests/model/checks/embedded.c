/* Real source: a whole embedded scheduler, for the driver's part in exec/worker_pool.c and exec.c.
 * Another thread submits and then stops it, while the driver goes to sleep in a join. The driver
 * wakes for each job, with no later call to shake it loose. */
#include "common.h"

enum { JOBS = 3 };

static const lnw_task task = {.run = run_arrive};

static void *submit_and_stop(void *sched)
{
    struct latch ran = {0};
    for (unsigned job = 1; job <= JOBS; job++) {
        dawdle();
        REQUIRE(lnw_submit(sched, job, &task, &ran) == LNW_OK);
        latch_await(&ran, job);
    }
    REQUIRE(lnw_stop(sched, LNW_DRAIN) == LNW_OK);
    return NULL;
}

void check(void)
{
    lnw_sched *sched = create((lnw_config){.mode = LNW_EMBEDDED});
    unsigned other = model_spawn(submit_and_stop, sched);
    REQUIRE(lnw_join(sched, LNW_NEVER) == LNW_OK);
    destroy(sched);
    model_join(other);
}
