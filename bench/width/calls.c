/* The caller's time in every public call, each checked for the answer that it should give. Keys
 * differ only in their top bits. */
#include <lanewheel/pool.h>
#include <lanewheel/respool.h>

#include "common/subject.h"

#define FAR LNW_SEC(900)

/* Reports the mean time of `count` evaluations of `holds`, which may use `i`. */
#define TIME(name, count, holds)                                                                   \
    do {                                                                                           \
        int64_t began = now();                                                                     \
        for (size_t i = 0; i < (count); i++)                                                       \
            CHECK(holds);                                                                          \
        report(name, (double)(now() - began) / (double)(count));                                   \
    } while (0)
#define TIME_OK(call, count, ...) TIME(#call, count, (call)(__VA_ARGS__) == LNW_OK)
#define TIME_VOID(call, count, ...) TIME(#call, count, ((call)(__VA_ARGS__), true))

enum { FEW = 13 };  /* for calls that sleep, or make threads */
static size_t many; /* for the rest */
static size_t some; /* for calls that take a microsecond or more */
static lnw_mode mode;
static FILE *nowhere;

static lnw_key key_at(size_t i)
{
    return (lnw_key)i << 40;
}

static void flush(void)
{
    CHECK(lnw_flush(sched, LNW_NEVER) == LNW_OK);
}

static void time_lifecycle(void)
{
    lnw_sched *made[FEW];
    TIME_OK(lnw_create, FEW, &(lnw_config){.mode = mode}, &made[i]);
    TIME_OK(lnw_stop, FEW, made[i], LNW_DRAIN);
    TIME_OK(lnw_join, FEW, made[i], LNW_NEVER);
    TIME_OK(lnw_destroy, FEW, made[i]);
}

static void time_queries(void)
{
    lnw_config config;
    lnw_stats stats;
    uint64_t depth;
    TIME("lnw_now", many, lnw_now(sched) >= 0);
    TIME("lnw_strerror", many, lnw_strerror(LNW_EFULL) != NULL);
    TIME_VOID(lnw_key_of, many, "customer-0123456789", 19);
    TIME("lnw_spread", many, lnw_spread(key_at(i), FAR) < FAR);
    TIME("lnw_stripe_of", many, lnw_stripe_of(sched, key_at(i)) >= 0);
    TIME_OK(lnw_config_get, some, sched, &config);
    TIME_OK(lnw_reconfigure, FEW, sched, &config);
    TIME_OK(lnw_stats_get, some, sched, &stats);
    TIME_OK(lnw_stripe_depth, some, sched, 0, &depth);
    TIME_OK(lnw_metrics_write, FEW, sched, nowhere);
}

static void time_jobs(void)
{
    TIME_OK(lnw_submit, many, sched, key_at(i), &counted, NULL);
    flush();
    TIME_OK(lnw_try_submit, many, sched, key_at(i), &counted, NULL);
    flush();
    TIME_OK(lnw_submit_job, many, sched, &(lnw_job){.key = key_at(i), .task = &counted});
    flush();
    TIME_OK(lnw_flush, FEW, sched, LNW_NEVER);
    TIME_OK(lnw_pause, some, sched, key_at(i));
    for (size_t i = 0; i < some; i++)
        CHECK(lnw_submit(sched, key_at(i), &counted, NULL) == LNW_OK);
    TIME_OK(lnw_cancel_jobs, some, sched, key_at(i));
    TIME_OK(lnw_resume, some, sched, key_at(i));
    flush();
}

static lnw_next time_inside_run(const lnw_call *call, void *arg)
{
    static const lnw_retry retry = {.attempts = 9, .base = 1000, .jitter = 0.5};
    TIME("lnw_interrupted", many, !lnw_interrupted(call));
    TIME("lnw_backoff", many, lnw_backoff(call, &retry, 1 + i % 8) > 0);
    return count_run(call, arg);
}

static lnw_next take_ticket(const lnw_call *call, void *ticket)
{
    *(lnw_ticket *)ticket = lnw_defer(call);
    tally_add();
    return LNW_PENDING;
}

static void time_callbacks(void)
{
    static const lnw_task inside = {.run = time_inside_run};
    static const lnw_task deferring = {.run = take_ticket};
    CHECK(lnw_submit(sched, 0, &inside, NULL) == LNW_OK);
    flush();

    lnw_ticket *tickets = allocate(some, sizeof *tickets);
    uint64_t total = tally() + some;
    for (size_t i = 0; i < some; i++)
        CHECK(lnw_submit(sched, key_at(i), &deferring, &tickets[i]) == LNW_OK);
    AWAIT(tally() == total, subject_turn(MILLISECOND));
    TIME_OK(lnw_complete, some, sched, tickets[i], LNW_DONE);
    flush();
}

static void time_groups(void)
{
    lnw_group **groups = allocate(some, sizeof(void *));
    lnw_outcome outcome;
    TIME_OK(lnw_group_create, some, sched, &groups[i]);
    for (size_t i = 0; i < some; i++) {
        lnw_job job = {.key = key_at(i), .task = &counted, .group = groups[i]};
        CHECK(lnw_submit_job(sched, &job) == LNW_OK);
    }
    flush();
    TIME_OK(lnw_group_wait_all, some, groups[i], LNW_NEVER);
    TIME_OK(lnw_group_wait_any, some, groups[i], LNW_NEVER, &outcome);
    TIME_OK(lnw_group_outcome, some, groups[i], 0, &outcome);
    TIME_VOID(lnw_group_destroy, some, groups[i]);
}

