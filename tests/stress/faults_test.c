/* Memory and threads run out. Each call gives a clear status, nothing accepted is lost, nothing
 * leaks, and the scheduler recovers when the fault is gone. */
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <lanewheel/lanewheel.h>

#include "faults.h"
#include "require.h"
#include "support/ledger.h"
#include "support/process.h"
#include "support/testing.h"
#include "support/wait.h"

enum { KEYS = 300, BLOCKED_KEY = KEYS, RUNS = 3, SECONDS_IF_HUNG = 60 };

static const answers ok_or_no_memory = ANSWER(LNW_OK) | ANSWER(LNW_ENOMEM);

static const lnw_config *const configs[] = {
    &(lnw_config){.workers = 2},
    &(lnw_config){.workers = 2, .pinned = true, .max_per_key = 1 << 20},
    &(lnw_config){.mode = LNW_EMBEDDED},
    &(lnw_config){.mode = LNW_VIRTUAL},
    NULL,
};

/* One scheduler's life. */
static struct trial {
    const lnw_config *config;
    struct fault fault;
    lnw_stop_mode stop_mode;

    lnw_sched *sched;
    atomic_bool over;
    struct gate gate;
    size_t timers_armed;
    lnw_timer timers[KEYS];
    size_t closes;
    atomic_size_t closes_ended, timers_released, timers_done, jobs_done;
    atomic_bool pending[KEYS]; /* publishes the ticket */
    lnw_ticket tickets[KEYS];
} trial;

/* Work that needs something of the scheduler after it was accepted */

static lnw_next fail_then_succeed(const lnw_call *call, void *arg)
{
    ledger_run(call, arg);
    return call->attempt < RUNS ? LNW_FAILED : LNW_DONE;
}

static lnw_next defer_then_succeed(const lnw_call *call, void *arg)
{
    ledger_run(call, arg);
    if (call->attempt > 1)
        return LNW_DONE;
    trial.tickets[call->key] = lnw_defer(call);
    trial.pending[call->key] = true;
    return LNW_PENDING;
}

static lnw_next block(const lnw_call *call, void *arg)
{
    gate_pass(&trial.gate);
    return ledger_run(call, arg);
}

static void release_job(const lnw_end *end, void *arg)
{
    REQUIRE(end->why == LNW_END_DONE || end->why == LNW_END_SHUTDOWN);
    ledger_release(end, arg);
    trial.jobs_done += end->why == LNW_END_DONE;
}

static lnw_next fire_thrice(const lnw_call *call, void *arg)
{
    (void)arg;
    REQUIRE(lnw_now(call->sched) >= call->due);
    if (call->attempt == RUNS)
        return LNW_STOP;
    return call->attempt == 1 ? LNW_FAILED : lnw_again(LNW_US(100));
}

static void release_timer(const lnw_end *end, void *arg)
{
    (void)arg;
    trial.timers_done += end->why == LNW_END_DONE;
    trial.timers_released++;
}

static void ignore_interrupt(void *arg)
{
    (void)arg;
}

static void end_close(void *arg)
{
    (void)arg;
    trial.closes_ended++;
}

#define RETRY .retry = {.attempts = RUNS, .base = LNW_US(100)}

static const lnw_task plain = {.run = ledger_run, .release = release_job};
static const lnw_task blocker = {.run = block, .release = release_job};
static const lnw_task flaky = {.run = fail_then_succeed, .release = release_job, RETRY};
static const lnw_task deferring = {.run = defer_then_succeed, .release = release_job, RETRY};
static const lnw_task unique = {
    .run = ledger_run, .release = release_job, .unique = LNW_UNIQUE_KEEP};
static const lnw_task limited = {.run = fail_then_succeed,
                                 .release = release_job,
                                 RETRY,
                                 .limit = {.running = 1, .per_second = 1e6, .burst = 8},
                                 .expire_after = LNW_SEC(86400)};
static const lnw_task interruptible = {.run = defer_then_succeed,
                                       .release = release_job,
                                       RETRY,
                                       .timeout = LNW_US(10),
                                       .interrupt = ignore_interrupt};
static const lnw_task alarm_task = {.run = fire_thrice, .release = release_timer, RETRY};
static const lnw_task unique_alarm = {
    .run = fire_thrice, .release = release_timer, RETRY, .unique = LNW_UNIQUE_REPLACE};

/* Steps */

static bool has_threads(void)
{
    return trial.config->mode == LNW_THREADED;
}

static lnw_status submit(lnw_job job)
{
    job.arg = ledger_next(job.key);
    return ledger_note(job.key, REQUIRE_ANSWER(lnw_submit_job(trial.sched, &job), ok_or_no_memory));
}

