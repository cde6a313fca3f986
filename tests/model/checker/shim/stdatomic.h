/* Takes the place of <stdatomic.h>: each operation goes to the checker, with its place in the
 * source. One that is missing here fails to compile or link, so none escapes. */
#ifndef SHIM_STDATOMIC_H
#define SHIM_STDATOMIC_H

#include "model.h"

#define memory_order_relaxed MODEL_RELAXED
#define memory_order_acquire MODEL_ACQUIRE
#define memory_order_release MODEL_RELEASE
#define memory_order_acq_rel MODEL_ACQ_REL
#define memory_order_seq_cst MODEL_SEQ_CST

/* The comma drops _Atomic from the type. */
#define SHIM_TYPE(object) __typeof__((void)0, *(object))
#define SHIM_BITS(object, value) ((uint64_t)(SHIM_TYPE(object))(value))
#define SHIM_OBJECT(object)                                                                        \
    MODEL_SITE(#object), (struct model_object)                                                     \
    {                                                                                              \
        (object), sizeof(SHIM_TYPE(object))                                                        \
    }

#define SHIM_ATOMIC(object, operation, bits, order)                                                \
    __extension__(                                                                                 \
        { (SHIM_TYPE(object)) model_atomic(SHIM_OBJECT(object), operation, bits, order); })

#define atomic_init(object, value) ((void)(*(SHIM_TYPE(object) *)(object) = (value)))
#define atomic_load_explicit(object, order) SHIM_ATOMIC(object, MODEL_LOAD, 0, order)
#define atomic_store_explicit(object, value, order)                                                \
    SHIM_ATOMIC(object, MODEL_STORE, SHIM_BITS(object, value), order)
#define atomic_exchange_explicit(object, value, order)                                             \
    SHIM_ATOMIC(object, MODEL_EXCHANGE, SHIM_BITS(object, value), order)
#define atomic_fetch_add_explicit(object, value, order)                                            \
    SHIM_ATOMIC(object, MODEL_ADD, SHIM_BITS(object, value), order)
#define atomic_fetch_sub_explicit(object, value, order)                                            \
    SHIM_ATOMIC(object, MODEL_ADD, -SHIM_BITS(object, value), order)
#define atomic_fetch_or_explicit(object, bits, order)                                              \
    SHIM_ATOMIC(object, MODEL_OR, SHIM_BITS(object, bits), order)
#define atomic_fetch_and_explicit(object, bits, order)                                             \
    SHIM_ATOMIC(object, MODEL_AND, SHIM_BITS(object, bits), order)

#define atomic_compare_exchange_strong_explicit(object, expected, desired, success, failure)       \
    model_cas(SHIM_OBJECT(object), expected, SHIM_BITS(object, desired), success, failure)

/* One in eight fails for no reason. */
#define atomic_compare_exchange_weak_explicit(...)                                                 \
    (model_choose(8) > 0 && atomic_compare_exchange_strong_explicit(__VA_ARGS__))

#endif
