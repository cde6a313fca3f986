/* Classifying workers, and setting the slots. */
#include "exec/policy.h"

#define ALERT_PAUSE LNW_US(250)
#define CALM_PAUSE LNW_MS(1)
#define FULL_PAUSE LNW_MS(4) /* at the cap, where there is little to decide */

/* Asleep for this long, a worker loses its slot, so that a crowd cannot come back all at once. */
#define BLOCKED_AFTER LNW_MS(8)
/* Without the kernel's word, a worker that has not run for this long is taken to sleep. */
#define SILENT_AFTER LNW_MS(10)
/* Or for this long for each worker that shares its CPU. */
#define KERNEL_SLICE LNW_MS(4)
#define HOG_AFTER LNW_MS(100)
#define SLEEP_FORGOTTEN_AFTER LNW_MS(100)
#define LONG_COMPUTATION LNW_US(200)
#define BLOCKED_RECHECK LNW_MS(50)
/* Less than this since the last look is a brief wake inside a sleep, such as a retry of a lock. */
#define LEAST_RUNNING_SHARE 0.1
#define FULL_LOAD 0.98

/* Observing a worker. */

static bool is_stalled(const struct worker_history *history, const struct worker_sample *sample)
{
    return sample->step % 2 && sample->step == history->step;
}

static double cpu_share(const struct worker_history *history, const struct worker_sample *sample,
                        lnw_ns now)
{
    if (!history->cpu_at || sample->cpu <= history->cpu || now <= history->cpu_at)
        return 0;
    return MIN_OF((double)(sample->cpu - history->cpu) / (double)(now - history->cpu_at), 1);
}

bool policy_wants_cpu(const struct worker_history *history, const struct worker_sample *sample,
                      struct demand demand, lnw_ns now)
{
    if (!is_stalled(history, sample))
        return demand.has_work || demand.has_computing_backlog;
    if (history->blocked)
        return now - history->cpu_at >= BLOCKED_RECHECK;
    /* A sleeper will most likely be back before it could count as blocked. */
    return sample->habit != HABIT_SLEEPS || sample->has_compute_slot ||
           now - history->step_since >= BLOCKED_AFTER / 2;
}

bool policy_wants_state(const struct worker_history *history, const struct worker_sample *sample,
                        lnw_ns now)
{
    return sample->cpu && is_stalled(history, sample) && !history->asleep &&
           cpu_share(history, sample, now) < LEAST_RUNNING_SHARE;
}

static void update_history(struct worker_history *history, const struct worker_sample *sample,
                           double share, lnw_ns patience, lnw_ns now)
{
    bool stalled = is_stalled(history, sample);
    if (!stalled || (sample->cpu && sample->cpu != history->cpu))
        history->silent_since = now;
    if (!stalled)
        history->step_since = now;
    bool was_read_in_step = stalled && history->cpu_at >= history->step_since && sample->cpu;
    history->computed =
        !stalled ? 0 : history->computed + (was_read_in_step ? sample->cpu - history->cpu : 0);
    lnw_ns silence = now - history->silent_since;
    bool seems_asleep = sample->state == THREAD_ASLEEP ||
                        (sample->state == THREAD_UNKNOWN && sample->cpu && silence >= patience);
    bool runs = !stalled || share >= LEAST_RUNNING_SHARE;
    history->asleep = !runs && (history->asleep || seems_asleep);
    history->blocked = history->asleep && (history->blocked || silence >= BLOCKED_AFTER);
    history->step = sample->step;
    history->had_compute_slot = sample->has_compute_slot;
    history->sleeps_ended = sample->sleeps_ended;
    if (sample->cpu) {
        history->cpu = sample->cpu;
        history->cpu_at = now;
    }
}

bool policy_is_in_long_callback(const struct worker_history *history)
{
    return history->asleep || history->computed >= LONG_COMPUTATION;
}

