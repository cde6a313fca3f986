/* Heartbeats on lanewheel's periodic timers. */
#include "common/subject.h"
#include "heartbeats/adapter.h"

static lnw_next run(const lnw_call *call, void *arg)
{
    (void)arg;
    return heart_beat(call->key) ? LNW_DONE : LNW_STOP;
}

void hearts_start(unsigned threads)
{
    subject_start((lnw_config){.workers = threads});
}

void heart_add(size_t key, int64_t first_delay, int64_t period)
{
    static const lnw_task task = {.run = run};
    CHECK(lnw_every(sched, key, &task, NULL, first_delay, period, NULL) == LNW_OK);
}
