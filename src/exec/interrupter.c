/* Starting, running and halting the interrupter. */
#include "exec/interrupter.h"

#include "os/thread.h"

void interrupter_init(struct interrupter *interrupter, struct shared *shared,
                      const lnw_config *config)
{
    dispatcher_init(&interrupter->dispatcher, shared, 0, config->seed);
    interrupter->config = config;
    mutex_init(&interrupter->starting, RANK_SPAWN);
}

static void serve_until_halted(struct interrupter *interrupter)
{
    struct shared *shared = interrupter->dispatcher.shared;
    for (;;) {
        uint32_t seen = event_read(&shared->interrupts);
        if (atomic_load_explicit(&interrupter->is_halting, memory_order_relaxed))
            return;
        for (unsigned i = 0; i < shared->stripe_count; i++)
            if (stripe_has_interruptible(&shared->stripes[i]))
                dispatch_interrupts(&interrupter->dispatcher, &shared->stripes[i]);
        event_wait(&shared->interrupts, seen, LNW_NEVER);
    }
}

static void *interrupter_main(void *self)
{
    struct interrupter *interrupter = self;
    struct dispatcher *dispatcher = &interrupter->dispatcher;
    jmp_buf after_fork;
    if (setjmp(after_fork))
        return NULL;
    run_enter(&dispatcher->run, dispatcher->shared->sched, &dispatcher->shared->hooks, &after_fork);
    serve_until_halted(interrupter);
    run_leave(&dispatcher->run);
    return NULL;
}

lnw_status interrupter_start(struct interrupter *interrupter)
{
    if (LIKELY(atomic_load_explicit(&interrupter->is_started, memory_order_relaxed)))
        return LNW_OK;
    const lnw_config *config = interrupter->config;
    struct thread_options options = {config->name, "intr", config->stack_size, NULL};
    lnw_status status = LNW_OK;
    mutex_lock(&interrupter->starting);
    if (!atomic_load_explicit(&interrupter->is_started, memory_order_relaxed))
        status = thread_start(&interrupter->thread, &options, interrupter_main, interrupter);
    atomic_store_explicit(&interrupter->is_started, status == LNW_OK, memory_order_relaxed);
    mutex_unlock(&interrupter->starting);
    return status;
}

void interrupter_halt(struct interrupter *interrupter)
{
    mutex_lock(&interrupter->starting);
    bool is_started = atomic_load_explicit(&interrupter->is_started, memory_order_relaxed);
    mutex_unlock(&interrupter->starting);
    if (!is_started)
        return;
    atomic_store_explicit(&interrupter->is_halting, true, memory_order_relaxed);
    event_signal(&interrupter->dispatcher.shared->interrupts);
    thread_join(interrupter->thread);
}
