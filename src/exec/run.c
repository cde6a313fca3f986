/* Entering and leaving callback frames. */
#include "exec/run.h"

THREAD_LOCAL struct run *run_innermost;

void run_enter(struct run *run, lnw_sched *sched, const lnw_hooks *hooks)
{
    run->call = (lnw_call){.sched = sched, .internal = run};
    run->hooks = hooks;
    run->budget = INT64_MAX;
    run->outer = run_innermost;
    run_innermost = run;
}

void run_leave(struct run *run)
{
    run_innermost = run->outer;
}

void tally_report(struct timer_tally *tally, lnw_stats *stats)
{
    for (int bucket = 0; bucket < LNW_LATENESS_BUCKETS; bucket++)
        stats->lateness[bucket] +=
            atomic_load_explicit(&tally->lateness[bucket], memory_order_relaxed);
    uint64_t total = atomic_load_explicit(&tally->lateness_total, memory_order_relaxed);
    stats->lateness_total =
        (lnw_ns)MIN_OF((uint64_t)stats->lateness_total + MIN_OF(total, INT64_MAX), INT64_MAX);
    stats->missed_beats += atomic_load_explicit(&tally->missed, memory_order_relaxed);
    stats->retried += atomic_load_explicit(&tally->retried, memory_order_relaxed);
}
