// The threads of an execution. They are Relacy's fibers, so thread-local storage is swapped here.
#include <link.h>

#include "checker.hpp"

namespace
{

struct Thread {
    void *(*main)(void *);
    void *arg;
    rl::win_waitable_object *end;
    unsigned stride; // how many steps it takes, on average, before another may go
    rl::thread_id_t fiber;
    bool is_asleep;
    const void *awaited;
    bool has_returned;
};

Stock<Thread, MODEL_THREADS> threads;
thread_local Thread *self;

// The program's own thread-local storage.
struct Locals {
    char *start;
    size_t size;
};

int find_locals(dl_phdr_info *program, size_t, void *out)
{
    for (int i = 0; i < program->dlpi_phnum; i++)
        if (program->dlpi_phdr[i].p_type == PT_TLS)
            *static_cast<Locals *>(out) = {static_cast<char *>(program->dlpi_tls_data),
                                           program->dlpi_phdr[i].p_memsz};
    return 1; // the program comes first
}

const Locals locals = [] {
    Locals found = {};
    dl_iterate_phdr(find_locals, &found);
    return found;
}();

const std::vector<char> fresh_locals(locals.start, locals.start + locals.size);

// Makes a call during which other threads may run.
template <typename Call> void switching(Call call)
{
    std::array<char, 1024> kept;
    RL_ASSERT_IMPL(locals.size <= kept.size(), rl::test_result_resource_leak,
                   "too much thread-local storage", RL_INFO);
    memcpy(kept.data(), locals.start, locals.size);
    call();
    memcpy(locals.start, kept.data(), locals.size);
    // Relacy would keep a thread that has slept from reading a stale value again.
    rl::ctx().threadx_->last_yield_ = 0;
}

// Races hide behind one thread's long stall, which a switch at every step would never produce.
Thread *make_thread(void *(*main)(void *), void *arg)
{
    return threads.make(
        Thread{main, arg, nullptr, 1U << 2 * model_choose(4), 0, false, nullptr, false});
}

void *run_thread(void *thread)
{
    memcpy(locals.start, fresh_locals.data(), locals.size);
    self = static_cast<Thread *>(thread);
    self->fiber = rl::ctx().current_thread();
    self->main(self->arg);
    self->has_returned = true;
    return nullptr;
}

void *run_check(void *)
{
    check();
    return nullptr;
}

// False if it ended by itself.
bool park(const void *address, bool is_timed)
{
    self->is_asleep = true;
    self->awaited = address;
    switching([=] { rl::ctx().park_current_thread(is_timed, false, false, RL_INFO); });
    return !std::exchange(self->is_asleep, false);
}

} // namespace

void threads_run_check()
{
    threads.clear();
    run_thread(make_thread(run_check, nullptr));
}

void threads_step()
{
    if (model_choose(self->stride) == 0)
        model_yield();
}

bool threads_is_private(const void *address)
{
    return !self || (address >= locals.start && address < locals.start + locals.size);
}

unsigned model_choose(unsigned limit)
{
    return rl::rand(limit);
}

unsigned model_spawn(void *(*main)(void *), void *arg)
{
    Thread *thread = make_thread(main, arg);
    thread->end = rl::ctx().create_thread(run_thread, thread);
    return thread - threads.begin();
}

void model_join(unsigned thread)
{
    switching([=] { threads.begin()[thread].end->wait(false, false, RL_INFO); });
}

unsigned model_self()
{
    return self - threads.begin();
}

bool model_has_returned(unsigned thread)
{
    return threads.begin()[thread].has_returned;
}

unsigned model_thread_count()
{
    return threads.end() - threads.begin();
}

void model_yield()
{
    switching([] { rl::ctx().sched(); });
}

void model_sleep(const void *address)
{
    park(address, false);
}

// Relacy ends a timed wait within a few steps, too soon for the others to get anywhere.
bool model_nap(const void *address)
{
    do {
        if (park(address, true))
            return true;
    } while (model_choose(4) > 0);
    return false;
}

void model_wake(const void *address)
{
    for (Thread &thread : threads) {
        if (thread.is_asleep && thread.awaited == address) {
            thread.is_asleep = false;
            rl::ctx().unpark_thread(thread.fiber, false, RL_INFO);
        }
    }
}

bool model_is_asleep(unsigned thread)
{
    return threads.begin()[thread].is_asleep;
}
