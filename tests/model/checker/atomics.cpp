// Runs atomic operations on Relacy's memory model. The object itself always holds the newest value.
#include "checker.hpp"

namespace
{

using Thread = rl::thread_info_base;
using Single = unsigned (Thread::*)(rl::atomic_data *);
using Update = unsigned (Thread::*)(rl::atomic_data *, bool &);

// Relacy's steps for one order. Each returns the index of the store that it read or made.
struct Steps {
    rl::memory_order order;
    Single load, load_newest, store;
    Update update;
};

// Indexed by model_order.
const Steps steps_for[] = {
    {rl::mo_relaxed, &Thread::atomic_load_relaxed, &Thread::atomic_load_relaxed_rmw,
     &Thread::atomic_store_relaxed, &Thread::atomic_rmw_relaxed},
    {rl::mo_acquire, &Thread::atomic_load_acquire, &Thread::atomic_load_acquire_rmw, nullptr,
     &Thread::atomic_rmw_acquire},
    {rl::mo_release, nullptr, nullptr, &Thread::atomic_store_release, &Thread::atomic_rmw_release},
    {rl::mo_acq_rel, nullptr, nullptr, nullptr, &Thread::atomic_rmw_acq_rel},
    {rl::mo_seq_cst, &Thread::atomic_load_seq_cst, &Thread::atomic_load_seq_cst_rmw,
     &Thread::atomic_store_seq_cst, &Thread::atomic_rmw_seq_cst}};

// A line of the history that a failure prints.
struct Event {
    const char *object, *verb;
    uint64_t value;
    rl::memory_order order;

    void output(std::ostream &stream) const
    {
        stream << object << ' ' << verb << " 0x" << std::hex << value << std::dec << ", "
               << rl::format(order);
    }
};

class Operation
{
  public:
    Operation(const model_site *site, model_object object)
        : site(site), object(object), atomic(shadow_atomic(object)), thread(*rl::ctx().threadx_)
    {
    }

    uint64_t newest() const
    {
        return atomic.values[atomic.stores.current_index_ % rl::atomic_history_size];
    }

    uint64_t load(const Steps &steps)
    {
        uint64_t value = atomic.values[(thread.*steps.load)(&atomic.stores)];
        log(value == newest() ? "reads" : "reads the stale", value, steps);
        return value;
    }

    uint64_t load_newest(const Steps &steps)
    {
        (thread.*steps.load_newest)(&atomic.stores);
        log("stays", newest(), steps);
        return newest();
    }

    void store(uint64_t value, const Steps &steps)
    {
        keep((thread.*steps.store)(&atomic.stores), value, steps);
    }

    void update(uint64_t value, const Steps &steps)
    {
        bool is_aba = false;
        keep((thread.*steps.update)(&atomic.stores, is_aba), value, steps);
    }

    uint64_t fit(uint64_t value) const
    {
        return value & UINT64_MAX >> (64 - 8 * object.size);
    }

  private:
    void keep(unsigned index, uint64_t value, const Steps &steps)
    {
        atomic.values[index] = fit(value);
        memcpy(const_cast<void *>(object.address), &value, object.size);
        log("becomes", fit(value), steps);
    }

    void log(const char *verb, uint64_t value, const Steps &steps) const
    {
        if (rl::ctx().collecting_history())
            rl::ctx().exec_log(info_of(site), Event{site->text, verb, value, steps.order});
    }

    const model_site *site;
    model_object object;
    Atomic &atomic;
    Thread &thread;
};

uint64_t updated(model_operation kind, uint64_t old, uint64_t operand)
{
    switch (kind) {
    case MODEL_ADD:
        return old + operand;
    case MODEL_OR:
        return old | operand;
    case MODEL_AND:
        return old & operand;
    default:
        return operand;
    }
}

} // namespace

uint64_t model_atomic(const model_site *site, model_object object, model_operation kind,
                      uint64_t operand, model_order order)
{
    threads_step();
    const Steps &steps = steps_for[order_in_force(site, kind, order)];
    Operation operation(site, object);
    if (kind == MODEL_LOAD)
        return operation.load(steps);
    uint64_t old = operation.newest();
    if (kind == MODEL_STORE)
        operation.store(operand, steps);
    else
        operation.update(updated(kind, old, operand), steps);
    return old;
}

bool model_cas(const model_site *site, model_object object, void *expected, uint64_t desired,
               model_order success, model_order failure)
{
    threads_step();
    model_order order = order_in_force(site, MODEL_CAS, success);
    Operation operation(site, object);
    uint64_t value = operation.newest();
    if (memcmp(expected, &value, object.size) == 0) {
        operation.update(desired, steps_for[order]);
        return true;
    }
    operation.load_newest(steps_for[order == success ? failure : MODEL_RELAXED]);
    memcpy(expected, &value, object.size);
    return false;
}