static lnw_status arm(lnw_key key, const lnw_task *task, lnw_ns delay, lnw_timer *out)
{
    lnw_status answer = key % 2 ? lnw_after(trial.sched, key, task, NULL, delay, out)
                                : lnw_every(trial.sched, key, task, NULL, delay, LNW_MS(1), out);
    trial.timers_armed += REQUIRE_ANSWER(answer, ok_or_no_memory) == LNW_OK;
    return answer;
}

/* Only a key that has no jobs, since every job here must end as done. */
static lnw_status close_key(lnw_key key)
{
    lnw_status answer = lnw_close_key(trial.sched, LEDGER_KEYS + key, end_close, NULL);
    trial.closes += REQUIRE_ANSWER(answer, ok_or_no_memory) == LNW_OK;
    return answer;
}

static void offer_work(lnw_key keys)
{
    static const lnw_task *const tasks[4] = {&deferring, &flaky, &interruptible, &limited};
    for (lnw_key key = 0; key < keys; key++) {
        submit((lnw_job){.key = key, .task = tasks[key / 4 % 4]});
        if (key % 8 == 0)
            close_key(key);
        submit((lnw_job){.key = key, .task = &plain, .urgent = key % 8 == 0});
        arm(key, key % 3 ? &alarm_task : &unique_alarm, LNW_SEC(3600) << key % 16,
            &trial.timers[key]);
    }
}

/* Brings half of the timers forward and cancels the rest. */
static void settle_timers(lnw_key keys)
{
    for (lnw_key key = 0; key < keys; key++) {
        lnw_timer timer = trial.timers[key];
        REQUIRE_STATUS(key % 4 < 2 ? lnw_reset(trial.sched, timer, LNW_US(50) * (lnw_ns)key)
                                   : lnw_cancel(trial.sched, timer),
                       timer.node ? LNW_OK : LNW_ESTALE);
    }
}

static void *keep_completing(void *unused)
{
    for (; !trial.over; sleep_for(LNW_US(200)))
        for (lnw_key key = 0; key < KEYS; key++)
            if (atomic_exchange(&trial.pending[key], false))
                REQUIRE_OK(lnw_complete(trial.sched, trial.tickets[key], LNW_FAILED));
    return unused;
}

static bool timers_have_ended(void)
{
    if (trial.config->mode == LNW_VIRTUAL)
        REQUIRE_OK(lnw_advance(trial.sched, LNW_MS(5)));
    struct pollfd ready = {.fd = lnw_fd(trial.sched), .events = POLLIN};
    if (trial.config->mode == LNW_EMBEDDED && poll(&ready, 1, 0) == 1)
        REQUIRE(lnw_poll(trial.sched, INT32_MAX) >= 0);
    return trial.timers_released == trial.timers_armed;
}

static void see_work_through(void)
{
    REQUIRE_OK(lnw_flush(trial.sched, LNW_NEVER));
    REQUIRE(trial.jobs_done == ledger_totals().accepted);
    WAIT_UNTIL(timers_have_ended());
}

static void shut_down(void)
{
    REQUIRE_OK(trial.stop_mode == LNW_DRAIN ? lnw_shutdown(trial.sched, LNW_NEVER)
                                            : lnw_stop(trial.sched, LNW_DISCARD));
    REQUIRE_OK(lnw_destroy(trial.sched));
    struct ledger_totals totals = ledger_totals();
    REQUIRE(totals.releases == totals.accepted && totals.faults == 0);
    REQUIRE(trial.stop_mode == LNW_DISCARD || trial.jobs_done == totals.accepted);
    REQUIRE(trial.timers_released == trial.timers_armed && trial.closes_ended == trial.closes);
}

/* Runs a life on threads of its own, whose caches go when they do. */
static void run_trial(struct trial settings, void *(*life)(void *))
{
    trial = settings;
    ledger_clear();
    alarm(SECONDS_IF_HUNG);
    pthread_t completer = spawn(keep_completing, NULL);
    pthread_join(spawn(life, NULL), NULL);
    trial.over = true;
    pthread_join(completer, NULL);
    alarm(0);
    faults_lift();
    WAIT_UNTIL(process_census("lnw-").threads == 0);
}

/* The Nth request fails */

static void use_extras(void)
{
    lnw_group *group = NULL;
    REQUIRE_ANSWER(lnw_group_create(trial.sched, &group), ok_or_no_memory);
    if (group) {
        REQUIRE_OK(lnw_group_cancel(group));
        REQUIRE_OK(lnw_group_limit(group, (lnw_limit){.running = 1}));
    }
    submit((lnw_job){.key = 1, .task = &unique, .group = group});
    for (int member = 0; member < 40; member++)
        submit((lnw_job){.key = 2, .task = &plain, .group = group});
    lnw_group_destroy(group);
    REQUIRE_ANSWER(lnw_cancel_jobs(trial.sched, BLOCKED_KEY + 1), ok_or_no_memory);
    REQUIRE_ANSWER(lnw_pause(trial.sched, 3), ok_or_no_memory);
    REQUIRE_OK(lnw_resume(trial.sched, 3));
    REQUIRE_OK(lnw_retry_now(trial.sched, 3));
}

