/* Free nodes of a pool, kept under a spin lock. The pool itself may grow at any get or put, which
 * must not happen under that lock, so the owner trades with it in batches, between its sections. */
#ifndef UTIL_FREE_LIST_H
#define UTIL_FREE_LIST_H

#include <lanewheel/pool.h>

#include "os/lock.h"

/* A balanced list has at least FREE_LIST_FEWEST nodes. The model checks make a batch smaller. */
#ifndef FREE_LIST_BATCH
#define FREE_LIST_BATCH 64
#endif
enum { FREE_LIST_FEWEST = FREE_LIST_BATCH / 2 + 1, FREE_LIST_MOST = 4 * FREE_LIST_BATCH };

struct free_node {
    struct free_node *next;
};

struct free_list {
    struct free_node *top;
    size_t count;
    lnw_pool *pool;
};

/* NULL if it is empty. */
static inline void *free_list_get(struct free_list *list)
{
    struct free_node *node = list->top;
    if (node) {
        list->top = node->next;
        list->count--;
    }
    return node;
}

static inline void free_list_put(struct free_list *list, void *node)
{
    ((struct free_node *)node)->next = list->top;
    list->top = node;
    list->count++;
}

static inline bool free_list_is_balanced(const struct free_list *list)
{
    return list->count >= FREE_LIST_FEWEST && list->count <= FREE_LIST_MOST;
}

/* Lets go of the lock to get or put a batch. False if out of memory. */
bool free_list_balance_relocking(struct free_list *list, struct lock *lock);

#endif
