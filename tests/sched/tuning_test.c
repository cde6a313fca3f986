/* Settings: their defaults, and changing them under load. */
#include "support/rng.h"
#include "support/steps.h"

SCENARIO(a_null_config_means_the_documented_defaults, THREADED)
{
    assert_ok(lnw_create(NULL, &sched));
    lnw_config config = settings();
    assert_int_equal(config.mode, LNW_THREADED);
    assert_in_range(config.workers, 1, LNW_WORKERS_MAX);
    assert_int_equal(config.max_workers, config.workers > 256 ? config.workers : 256);
    assert_int_equal(config.stripes, config.workers);
    assert_int_equal(config.tick, LNW_MS(1));
    assert_int_equal(config.max_jobs, 1 << 20);
    assert_int_equal(config.max_timers, 1 << 24);
    assert_int_equal(config.full_timeout, LNW_NEVER);
    assert_int_equal(config.urgent_reserve, 64);
    assert_float_equal(config.cpu_low, 0.4, 0);
    assert_float_equal(config.cpu_high, 0.9, 0);
    assert_int_equal(config.keep_alive, LNW_SEC(1));
    assert_int_equal(config.stall_after, LNW_SEC(1));
    assert_string_equal(config.name, "lnw");
}

SCENARIO(reconfigure_applies_the_live_fields_and_ignores_the_rest, EVERY_MODE)
{
    START();
    lnw_config config = settings();
    config.max_jobs = 5;
    config.placement = LNW_PLACE_RANDOM;
    config.cpu_high = 0.9;
    config.tick = LNW_SEC(1);
    config.stripes += 1;
    config.name = "other";
    assert_ok(lnw_reconfigure(sched, &config));
    assert_int_equal(settings().max_jobs, 5);
    assert_int_equal(settings().placement, LNW_PLACE_RANDOM);
    assert_float_equal(settings().cpu_high, 0.9, 0);
    assert_int_equal(settings().tick, LNW_MS(1));
    assert_int_equal(settings().stripes, config.stripes - 1);
    assert_string_equal(settings().name, "lnw");
}

SCENARIO(an_invalid_change_leaves_the_old_settings, EVERY_MODE)
{
    START(.max_jobs = 5);
    lnw_config config = settings();
    config.max_jobs = 6;
    config.cpu_high = 2;
    assert_int_equal(lnw_reconfigure(sched, &config), LNW_EINVAL);
    assert_int_equal(settings().max_jobs, 5);
}

SCENARIO(the_worker_count_follows_set_workers_and_keys_keep_their_stripes, THREADED)
{
    START(.max_workers = 2, .keep_alive = LNW_MS(1));
    int stripe = lnw_stripe_of(sched, KEY);
    assert_ok(lnw_set_workers(sched, 5));
    assert_int_equal(settings().max_workers, 5);
    assert_int_equal(stats().base_workers, 5);
    AWAIT(stats().workers == 5);
    assert_ok(lnw_set_workers(sched, 1));
    AWAIT(stats().workers == 1);
    assert_int_equal(lnw_stripe_of(sched, KEY), stripe);
    fill_ledger(&ledger_task, 16, 2);
    expect_ledger_runs(32);
    assert_ok(lnw_set_workers(sched, 0));
    assert_true(settings().workers >= 1);
    assert_int_equal(lnw_set_workers(sched, LNW_WORKERS_MAX + 1), LNW_EINVAL);
}

SCENARIO(a_worker_count_is_refused_when_pinned_or_without_threads, PINNED | WITHOUT_THREADS)
{
    START();
    assert_int_equal(lnw_set_workers(sched, 3), LNW_EINVAL);
}

SCENARIO(a_pinned_scheduler_refuses_a_new_worker_count_by_reconfigure, PINNED)
{
    START();
    lnw_config config = settings();
    config.workers = 1;
    assert_int_equal(lnw_reconfigure(sched, &config), LNW_EINVAL);
}

SCENARIO(a_job_limit_set_below_the_backlog_still_limits, EVERY_MODE)
{
    START();
    for (int name = 'a'; name <= 'd'; name++)
        pend((lnw_key)name, name);
    TUNE(max_jobs, 2);
    for (int name = 'a'; name <= 'c'; name++) {
        assert_int_equal(try_offer((lnw_key)name, 'x'), LNW_EFULL);
        complete(name, LNW_DONE);
        AWAIT(stats().jobs == (uint64_t)('d' - name));
    }
    assert_ok(try_offer('d', 'x'));
    assert_int_equal(try_offer('d', 'x'), LNW_EFULL);
}

SCENARIO(a_timer_limit_set_below_the_backlog_still_limits, EVERY_MODE)
{
    START();
    for (int name = 'a'; name <= 'd'; name++)
        after((lnw_key)name, name, HOUR);
    TUNE(max_timers, 2);
    for (int name = 'a'; name <= 'c'; name++) {
        assert_int_equal(offer_timer((lnw_key)name, 'x', HOUR), LNW_EFULL);
        assert_ok(lnw_cancel_wait(sched, probe(name)->timer));
    }
    after(KEY, 'x', HOUR);
    assert_int_equal(offer_timer(KEY, 'x', HOUR), LNW_EFULL);
}

SCENARIO(max_per_key_counts_the_jobs_accepted_while_it_is_set, EVERY_MODE)
{
    START();
    pend(KEY, 'p');
    TUNE(max_per_key, 2);
    submit(KEY, "ab");
    assert_int_equal(offer(KEY, 'c'), LNW_EKEYFULL);
    TUNE(max_per_key, 0);
    submit(KEY, "c");
    complete('p', LNW_DONE);
    EXPECT("p:done a1 a:done b1 b:done c1 c:done");
}

SCENARIO(a_raised_limit_wakes_blocked_submitters, WITH_THREADS)
{
    START(.max_jobs = 1);
    pend(KEY, 'p');
    errand_start_blocked(offer_on_errand, 'a');
    errand_start_blocked(offer_on_errand, 'b');
    TUNE(max_jobs, 3);
    assert_ok(errands_finish());
}

static atomic_bool enough;

static lnw_status keep_submitting(size_t thread)
{
    lnw_status status = LNW_OK;
    for (size_t i = 0; !enough && status == LNW_OK; i++)
        status = offer_to_ledger(thread * 16 + i % 16, &ledger_task);
    return status;
}

SCENARIO(changes_under_load_lose_nothing_and_keep_every_keys_order, THREADED)
{
    struct rng rng = rng_seeded();
    START(.stripes = 4, .max_jobs = 100, .keep_alive = LNW_MS(1));
    errands_start(keep_submitting, 3);
    for (int change = 0; change < 60; change++) {
        uint64_t completed = stats().completed;
        assert_ok(lnw_set_workers(sched, 1 + (unsigned)rng_below(&rng, 6)));
        TUNE(max_jobs, 1 + rng_below(&rng, 500));
        TUNE(max_per_key, rng_below(&rng, 2) * 100000);
        TUNE(when_full, change % 3 ? LNW_FULL_WAIT : LNW_FULL_RUN_ON_CALLER);
        AWAIT(stats().completed > completed + 50);
    }
    enough = true;
    assert_ok(errands_finish());
    expect_ledger_runs(stats().accepted);
}

int main(void)
{
    return scenarios_run();
}
