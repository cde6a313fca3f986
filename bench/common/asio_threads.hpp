// The io_context that the Asio adapters share, and the threads that run it.
#ifndef BENCH_ASIO_THREADS_HPP
#define BENCH_ASIO_THREADS_HPP

#include <thread>

#include <asio.hpp>

using Executor = asio::io_context::executor_type;
using Strand = asio::strand<Executor>;
// Naming the executor spares each timer the type-erased default.
template <typename On>
using Timer = asio::basic_waitable_timer<std::chrono::steady_clock,
                                         asio::wait_traits<std::chrono::steady_clock>, On>;

// Only the first call's count of threads matters.
inline asio::io_context &asio_context(unsigned threads = 0)
{
    static asio::io_context context(static_cast<int>(threads));
    return context;
}

inline Executor start_asio(unsigned threads)
{
    static asio::io_context &context = asio_context(threads);
    static auto keep_running = asio::make_work_guard(context);
    for (unsigned i = 0; i < threads; i++)
        std::thread([] { context.run(); }).detach();
    return context.get_executor();
}

#endif
