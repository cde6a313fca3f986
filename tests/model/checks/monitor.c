/* Real source: a whole scheduler, for the watch that exec/monitor.c shares with the timer thread.
 * The only worker blocks until another key's job has run, perhaps just as the watch is given up.
 * The monitor comes all the same. A worker that has lost its slot is counted back in. */
#include "common.h"

#include "sched/scheduler.h"

enum { BLOCKED_KEY, OTHER_KEY };
enum { MOST_LOOKS = 5000 };

static lnw_next run_blocked(const lnw_call *call, void *unblocked)
{
    (void)call;
    latch_await(unblocked, 1);
    return LNW_DONE;
}

static const lnw_task blocked = {.run = run_blocked};
static const lnw_task quick = {.run = run_arrive};

static int workers_without_slot(lnw_sched *sched)
{
    struct slots *slots = &sched->exec.shared.worker_pools->slots[ROLE_JOBS];
    return atomic_fetch_add_explicit(&slots->blocked, 0, memory_order_relaxed);
}

static void block_until_the_slot_is_lost(lnw_sched *sched)
{
    struct latch unblocked = {0};
    REQUIRE(lnw_submit(sched, BLOCKED_KEY, &blocked, &unblocked) == LNW_OK);
    while (workers_without_slot(sched) == 0) {
        model_spend(LNW_US(100));
        model_yield();
    }
    REQUIRE(lnw_submit(sched, OTHER_KEY, &quick, &unblocked) == LNW_OK);
    REQUIRE(lnw_flush(sched, LNW_NEVER) == LNW_OK);
    /* The monitor counts a worker out just after it marks it, so the count may lag. */
    for (unsigned looks = 0; workers_without_slot(sched) != 0; looks++) {
        REQUIRE(looks < MOST_LOOKS);
        model_yield();
    }
}

static void block_after_a_quiet_spell(lnw_sched *sched)
{
    struct latch ran = {0};
    struct latch unblocked = {0};
    REQUIRE(lnw_submit(sched, OTHER_KEY, &quick, &ran) == LNW_OK);
    latch_await(&ran, 1);
    model_spend(LNW_MS(model_choose(3)));
    dawdle();
    REQUIRE(lnw_submit(sched, BLOCKED_KEY, &blocked, &unblocked) == LNW_OK);
    dawdle();
    REQUIRE(lnw_submit(sched, OTHER_KEY, &quick, &unblocked) == LNW_OK);
    REQUIRE(lnw_flush(sched, LNW_NEVER) == LNW_OK);
}

void check(void)
{
    bool loses_slot = model_choose(8) == 0;
    lnw_sched *sched = create((lnw_config){.workers = 1,
                                           .max_workers = 2,
                                           .stripes = 1 + model_choose(2),
                                           .keep_alive = loses_slot ? LNW_MS(1) : LNW_NEVER});
    if (loses_slot)
        block_until_the_slot_is_lost(sched);
    else
        block_after_a_quiet_spell(sched);
    destroy(sched);
}
