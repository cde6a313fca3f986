/* Real source: resource/, on a virtual scheduler that one thread drives while others borrow.
 * Maintenance touches no resource that is on loan, an expired one is not lent, a leak report names
 * the right loan once, and the pool and its scheduler may end in either order. */
#include "respool_support.h"

#define PERIOD LNW_MS(1)

enum { LEAKED_LINE = 1, LATER_LINE };

struct world {
    struct server server; /* first, as the hooks' `user` */
    lnw_sched *sched;
    unsigned reports; /* scans take turns */
};

static void open_pool(struct world *world, lnw_respool_config config)
{
    config.sched = world->sched = create((lnw_config){.mode = LNW_VIRTUAL});
    config.maintain_every = PERIOD;
    server_open_pool(&world->server, config);
}

static void *run_a_period(void *world)
{
    REQUIRE(lnw_advance(((struct world *)world)->sched, PERIOD) == LNW_OK);
    return NULL;
}

static void *run_periods_and_end(void *world)
{
    for (int period = 0; period < 3; period++)
        run_a_period(world);
    destroy(((struct world *)world)->sched);
    return NULL;
}

static void maintenance_and_both_destroys_race_with_loans(struct world *world)
{
    atomic_init(&world->server.faults, model_choose(3));
    open_pool(world, (lnw_respool_config){.min_idle = model_choose(2),
                                          .max = 2,
                                          .activate = model_choose(2) ? server_ping : 0,
                                          .idle_timeout = PERIOD,
                                          .max_lifetime = PERIOD * model_choose(3)});
    unsigned driver = model_spawn(run_periods_and_end, world);
    for (int round = 0; round < 3; round++) {
        server_return(&world->server, server_borrow(&world->server));
        dawdle();
    }
    server_close_pool(&world->server);
    model_join(driver);
}

/* One callback: the timer runs, and not the job that would evict. */
static void *run_the_timer(void *arg)
{
    struct world *world = arg;
    REQUIRE(lnw_jump(world->sched, PERIOD) == LNW_OK && lnw_poll(world->sched, 1) == 1);
    return NULL;
}

static void resource_that_expires_as_it_returns_is_not_lent(struct world *world)
{
    open_pool(world, (lnw_respool_config){.max = 1, .max_lifetime = PERIOD});
    lnw_lease lease = server_borrow(&world->server);
    unsigned driver = model_spawn(run_the_timer, world);
    dawdle();
    server_return(&world->server, lease);
    model_join(driver);
    REQUIRE(((struct resource *)server_borrow(&world->server).resource)->serial == 2);
}

static void note_leak(const lnw_leak *leak, void *world)
{
    REQUIRE(leak->line == LEAKED_LINE && ++((struct world *)world)->reports == 1);
}

static lnw_lease borrow_at(struct world *world, int line)
{
    lnw_lease lease;
    REQUIRE(lnw_respool_borrow_at(world->server.pool, LNW_NEVER, &lease, "", line) == LNW_OK);
    return lease;
}

static void *run_what_is_due(void *world)
{
    REQUIRE(lnw_advance(((struct world *)world)->sched, 0) == LNW_OK);
    return NULL;
}

/* It scans for leaks whenever its wait outlasts the watchdog. */
static void *wait_for_the_leak(void *arg)
{
    struct world *world = arg;
    server_return(&world->server, borrow_at(world, LATER_LINE));
    return NULL;
}

/* Only the first loan can be a period old, since the clock moves before the others begin. */
static void leak_report_names_its_own_loan(struct world *world)
{
    open_pool(world, (lnw_respool_config){.max = 1, .leak_after = PERIOD, .on_leak = note_leak});
    server_return(&world->server, server_borrow(&world->server));
    lnw_lease lease = borrow_at(world, LEAKED_LINE);
    run_a_period(world);
    REQUIRE(lnw_jump(world->sched, PERIOD) == LNW_OK);
    bool has_waiter = model_choose(2);
    unsigned waiter = has_waiter ? model_spawn(wait_for_the_leak, world) : 0;
    unsigned driver = model_spawn(run_what_is_due, world);
    dawdle();
    server_return(&world->server, lease);
    server_return(&world->server, borrow_at(world, LATER_LINE));
    if (has_waiter)
        model_join(waiter);
    server_close_pool(&world->server);
    world->reports = 0; /* races with a report that outlives the destroy */
    model_join(driver);
}

void check(void)
{
    void (*const scenarios[])(struct world *) = {maintenance_and_both_destroys_race_with_loans,
                                                 resource_that_expires_as_it_returns_is_not_lent,
                                                 leak_report_names_its_own_loan};
    scenarios[model_choose(3)](model_alloc(sizeof(struct world)));
}
