/* Real source: a whole scheduler, for exec/workers.c and stall.c.
 * Workers are started and retired while two stripes have jobs and the monitor and the stall
 * reporter look on. No stripe is left behind by a worker that goes, and each key keeps its order.
 */
#include "common.h"

enum { KEYS = 2, JOBS = 4 };

struct job {
    unsigned *runs; /* of its key, which alone guards them */
    unsigned number;
};

static lnw_next run(const lnw_call *call, void *self)
{
    (void)call;
    const struct job *job = self;
    dawdle();
    REQUIRE((*job->runs)++ == job->number);
    return LNW_DONE;
}

static void note_stall(const lnw_stall *stall, void *user)
{
    (void)user;
    REQUIRE(stall->key < KEYS);
}

static const lnw_task task = {.run = run};

void check(void)
{
    lnw_sched *sched = create((lnw_config){.workers = 1,
                                           .max_workers = 2,
                                           .stripes = 2,
                                           .keep_alive = LNW_NEVER,
                                           .stall_after = LNW_MS(1),
                                           .hooks.stall = note_stall});
    unsigned runs[KEYS] = {0};
    struct job jobs[JOBS];
    for (unsigned i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){&runs[i % KEYS], i / KEYS};
        REQUIRE(lnw_submit(sched, i % KEYS, &task, &jobs[i]) == LNW_OK);
        dawdle();
        if (i == 1 || i == 2)
            REQUIRE(lnw_set_workers(sched, i == 1 ? 2 : 1) == LNW_OK);
    }
    REQUIRE(lnw_flush(sched, LNW_NEVER) == LNW_OK);
    REQUIRE(runs[0] + runs[1] == JOBS);
    destroy(sched);
}
