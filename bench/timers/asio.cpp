// Timers on Asio, with one thread in its io_context.
#include <vector>

#include "common/asio_threads.hpp"
#include "timers/adapter.h"

static std::vector<Timer<Executor>> timers;
// Every wait ends in its handler, a cancelled one too.
alignas(CACHE_LINE) static std::atomic<size_t> waits_of_ended_threads;
static thread_local struct Waits {
    size_t count = 0;
    ~Waits()
    {
        waits_of_ended_threads += count;
    }
} waits;
alignas(CACHE_LINE) static std::atomic<size_t> handled;

void timers_start(size_t count, int64_t /*tick*/)
{
    Executor executor = start_asio(1);
    timers.reserve(count);
    for (size_t id = 0; id < count; id++)
        timers.emplace_back(executor);
}

void timer_arm(size_t id, int64_t delay)
{
    waits.count++;
    timers[id].expires_after(std::chrono::nanoseconds(delay));
    timers[id].async_wait([id](const asio::error_code &cancelled) {
        if (!cancelled)
            timer_fired(id);
        handled.store(handled.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    });
}

void timer_postpone(size_t id, int64_t delay)
{
    timer_arm(id, delay);
}

void timer_cancel(size_t id)
{
    CHECK(timers[id].cancel() == 1);
}

void timers_turn(int64_t patience)
{
    sleep_for(patience);
}

size_t timers_live(void)
{
    return waits_of_ended_threads + waits.count - handled;
}
