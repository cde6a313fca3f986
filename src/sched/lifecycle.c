/* A scheduler's life: create, flush, stop, join and destroy. */
#include <alloca.h>
#include <string.h>

#include "exec/flush.h"
#include "os/memory.h"
#include "os/thread.h"
#include "sched/scheduler.h"

/* The scheduler, then its copies of the CPU list and the name. */
static size_t sched_bytes(const lnw_config *config)
{
    return sizeof(lnw_sched) + config->cpu_count * sizeof *config->cpus + strlen(config->name) + 1;
}

static void keep_config(lnw_sched *sched, const lnw_config *config)
{
    unsigned *cpus = (unsigned *)(sched + 1);
    char *name = (char *)(cpus + config->cpu_count);
    for (size_t i = 0; i < config->cpu_count; i++)
        cpus[i] = config->cpus[i];
    memcpy(name, config->name, strlen(config->name) + 1);
    sched->config = *config;
    sched->config.cpus = config->cpu_count ? cpus : NULL;
    sched->config.name = name;
    sched->tuned = sched->config;
    pthread_mutex_init(&sched->tuning, NULL);
}

static lnw_status assemble(lnw_sched *sched)
{
    const lnw_config *config = &sched->config;
    struct exec *exec = &sched->exec;
    struct pool_options pools = {.on_surplus = upkeep_note_surplus, .owner = sched};
    sched->fork_generation = fork_generation;
    sched->trim_at = LNW_NEVER;
    sched->retry_at = LNW_NEVER;
    alarm_init(&sched->alarm);
    exec->sched = sched;
    exec->alarm = &sched->alarm;
    exec->timers = &sched->timers;
    lnw_status status = config->mode == LNW_EMBEDDED ? alarm_open_fd(&sched->alarm) : LNW_OK;
    if (status == LNW_OK)
        status = exec_init(exec, config, pools);
    if (status == LNW_OK)
        status = timers_init(&sched->timers, config, pools, exec_timer_sink(exec), &sched->alarm);
    exec->pools[0] = exec->segments;
    exec->pools[1] = exec->small_nodes;
    exec->pools[2] = exec->large_nodes;
    memcpy(exec->pools + 3, sched->timers.pools, sizeof sched->timers.pools);
    return status;
}

static lnw_status start(lnw_sched *sched)
{
    lnw_status status = exec_start(&sched->exec, &sched->config);
    if (status != LNW_OK || sched->config.mode != LNW_THREADED)
        return status;
    struct thread_options options = {.prefix = sched->config.name, .role = "timer"};
    status = thread_start(&sched->timer_thread, &options, timer_thread_main, sched);
    sched->has_timer_thread = status == LNW_OK;
    return status;
}

/* Waits for the tails of calls, then ends the threads. The timer thread goes before the workers,
 * since it summons them. */
static void halt(lnw_sched *sched)
{
    in_flight_await(&sched->in_flight);
    timers_halt(&sched->timers);
    if (sched->has_timer_thread) {
        atomic_store_explicit(&sched->halting, true, memory_order_relaxed);
        alarm_ring(&sched->alarm);
        thread_join(sched->timer_thread);
    }
    exec_halt(&sched->exec);
}

static void dismantle(lnw_sched *sched)
{
    timers_destroy(&sched->timers);
    exec_destroy(&sched->exec);
    alarm_destroy(&sched->alarm);
    memory_free(sched, sched_bytes(&sched->config));
}

lnw_status lnw_create(const lnw_config *config, lnw_sched **out)
{
    if (!out)
        return LNW_EINVAL;
    *out = NULL;
    lnw_config complete = config ? *config : (lnw_config){.mode = LNW_THREADED};
    if (!config_complete(&complete))
        return LNW_EINVAL;
    lnw_sched *sched = memory_alloc(sched_bytes(&complete));
    if (!sched)
        return LNW_ENOMEM;
    keep_config(sched, &complete);
    lnw_status status = assemble(sched);
    if (status == LNW_OK) {
        status = start(sched);
        if (status != LNW_OK)
            halt(sched);
    }
    if (status == LNW_OK)
        *out = sched;
    else
        dismantle(sched);
    return status;
}

struct flush {
    struct exec *exec;
    struct flush_mark *marks;
};

static bool is_flushed(void *context)
{
    const struct flush *flush = context;
    return flush_is_over(flush->exec, flush->marks);
}

static bool flush_needs_time(void *context)
{
    const struct flush *flush = context;
    return flush_has_retries(flush->exec, flush->marks);
}

lnw_status lnw_flush(lnw_sched *sched, lnw_ns timeout)
{
    lnw_status status = sched_begin_wait(sched, timeout);
    if (status != LNW_OK)
        return status;
    /* On the stack, 48 KB at the very most, so that a flush works when memory has run out. */
    struct flush flush = {&sched->exec, alloca(sched->exec.stripe_count * sizeof *flush.marks)};
    flush_begin(flush.exec, flush.marks);
    status = sched_await(
        sched, &(struct goal){is_flushed, flush_needs_time, &flush, &sched->exec.progress},
        timeout);
    flush_end(flush.exec, flush.marks);
    sched_end_wait(sched);
    return status;
}

lnw_status lnw_stop(lnw_sched *sched, lnw_stop_mode mode)
{
    lnw_status status = (unsigned)mode <= LNW_DISCARD ? sched_check(sched) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    in_flight_enter(&sched->in_flight);
    /* Both doors close before the first hand-back, whose release may try either. */
    admission_close(&sched->exec.admission);
    timers_close(&sched->timers);
    timers_stop(&sched->timers);
    exec_stop(&sched->exec, mode);
    event_signal(&sched->exec.progress);
    alarm_ring(&sched->alarm);
    in_flight_leave(&sched->in_flight);
    return LNW_OK;
}

static bool is_finished(void *context)
{
    lnw_sched *sched = context;
    return admission_is_finished(&sched->exec.admission) && timers_are_finished(&sched->timers);
}

static bool join_needs_time(void *context)
{
    lnw_sched *sched = context;
    return timers_are_stopped(&sched->timers) && exec_has_retries(&sched->exec);
}

static lnw_status await_finish(lnw_sched *sched, lnw_ns timeout)
{
    return sched_await(
        sched, &(struct goal){is_finished, join_needs_time, sched, &sched->exec.progress}, timeout);
}

lnw_status lnw_join(lnw_sched *sched, lnw_ns timeout)
{
    lnw_status status = sched_begin_wait(sched, timeout);
    if (status != LNW_OK)
        return status;
    status = await_finish(sched, timeout);
    sched_end_wait(sched);
    return status;
}

lnw_status lnw_destroy(lnw_sched *sched)
{
    lnw_status status = sched_begin_wait(sched, LNW_NEVER);
    if (status != LNW_OK)
        return status;
    lnw_stop(sched, LNW_DRAIN);
    await_finish(sched, LNW_NEVER);
    sched_end_wait(sched);
    halt(sched);
    dismantle(sched);
    return LNW_OK;
}