static void add_workers(void)
{
    lnw_config config;
    lnw_status answer = REQUIRE_ANSWER(lnw_set_workers(trial.sched, 4), ok_or_no_memory);
    REQUIRE_OK(lnw_config_get(trial.sched, &config));
    REQUIRE(config.workers == (answer == LNW_OK ? 4 : trial.config->workers));
}

/* Only a fault that lasts excuses a stripe for standing still behind a blocked callback. */
static void force_take_over(void)
{
    if (submit((lnw_job){.key = BLOCKED_KEY, .task = &blocker}) != LNW_OK)
        return;
    gate_await(&trial.gate, 1);
    size_t expected = trial.jobs_done;
    for (lnw_key key = 0; key < 16; key++)
        expected += submit((lnw_job){.key = key, .task = &flaky}) == LNW_OK;
    WAIT_UNTIL(trial.jobs_done == expected || (trial.fault.lasting && faults_struck()));
    sleep_for(LNW_MS(3)); /* time for more attempts to fail */
    gate_open(&trial.gate);
}

static void *live_with_fault(void *unused)
{
    enum { FEW_KEYS = 24 };
    fault_inject(trial.fault);
    if (REQUIRE_ANSWER(lnw_create(trial.config, &trial.sched), ok_or_no_memory) != LNW_OK) {
        REQUIRE(!trial.sched && faults_struck());
        return unused;
    }
    offer_work(FEW_KEYS);
    use_extras();
    settle_timers(FEW_KEYS);
    see_work_through();
    if (has_threads() && !trial.config->pinned) {
        force_take_over();
        add_workers();
    }
    if (!trial.fault.lasting && faults_struck())
        REQUIRE_OK(submit((lnw_job){.task = &plain}));
    offer_work(FEW_KEYS);
    shut_down();
    return unused;
}

/* Moves the fault on, one request at a time, until a whole life passes without meeting it. */
static void fail_each_request(const lnw_config *config, struct fault fault)
{
    run_trial((struct trial){config, .fault.spared = INT32_MAX}, live_with_fault);
    size_t process_wide = bytes_outstanding();
    do {
        lnw_stop_mode stop_mode = fault.spared % 2 ? LNW_DRAIN : LNW_DISCARD;
        run_trial((struct trial){config, fault, .stop_mode = stop_mode}, live_with_fault);
        assert_int_equal(bytes_outstanding(), process_wide);
        fault.spared++;
    } while (faults_struck());
    assert_true(fault.spared > 1);
}

static void fail_in_each_mode(struct fault fault)
{
    for (size_t i = 0; configs[i]; i++)
        if (fault.resource == MEMORY || configs[i]->mode == LNW_THREADED)
            fail_each_request(configs[i], fault);
}

static void any_one_allocation_may_fail(void **state)
{
    (void)state;
    fail_in_each_mode((struct fault){MEMORY, .lasting = false});
}

static void allocations_may_fail_from_any_point_on(void **state)
{
    (void)state;
    fail_in_each_mode((struct fault){MEMORY, .lasting = true});
}

static void any_one_thread_may_fail_to_start(void **state)
{
    (void)state;
    fail_in_each_mode((struct fault){THREADS, .lasting = false});
}

static void threads_may_fail_to_start_from_any_point_on(void **state)
{
    (void)state;
    fail_in_each_mode((struct fault){THREADS, .lasting = true});
}

/* The only worker goes idle while a second is being started, which then fails. */
static void *live_with_a_failing_hire(void *unused)
{
    REQUIRE_OK(lnw_create(trial.config, &trial.sched));
    REQUIRE_OK(submit((lnw_job){.key = BLOCKED_KEY, .task = &blocker}));
    gate_await(&trial.gate, 1);
    fault_inject(trial.fault);
    REQUIRE_OK(submit((lnw_job){.task = &plain}));
    WAIT_UNTIL(faults_struck());
    gate_open(&trial.gate);
    see_work_through();
    sleep_for(LNW_MS(3)); /* time for the hire to fail */
    REQUIRE_OK(submit((lnw_job){.task = &plain}));
    WAIT_UNTIL(trial.jobs_done == 3);
    shut_down();
    return unused;
}

static void a_thread_that_fails_to_start_replaces_no_worker(void **state)
{
    (void)state;
    lnw_config config = {.workers = 1, .keep_alive = 1};
    for (int i = 0; i < 10; i++)
        run_trial((struct trial){&config, .fault = {THREADS, .lasting = true}},
                  live_with_a_failing_hire);
}

