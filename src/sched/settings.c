/* Completing, checking and applying a config. */
#include "sched/settings.h"

#include "os/cpus.h"

#define OR_DEFAULT(field, value) ((field) = (field) ? (field) : (value))

enum { DEFAULT_MAX_WORKERS = 256, DEFAULT_TIMER_RESERVE = 4, DEFAULT_MAX_JOBS = 1 << 20 };

static void complete_workers(struct settings *settings)
{
    lnw_config *config = &settings->config;
    settings->has_default_max_workers = config->max_workers == 0;
    settings->has_default_timer_reserve = config->timer_reserve == 0;
    if (config->workers == 0) {
        unsigned allowed = MIN_OF(cpus_allowed(), LNW_WORKERS_MAX);
        unsigned for_jobs =
            config->max_workers - MIN_OF(config->timer_reserve, config->max_workers);
        config->workers = for_jobs ? MIN_OF(allowed, for_jobs) : allowed;
    }
    if (settings->has_default_max_workers) {
        OR_DEFAULT(config->timer_reserve, DEFAULT_TIMER_RESERVE);
        config->max_workers = MAX_OF(config->workers + config->timer_reserve, DEFAULT_MAX_WORKERS);
    }
}

static bool complete_live_fields(struct settings *settings)
{
    lnw_config *config = &settings->config;
    complete_workers(settings);
    settings->has_default_max_jobs = config->max_jobs == 0;
    OR_DEFAULT(config->max_jobs, DEFAULT_MAX_JOBS);
    OR_DEFAULT(config->max_timers, (size_t)1 << 24);
    OR_DEFAULT(config->full_timeout, LNW_NEVER);
    OR_DEFAULT(config->urgent_reserve, 64);
    OR_DEFAULT(config->keep_alive, LNW_SEC(1));
    if (config->cpu_high == 0)
        config->cpu_high = MAX_OF(0.9, config->cpu_low);
    if (config->cpu_low == 0)
        config->cpu_low = MIN_OF(0.4, config->cpu_high);
    return config->workers <= LNW_WORKERS_MAX && config->timer_reserve <= LNW_WORKERS_MAX &&
           config->max_workers >= config->workers + config->timer_reserve &&
           (unsigned)config->when_full <= LNW_FULL_DROP_OLDEST &&
           !(config->pinned && config->when_full == LNW_FULL_RUN_ON_CALLER) &&
           (unsigned)config->placement <= LNW_PLACE_LEAST_LOADED && config->full_timeout > 0 &&
           config->keep_alive > 0 && config->cpu_low > 0 && config->cpu_low <= config->cpu_high &&
           config->cpu_high <= 1;
}

static bool hooks_are_valid(const lnw_config *config)
{
    const lnw_hooks *hooks = &config->hooks;
    return (hooks->capture || !(hooks->enter || hooks->leave || hooks->drop)) &&
           (config->mode == LNW_THREADED || !hooks->stall);
}

bool settings_complete(struct settings *settings)
{
    lnw_config *config = &settings->config;
    if (!complete_live_fields(settings))
        return false;
    bool is_threaded = config->mode == LNW_THREADED;
    unsigned usual_stripes = is_threaded ? config->workers : 1;
    OR_DEFAULT(config->stripes, usual_stripes);
    OR_DEFAULT(config->tick, LNW_MS(1));
    OR_DEFAULT(config->stall_after, LNW_SEC(1));
    OR_DEFAULT(config->name, "lnw");
    OR_DEFAULT(config->seed, config->mode == LNW_VIRTUAL ? 1 : hash_of((uint64_t)clock_now()));
    return (unsigned)config->mode <= LNW_VIRTUAL && config->tick >= LNW_US(10) &&
           config->tick <= LNW_SEC(10) && config->stripes <= LNW_WORKERS_MAX &&
           (config->stripes == usual_stripes || (is_threaded && !config->pinned)) &&
           config->stall_after > 0 && (config->cpus || config->cpu_count == 0) &&
           config->cpu_count <= CPU_SETSIZE && hooks_are_valid(config);
}

lnw_status lnw_config_get(lnw_sched *sched, lnw_config *out)
{
    lnw_status status = out ? sched_check(sched) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    mutex_lock(&sched->tuning);
    *out = sched->settings.config;
    mutex_unlock(&sched->tuning);
    return LNW_OK;
}

static void begin_tuning(lnw_sched *sched)
{
    in_flight_enter(&sched->in_flight);
    mutex_lock(&sched->tuning);
}

static void end_tuning(lnw_sched *sched)
{
    mutex_unlock(&sched->tuning);
    in_flight_leave(&sched->in_flight);
}

/* A default that comes back as it was read stays a default. */
static size_t unless_default(size_t wanted, size_t present, bool is_default)
{
    return is_default && wanted == present ? 0 : wanted;
}

/* Between those two. */
static lnw_status tune(lnw_sched *sched, const lnw_config *wanted)
{
    const struct settings *present = &sched->settings;
    lnw_config config = present->config;
    config.workers = wanted->workers;
    config.max_workers = (unsigned)unless_default(wanted->max_workers, config.max_workers,
                                                  present->has_default_max_workers);
    config.timer_reserve = (unsigned)unless_default(wanted->timer_reserve, config.timer_reserve,
                                                    present->has_default_timer_reserve);
    config.max_jobs =
        unless_default(wanted->max_jobs, config.max_jobs, present->has_default_max_jobs);
    config.max_per_key = wanted->max_per_key;
    config.max_timers = wanted->max_timers;
    config.when_full = wanted->when_full;
    config.full_timeout = wanted->full_timeout;
    config.urgent_reserve = wanted->urgent_reserve;
    config.placement = wanted->placement;
    config.cpu_low = wanted->cpu_low;
    config.cpu_high = wanted->cpu_high;
    config.keep_alive = wanted->keep_alive;
    struct settings settings = {.config = config};
    if (!complete_live_fields(&settings) ||
        (config.pinned && settings.config.workers != present->config.workers))
        return LNW_EINVAL;
    lnw_status status =
        exec_configure(&sched->exec, &settings.config, settings_job_reserve(&settings));
    if (status == LNW_OK) {
        timers_set_limit(&sched->timers, settings.config.max_timers);
        sched->settings = settings;
    }
    return status;
}

lnw_status lnw_reconfigure(lnw_sched *sched, const lnw_config *config)
{
    lnw_status status = config ? sched_check(sched) : LNW_EINVAL;
    if (status != LNW_OK)
        return status;
    begin_tuning(sched);
    status = tune(sched, config);
    end_tuning(sched);
    return status;
}

lnw_status lnw_set_workers(lnw_sched *sched, unsigned workers)
{
    lnw_status status = sched_check(sched);
    if (status != LNW_OK)
        return status;
    if (sched->config.pinned || sched->config.mode != LNW_THREADED)
        return LNW_EINVAL;
    begin_tuning(sched);
    lnw_config config = sched->settings.config;
    config.workers = workers;
    if (!sched->settings.has_default_max_workers)
        config.max_workers = MAX_OF(config.max_workers, workers + config.timer_reserve);
    status = tune(sched, &config);
    end_tuning(sched);
    return status;
}
