// What the checker's C++ files share.
#ifndef CHECKER_HPP
#define CHECKER_HPP

#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include <relacy/relacy.hpp>

// Relacy redefines these for code that it checks, and the checker is not that.
#undef new
#undef delete

#include "model.h"

// Each file in checks/ defines this: one execution, from its first thread.
extern "C" void check();

inline rl::debug_info info_of(const model_site *site)
{
    return {site->function, site->file, site->line};
}

// Ends the execution with that verdict.
[[noreturn]] inline void fail(rl::test_result_e verdict, const char *detail,
                              rl::debug_info_param info)
{
    rl::ctx().fail_test(detail, verdict, info);
    abort();
}

// Objects that last for one execution. Relacy owns `new` meanwhile, and would call them leaks.
template <typename T, size_t capacity> class Stock
{
  public:
    template <typename... Args> T *make(Args &&...args)
    {
        if (used == capacity)
            fail(rl::test_result_resource_leak, "the check is too large", RL_INFO);
        return new (begin() + used++) T(args...);
    }

    T *begin()
    {
        return reinterpret_cast<T *>(storage);
    }

    T *end()
    {
        return begin() + used;
    }

    void clear()
    {
        used = 0;
    }

  private:
    alignas(T) char storage[capacity * sizeof(T)] = {};
    size_t used = 0;
};

// main.cpp: the order that an operation runs with, which is the source's unless it is weakened.
model_order order_in_force(const model_site *site, model_operation operation, model_order order);

// threads.cpp

// Runs check() as an execution's first thread.
void threads_run_check();

// Comes before each atomic operation: another thread may go first.
void threads_step();

// No other thread can race for thread-local storage, or with a constructor.
bool threads_is_private(const void *address);

// shadow.cpp

// What Relacy knows of one atomic object, and the values of the stores that a load may still see.
struct Atomic {
    Atomic(rl::thread_info<MODEL_THREADS> &creator, uint64_t value) : stores(creator), values{value}
    {
        stores.history_[0].acq_rel_timestamp_ = 0; // no load can see past the first value
    }

    rl::atomic_data_impl<MODEL_THREADS> stores;
    uint64_t values[rl::atomic_history_size];
};

// The record of an atomic object. The access races with a plain write or a free, as a read would.
Atomic &shadow_atomic(model_object object);

void shadow_clear();

#endif
