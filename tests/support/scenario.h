/* Scenarios: CMocka tests of one scheduler, each run in the modes that it names.
 *
 * A scenario calls START, hands the scheduler probes and checks their trace. Afterwards the
 * scheduler is discarded and destroyed, and every probe that was accepted must have been released
 * exactly once. */
#ifndef TESTS_SUPPORT_SCENARIO_H
#define TESTS_SUPPORT_SCENARIO_H

#include <lanewheel/lanewheel.h>

#include "errand.h"
#include "probe.h"
#include "testing.h"

enum {
    THREADED = 1,
    PINNED = 2,
    EMBEDDED = 4,
    VIRTUAL = 8,
    WITH_THREADS = THREADED | PINNED,
    WITHOUT_THREADS = EMBEDDED | VIRTUAL,
    REAL_TIME = WITH_THREADS | EMBEDDED,
    EVERY_MODE = WITH_THREADS | WITHOUT_THREADS
};

#define SCENARIO(name, modes)                                                                      \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        scenario_add(#name, name, modes);                                                          \
    }                                                                                              \
    static void name(void)

void scenario_add(const char *name, void (*body)(void), unsigned modes);
/* Runs them all, or those that match the pattern in LANEWHEEL_ONLY. For main() to return. */
int scenarios_run(void);

#define assert_ok(status) assert_int_equal(status, LNW_OK)
#define HOUR LNW_SEC(3600)

/* The scenario's scheduler. */
extern lnw_sched *sched;

/* Creates it in the scenario's mode, with two workers unless the settings say otherwise. */
#define START(...) scenario_start((lnw_config){.mode = LNW_THREADED, __VA_ARGS__})
void scenario_start(lnw_config config);
/* Destroys it with no stop before, as a program would. */
void scenario_destroy(void);

/* Changes one live setting. */
#define TUNE(field, value)                                                                         \
    do {                                                                                           \
        lnw_config tuned = settings();                                                             \
        tuned.field = (value);                                                                     \
        assert_ok(lnw_reconfigure(sched, &tuned));                                                 \
    } while (0)
lnw_config settings(void);
lnw_stats stats(void);

/* Lets the scheduler work and time pass until the condition holds. */
#define AWAIT(condition)                                                                           \
    for (lnw_ns await_start = monotonic_now(); !(condition);)                                      \
    scenario_step(await_start, #condition, __FILE__, __LINE__)
void scenario_step(lnw_ns start, const char *condition, const char *file, int line);

/* The trace since the last check is just this once the scheduler is quiet. A virtual clock stands
 * still meanwhile. */
#define EXPECT(events) scenario_expect(events, __FILE__, __LINE__)
void scenario_expect(const char *events, const char *file, int line);
/* The trace since the last check comes to begin with this as time passes. */
#define EVENTUALLY(events) scenario_eventually(events, __FILE__, __LINE__)
void scenario_eventually(const char *events, const char *file, int line);

#endif