void policy_observe(struct policy *policy, struct worker_history *history,
                    const struct worker_sample *sample, lnw_ns now)
{
    struct census *census = &policy->census;
    bool stalled = is_stalled(history, sample);
    double share = cpu_share(history, sample, now);
    bool was_read = sample->cpu && history->cpu_at;
    uint64_t sleeps_ended = sample->sleeps_ended - history->sleeps_ended;
    /* Sleeps in a compute slot say nothing about the threads that the climber has added. */
    census->sleeps_ended +=
        sample->has_compute_slot || history->had_compute_slot ? 0 : sleeps_ended;
    update_history(history, sample, share, MAX_OF(policy->cpu_wait, SILENT_AFTER), now);
    bool is_hog = !history->asleep && history->computed >= HOG_AFTER;
    bool sleeps = history->asleep || (sample->habit == HABIT_SLEEPS && share < 0.9 &&
                                      sample->state != THREAD_RUNNABLE);
    census->used += share;
    census->computing.asleep += sample->has_compute_slot && history->asleep && !history->blocked;
    if (sample->has_compute_slot && !history->asleep) {
        census->computing.awake++;
        census->computing.hogs += is_hog;
        census->computing.sleeping += sleeps || sleeps_ended > 0 ? 1 - share : 0;
        return;
    }
    if (history->blocked) {
        census->blocked++;
        census->hung +=
            now - history->silent_since >= climber_longest_usual_sleep(&policy->climber);
        return;
    }
    bool is_silent = !sleeps && stalled && was_read && share < LEAST_RUNNING_SHARE &&
                     sample->state == THREAD_UNKNOWN;
    bool wants_cpu = sample->state == THREAD_RUNNABLE || sample->habit == HABIT_COMPUTES;
    census->holders++;
    census->stalled += stalled;
    census->asleep += history->asleep;
    census->silent += is_silent;
    census->sleeping += sleeps ? 1 - share : 0;
    census->busy += !sleeps && !is_silent && wants_cpu ? 1 : share;
    census->long_running += !history->asleep && history->computed >= LONG_COMPUTATION;
    census->hogs += is_hog;
}

void policy_observe_idle(struct policy *policy, struct worker_history *history,
                         uint64_t sleeps_ended)
{
    if (!history->had_compute_slot)
        policy->census.sleeps_ended += sleeps_ended - history->sleeps_ended;
    *history = (struct worker_history){.sleeps_ended = sleeps_ended};
}

/* Deciding. */

/* So many threads beyond `workers` need not prove their worth. */
enum { FREE_THREADS = 4 };
enum { OVERSHOOT_HELPERS = 2 };

static int usable_cpus(const struct policy_settings *settings)
{
    return MIN_OF(settings->workers, settings->cpus);
}

static double cpu_load(const struct census *census, const struct policy_settings *settings)
{
    return census->busy / usable_cpus(settings);
}

static int all_holders(const struct census *census)
{
    return census->holders + census->computing.awake;
}

static int all_hogs(const struct census *census)
{
    return census->hogs + census->computing.hogs;
}

/* Among sleepers, a few that are runnable at one moment do not show it. */
static bool are_cpus_full(const struct policy *policy, const struct policy_settings *settings)
{
    const struct census *census = &policy->census;
    bool is_crowded = census->busy >= 2 * settings->workers + FREE_THREADS;
    bool has_sleepers = census->sleeping + census->blocked >= 1;
    return census->long_running >= settings->workers ||
           (cpu_load(census, settings) >= settings->cpu_high &&
            (policy->usual_load >= settings->cpu_high || is_crowded || !has_sleepers));
}

/* The slots that the workers' sleep calls for. */
static int slots_for_sleep(struct policy *policy, const struct policy_settings *settings,
                           struct demand demand, lnw_ns now)
{
    const struct census *census = &policy->census;
    int sleeping = (int)(census->sleeping + 0.5);
    int replaced = settings->workers + census->asleep;
    double load = cpu_load(census, settings);
    if (are_cpus_full(policy, settings)) {
        int kept = MIN_OF(policy->slots, settings->workers + sleeping);
        bool is_oversubscribed = load > 1.02 || load > 2 * settings->cpu_high;
        return MAX_OF(replaced, is_oversubscribed ? kept - kept / 8 : kept);
    }
    /* A worker that has not shown what it does keeps its slot, and sleepers keep some headroom. */
    int kept = MIN_OF(policy->slots, census->holders + sleeping);
    if (!demand.has_work || sleeping + census->blocked == 0)
        return MAX_OF(replaced, kept);
    int more = policy->usual_load < settings->cpu_low ? sleeping : sleeping / 8;
    int wanted = MAX_OF(settings->workers + sleeping + more, kept);
    int blocked = census->blocked - census->hung;
    struct climber_look look = {.threads = sleeping + blocked,
                                .hung = census->hung,
                                .fewest = settings->workers + FREE_THREADS,
                                .ends = census->sleeps_ended,
                                .load = policy->usual_load,
                                .elapsed = now - policy->looked_at};
    int ceiling =
        climber_observe(&policy->climber, look, now) - blocked + (int)(census->busy + 0.5);
    return MAX_OF(MIN_OF(wanted, ceiling), 0);
}