/* Memory is used up, to the last pooled node */

/* Holds every stripe still, so that what is accepted stays queued. */
static void hold_workers(void)
{
    if (!has_threads())
        return;
    unsigned held = 0;
    for (lnw_key key = BLOCKED_KEY; held < trial.config->workers; key++)
        if (lnw_stripe_of(trial.sched, key) == (int)held) {
            REQUIRE_OK(submit((lnw_job){.key = key, .task = &blocker}));
            gate_await(&trial.gate, ++held);
        }
}

/* Each step takes all there is of one thing: lanes, queues, closes, timers, then the wheel's mail.
 */
static void use_up_pools(void)
{
    for (lnw_key key = LEDGER_KEYS;
         REQUIRE_ANSWER(lnw_pause(trial.sched, key), ok_or_no_memory) == LNW_OK; key++)
        continue;
    for (lnw_key key = 0; key < KEYS; key++)
        while (submit((lnw_job){.key = key, .task = &plain}) == LNW_OK)
            continue;
    for (lnw_key key = 0; close_key(key % KEYS) == LNW_OK; key++)
        continue;
    for (lnw_key key = 0; arm(key, &alarm_task, LNW_US(key % 5000), NULL) == LNW_OK; key++)
        continue;
    for (lnw_ns delay = LNW_SEC(3000); delay > LNW_SEC(2980); delay -= LNW_SEC(1))
        for (lnw_key key = 0; key < KEYS; key++)
            REQUIRE_OK(lnw_reset(trial.sched, trial.timers[key], delay));
}

static void live_through_famine(void (*begin)(void), void (*end)(void))
{
    lnw_config config = *trial.config;
    config.max_workers = config.workers;
    config.max_jobs = config.max_timers = config.max_per_key = INT32_MAX;
    REQUIRE_OK(lnw_create(&config, &trial.sched));
    hold_workers();
    offer_work(KEYS);
    REQUIRE(trial.timers_armed == KEYS);

    begin();
    use_up_pools();
    settle_timers(KEYS);
    gate_open(&trial.gate);
    see_work_through();
    REQUIRE(trial.timers_done == trial.timers_armed - KEYS / 2);
    end();

    REQUIRE_OK(lnw_pause(trial.sched, UINT64_MAX));
    offer_work(KEYS);
    REQUIRE(trial.timers[KEYS - 1].node);
    begin();
    shut_down();
    end();
}

static void refuse_allocations(void)
{
    fault_inject((struct fault){MEMORY, .lasting = true});
}

static void *live_without_allocations(void *unused)
{
    live_through_famine(refuse_allocations, faults_lift);
    return unused;
}

static void accepted_work_needs_no_more_memory(void **state)
{
    (void)state;
    for (size_t i = 0; configs[i]; i++)
        for (lnw_stop_mode mode = LNW_DRAIN; mode <= LNW_DISCARD; mode++)
            run_trial((struct trial){configs[i], .stop_mode = mode}, live_without_allocations);
}

static struct rlimit usual_address_space;

/* Below what is mapped already, so the allocator can only use up what it holds. */
static void limit_address_space(void)
{
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, usual_address_space.rlim_max}) == 0);
}

static void restore_address_space(void)
{
    REQUIRE(setrlimit(RLIMIT_AS, &usual_address_space) == 0);
}

static void *live_without_address_space(void *unused)
{
    live_through_famine(limit_address_space, restore_address_space);
    return unused;
}

static void accepted_work_survives_an_address_space_limit(void **state)
{
    (void)state;
    if (SANITIZED) /* a sanitizer dies when it cannot map memory for itself */
        skip();
    assert_int_equal(getrlimit(RLIMIT_AS, &usual_address_space), 0);
    for (size_t i = 0; configs[i]; i++)
        run_trial((struct trial){.config = configs[i]}, live_without_address_space);
}

static void describe_trial(void)
{
    fprintf(stderr, "mode %d, pinned %d, stop mode %d, resource %d, %ld spared, lasting %d\n",
            trial.config->mode, trial.config->pinned, trial.stop_mode, trial.fault.resource,
            trial.fault.spared, trial.fault.lasting);
}

int main(void)
{
    require_explain = describe_trial;
    mallopt(M_ARENA_MAX, 1); /* each further arena of glibc maps 64 MiB ahead of any limit */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_one_allocation_may_fail),
        cmocka_unit_test(allocations_may_fail_from_any_point_on),
        cmocka_unit_test(any_one_thread_may_fail_to_start),
        cmocka_unit_test(threads_may_fail_to_start_from_any_point_on),
        cmocka_unit_test(a_thread_that_fails_to_start_replaces_no_worker),
        cmocka_unit_test(accepted_work_needs_no_more_memory),
        cmocka_unit_test(accepted_work_survives_an_address_space_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
