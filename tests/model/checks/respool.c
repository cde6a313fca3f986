/* Real source: resource/, without a scheduler.
 * Threads borrow, return and discard while creates and checks fail and the limit moves. No resource
 * has two holders, the limit holds, no waiter is left asleep, and a destroy frees nothing in use.
 */
#include "os/thread.h"
#include "respool_support.h"

enum { ROUNDS = 2 };

/* Sometimes for long enough that a waiter is handed the resource. */
static void hold_a_while(void)
{
    if (model_choose(4) == 0)
        thread_sleep(LNW_MS(1));
}

static void *borrow_and_end(void *arg)
{
    struct server *server = arg;
    for (int round = 0; round < ROUNDS; round++) {
        lnw_lease lease = server_borrow(server);
        hold_a_while();
        if (model_choose(6) == 0)
            REQUIRE(lnw_respool_discard(server->pool, lease) == LNW_OK);
        else
            server_return(server, lease);
    }
    return NULL;
}

/* It may leave the queue just as it is woken, or while it is the one to retry. */
static void *borrow_impatiently(void *arg)
{
    struct server *server = arg;
    lnw_lease lease;
    if (lnw_respool_borrow(server->pool, LNW_US(400) * model_choose(4), &lease) == LNW_OK)
        server_return(server, lease);
    else
        REQUIRE(lnw_respool_timeout_cause(lease) != LNW_TIMEOUT_NONE);
    return NULL;
}

static void *move_the_limit(void *arg)
{
    struct server *server = arg;
    REQUIRE(lnw_respool_set_limits(server->pool, 0, 1) == LNW_OK);
    lnw_respool_stats stats;
    REQUIRE(lnw_respool_stats_get(server->pool, &stats) == LNW_OK);
    REQUIRE(lnw_respool_set_limits(server->pool, model_choose(2), server->most_open) == LNW_OK);
    return NULL;
}

static void open_any_pool(struct server *server)
{
    server_open_pool(server, (lnw_respool_config){.max = 1 + model_choose(2),
                                                  .activate = model_choose(2) ? server_ping : 0});
}

static void every_borrower_is_served(struct server *server)
{
    void *(*const thirds[])(void *) = {borrow_and_end, borrow_impatiently, move_the_limit};
    atomic_init(&server->faults, model_choose(4));
    open_any_pool(server);
    unsigned others[] = {model_spawn(borrow_and_end, server),
                         model_spawn(thirds[model_choose(3)], server)};
    borrow_and_end(server);
    model_join(others[0]);
    model_join(others[1]);
    lnw_respool_stats stats;
    REQUIRE(lnw_respool_stats_get(server->pool, &stats) == LNW_OK);
    REQUIRE(stats.borrowed + stats.waiters == 0 && stats.idle == stats.created - stats.destroyed);
    server_close_pool(server);
}

struct loan {
    lnw_respool *pool;
    lnw_lease lease;
    lnw_status status;
};

static void *end_loan(void *arg)
{
    struct loan *loan = arg;
    loan->status = lnw_respool_return(loan->pool, loan->lease);
    return NULL;
}

static void destroy_waits_for_the_last_return(struct server *server)
{
    open_any_pool(server);
    if (model_choose(2))
        server_return(server, server_borrow(server));
    struct loan loan = {server->pool, server_borrow(server), LNW_EINVAL};
    unsigned returner = model_spawn(end_loan, &loan);
    dawdle();
    server_close_pool(server);
    model_join(returner);
    REQUIRE(loan.status == LNW_OK);
}

/* This thread returns by the fast path, and the other by the slow one. */
static void one_of_two_returns_wins(struct server *server)
{
    open_any_pool(server);
    server_return(server, server_borrow(server));
    struct loan mine = {server->pool, server_borrow(server), LNW_EINVAL};
    struct loan theirs = mine;
    unsigned rival = model_spawn(end_loan, &theirs);
    end_loan(&mine);
    model_join(rival);
    REQUIRE(mine.status + theirs.status == LNW_OK + LNW_ESTALE);
    server_close_pool(server);
}

void check(void)
{
    struct server *server = model_alloc(sizeof *server);
    unsigned scenario = model_choose(8);
    if (scenario == 0)
        destroy_waits_for_the_last_return(server);
    else if (scenario == 1)
        one_of_two_returns_wins(server);
    else
        every_borrower_is_served(server);
}
