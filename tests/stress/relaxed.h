/* Bookkeeping that orders nothing, and so hides none of the library's races from a sanitizer. */
#ifndef TESTS_STRESS_RELAXED_H
#define TESTS_STRESS_RELAXED_H

#include <stdatomic.h>

#define LOAD(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define STORE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)
/* Evaluates to the value before. */
#define ADD(atomic, value) atomic_fetch_add_explicit(&(atomic), value, memory_order_relaxed)

#endif
