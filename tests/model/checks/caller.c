/* Real source: a whole scheduler, for the job that exec/submit.c runs on its caller.
 * Another thread replaces that job, perhaps before its run has started. Either way it is a worker
 * that calls its release. */
#include "common.h"

enum { KEY, PAUSED_KEY };

static struct scene {
    lnw_sched *sched;
    unsigned caller;
    unsigned releases; /* nothing but the key guards it */
} scene;

static lnw_next run(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    return LNW_DONE;
}

static void release(const lnw_end *end, void *arg)
{
    (void)end;
    (void)arg;
    REQUIRE(model_self() != scene.caller);
    scene.releases++;
}

static const lnw_task filler = {.run = run};
static const lnw_task latest = {.run = run, .release = release, .unique = LNW_UNIQUE_REPLACE};

static void *replace(void *unused)
{
    dawdle();
    const lnw_job job = {.key = KEY, .task = &latest, .urgent = true};
    REQUIRE(lnw_submit_job(scene.sched, &job) == LNW_OK);
    REQUIRE(lnw_resume(scene.sched, PAUSED_KEY) == LNW_OK); /* in case the caller has to wait */
    return unused;
}

void check(void)
{
    lnw_sched *sched = create((lnw_config){
        .workers = 1, .max_workers = 1, .max_jobs = 1, .when_full = LNW_FULL_RUN_ON_CALLER});
    scene = (struct scene){sched, model_self(), 0};
    REQUIRE(lnw_pause(sched, PAUSED_KEY) == LNW_OK);
    REQUIRE(lnw_submit(sched, PAUSED_KEY, &filler, NULL) == LNW_OK);
    unsigned other = model_spawn(replace, NULL);
    REQUIRE(lnw_submit(sched, KEY, &latest, NULL) == LNW_OK);
    model_join(other);
    destroy(sched);
    REQUIRE(scene.releases == 2);
}
