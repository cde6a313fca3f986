/* Real source: a whole scheduler, for the reserve in exec/submit.c and backpressure.c.
 * A stuck key is refused just as it recovers, and as another stuck key is refused. The room hook
 * follows all the same. */
#include "common.h"

#include "sched/scheduler.h"

enum { RECOVERS, STAYS_STUCK };

static void hear_of_room(const lnw_key *key, void *heard)
{
    (void)key;
    latch_arrive(heard);
}

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_DONE;
}

static const lnw_task task = {.run = do_nothing};

static void *recover_and_be_refused(void *sched)
{
    dawdle();
    REQUIRE(lnw_resume(sched, RECOVERS) == LNW_OK);
    dawdle();
    lnw_try_submit(sched, STAYS_STUCK, &task, NULL);
    return NULL;
}

void check(void)
{
    struct latch heard = {0};
    lnw_sched *sched = create((lnw_config){
        .workers = 1, .pinned = true, .hooks = {.user = &heard, .room = hear_of_room}});
    /* All of the limit is the reserve, as if the rest were taken. */
    admission_set_limit(&sched->exec.shared.admission, 4, 4);
    REQUIRE(lnw_pause(sched, RECOVERS) == LNW_OK && lnw_pause(sched, STAYS_STUCK) == LNW_OK);
    unsigned other = model_spawn(recover_and_be_refused, sched);
    lnw_status status = lnw_try_submit(sched, RECOVERS, &task, NULL);
    model_join(other);
    latch_await(&heard, status == LNW_EFULL);
    destroy(sched);
}
