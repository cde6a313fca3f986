/* Runs scenarios, drives their scheduler in any mode, and checks what is left at the end. */
#include "scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ledger.h"
#include "process.h"

enum { MOST_TESTS = 256, POLL_BUDGET = 100 };

static const struct mode {
    const char *name;
    unsigned bit;
    lnw_mode mode;
} all_modes[] = {
    {"virtual", VIRTUAL, LNW_VIRTUAL},
    {"embedded", EMBEDDED, LNW_EMBEDDED},
    {"threaded", THREADED, LNW_THREADED},
    {"pinned", PINNED, LNW_THREADED},
};

static struct scenario {
    char name[128];
    void (*body)(void);
    const struct mode *mode;
} scenarios[MOST_TESTS];
static size_t scenario_count;
static const struct scenario *current;

lnw_sched *sched;

void scenario_add(const char *name, void (*body)(void), unsigned modes)
{
    for (const struct mode *mode = all_modes; mode < all_modes + COUNT_OF(all_modes); mode++) {
        if (!(modes & mode->bit))
            continue;
        assert_true(scenario_count < MOST_TESTS);
        struct scenario *scenario = &scenarios[scenario_count++];
        *scenario = (struct scenario){.body = body, .mode = mode};
        (void)snprintf(scenario->name, sizeof scenario->name, "%s (%s)", name, mode->name);
    }
}

void scenario_start(lnw_config config)
{
    config.mode = current->mode->mode;
    config.pinned = current->mode->bit == PINNED;
    if (config.workers == 0 && config.mode == LNW_THREADED)
        config.workers = 2;
    assert_ok(lnw_create(&config, &sched));
}

void scenario_destroy(void)
{
    lnw_status status = lnw_destroy(sched);
    sched = NULL;
    assert_ok(status);
}

lnw_config settings(void)
{
    lnw_config config;
    assert_ok(lnw_config_get(sched, &config));
    return config;
}

lnw_stats stats(void)
{
    lnw_stats now;
    assert_ok(lnw_stats_get(sched, &now));
    return now;
}

static bool has_threads(void)
{
    return current->mode->bit & WITH_THREADS;
}

/* With no other thread to wait for, a virtual wait is hopeless after so many steps. */
static bool has_run_out_of_steps(lnw_ns start)
{
    enum { MOST_STEPS = 100000 };
    static lnw_ns wait_start;
    static unsigned steps;
    steps = start == wait_start ? steps + 1 : 0;
    wait_start = start;
    return steps == MOST_STEPS && current->mode->bit == VIRTUAL && process_threads() == 1;
}

void scenario_step(lnw_ns start, const char *condition, const char *file, int line)
{
    if (monotonic_now() - start > HANG || has_run_out_of_steps(start)) {
        print_error("hung waiting for: %s\nthe trace: %s\n", condition, trace_read().text);
        _fail(file, line);
    }
    if (!has_threads() && lnw_poll(sched, POLL_BUDGET) > 0)
        return;
    if (current->mode->bit == VIRTUAL)
        assert_ok(lnw_jump(sched, settings().tick));
    else
        sleep_for(LNW_US(200));
}

static bool threads_are_asleep(void)
{
    struct census census = process_census(settings().name);
    return census.asleep == census.threads;
}

static struct trace trace_of(const char *events)
{
    struct trace trace;
    (void)snprintf(trace.text, sizeof trace.text, "%s%s", events, *events ? " " : "");
    return trace;
}

static bool trace_falls_short_of(const struct trace *wanted)
{
    struct trace seen = trace_read();
    size_t length = strlen(seen.text);
    return length < strlen(wanted->text) && strncmp(seen.text, wanted->text, length) == 0;
}

static void await_trace(const struct trace *wanted, const char *file, int line)
{
    for (lnw_ns start = monotonic_now(); trace_falls_short_of(wanted);)
        scenario_step(start, wanted->text, file, line);
}

void scenario_expect(const char *events, const char *file, int line)
{
    struct trace wanted = trace_of(events);
    if (current->mode->bit & REAL_TIME)
        await_trace(&wanted, file, line);
    if (sched && has_threads())
        WAIT_UNTIL(threads_are_asleep());
    while (sched && !has_threads() && lnw_poll(sched, POLL_BUDGET) > 0)
        continue;
    _assert_string_equal(trace_read().text, wanted.text, file, line);
    trace_consume(strlen(wanted.text));
}

void scenario_eventually(const char *events, const char *file, int line)
{
    struct trace wanted = trace_of(events);
    await_trace(&wanted, file, line);
    struct trace seen = trace_read();
    seen.text[strlen(wanted.text)] = '\0';
    _assert_string_equal(seen.text, wanted.text, file, line);
    trace_consume(strlen(wanted.text));
}

static void unblock_probes(void)
{
    for (int name = 'a'; name <= 'z'; name++) {
        gate_open(&probe(name)->gate);
        (void)lnw_complete(sched, probe_ticket(name), LNW_DONE);
    }
}

static bool unblock_and_join(void)
{
    unblock_probes();
    return lnw_join(sched, LNW_MS(10)) == LNW_OK;
}

static int check_and_clean_up(void **state)
{
    (void)state;
    if (sched) {
        assert_ok(lnw_stop(sched, LNW_DISCARD));
        WAIT_UNTIL(unblock_and_join());
        (void)errands_finish();
        assert_int_equal(stats().jobs + stats().timers, 0);
        scenario_destroy();
    }
    for (int name = 'a'; name <= 'z'; name++)
        assert_int_equal(probe(name)->releases, probe(name)->accepted);
    struct ledger_totals totals = ledger_totals();
    assert_int_equal(totals.faults, 0);
    assert_int_equal(totals.releases, totals.accepted);
    return 0;
}

static void run_scenario(void **state)
{
    current = *state;
    probes_clear();
    ledger_clear();
    current->body();
}

int scenarios_run(void)
{
    static struct CMUnitTest tests[MOST_TESTS];
    for (size_t i = 0; i < scenario_count; i++)
        tests[i] = (struct CMUnitTest){.name = scenarios[i].name,
                                       .test_func = run_scenario,
                                       .teardown_func = check_and_clean_up,
                                       .initial_state = &scenarios[i]};
    cmocka_set_test_filter(secure_getenv("LANEWHEEL_ONLY"));
    return _cmocka_run_group_tests("scenarios", tests, scenario_count, NULL, NULL);
}
