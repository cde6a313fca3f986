/* Real source: a whole scheduler, for exec/backpressure.c, submit.c and ingress.c over the
 * admission. Two submitters meet a limit of one job, under each policy for a full scheduler.
 * Neither sleeps through the room that it waits for, and every job is released once. */
#include "common.h"

enum { SUBMITTERS = 2, JOBS = 2 };

struct submitter {
    lnw_sched *sched;
    lnw_key key;
    unsigned releases; /* nothing but the key guards it */
};

static lnw_next run(const lnw_call *call, void *self)
{
    (void)call;
    REQUIRE(((struct submitter *)self)->releases < JOBS);
    return LNW_DONE;
}

static void release(const lnw_end *end, void *self)
{
    (void)end;
    ((struct submitter *)self)->releases++;
}

static const lnw_task task = {.run = run, .release = release};

static void *submit(void *self)
{
    struct submitter *submitter = self;
    for (int i = 0; i < JOBS; i++)
        REQUIRE(lnw_submit(submitter->sched, submitter->key, &task, submitter) == LNW_OK);
    return NULL;
}

void check(void)
{
    lnw_when_full policy = (lnw_when_full)model_choose(LNW_FULL_DROP_OLDEST + 1);
    lnw_sched *sched = create((lnw_config){.workers = 2,
                                           .max_workers = 2,
                                           .pinned = policy != LNW_FULL_RUN_ON_CALLER,
                                           .max_jobs = 1,
                                           .when_full = policy});
    struct submitter submitters[SUBMITTERS] = {{sched, 0, 0}, {sched, 1 + model_choose(8), 0}};
    unsigned other = model_spawn(submit, &submitters[1]);
    submit(&submitters[0]);
    model_join(other);
    REQUIRE(lnw_flush(sched, LNW_NEVER) == LNW_OK);
    REQUIRE(submitters[0].releases == JOBS && submitters[1].releases == JOBS);
    destroy(sched);
}
