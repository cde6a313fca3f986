/* A fixed hash table of waiters, which needs no memory. */
#include "timer/waiters.h"

static struct waiter_bucket *lock_bucket(struct timer_waiters *waiters, const struct timer *timer)
{
    struct waiter_bucket *bucket = &waiters->buckets[hash_of((uintptr_t)timer) % WAITER_BUCKETS];
    lock_acquire(&bucket->lock);
    return bucket;
}

void waiters_add(struct timer_waiters *waiters, struct timer_waiter *waiter,
                 const struct timer *timer)
{
    struct waiter_bucket *bucket = lock_bucket(waiters, timer);
    waiter->key = timer->key;
    waiter->timer = timer;
    waiter->next = bucket->first;
    bucket->first = waiter;
    lock_release(&bucket->lock);
}

/* NULL if the timer has no more. */
static struct timer_waiter *take_waiter(struct timer_waiters *waiters, const struct timer *timer)
{
    struct waiter_bucket *bucket = lock_bucket(waiters, timer);
    struct timer_waiter **link = &bucket->first;
    while (*link && (*link)->timer != timer)
        link = &(*link)->next;
    struct timer_waiter *waiter = *link;
    if (waiter)
        *link = waiter->next;
    lock_release(&bucket->lock);
    return waiter;
}

void waiters_wake(struct timer_waiters *waiters, const struct timer *timer)
{
    ASSERT_MAY_BLOCK();
    for (struct timer_waiter *waiter; (waiter = take_waiter(waiters, timer));)
        event_signal(&waiter->ended);
}
