/* How many workers of one role may run. It turns observations into decisions and knows no clock,
 * lock or thread, so that a simulator can drive it.
 *
 * - A worker that sleeps leaves a CPU idle, so others are added while work waits.
 * - That growth goes on only while it gets more done, which climber.h judges.
 * - Beside sleepers, keys that compute get slots of their own, and do not stop that growth.
 * - When every worker is in a long callback, there are spare slots for keys that were idle.
 * - Workers that compute, or wait for a CPU, are helped up to twice `workers`. */
#ifndef EXEC_POLICY_H
#define EXEC_POLICY_H

#include "exec/climber.h"
#include "os/thread.h"

struct policy_settings {
    int workers, most, cpus;
    double cpu_low, cpu_high;
};

/* What a worker says about its own latest callbacks. */
enum habit { HABIT_COMPUTES, HABIT_UNKNOWN, HABIT_SLEEPS };

/* One report moves it one step, so that a page fault, or a moment on a lock, makes no sleeper. */
static inline enum habit habit_after(enum habit habit, bool has_slept)
{
    return has_slept ? habit + (habit < HABIT_SLEEPS) : habit - (habit > HABIT_COMPUTES);
}

/* One look at an active worker. */
struct worker_sample {
    uint64_t step;         /* grows by 1 as a callback begins, and again as it ends */
    uint64_t sleeps_ended; /* callbacks so far that slept */
    enum habit habit;
    bool has_compute_slot;
    lnw_ns cpu;              /* its CPU clock, if policy_wants_cpu() */
    enum thread_state state; /* from the kernel, if policy_wants_state(); else unknown */
};

/* What the policy remembers about a worker. All zero is a worker that it has not seen. */
struct worker_history {
    uint64_t step, sleeps_ended;
    lnw_ns step_since;   /* when that step was first seen */
    lnw_ns cpu, cpu_at;  /* the latest reading, and its time; 0 if there is none */
    lnw_ns silent_since; /* its CPU clock has stood still since then */
    lnw_ns computed;     /* in this callback, as far as it has been seen */
    bool asleep, blocked, had_compute_slot;
};

/* The workers as of one look. */
struct census {
    int holders;      /* all but the blocked */
    int stalled;      /* holders in the same callback as at the look before */
    int asleep;       /* stalled, and known to sleep */
    int silent;       /* stalled and not running, and the kernel has not said why */
    int long_running; /* stalled, and seen to compute in this callback */
    int hogs;         /* stalled, and computing for a very long time */
    int blocked;      /* asleep for so long that they have lost their slots */
    int hung;         /* blocked for far longer than other callbacks take */
    double busy;      /* CPUs that they use, or wait for */
    double sleeping;  /* holders' worth of sleep */
    uint64_t sleeps_ended;
    double used; /* CPUs, by the clocks of all workers */

    /* The workers in compute slots. Those that are awake are in no count above but `used`. */
    struct {
        int awake, hogs, asleep;
        double sleeping; /* the awake ones' worth of sleep */
    } computing;
};

/* All zero is a policy that has seen nothing. */
struct policy {
    lnw_ns looked_at, slept_at;
    struct census census;
    struct climber climber;
    double usual_load; /* over the last few looks */
    double usual_compute_sleep;

    /* As of the last decision. */
    int slots, spare, hogs, awake, silent;
    lnw_ns cpu_wait; /* how long a worker may have to wait for a CPU */
    int overshoot;   /* those of the awake workers that did not come in by spare slots */
};

/* What is ready for the role, as of a look. */
struct demand {
    bool has_work;
    bool has_computing_backlog;
    bool is_urgent;
    bool has_no_idle_worker; /* so nobody can be woken for it */
};

struct decision {
    int slots, spare, compute_slots;
    bool wants_workers; /* the free slots should be filled now */
    bool is_takeover;   /* because every worker is stalled */
    lnw_ns pause;       /* until the next look; LNW_NEVER if none is needed until work waits */
};

/* A look is policy_observe() for each active worker, then policy_decide(). */

bool policy_wants_cpu(const struct worker_history *history, const struct worker_sample *sample,
                      struct demand demand, lnw_ns now);
bool policy_wants_state(const struct worker_history *history, const struct worker_sample *sample,
                        lnw_ns now);

/* Afterwards `history->blocked` says whether the worker should lose its slot. */
void policy_observe(struct policy *policy, struct worker_history *history,
                    const struct worker_sample *sample, lnw_ns now);

/* As opposed to one that only seems long, because the worker was preempted. */
bool policy_is_in_long_callback(const struct worker_history *history);

/* For a worker that is idle, with the policy of the role that it was last seen in. */
void policy_observe_idle(struct policy *policy, struct worker_history *history,
                         uint64_t sleeps_ended);

struct decision policy_decide(struct policy *policy, const struct policy_settings *settings,
                              struct demand demand, lnw_ns now);

#endif
