/* Real source: a whole scheduler, for the tables of exec/ingress.c.
 * A submitter tries again and again while a worker ends the job that stands in its way, as its twin
 * or as all that its key may have. Whoever gets in sees what that job did. A key is never full on
 * account of a job whose room is free again. */
#include "common.h"

enum { JOBS = 3 };

static lnw_next run(const lnw_call *call, void *ran)
{
    (void)call;
    *(bool *)ran = true;
    return LNW_DONE;
}

static const lnw_task plain = {.run = run};
static const lnw_task unique = {.run = run, .unique = LNW_UNIQUE_KEEP};

static const struct obstacle {
    const lnw_task *task;
    size_t max_jobs, max_per_key;
    lnw_status refusal;
} obstacles[] = {
    {&unique, 0, 0, LNW_EEXIST},
    {&plain, 0, 1, LNW_EKEYFULL},
    {&plain, 1, 2, LNW_EFULL},
};

void check(void)
{
    const struct obstacle *obstacle = &obstacles[model_choose(3)];
    lnw_sched *sched = create((lnw_config){.workers = 1,
                                           .pinned = true,
                                           .max_jobs = obstacle->max_jobs,
                                           .max_per_key = obstacle->max_per_key});
    bool ran[JOBS] = {false};
    for (int i = 0; i < JOBS; i++) {
        lnw_status status;
        while ((status = lnw_try_submit(sched, 0, obstacle->task, &ran[i])) != LNW_OK) {
            REQUIRE(status == obstacle->refusal);
            model_yield();
        }
        REQUIRE(i == 0 || ran[i - 1]);
    }
    destroy(sched);
    REQUIRE(ran[JOBS - 1]);
}
