/* The steps that scenarios are written in. Those that return a status do not assert, so callbacks
 * and errands may take them. */
#ifndef TESTS_SUPPORT_STEPS_H
#define TESTS_SUPPORT_STEPS_H

#include "ledger.h"
#include "scenario.h"

/* The key of a scenario that needs only one. */
enum { KEY = 7 };

/* Tasks for probes: three attempts 10 ms and then 20 ms apart, and the two kinds of unique. */
extern const lnw_task thrice, keeping, replacing;

/* Hand a probe to lnw_submit(), lnw_try_submit(), lnw_submit_job() and lnw_after(). */
lnw_status offer(lnw_key key, int name);
lnw_status try_offer(lnw_key key, int name);
#define OFFER(name, ...) offer_job(name, (lnw_job){__VA_ARGS__})
lnw_status offer_job(int name, lnw_job job);
lnw_status offer_timer(lnw_key key, int name, lnw_ns delay);

/* For errands: offer a probe under KEY, flush, and join. */
lnw_status offer_on_errand(size_t name);
lnw_status flush_on_errand(size_t unused);
lnw_status join_on_errand(size_t unused);

/* A task that computes for `arg` nanoseconds and then asks to run again at once. */
extern const lnw_task restless;

/* Acts for probes: submit this probe again, and compute until probe x has run. */
lnw_next submit_itself(const lnw_call *call, struct probe *self);
lnw_next compute_until_x_has_run(const lnw_call *call, struct probe *self);

/* Hands the key's next job in the ledger to lnw_submit(). */
lnw_status offer_to_ledger(lnw_key key, const lnw_task *task);
/* Submits `jobs` of them to each of the first `keys` keys, and asserts that all are accepted. */
void fill_ledger(const lnw_task *task, size_t keys, size_t jobs);
/* Flushes, and asserts that the ledger's jobs ran that often. */
void expect_ledger_runs(uint64_t runs);

/* These assert that the scheduler accepts. The timer is also left in the probe. */
void submit(lnw_key key, const char *names);
lnw_timer after(lnw_key key, int name, lnw_ns delay);
lnw_timer at(lnw_key key, int name, lnw_ns when);
lnw_timer every(lnw_key key, int name, lnw_ns first_delay, lnw_ns period);

/* Submit the probe, and return once it blocks in its run, or is pending, or waits an hour. */
void block(lnw_key key, int name);
void pend(lnw_key key, int name);
void retry_later(lnw_key key, int name);
/* Arms a timer that is due, and returns once it blocks in its run. A period of 0 is a one-shot. */
lnw_timer block_timer(lnw_key key, int name, lnw_ns period);
/* Blocks a job of KEY, and returns once the timer has fired and waits behind it. */
lnw_timer fire_behind(int job, int timer);
void unblock(int name);
void complete(int name, lnw_next result);

void flush(void);
void advance(lnw_ns by);
/* Waits until the scheduler's threads have slept through 150 ms. Returns their census.sleeps. */
size_t await_idle(void);

/* The next key above this one on the same stripe, or on another. */
lnw_key neighbour_of(lnw_key key);
lnw_key stranger_to(lnw_key key);

/* Asserts that the probe ran exactly at these times, in milliseconds. */
#define EXPECT_RUNS_AT_MS(name, ...)                                                               \
    expect_runs_at_ms(name, (lnw_ns[]){__VA_ARGS__}, COUNT_OF(((lnw_ns[]){__VA_ARGS__})))
void expect_runs_at_ms(int name, const lnw_ns *times, size_t count);

#endif
