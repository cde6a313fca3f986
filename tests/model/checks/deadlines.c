/* Real source: a whole scheduler, for stripe_wake_by() and stripes_wake_if_due() in exec/stripe.c.
 * Jobs on two stripes ask to be retried while the timer thread answers earlier requests. Each gets
 * its last attempt, with no later call to shake it loose. */
#include "common.h"

enum { STRIPES = 2, JOBS = 3, ATTEMPTS = 3 };

static lnw_next run(const lnw_call *call, void *ended)
{
    if (call->attempt < ATTEMPTS && model_choose(4) > 0)
        return lnw_again(LNW_MS(model_choose(3)) + 1);
    return run_arrive(call, ended);
}

static const lnw_task task = {.run = run};

void check(void)
{
    lnw_sched *sched = create_pinned(STRIPES);
    struct latch ended = {0};
    for (lnw_key key = 0; key < JOBS; key++) {
        REQUIRE(lnw_submit(sched, key, &task, &ended) == LNW_OK);
        dawdle();
    }
    latch_await(&ended, JOBS);
    destroy(sched);
}
