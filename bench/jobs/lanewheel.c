/* Jobs on lanewheel, with the default config. */
#include "common/subject.h"
#include "jobs/adapter.h"

static lnw_next run(const lnw_call *call, void *job)
{
    (void)call;
    job_run((uintptr_t)job);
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

void executor_submit(void *producer, uint64_t key, uint64_t job)
{
    CHECK(lnw_submit(producer, key, &task, as_pointer(job)) == LNW_OK);
}
