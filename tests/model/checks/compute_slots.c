/* Real source: a whole scheduler without its monitor, for the compute slots of exec/worker_pool.c.
 * Keys that compute have a backlog, and the slots come and go as the monitor would have them. No
 * more workers are in them than may be, and every job runs with no later call to shake it loose. */
#include "common.h"

#include "sched/scheduler.h"

enum { KEYS = 2, JOBS_PER_KEY = 4 };

struct world {
    struct worker_pool *pool;
    struct latch ran;
};

static lnw_next compute(const lnw_call *call, void *self)
{
    struct world *world = self;
    REQUIRE(atomic_fetch_add_explicit(&world->pool->computing, 0, memory_order_relaxed) <= 1);
    model_spend(LNW_MS(2));
    model_yield();
    return run_arrive(call, &world->ran);
}

static const lnw_task task = {.run = compute};

static void set_compute_slots(struct worker_pool *pool, int count)
{
    pool_set_compute_slots(pool, count);
    pool_wake_all_roles(pool);
}

void check(void)
{
    model_disable_monitor();
    lnw_sched *sched = create((lnw_config){
        .workers = 2, .max_workers = 5, .timer_reserve = 1, .stripes = 1 + model_choose(2)});
    struct world world = {.pool = sched->exec.shared.worker_pools};
    set_compute_slots(world.pool, 1);
    for (unsigned i = 0; i < KEYS * JOBS_PER_KEY; i++)
        REQUIRE(lnw_submit(sched, i % KEYS, &task, &world) == LNW_OK);
    latch_await(&world.ran, model_choose(KEYS * JOBS_PER_KEY));
    for (unsigned changes = model_choose(3), count = 0; changes > 0; changes--, count ^= 1) {
        dawdle();
        set_compute_slots(world.pool, (int)count);
    }
    latch_await(&world.ran, KEYS * JOBS_PER_KEY);
    destroy(sched);
}