static lnw_ns pause_after(const struct census *census, const struct policy_settings *settings,
                          struct demand demand, bool grows)
{
    if (!demand.has_work && all_holders(census) == all_hogs(census))
        return LNW_NEVER;
    if (all_holders(census) + census->blocked >= settings->most)
        return FULL_PAUSE;
    /* A look costs by the worker. */
    return (grows ? ALERT_PAUSE : CALM_PAUSE) + all_holders(census) * LNW_US(8);
}

/* 0 unless callbacks sleep. */
static int compute_slots(struct policy *policy, const struct policy_settings *settings, lnw_ns now)
{
    const struct census *census = &policy->census;
    /* A worker's report alone may be a page fault, and silence alone a wait for a CPU. */
    bool has_slept = census->sleeps_ended > 0 && census->silent + policy->silent > 0;
    if (has_slept || census->sleeping + census->blocked >= 0.5)
        policy->slept_at = now;
    if (!policy->slept_at || now - policy->slept_at >= SLEEP_FORGOTTEN_AFTER)
        return 0;
    /* A worker that waits for a CPU can pass for one that sleeps. The factor allows for the sleep
     * of the replacements, which is under half of their time. */
    bool has_idle_cpu = census->used < FULL_LOAD * usable_cpus(settings);
    policy->usual_compute_sleep +=
        ((has_idle_cpu ? 2 * census->computing.sleeping : 0) - policy->usual_compute_sleep) / 8;
    int helpers = (int)(policy->usual_compute_sleep + 0.8) + census->computing.hogs;
    return settings->workers + census->computing.asleep + MIN_OF(helpers, settings->workers);
}

/* Makes room for one more worker, if none of those that are there will start a waiting key. */
static int spare_slots(struct policy *policy, const struct policy_settings *settings,
                       struct demand demand, int slots)
{
    const struct census *census = &policy->census;
    int awake =
        all_holders(census) - (int)(census->sleeping + policy->usual_compute_sleep / 2 + 0.5);
    /* Slots that were meant for sleepers can let in a crowd that computes. */
    int newcomers = MAX_OF(awake - policy->awake - (policy->spare > 0), 0);
    policy->overshoot = MIN_OF(policy->overshoot + newcomers, awake);
    policy->awake = awake;
    int most_awake = policy->overshoot > 2 * settings->workers
                         ? policy->overshoot + OVERSHOOT_HELPERS
                         : 2 * settings->workers;
    /* Workers beyond the slots leave as they finish. */
    bool none_will = census->stalled == census->holders || census->holders > slots;
    return none_will && awake < most_awake + demand.is_urgent
               ? MAX_OF(census->holders + 1 - slots, 0)
               : 0;
}

struct decision policy_decide(struct policy *policy, const struct policy_settings *settings,
                              struct demand demand, lnw_ns now)
{
    struct census *census = &policy->census;
    policy->usual_load += (MIN_OF(cpu_load(census, settings), 1) - policy->usual_load) / 8;
    struct decision decision = {.compute_slots = compute_slots(policy, settings, now)};
    /* A runnable thread would have taken an idle CPU. */
    if (MAX_OF(census->busy, census->used) < settings->cpu_high * usable_cpus(settings))
        census->sleeping += census->silent;
    else
        census->busy += census->silent / 2.0;
    int slots = slots_for_sleep(policy, settings, demand, now);
    policy->slots = MIN_OF(slots, settings->most);
    decision.slots = policy->slots + MIN_OF(census->hogs, settings->workers);
    decision.spare = policy->spare = spare_slots(policy, settings, demand, decision.slots);

    /* Quick callbacks keep the CPUs busy with the workers that they have, and wake their own. */
    bool has_idle_cpu = cpu_load(census, settings) < settings->cpu_high;
    decision.wants_workers =
        demand.has_work && (census->stalled > 0 || census->holders == 0 ||
                            demand.has_no_idle_worker || (has_idle_cpu && census->sleeping >= 0.5));
    bool may_grow = demand.has_work && has_idle_cpu && policy->climber.phase != CLIMB_HOLD &&
                    (census->stalled > 0 || census->sleeps_ended > 0 || census->busy < 0.5);
    decision.pause = pause_after(census, settings, demand, may_grow);
    decision.is_takeover =
        census->stalled == census->holders && census->holders + census->blocked > 0;
    policy->cpu_wait = KERNEL_SLICE * (policy->awake + census->silent / 2) / settings->cpus;
    policy->silent = census->silent;
    policy->hogs = all_hogs(census);
    policy->census = (struct census){0};
    policy->looked_at = now;
    return decision;
}
