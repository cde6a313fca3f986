// Jobs on a moodycamel queue per stripe, with tokens, large blocks and bulk dequeue.
#include <array>
#include <thread>
#include <vector>

#include <concurrentqueue/blockingconcurrentqueue.h>

#include "jobs/adapter.h"

namespace
{
struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
    static const size_t BLOCK_SIZE = 1024;
};
struct Job {
    void (*run)(uint64_t key, void *arg);
    uint64_t key;
    void *arg;
};
using Queue = moodycamel::BlockingConcurrentQueue<Job, Traits>;
using Tokens = std::vector<moodycamel::ProducerToken>;

Queue *queues;
uint64_t stripes;

void consume(Queue *queue)
{
    moodycamel::ConsumerToken token(*queue);
    std::array<Job, 1024> jobs{};
    for (;;) {
        size_t count = queue->wait_dequeue_bulk(token, jobs.begin(), jobs.size());
        for (size_t i = 0; i < count; i++)
            jobs[i].run(jobs[i].key, jobs[i].arg);
    }
}
} // namespace

void executor_start(size_t /*keys*/)
{
    stripes = cpu_count();
    queues = new Queue[stripes];
    for (size_t i = 0; i < stripes; i++)
        std::thread(consume, &queues[i]).detach();
}

void *executor_producer(void)
{
    auto *tokens = new Tokens;
    for (size_t i = 0; i < stripes; i++)
        tokens->emplace_back(queues[i]);
    return tokens;
}

void executor_submit(void *producer, uint64_t key, void *arg)
{
    size_t stripe = (key * 0x9e3779b97f4a7c15 >> 32) * stripes >> 32;
    CHECK(
        queues[stripe].enqueue((*static_cast<Tokens *>(producer))[stripe], Job{job_run, key, arg}));
}
