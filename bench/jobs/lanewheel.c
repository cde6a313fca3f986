/* Jobs on lanewheel, with the default config. */
#include "common/subject.h"
#include "jobs/adapter.h"

static lnw_next run(const lnw_call *call, void *arg)
{
    job_run(call->key, arg);
    return LNW_DONE;
}

static const lnw_task task = {.run = run};

void executor_start(size_t keys)
{
    (void)keys;
    subject_start((lnw_config){0});
}

void *executor_producer(void)
{
    return sched;
}

void executor_submit(void *producer, uint64_t key, void *arg)
{
    CHECK(lnw_submit(producer, key, &task, arg) == LNW_OK);
}
