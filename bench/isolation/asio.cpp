// Jobs on an Asio strand per key, made beforehand. A retry waits on a timer, and lets later jobs of
// its key pass meanwhile: a strand cannot be held without its thread.
#include <memory>
#include <vector>

#include "common/asio_threads.hpp"
#include "isolation/adapter.h"

struct job_kind {
    attempt_function *run;
    std::vector<Strand> strands;
};

template <typename On>
static void run_attempt(attempt_function *run, const On &on, uint64_t arg, uint32_t attempt)
{
    int64_t wait = run(arg, attempt);
    if (wait == 0)
        return;
    auto timer = std::make_shared<Timer<On>>(on, std::chrono::nanoseconds(wait));
    timer->async_wait([=](const asio::error_code &) {
        run_attempt(run, timer->get_executor(), arg, attempt + 1);
    });
}

job_kind *job_kind_create(attempt_function *run, size_t keys)
{
    auto *kind = new job_kind{run, {}};
    for (size_t i = 0; i < keys; i++)
        kind->strands.emplace_back(asio_context().get_executor());
    return kind;
}

void job_submit(job_kind *kind, size_t index, uint64_t arg)
{
    if (kind->strands.empty())
        asio::post(asio_context(),
                   [=] { run_attempt(kind->run, asio_context().get_executor(), arg, 1); });
    else
        asio::post(kind->strands[index],
                   [=] { run_attempt(kind->run, kind->strands[index], arg, 1); });
}
