/* What keeps one key's trouble its own. Order and counts are checked, and never a time. */
#include <pthread.h>

#include "sched/scheduler.h"
#include "support/steps.h"

static struct gate outage;
static atomic_uint flood_runs, runs_before_bystander;
static atomic_bool is_over;

static lnw_next await_the_end_of_the_outage(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    gate_pass(&outage);
    return LNW_DONE;
}

static void expect_an_outage_to_leave_timers_their_workers(unsigned for_jobs)
{
    static const lnw_task task = {.run = await_the_end_of_the_outage};
    outage = (struct gate){0};
    for (lnw_key key = 1000; key < 1000 + 2 * for_jobs; key++)
        assert_ok(lnw_submit(sched, key, &task, NULL));
    gate_await(&outage, for_jobs);
    every(KEY, 't', 0, LNW_MS(1));
    AWAIT(probe('t')->runs >= 20);
    unsigned blocked = outage.arrivals;
    gate_open(&outage);
    assert_int_equal(blocked, for_jobs);
}

SCENARIO(by_default_an_outage_cannot_take_the_last_workers, THREADED)
{
    START(.workers = 2);
    assert_true(settings().timer_reserve > 0);
    expect_an_outage_to_leave_timers_their_workers(settings().max_workers -
                                                   settings().timer_reserve);
}

SCENARIO(a_program_can_set_the_timers_reserve, THREADED)
{
    START(.workers = 1, .max_workers = 6, .timer_reserve = 2);
    expect_an_outage_to_leave_timers_their_workers(4);
}

static lnw_next compute(const lnw_call *call, void *duration)
{
    (void)call;
    spin_for(is_over ? 0 : (lnw_ns)duration);
    flood_runs++;
    return LNW_DONE;
}

static const lnw_task computation = {.run = compute};

static lnw_next note_the_flood(const lnw_call *call, struct probe *self)
{
    (void)call, (void)self;
    runs_before_bystander = flood_runs;
    is_over = true;
    return LNW_DONE;
}

enum { FLOOD = 4000 };

/* The whole flood is queued before any of it runs, and the bystander is behind it. */
static void expect_a_bystander_to_pass(lnw_key keys, bool is_unordered)
{
    START(.workers = 1, .max_workers = 1);
    flood_runs = 0;
    is_over = false;
    if (settings().mode != LNW_EMBEDDED)
        block(1, 'g');
    for (lnw_key i = 0; i < FLOOD; i++) {
        lnw_job job = {.key = 1000 + i % keys,
                       .task = &computation,
                       .arg = (void *)LNW_US(100),
                       .unordered = is_unordered};
        assert_ok(lnw_submit_job(sched, &job));
    }
    SCRIPT("x", .act = note_the_flood);
    submit(KEY, "x");
    gate_open(&probe('g')->gate);
    AWAIT(probe('x')->releases);
    assert_in_range(runs_before_bystander, 0, FLOOD / 10);
}

SCENARIO(an_idle_keys_job_passes_one_keys_backlog, REAL_TIME)
{
    expect_a_bystander_to_pass(1, false);
}

SCENARIO(an_idle_keys_job_passes_many_keys_backlogs, REAL_TIME)
{
    expect_a_bystander_to_pass(1000, false);
}

SCENARIO(an_idle_keys_job_passes_unordered_jobs, REAL_TIME)
{
    expect_a_bystander_to_pass(1, true);
}

static lnw_next compute_until_it_is_over(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    flood_runs++;
    while (!is_over)
        spin_for(LNW_US(100));
    return LNW_DONE;
}

SCENARIO(timers_run_beside_endless_computations, THREADED)
{
    static const lnw_task endless = {.run = compute_until_it_is_over};
    START(.workers = 1);
    flood_runs = 0;
    is_over = false;
    for (lnw_key key = 1000; key < 1010; key++)
        assert_ok(lnw_submit(sched, key, &endless, NULL));
    AWAIT(flood_runs >= 2);
    every(KEY, 't', 0, LNW_MS(1));
    AWAIT(probe('t')->runs >= 20);
    is_over = true;
}

static lnw_next compute_until_two_overlap(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    if (++flood_runs > 1)
        is_over = true;
    spin_for(LNW_US(50));
    flood_runs--;
    return LNW_DONE;
}

