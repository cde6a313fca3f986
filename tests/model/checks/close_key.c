/* Real source: a whole scheduler, for lnw_close_key() in exec/key_control.c.
 * A key with a job and a cancelled timer is closed, perhaps short of memory, and its state is freed
 * by `last`. That comes after both releases and before the key's next job, even if the scheduler is
 * destroyed at once. */
#include "common.h"

enum { KEY, PAUSED_KEYS = 3, SCARCE_GETS = 24 };

struct connection {
    unsigned releases; /* nothing but the key guards it */
    bool *is_closed;
};

static lnw_next run(const lnw_call *call, void *self)
{
    (void)call;
    REQUIRE(((struct connection *)self)->releases < 2);
    return model_choose(2) ? LNW_DONE : lnw_again(LNW_NEVER);
}

static void release(const lnw_end *end, void *self)
{
    (void)end;
    ((struct connection *)self)->releases++;
}

static void last(void *self)
{
    struct connection *connection = self;
    REQUIRE(connection->releases == 2);
    *connection->is_closed = true;
    model_free(connection, sizeof *connection);
}

static lnw_next run_later(const lnw_call *call, void *is_closed)
{
    (void)call;
    REQUIRE(*(bool *)is_closed);
    return LNW_DONE;
}

static const lnw_task task = {.run = run, .release = release};
static const lnw_task later = {.run = run_later};

struct cancel {
    lnw_sched *sched;
    lnw_timer timer;
};

static void *cancel_timer(void *self)
{
    const struct cancel *cancel = self;
    lnw_cancel(cancel->sched, cancel->timer);
    return NULL;
}

void check(void)
{
    model_disable_monitor();
    lnw_sched *sched = create((lnw_config){.workers = 1 + model_choose(2), .stripes = 1});
    bool is_closed = false;
    struct connection *connection = model_alloc(sizeof *connection);
    connection->is_closed = &is_closed;
    lnw_timer timer;
    REQUIRE(lnw_submit(sched, KEY, &task, connection) == LNW_OK);
    REQUIRE(lnw_at(sched, KEY, &task, connection, model_choose(2) ? 0 : LNW_NEVER, &timer) ==
            LNW_OK);
    dawdle();
    /* Another thread's cancel may go through another inbox than the close's barrier. */
    struct cancel cancel = {sched, timer};
    if (model_choose(2))
        model_join(model_spawn(cancel_timer, &cancel));
    else
        cancel_timer(&cancel);
    /* Paused keys use up the stripe's lanes, so that a close can fail after it has armed its
     * barrier. */
    model_make_nodes_scarce(model_choose(2) ? 0 : SCARCE_GETS);
    for (lnw_key key = KEY + 1; key <= PAUSED_KEYS; key++)
        lnw_pause(sched, key);
    for (lnw_status status; (status = lnw_close_key(sched, KEY, last, connection)) != LNW_OK;)
        REQUIRE(status == LNW_ENOMEM);
    if (model_choose(2)) {
        lnw_status status = lnw_submit(sched, KEY, &later, &is_closed);
        REQUIRE(status == LNW_OK || status == LNW_ENOMEM);
    }
    destroy(sched);
    REQUIRE(is_closed);
}
