// Jobs on the C++ layer, with the default config and the lambda that jobs/asio.cpp posts.
#include <lanewheel/lanewheel.hpp>

#include "jobs/adapter.h"

static lnw::scheduler *sched;

void executor_start(size_t /*keys*/)
{
    sched = new lnw::scheduler;
}

void *executor_producer(void)
{
    return sched;
}

void executor_submit(void *producer, uint64_t key, void *arg)
{
    static_cast<lnw::scheduler *>(producer)->submit(key, [key, arg] { job_run(key, arg); });
}
