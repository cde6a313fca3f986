/* A scheduler's life: create, flush, stop, join and destroy. */
#include <alloca.h>
#include <string.h>

#include "os/memory.h"
#include "os/thread.h"
#include "sched/drive.h"
#include "sched/settings.h"

/* The scheduler, then its copies of the CPU list and the name. */
static size_t sched_bytes(const lnw_config *config)
{
    return sizeof(lnw_sched) + config->cpu_count * sizeof *config->cpus + strlen(config->name) + 1;
}

static void keep_settings(lnw_sched *sched, const struct settings *settings)
{
    const lnw_config *config = &settings->config;
    unsigned *cpus = (unsigned *)(sched + 1);
    char *name = (char *)(cpus + config->cpu_count);
    for (size_t i = 0; i < config->cpu_count; i++)
        cpus[i] = config->cpus[i];
    memcpy(name, config->name, strlen(config->name) + 1);
    sched->config = *config;
    sched->config.cpus = config->cpu_count ? cpus : NULL;
    sched->config.name = name;
    sched->settings = *settings;
    sched->settings.config = sched->config;
    mutex_init(&sched->tuning, RANK_TUNING);
}

static lnw_status assemble(lnw_sched *sched)
{
    const lnw_config *config = &sched->config;
    struct pool_options pools = {.on_surplus = sched_note_surplus, .owner = sched};
    sched->fork_generation = fork_generation;
    sched->trim.at = LNW_NEVER;
    alarm_init(&sched->alarm);
    lnw_status status = exec_init(
        &sched->exec, (struct exec_parts){sched, config, &sched->timers, &sched->alarm, pools});
    if (status == LNW_OK)
        status = timers_init(&sched->timers, config, pools, exec_timer_sink(&sched->exec),
                             &sched->alarm);
    return status;
}

static lnw_status start(lnw_sched *sched)
{
    lnw_status status =
        exec_start(&sched->exec, &sched->config, settings_job_reserve(&sched->settings));
    if (status != LNW_OK || sched->config.mode != LNW_THREADED)
        return status;
    struct thread_options options = {.prefix = sched->config.name, .role = "timer"};
    status = thread_start(&sched->timer_thread, &options, timer_thread_main, sched);
    sched->has_timer_thread = status == LNW_OK;
    return status;
}

/* Waits for the tails of calls, then ends the threads. The timer thread goes before the workers,
 * since it wakes them. */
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
    struct settings settings = {.config = config ? *config : (lnw_config){.mode = LNW_THREADED}};
    if (!settings_complete(&settings))
        return LNW_EINVAL;
    lnw_sched *sched = memory_alloc(sched_bytes(&settings.config));
    if (!sched)
        return LNW_ENOMEM;
    keep_settings(sched, &settings);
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

struct flush_wait {
    struct exec *exec;
    struct flush flush;
    struct flush_mark *marks;
};

static bool is_flushed(void *wait)
{
    return flush_is_over(&((struct flush_wait *)wait)->flush);
}

static bool is_covered(const struct job *job, void *mark)
{
    return flush_covers(mark, job->position);
}

static bool flush_needs_time(void *context)
{
    struct flush_wait *wait = context;
    return exec_waits_for_time(wait->exec, is_covered, wait->marks);
}

lnw_status lnw_flush(lnw_sched *sched, lnw_ns timeout)
{
    lnw_status status = sched_begin_wait(sched, timeout);
    if (status != LNW_OK)
        return status;
    /* On the stack, 64 KB at the very most, so that a flush works when memory has run out. */
    struct flush_wait wait = {.exec = &sched->exec,
                              .marks =
                                  alloca(sched->exec.shared.stripe_count * sizeof *wait.marks)};
    exec_begin_flush(wait.exec, &wait.flush, wait.marks);
    status = sched_await(
        sched, &(struct goal){is_flushed, &wait, &wait.flush.over, flush_needs_time, NULL},
        timeout);
    if (status != LNW_EFORKED)
        exec_end_flush(wait.exec, wait.marks);
    sched_end_wait(sched);
    return status;
}

lnw_status lnw_stop(lnw_sched *sched, lnw_stop_mode mode)
{
    lnw_status status = (unsigned)mode <= LNW_DISCARD ? sched_check(sched) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    in_flight_enter(&sched->in_flight);
    exec_stop(&sched->exec, mode, LNW_NEVER);
    in_flight_leave(&sched->in_flight);
    return LNW_OK;
}

static bool is_finished(void *sched)
{
    return exec_is_finished(&((lnw_sched *)sched)->exec);
}

/* Any timer may be what ends a pending job. */
static bool join_needs_time(void *context)
{
    lnw_sched *sched = context;
    return timers_are_closed(&sched->timers) && !timers_are_stopped(&sched->timers);
}

static lnw_status await_finish(lnw_sched *sched, lnw_ns timeout)
{
    struct goal goal = {is_finished, sched, &sched->exec.shared.progress, join_needs_time, NULL};
    return sched_await(sched, &goal, timeout);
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

lnw_status lnw_shutdown(lnw_sched *sched, lnw_ns grace)
{
    lnw_status status = sched_begin_wait(sched, grace);
    if (status != LNW_OK)
        return status;
    exec_stop(&sched->exec, LNW_DRAIN, time_add(timers_now(&sched->timers), grace));
    status = await_finish(sched, grace);
    if (status == LNW_ETIMEDOUT)
        exec_stop(&sched->exec, LNW_DISCARD, LNW_NEVER);
    sched_end_wait(sched);
    return status;
}

lnw_status lnw_destroy(lnw_sched *sched)
{
    lnw_status status = sched_begin_wait(sched, LNW_NEVER);
    if (status != LNW_OK)
        return status;
    exec_stop(&sched->exec, LNW_DRAIN, LNW_NEVER);
    status = await_finish(sched, LNW_NEVER);
    sched_end_wait(sched);
    if (status != LNW_OK)
        return status;
    halt(sched);
    dismantle(sched);
    return LNW_OK;
}
