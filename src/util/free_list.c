/* Trading batches of nodes between a free list and its pool. */
#include "util/free_list.h"

static bool fill_relocking(struct free_list *list, struct lock *lock)
{
    void *nodes[FREE_LIST_BATCH];
    size_t count = 0;
    lock_release(lock);
    while (count < FREE_LIST_BATCH && (nodes[count] = lnw_pool_get(list->pool)))
        count++;
    lock_acquire(lock);
    for (size_t i = count; i > 0; i--)
        free_list_put(list, nodes[i - 1]);
    return count == FREE_LIST_BATCH;
}

static void trim_relocking(struct free_list *list, struct lock *lock)
{
    struct free_node *last_kept = list->top;
    for (list->count = 1; list->count < FREE_LIST_BATCH; list->count++)
        last_kept = last_kept->next;
    struct free_node *surplus = last_kept->next;
    last_kept->next = NULL;
    lock_release(lock);
    for (struct free_node *next; surplus; surplus = next) {
        next = surplus->next;
        lnw_pool_put(list->pool, surplus);
    }
    lock_acquire(lock);
}

bool free_list_balance_relocking(struct free_list *list, struct lock *lock)
{
    ASSERT_HELD(lock);
    if (list->count > FREE_LIST_MOST)
        trim_relocking(list, lock);
    return list->count >= FREE_LIST_FEWEST || fill_relocking(list, lock);
}