static void time_timers(void)
{
    static const lnw_task unique = {.run = count_run, .unique = LNW_UNIQUE_KEEP};
    lnw_timer *timers = allocate(many, sizeof *timers);
    lnw_ns later = lnw_now(sched) + 3 * FAR;
    lnw_ns left;
    TIME_OK(lnw_after, many, sched, key_at(i), &counted, NULL, FAR, &timers[i]);
    TIME_OK(lnw_reset, many, sched, timers[i], 2 * FAR);
    TIME_OK(lnw_reset_at, many, sched, timers[i], later);
    TIME("lnw_reset, earlier", many, lnw_reset(sched, timers[i], FAR / 2) == LNW_OK);
    TIME_OK(lnw_remaining, many, sched, timers[i], &left);
    TIME_OK(lnw_cancel, many, sched, timers[i]);
    subject_settle(0);
    TIME_OK(lnw_at, many, sched, key_at(i), &counted, NULL, later, &timers[i]);
    TIME_OK(lnw_cancel_wait, FEW, sched, timers[i]);
    TIME_OK(lnw_every, many, sched, key_at(i), &counted, NULL, FAR, FAR, NULL);
    for (size_t i = 0; i < many; i++)
        CHECK(lnw_after(sched, key_at(i), &unique, NULL, FAR, NULL) == LNW_OK);
    TIME_OK(lnw_find_unique, many, sched, key_at(i), &unique, &timers[i]);
    TIME_OK(lnw_cancel_unique, many, sched, key_at(i), &unique);
    subject_settle(2 * many - FEW);
}

static void time_mode(void)
{
    if (mode == LNW_THREADED) {
        lnw_job transfer = {.task = &counted, .transfer = true};
        TIME("lnw_submit_job, transfer", FEW, lnw_submit_job(sched, &transfer) == LNW_OK);
        TIME_OK(lnw_set_workers, FEW, sched, 2 + i % 2);
        return;
    }
    TIME("lnw_poll, idle", some, lnw_poll(sched, 64) == 0);
    TIME("lnw_submit and lnw_poll", some,
         lnw_submit(sched, key_at(i), &counted, NULL) == LNW_OK && lnw_poll(sched, 64) == 1);
    if (mode == LNW_EMBEDDED) {
        TIME("lnw_fd", many, lnw_fd(sched) >= 0);
        return;
    }
    TIME_OK(lnw_advance, some, sched, MILLISECOND);
    TIME_OK(lnw_jump, some, sched, MILLISECOND);
}

static void read_sizes(void)
{
    many = option_count("count");
    some = many / 16 + 1;
    nowhere = fopen("/dev/null", "we");
    CHECK(nowhere && many >= FEW);
}

static void scheduler(void)
{
    read_sizes();
    mode = subject_mode();
    time_lifecycle();
    subject_start((lnw_config){.mode = mode});
    time_queries();
    time_jobs();
    time_callbacks();
    time_groups();
    time_timers();
    time_mode();
}

static void time_node_pool(void)
{
    lnw_pool *pools[FEW];
    void **nodes = allocate(many, sizeof *nodes);
    TIME_OK(lnw_pool_create, FEW, &(lnw_pool_config){.size = 200}, &pools[i]);
    TIME("lnw_pool_get, first use", many, (nodes[i] = lnw_pool_get(pools[0])) != NULL);
    TIME_VOID(lnw_pool_put, many, pools[0], nodes[i]);
    TIME("lnw_pool_get", many, (nodes[i] = (lnw_pool_get)(pools[0])) != NULL);
    for (size_t i = 0; i < many; i++)
        lnw_pool_put(pools[0], nodes[i]);
    TIME("lnw_pool_trim", 1, lnw_pool_trim(pools[0]) > 0);
    TIME_VOID(lnw_pool_destroy, FEW, pools[i]);
}

static void *make_resource(void *user)
{
    return user;
}

static void end_resource(void *resource, void *user)
{
    CHECK(resource == user);
}

static void time_resource_pool(void)
{
    lnw_respool *pools[FEW];
    lnw_respool_stats stats;
    lnw_lease *leases = allocate(some, sizeof *leases);
    lnw_respool_config config = {
        .create = make_resource, .destroy = end_resource, .user = leases, .max = some};
    TIME_OK(lnw_respool_create, FEW, &config, &pools[i]);
    TIME("lnw_respool_borrow, creating", some,
         lnw_respool_borrow(pools[0], 0, &leases[i]) == LNW_OK);
    TIME_OK(lnw_respool_return, some, pools[0], leases[i]);
    TIME_OK(lnw_respool_borrow, some, pools[0], 0, &leases[i]);
    TIME_OK(lnw_respool_stats_get, FEW, pools[0], &stats);
    TIME_OK(lnw_respool_metrics_write, FEW, pools[0], nowhere);
    TIME_OK(lnw_respool_discard, some, pools[0], leases[i]);
    TIME_OK(lnw_respool_set_limits, FEW, pools[0], 0, some + i);
    TIME_OK(lnw_respool_destroy, FEW, pools[i], LNW_NEVER);
}

static void pools(void)
{
    read_sizes();
    time_node_pool();
    time_resource_pool();
}

const struct workload workloads[] = {
    {"scheduler", scheduler, "mode=threaded count=50021"},
    {"pools", pools, "count=50021"},
    {0},
};
