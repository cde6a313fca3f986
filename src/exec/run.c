/* Entering and leaving callback frames. */
#include "exec/run.h"

#include <string.h>

THREAD_LOCAL struct run *run_innermost;

void run_enter(struct run *run, lnw_sched *sched, const lnw_hooks *hooks, jmp_buf *after_fork)
{
    run->call = (lnw_call){.sched = sched, .internal = run};
    run->hooks = hooks;
    run->budget = INT64_MAX;
    run->fork_generation = fork_generation;
    run->after_fork = after_fork;
    run->kind = RUNS_NOTHING;
    run->ticket = (lnw_ticket){0, 0};
    run->has_room_key = false;
    run->outer = run_innermost;
    run_innermost = run;
}

void run_leave(struct run *run)
{
    run_innermost = run->outer;
}

void run_leave_in_child(struct run *run)
{
    run_leave(run);
    longjmp(*run->after_fork, 1);
}

void run_write_label(struct run *run, const lnw_task *task)
{
    struct label *label = run->label;
    const char *name = task && task->name ? task->name : "";
    size_t length = strnlen(name, LABEL_SIZE - 1);
    lock_acquire(&label->lock);
    label->step = counter_read(&run->step);
    label->key = run->call.key;
    memcpy(label->task, name, length);
    label->task[length] = '\0';
    lock_release(&label->lock);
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
