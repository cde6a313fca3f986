/* Finding the callbacks that have run for too long. */
#include "exec/stall.h"

#include <string.h>

#include "os/clock.h"

/* Copies out what the worker is doing, if it still is. */
static bool describe(struct worker *worker, lnw_stall *stall, char name[LABEL_SIZE])
{
    struct label *label = &worker->label;
    lock_acquire(&label->lock);
    bool is_same = label->step == worker->stall_step;
    memcpy(name, label->task, LABEL_SIZE);
    stall->task = name;
    stall->key = label->key;
    lock_release(&label->lock);
    return is_same;
}

static void look_at(struct worker *worker, const lnw_config *config)
{
    uint64_t step = counter_read(&worker->dispatcher.run.step);
    if (step != worker->stall_step) {
        worker->stall_step = step;
        worker->stall_since = clock_now();
    }
    char name[LABEL_SIZE];
    lnw_stall stall = {.duration = clock_now() - worker->stall_since};
    if (step % 2 == 0 || stall.duration < config->stall_after || !describe(worker, &stall, name))
        return;
    worker->stall_since = LNW_NEVER; /* this callback has had its report */
    config->hooks.stall(&stall, config->hooks.user);
}

/* Returns whether any worker is active. */
static bool look(struct workers *workers)
{
    bool any_is_active = false;
    for (unsigned i = 0; i < workers_count(workers); i++) {
        any_is_active |= worker_role(workers_at(workers, i)) != ROLE_NONE;
        look_at(workers_at(workers, i), workers->config);
    }
    return any_is_active;
}

static void *stall_main(void *self)
{
    struct workers *workers = self;
    lnw_ns pause = MIN_OF(MAX_OF(workers->config->stall_after / 8, LNW_US(100)), LNW_MS(100));
    struct run frame;
    run_enter(&frame, workers->shared->sched, &workers->shared->hooks, NULL);
    /* It asks to be woken, and sleeps for good only if a look after that finds nobody active. */
    for (bool has_asked = false;;) {
        uint32_t seen = event_read(&workers->for_stall_reporter);
        if (atomic_load_explicit(&workers->is_halting, memory_order_relaxed))
            break;
        bool is_idle = !look(workers);
        bool sleeps = is_idle && has_asked;
        if (sleeps)
            event_wait(&workers->for_stall_reporter, seen, LNW_NEVER);
        has_asked = is_idle && !sleeps;
        atomic_store_explicit(&workers->has_stall_sleeper, has_asked, memory_order_seq_cst);
        if (!is_idle)
            event_wait(&workers->for_stall_reporter, seen, clock_now() + pause);
    }
    run_leave(&frame);
    return NULL;
}

lnw_status stall_reporter_start(struct stall_reporter *reporter, struct workers *workers)
{
    struct thread_options options = {.prefix = workers->config->name, .role = "stall"};
    lnw_status status = thread_start(&reporter->thread, &options, stall_main, workers);
    reporter->has_thread = status == LNW_OK;
    return status;
}

void stall_reporter_halt(struct stall_reporter *reporter)
{
    if (reporter->has_thread)
        thread_join(reporter->thread);
}
