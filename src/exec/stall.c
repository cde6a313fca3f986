/* The stall reporter: a thread of its own, so that a slow hook holds up neither timers nor
 * take-overs, and so that it reports when every worker is stuck. */
#include <stdio.h>

#include "exec/crew.h"
#include "os/clock.h"

enum { NAME_SIZE = 256 };

/* Copies out what the worker is doing, if it still is. */
static bool describe(struct worker *worker, lnw_stall *stall, char name[NAME_SIZE])
{
    struct stripe *stripe = atomic_load_explicit(&worker->stripe, memory_order_relaxed);
    if (!stripe)
        return false;
    lock_acquire(&stripe->lock);
    const struct run *run = &worker->run;
    bool is_same = atomic_load_explicit(&run->step, memory_order_relaxed) == worker->reported.step;
    if (is_same) {
        /* A copy, since the work may end, and its task be freed, during the hook. */
        (void)snprintf(name, NAME_SIZE, "%s", run->work.task->name ? run->work.task->name : "");
        stall->task = name;
        stall->key = run->unordered ? 0 : run->work.key;
    }
    lock_release(&stripe->lock);
    return is_same;
}

static void report_stalls(struct crew *crew)
{
    const lnw_hooks *hooks = &crew->exec->hooks;
    char name[NAME_SIZE];
    for (struct worker *worker = crew_workers(crew); worker; worker = worker->older) {
        lnw_stall stall = {.duration = worker_sight(worker, &worker->reported, clock_now())};
        if (stall.duration < crew->config->stall_after || !describe(worker, &stall, name))
            continue;
        worker->reported.since = LNW_NEVER; /* this callback has had its report */
        hooks->stall(&stall, hooks->user);
    }
}

void *stall_main(void *self)
{
    struct crew *crew = self;
    lnw_ns pause = MIN_OF(MAX_OF(crew->config->stall_after / 8, LNW_US(100)), LNW_MS(100));
    struct run frame;
    run_enter(&frame, crew->exec->sched, &crew->exec->hooks);
    while (crew_watch_sleep(crew, LNW_NEVER) && crew_watch_sleep(crew, pause))
        report_stalls(crew);
    run_leave(&frame);
    return NULL;
}
