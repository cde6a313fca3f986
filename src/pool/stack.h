/* A lock-free stack of items that are named by 32-bit indices, from 1.
 *
 * The head holds the top index and a tag that every change advances, which prevents this:
 *
 *   popper: reads top A and its next, B;                         swaps A for B, which is in use
 *   others:                              pop A; pop B; push A;
 *
 * A popper may read the link of an item that has left the stack, so links must stay readable for
 * as long as the stack is used. All zero is an empty stack. */
#ifndef POOL_STACK_H
#define POOL_STACK_H

#include <stdatomic.h>
#include <stdint.h>

#include "os/machine.h"

struct stack {
    _Atomic(uint64_t) head; /* tag << 32 | top */
};

struct stack_link {
    _Atomic(uint32_t) next;
};

/* Finds an item's link. */
typedef struct stack_link *stack_lookup(void *items, uint32_t index);

static inline uint64_t stack_head_after(uint64_t head, uint32_t top)
{
    return ((head >> 32) + 1) << 32 | top;
}

static inline void stack_push(struct stack *stack, struct stack_link *link, uint32_t index)
{
    uint64_t head = atomic_load_explicit(&stack->head, memory_order_relaxed);
    do {
        atomic_store_explicit(&link->next, (uint32_t)head, memory_order_relaxed);
        race_point();
        /* Release: publishes the link and the item to the acquires in stack_pop(). */
    } while (!atomic_compare_exchange_weak_explicit(&stack->head, &head,
                                                    stack_head_after(head, index),
                                                    memory_order_release, memory_order_relaxed));
}

/* Returns 0 if the stack is empty. */
static inline uint32_t stack_pop(struct stack *stack, stack_lookup *lookup, void *items)
{
    /* Acquire, here and below: sees the top item as its stack_push() left it. Every change of the
     * head is a read-modify-write, so other pushes and pops in between do not break that. */
    uint64_t head = atomic_load_explicit(&stack->head, memory_order_acquire);
    while ((uint32_t)head) {
        struct stack_link *link = lookup(items, (uint32_t)head);
        uint32_t next = atomic_load_explicit(&link->next, memory_order_relaxed);
        race_point();
        if (atomic_compare_exchange_weak_explicit(&stack->head, &head, stack_head_after(head, next),
                                                  memory_order_acquire, memory_order_acquire))
            break;
    }
    return (uint32_t)head;
}

#endif
