/* Urgent jobs, which skip other keys' backlog, and transfers, which wait for a worker. */
#include "support/steps.h"

SCENARIO(urgent_jobs_are_admitted_when_full_up_to_the_reserve, EVERY_MODE)
{
    START(.max_jobs = 1, .urgent_reserve = 2);
    pend(KEY, 'p');
    assert_ok(OFFER('a', .key = KEY, .urgent = true));
    assert_ok(OFFER('b', .key = KEY, .urgent = true));
    assert_int_equal(OFFER('c', .key = KEY, .urgent = true, .no_wait = true), LNW_EFULL);
    complete('p', LNW_DONE);
    EXPECT("p:done a1 a:done b1 b:done");
    flush();
    pend(KEY, 'q');
    assert_int_equal(try_offer(KEY, 'c'), LNW_EFULL);
}

static void note_backlog(struct probe *self)
{
    lnw_stats now;
    (void)lnw_stats_get(sched, &now);
    self->answer = (lnw_ns)now.completed;
}

SCENARIO(an_urgent_job_goes_ahead_of_other_keys_with_its_own_keys_earlier_jobs, WITHOUT_THREADS)
{
    START();
    submit(1, "x");
    submit(KEY, "a");
    submit(2, "y");
    assert_ok(OFFER('u', .key = KEY, .urgent = true));
    EVENTUALLY("a1 a:done u1");
}

SCENARIO(an_urgent_unordered_job_goes_ahead_too, WITHOUT_THREADS)
{
    START();
    submit(1, "x");
    assert_ok(OFFER('y', .unordered = true));
    assert_ok(OFFER('u', .unordered = true, .urgent = true));
    EVENTUALLY("u1");
}

SCENARIO(an_urgent_job_goes_ahead_of_a_workers_backlog, WITH_THREADS)
{
    START(.workers = 1, .max_workers = 1);
    SCRIPT("u", .on_release = note_backlog);
    block(KEY, 'g');
    fill_ledger(&ledger_task, 5, 200);
    assert_ok(OFFER('u', .key = KEY + 1, .urgent = true));
    unblock('g');
    flush();
    assert_in_range(probe('u')->answer, 0, 10);
}

/* Two computations are all that one base worker grows to for ordinary jobs. */
SCENARIO(an_urgent_job_gets_a_temporary_worker_when_none_is_free, THREADED)
{
    START(.workers = 1, .keep_alive = LNW_MS(5));
    SCRIPT("ab", .act = compute_until_x_has_run);
    submit(1, "a");
    submit(2, "b");
    AWAIT(probe('a')->runs && probe('b')->runs);
    assert_ok(OFFER('x', .key = KEY, .urgent = true));
    flush();
    AWAIT(stats().workers == 1);
}

static lnw_status transfer(size_t name)
{
    return OFFER((int)name, .key = KEY, .transfer = true);
}

SCENARIO(a_transfer_returns_when_its_job_starts_not_when_it_ends, WITH_THREADS)
{
    START();
    pend(KEY, 'p');
    SCRIPT("a", .blocks = true);
    struct errand *submitter = errand_start_blocked(transfer, 'a');
    EXPECT("");
    assert_false(errand_returned(submitter));
    complete('p', LNW_DONE);
    assert_ok(errand_finish(submitter));
    EXPECT("p:done a1");
}

SCENARIO(a_transfer_returns_when_its_job_is_handed_back, WITH_THREADS)
{
    START();
    assert_ok(lnw_pause(sched, KEY));
    struct errand *submitter = errand_start_blocked(transfer, 'a');
    assert_ok(lnw_cancel_jobs(sched, KEY));
    assert_ok(errand_finish(submitter));
    EXPECT("a:cancelled");
    submitter = errand_start_blocked(transfer, 'b');
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    scenario_destroy();
    assert_ok(errand_finish(submitter));
    EXPECT("b:shutdown");
}

static lnw_next transfer_from_the_run(const lnw_call *call, struct probe *self)
{
    (void)call;
    self->answer = transfer('b');
    return LNW_DONE;
}

SCENARIO(a_callback_cannot_transfer, WITH_THREADS)
{
    START();
    SCRIPT("a", .act = transfer_from_the_run);
    submit(1, "a");
    EXPECT("a1 a:done");
    assert_int_equal(probe('a')->answer, LNW_EDEADLK);
}

SCENARIO(a_transfer_needs_threads, WITHOUT_THREADS)
{
    START();
    assert_int_equal(transfer('a'), LNW_EINVAL);
}

SCENARIO(the_options_combine, WITH_THREADS)
{
    START(.max_jobs = 1);
    pend(KEY, 'p');
    lnw_group *group;
    assert_ok(lnw_group_create(sched, &group));
    assert_ok(OFFER('a', .unordered = true, .urgent = true, .transfer = true, .group = group));
    assert_ok(lnw_group_wait_all(group, HANG));
    lnw_group_destroy(group);
    EXPECT("a1 a:done");
}

static lnw_next submit_itself_urgently(const lnw_call *call, struct probe *self)
{
    self->answer = OFFER('u', .key = call->key, .urgent = true);
    return LNW_DONE;
}

SCENARIO(a_stream_of_urgent_jobs_does_not_starve_the_rest, REAL_TIME)
{
    START(.workers = 1, .max_workers = 1);
    SCRIPT("u", .act = submit_itself_urgently);
    submit(KEY, "uu");
    AWAIT(probe('u')->runs > 10);
    submit(KEY + 1, "x");
    AWAIT(probe('x')->releases);
}

int main(void)
{
    return scenarios_run();
}
