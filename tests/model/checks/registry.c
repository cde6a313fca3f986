/* Real source: a whole scheduler, for exec/rider.c.
 * A submitter tries again and again while a worker ends the job that stands in its way, as its twin
 * or as all that its key may have. Whoever gets in sees what that job did. */
#include "common.h"

enum { JOBS = 3 };

static lnw_next run(const lnw_call *call, void *ran)
{
    (void)call;
    *(bool *)ran = true;
    return LNW_DONE;
}

static const lnw_task plain = {.run = run};
static const lnw_task unique = {.run = run, .unique = LNW_UNIQUE_KEEP};

void check(void)
{
    bool is_unique = model_choose(2);
    lnw_sched *sched =
        create((lnw_config){.workers = 1, .pinned = true, .max_per_key = !is_unique});
    bool ran[JOBS] = {false};
    for (int i = 0; i < JOBS; i++) {
        lnw_status status;
        while ((status = lnw_submit(sched, 0, is_unique ? &unique : &plain, &ran[i])) != LNW_OK) {
            REQUIRE(status == (is_unique ? LNW_EEXIST : LNW_EKEYFULL));
            model_yield();
        }
        REQUIRE(i == 0 || ran[i - 1]);
    }
    destroy(sched);
    REQUIRE(ran[JOBS - 1]);
}
