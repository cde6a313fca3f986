/* A count that one thread at a time writes, and any thread reads. */
#ifndef UTIL_COUNTER_H
#define UTIL_COUNTER_H

#include <stdatomic.h>
#include <stdint.h>

static inline uint64_t counter_read(const _Atomic(uint64_t) *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

/* Returns the sum. */
static inline uint64_t counter_add(_Atomic(uint64_t) *counter, uint64_t amount)
{
    uint64_t sum = counter_read(counter) + amount;
    atomic_store_explicit(counter, sum, memory_order_relaxed);
    return sum;
}

#endif
