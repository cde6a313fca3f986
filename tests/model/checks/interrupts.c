/* Real source: a whole scheduler, for exec/interrupter.c, key_state.c and stripe.c.
 * An attempt holds the only worker until it is interrupted: by its timeout, a cancel, a replacement
 * or a discard. The interrupt comes, once, and has returned before the release begins. */
#include "common.h"

enum { KEY, OTHER_KEY };
enum cause { TIMEOUT, REPLACEMENT, GROUP_CANCEL, CANCEL, DISCARD, CAUSES };

struct request {
    bool blocks, waits_first;
    struct latch ran, interrupted, released;
    unsigned interrupts; /* nothing guards it but the order of the callbacks */
};

static lnw_next run(const lnw_call *call, void *self)
{
    struct request *request = self;
    run_arrive(call, &request->ran);
    if (request->waits_first && call->attempt == 1)
        return lnw_again(call->key == KEY ? LNW_MS(1) : 1);
    if (request->blocks)
        latch_await(&request->interrupted, 1);
    return LNW_DONE;
}

static void interrupt(void *self)
{
    struct request *request = self;
    latch_arrive(&request->interrupted);
    dawdle();
    request->interrupts++;
}

static void release(const lnw_end *end, void *self)
{
    struct request *request = self;
    REQUIRE(request->interrupts == latch_count(&request->interrupted));
    REQUIRE(request->interrupts <= end->attempts);
    latch_arrive(&request->released);
}

static const lnw_task timed = {
    .run = run, .release = release, .interrupt = interrupt, .timeout = LNW_MS(1)};
static const lnw_task latest = {
    .run = run, .release = release, .interrupt = interrupt, .unique = LNW_UNIQUE_REPLACE};
static const lnw_task retried = {.run = run};

static void bring_about(enum cause cause, lnw_sched *sched, lnw_group *group, struct request *next)
{
    if (cause == REPLACEMENT)
        REQUIRE(lnw_submit(sched, KEY, &latest, next) == LNW_OK);
    else if (cause == GROUP_CANCEL)
        REQUIRE(lnw_group_cancel(group) == LNW_OK);
    else if (cause == CANCEL)
        REQUIRE(lnw_cancel_jobs(sched, KEY) == LNW_OK);
    else if (cause == DISCARD)
        REQUIRE(lnw_stop(sched, LNW_DISCARD) == LNW_OK);
}

void check(void)
{
    lnw_sched *sched = create_pinned(1);
    enum cause cause = (enum cause)model_choose(CAUSES);
    struct request request = {.blocks = model_choose(4) > 0, .waits_first = model_choose(2)};
    struct request other = {.waits_first = cause == TIMEOUT};
    lnw_job job = {.key = KEY, .task = cause == TIMEOUT ? &timed : &latest, .arg = &request};
    REQUIRE(lnw_group_create(sched, &job.group) == LNW_OK);
    /* The stripe's request for this retry may fall due just as the timeout is set. */
    if (cause == TIMEOUT) {
        REQUIRE(lnw_submit(sched, OTHER_KEY, &retried, &other) == LNW_OK);
        dawdle();
    }
    REQUIRE(lnw_submit_job(sched, &job) == LNW_OK);
    latch_await(&request.ran, 1);
    dawdle();
    /* The cause may then come just as the second attempt begins. */
    if (request.waits_first)
        REQUIRE(lnw_retry_now(sched, KEY) == LNW_OK);
    dawdle();
    bring_about(cause, sched, job.group, &other);
    latch_await(&request.released, 1);
    lnw_group_destroy(job.group);
    destroy(sched);
}
