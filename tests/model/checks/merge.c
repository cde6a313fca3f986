/* Real source: a whole scheduler, for LNW_UNIQUE_MERGE in exec/ingress.c and job.c.
 * Updates are each followed by a submit, which may be merged into a job that is about to run. Some
 * run sees the last of them. */
#include "common.h"

enum { UPDATES = 3 };

struct world {
    _Atomic(unsigned) written;
    unsigned seen; /* nothing but the key guards it */
};

static lnw_next run(const lnw_call *call, void *self)
{
    struct world *world = self;
    (void)call;
    world->seen = atomic_load_explicit(&world->written, memory_order_relaxed);
    return LNW_DONE;
}

static const lnw_task task = {.run = run, .unique = LNW_UNIQUE_MERGE};

void check(void)
{
    lnw_sched *sched = create_pinned(1);
    struct world world = {0};
    for (unsigned update = 1; update <= UPDATES; update++) {
        dawdle();
        atomic_store_explicit(&world.written, update, memory_order_relaxed);
        lnw_status status = lnw_submit(sched, 0, &task, &world);
        REQUIRE(status == LNW_OK || status == LNW_EEXIST);
    }
    REQUIRE(lnw_flush(sched, LNW_NEVER) == LNW_OK);
    REQUIRE(world.seen == UPDATES);
    destroy(sched);
}
