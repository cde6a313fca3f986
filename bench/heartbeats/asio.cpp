// Heartbeats on an Asio timer and strand per key. Beats that have passed are skipped.
#include <deque>
#include <optional>

#include "common/asio_threads.hpp"
#include "heartbeats/adapter.h"

using std::chrono::nanoseconds;

static std::optional<Executor> executor;
static std::deque<Timer<Strand>> timers;

static void await_beat(Timer<Strand> &timer, size_t key, nanoseconds period)
{
    timer.async_wait([&timer, key, period](const asio::error_code &) {
        auto passed = (std::chrono::steady_clock::now() - timer.expiry()) / period;
        if (!heart_beat(key))
            return;
        timer.expires_at(timer.expiry() + (passed + 1) * period);
        await_beat(timer, key, period);
    });
}

void hearts_start(unsigned threads)
{
    executor = start_asio(threads ? threads : cpu_count());
}

void heart_add(size_t key, int64_t first_delay, int64_t period)
{
    await_beat(timers.emplace_back(Strand(*executor), nanoseconds(first_delay)), key,
               nanoseconds(period));
}
