// Jobs on an Asio strand per key, made beforehand and found by index.
#include <vector>

#include "common/asio_threads.hpp"
#include "jobs/adapter.h"

static std::vector<Strand> strands;

void executor_start(size_t keys)
{
    Executor executor = start_asio(cpu_count());
    for (size_t i = 0; i < keys; i++)
        strands.emplace_back(executor);
}

void *executor_producer(void)
{
    return nullptr;
}

void executor_submit(void * /*producer*/, uint64_t key, void *arg)
{
    asio::post(strands.at(key), [key, arg] { job_run(key, arg); });
}
