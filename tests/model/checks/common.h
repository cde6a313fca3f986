/* What the checks of a whole scheduler share. */
#ifndef CHECKS_COMMON_H
#define CHECKS_COMMON_H

#include <stdatomic.h>

#include <lanewheel/lanewheel.h>

/* Counts arrivals, and lets a thread sleep until there are enough. It orders no memory, so it hides
 * no race, and a wake-up that the library loses leaves every thread asleep: a deadlock. */
struct latch {
    _Atomic(unsigned) arrivals;
};

static inline void latch_arrive(struct latch *latch)
{
    atomic_fetch_add_explicit(&latch->arrivals, 1, memory_order_relaxed);
    model_wake(latch);
}

/* An update reads the newest value. */
static inline unsigned latch_count(struct latch *latch)
{
    return atomic_fetch_add_explicit(&latch->arrivals, 0, memory_order_relaxed);
}

static inline void latch_await(struct latch *latch, unsigned arrivals)
{
    while (latch_count(latch) < arrivals)
        model_sleep(latch);
}

/* A run whose argument is a latch. */
static inline lnw_next run_arrive(const lnw_call *call, void *latch)
{
    (void)call;
    latch_arrive(latch);
    return LNW_DONE;
}

static inline lnw_sched *create(lnw_config config)
{
    lnw_sched *sched;
    REQUIRE(lnw_create(&config, &sched) == LNW_OK);
    return sched;
}

/* It has no monitor, which could rescue a stripe whose wake-up was lost. */
static inline lnw_sched *create_pinned(unsigned workers)
{
    return create((lnw_config){.workers = workers, .pinned = true});
}

static inline lnw_key key_on_stripe(lnw_sched *sched, int stripe)
{
    lnw_key key = 0;
    while (lnw_stripe_of(sched, key) != stripe)
        key++;
    return key;
}

static inline void destroy(lnw_sched *sched)
{
    REQUIRE(lnw_destroy(sched) == LNW_OK);
}

/* Lets the other threads get ahead, by a little or a lot. */
static inline void dawdle(void)
{
    for (unsigned steps = model_choose(1U << model_choose(8)); steps > 0; steps--)
        model_yield();
}

#endif