SCENARIO(a_blocked_worker_is_replaced_for_jobs_too_short_to_look_stuck, THREADED)
{
    static const lnw_task task = {.run = compute_until_two_overlap};
    START(.workers = 2);
    flood_runs = 0;
    is_over = false;
    block(KEY, 'a');
    AWAIT(stats().blocked_workers == 1);
    for (int i = 0; i < 20000 && !is_over; i++)
        assert_ok(lnw_submit_job(sched, &(lnw_job){.task = &task, .unordered = true}));
    AWAIT(is_over);
}

enum { CONVOY_KEYS = 400, COMPUTATIONS = 3000 };

static pthread_mutex_t connection = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint convoy_runs, long_waits;

static lnw_next queue_for_the_connection(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    pthread_mutex_lock(&connection);
    sleep_for(is_over ? 0 : LNW_MS(1));
    convoy_runs++;
    pthread_mutex_unlock(&connection);
    return LNW_DONE;
}

static lnw_next compute_and_count_long_waits(const lnw_call *call, void *convoy_runs_seen)
{
    unsigned *seen = convoy_runs_seen;
    unsigned runs = convoy_runs;
    long_waits += flood_runs > 0 && runs - *seen > CONVOY_KEYS / 2;
    *seen = runs;
    return compute(call, (void *)LNW_US(100));
}

/* By equal shares it would wait for a round of the convoy after every few milliseconds. */
SCENARIO(a_key_that_computes_does_not_queue_behind_a_convoy, THREADED)
{
    static const lnw_task waiter = {.run = queue_for_the_connection};
    static const lnw_task counter = {.run = compute_and_count_long_waits};
    static unsigned convoy_runs_seen;
    START();
    flood_runs = 0;
    is_over = false;
    for (lnw_key i = 0; i < (lnw_key)50 * CONVOY_KEYS; i++)
        assert_ok(lnw_submit(sched, 1000 + i % CONVOY_KEYS, &waiter, NULL));
    AWAIT(convoy_runs > CONVOY_KEYS);
    for (int i = 0; i < COMPUTATIONS; i++)
        assert_ok(lnw_submit(sched, KEY, &counter, &convoy_runs_seen));
    AWAIT(flood_runs == COMPUTATIONS || long_waits > 2);
    is_over = true;
    assert_in_range(long_waits, 0, 2);
}

static lnw_next compute_until_the_outage(const lnw_call *call, void *arg)
{
    if (is_over)
        return await_the_end_of_the_outage(call, arg);
    spin_for(LNW_US(200));
    return lnw_again(0);
}

/* Or others would take its place twice over. */
SCENARIO(a_worker_that_blocks_gives_up_its_compute_slot, THREADED)
{
    enum { KEYS = 6 };
    static const lnw_task task = {.run = compute_until_the_outage};
    START();
    struct worker_pool *pool = sched->exec.shared.worker_pools;
    outage = (struct gate){0};
    is_over = false;
    block(KEY, 'a');
    for (lnw_key key = 1000; key < 1000 + KEYS; key++)
        assert_ok(lnw_submit(sched, key, &task, NULL));
    AWAIT(pool->computing > 0);
    is_over = true;
    AWAIT(stats().blocked_workers == 1 + KEYS);
    AWAIT(pool->computing == 0);
    gate_open(&outage);
}

static lnw_next nap_and_go_on(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    sleep_for(LNW_MS(1));
    convoy_runs++;
    return is_over ? LNW_DONE : lnw_again(0);
}

static lnw_next compute_and_go_on(const lnw_call *call, void *duration)
{
    compute(call, duration);
    return is_over ? LNW_DONE : lnw_again(0);
}

SCENARIO(keys_that_compute_leave_turns_to_sleepers_when_no_worker_can_be_added, THREADED)
{
    static const lnw_task sleeper = {.run = nap_and_go_on};
    static const lnw_task long_computation = {.run = compute_and_go_on};
    START(.workers = 2, .max_workers = 4);
    flood_runs = convoy_runs = 0;
    is_over = false;
    block(1, 'a');
    block(2, 'b');
    for (lnw_key key = 1000; key < 1006; key++)
        assert_ok(lnw_submit(sched, key, &long_computation, (void *)LNW_MS(10)));
    assert_ok(lnw_submit(sched, KEY, &sleeper, NULL));
    AWAIT(flood_runs >= 100);
    is_over = true;
    assert_true(convoy_runs >= 15);
}

int main(void)
{
    return scenarios_run();
}
