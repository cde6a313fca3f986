/* A job can take a ticket and finish elsewhere. */
#include "support/steps.h"

static lnw_status try_to_complete(size_t name)
{
    return lnw_complete(sched, probe_ticket((int)name), LNW_DONE);
}

SCENARIO(a_pending_job_holds_its_line_but_no_worker, EVERY_MODE)
{
    START(.workers = 1, .max_workers = 1);
    pend(KEY, 'a');
    submit(KEY, "b");
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
    after(KEY, 't', 0);
    EXPECT("t1 t:done");
    assert_ok(errand_finish(errand_start(try_to_complete, 'a')));
    EXPECT("a:done b1 b:done");
}

SCENARIO(a_completion_is_the_attempts_result, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .results = {LNW_PENDING, LNW_PENDING, LNW_PENDING});
    pend(KEY, 'a');
    complete('a', LNW_FAILED);
    EVENTUALLY("a2");
    complete('a', lnw_again(0));
    EVENTUALLY("a3");
    complete('a', LNW_GIVE_UP);
    EXPECT("a:failed");
    pend(KEY, 'b');
    complete('b', LNW_STOP);
    EXPECT("b:done");
}

SCENARIO(a_ticket_is_good_for_one_completion_of_one_attempt, EVERY_MODE)
{
    START();
    SCRIPT("a", .results = {LNW_PENDING, LNW_PENDING});
    pend(KEY, 'a');
    lnw_ticket first = probe_ticket('a');
    complete('a', lnw_again(0));
    assert_int_equal(lnw_complete(sched, first, LNW_DONE), LNW_ESTALE);
    EVENTUALLY("a2");
    assert_int_equal(lnw_complete(sched, first, LNW_DONE), LNW_ESTALE);
    complete('a', LNW_DONE);
    EXPECT("a:done");
    pend(KEY, 'b');
    assert_int_equal(lnw_complete(sched, first, LNW_DONE), LNW_ESTALE);
    assert_int_equal(try_to_complete('a'), LNW_ESTALE);
    EXPECT("");
}

SCENARIO(a_zero_ticket_is_stale_and_pending_is_no_completion, EVERY_MODE)
{
    START();
    pend(0, 'a');
    assert_int_equal(lnw_complete(sched, (lnw_ticket){0}, LNW_DONE), LNW_ESTALE);
    assert_int_equal(lnw_complete(sched, probe_ticket('a'), LNW_PENDING), LNW_EINVAL);
    EXPECT("");
    complete('a', LNW_DONE);
    EXPECT("a:done");
}

SCENARIO(a_completion_may_come_before_the_run_has_returned, WITH_THREADS)
{
    START();
    SCRIPT("a", .results = {LNW_PENDING});
    block(KEY, 'a');
    complete('a', LNW_FAILED);
    assert_int_equal(try_to_complete('a'), LNW_ESTALE);
    EXPECT("");
    unblock('a');
    EXPECT("a:failed");
}

static lnw_next complete_as_failed_and_return_the_answer(const lnw_call *call, struct probe *self)
{
    (void)lnw_complete(call->sched, lnw_defer(call), LNW_FAILED);
    return self->answer;
}

SCENARIO(a_runs_own_result_overrides_an_early_completion_unless_it_is_pending, EVERY_MODE)
{
    START();
    SCRIPT("ab", .act = complete_as_failed_and_return_the_answer);
    probe('a')->answer = LNW_DONE;
    probe('b')->answer = LNW_PENDING;
    submit(KEY, "ab");
    EXPECT("a1 a:done b1 b:failed");
}

static lnw_next return_the_answer(const lnw_call *call, struct probe *self)
{
    (void)call;
    return self->answer;
}

SCENARIO(a_run_that_does_not_return_pending_voids_its_ticket, EVERY_MODE)
{
    START();
    SCRIPT("ab", .results = {LNW_PENDING}, .act = return_the_answer);
    probe('b')->answer = lnw_again(HOUR);
    submit(KEY, "ab");
    EXPECT("a1 a:done b1");
    AWAIT(stats().retried == 1);
    assert_int_equal(try_to_complete('a'), LNW_ESTALE);
    assert_int_equal(try_to_complete('b'), LNW_ESTALE);
}

SCENARIO(pending_without_a_ticket_is_a_failure, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &thrice, .results = {LNW_PENDING}, .act = return_the_answer);
    probe('a')->answer = LNW_PENDING;
    pend(KEY, 'a');
    complete('a', LNW_FAILED);
    EVENTUALLY("a2 a3 a:failed");
}

SCENARIO(a_timer_gets_the_zero_ticket_and_its_pending_is_a_failure, EVERY_MODE)
{
    START();
    SCRIPT("t", .results = {LNW_PENDING});
    after(KEY, 't', 0);
    EXPECT("t1 t:failed");
    lnw_ticket ticket = probe_ticket('t');
    assert_memory_equal(&ticket, &(lnw_ticket){0}, sizeof ticket);
}

SCENARIO(of_racing_completions_exactly_one_wins, WITH_THREADS)
{
    START();
    pend(KEY, 'a');
    enum { RIVALS = 4 };
    struct errand *rivals[RIVALS];
    for (size_t i = 0; i < RIVALS; i++)
        rivals[i] = errand_start(try_to_complete, 'a');
    int wins = 0;
    for (size_t i = 0; i < RIVALS; i++)
        wins += errand_finish(rivals[i]) == LNW_OK;
    assert_int_equal(wins, 1);
    EXPECT("a:done");
}

int main(void)
{
    return scenarios_run();
}
