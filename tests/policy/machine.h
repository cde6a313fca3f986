/* A simulated machine that runs one scheduler, in steps of STEP.
 *
 * The decisions are the library's own: its policy sizes the pool, its worker pool counts the slots
 * and its fair queue orders the keys. Simulated are the CPUs, a kernel that shares them, the
 * threads with their clocks, and the callbacks. All keys are on one stripe. */
#ifndef TESTS_POLICY_MACHINE_H
#define TESTS_POLICY_MACHINE_H

#include "exec/fair_queue.h"
#include "exec/pace.h"
#include "exec/policy.h"
#include "exec/worker_pool.h"
#include "support/rng.h"

#define STEP LNW_US(100)

enum { MAX_WORKERS = 256, TIMER_RESERVE = 4 };

/* What the jobs of one load do. */
struct load {
    lnw_ns compute, sleep;
    int connections; /* if set, the sleep takes one of so many, in the order asked */
    bool is_unordered;

    int in_use;
    struct list waiters;
    uint64_t ends;
    lnw_ns longest; /* of the callbacks that ended, with any wait for a CPU */
};

struct key {
    struct flow flow;
    struct load *load;
    uint64_t jobs; /* not yet started */
    bool is_running;
    lnw_ns served;
};

enum activity { IDLE, BETWEEN_CALLBACKS, COMPUTING, AWAITING_CONNECTION, SLEEPING };

struct thread {
    bool is_live, has_lost_slot, is_on_cpu, has_slept;
    lnw_ns computing_streak;
    enum activity activity;
    enum role role;
    struct key *key; /* NULL in a timer */
    struct list waiting;
    lnw_ns began, left, wakes_at, idle_since, virtual_runtime;
    struct worker_sample sample;
    lnw_ns cpu;
    struct worker_history history;
};

struct machine {
    int cpus;
    bool has_proc;
    struct rng rng;
    lnw_ns now;

    struct worker_pool pool;
    struct fair_queue queue;
    struct policy policies[ROLES];
    lnw_ns look_at;

    int timers_due;
    int live, computing; /* threads; those of the last step that had a CPU */
    lnw_ns least_virtual_runtime;
    struct thread threads[MAX_WORKERS];
};

/* Free it with free(). */
struct machine *machine_create(int cpus, bool has_proc, struct rng rng);

void machine_submit(struct machine *machine, struct key *key, uint64_t jobs);
/* Forgets the key's jobs that have not started, and ends those that have. */
void machine_abort(struct machine *machine, struct key *key);
void machine_step(struct machine *machine);

/* The workers for jobs that are doing this. */
int machine_count(const struct machine *machine, enum activity activity);

#endif
