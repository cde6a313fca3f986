/* Counting leases, and filing each sample's peak under the step of time that it falls in. */
#include "resource/demand.h"

#include "os/machine.h"

static void raise_peak(struct demand *demand, size_t in_use)
{
    size_t peak = atomic_load_explicit(&demand->peak, memory_order_relaxed);
    while (peak < in_use &&
           !atomic_compare_exchange_weak_explicit(&demand->peak, &peak, in_use,
                                                  memory_order_relaxed, memory_order_relaxed))
        continue;
}

void demand_rise(struct demand *demand)
{
    raise_peak(demand, atomic_fetch_add_explicit(&demand->in_use, 1, memory_order_relaxed) + 1);
}

void demand_fall(struct demand *demand)
{
    atomic_fetch_sub_explicit(&demand->in_use, 1, memory_order_relaxed);
}

void demand_sample(struct demand *demand, lnw_ns now, lnw_ns window)
{
    size_t peak = atomic_exchange_explicit(&demand->peak, 0, memory_order_relaxed);
    raise_peak(demand, atomic_load_explicit(&demand->in_use, memory_order_relaxed));

    int64_t step = now / ((window - 1) / DEMAND_STEPS + 1);
    int64_t slot = step % (DEMAND_STEPS + 1);
    if (demand->history[slot].step != step || demand->history[slot].peak < peak) {
        demand->history[slot].step = step;
        demand->history[slot].peak = peak;
    }
    for (slot = 0; slot <= DEMAND_STEPS; slot++)
        if (step - demand->history[slot].step <= DEMAND_STEPS)
            peak = MAX_OF(peak, demand->history[slot].peak);
    atomic_store_explicit(&demand->window_peak, peak, memory_order_relaxed);
}

size_t demand_peak(struct demand *demand)
{
    return atomic_load_explicit(&demand->window_peak, memory_order_relaxed);
}
