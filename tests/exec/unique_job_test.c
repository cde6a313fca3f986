/* Unique jobs: keep the first, or replace it. */
#include "support/steps.h"

SCENARIO(keep_refuses_a_twin_while_the_first_waits_is_pending_or_backs_off, EVERY_MODE)
{
    START();
    SCRIPT("ab", .task = &keeping, .results = {LNW_PENDING});
    pend(KEY, 'p');
    submit(KEY, "a");
    assert_int_equal(offer(KEY, 'b'), LNW_EEXIST);
    complete('p', LNW_DONE);
    EXPECT("p:done a1");
    assert_int_equal(try_offer(KEY, 'b'), LNW_EEXIST);
    complete('a', lnw_again(HOUR));
    assert_int_equal(offer(KEY, 'b'), LNW_EEXIST);
    EXPECT("");
}

SCENARIO(the_identity_is_key_plus_task_and_timers_are_matched_apart, EVERY_MODE)
{
    static const lnw_task also_keeping = PROBE_TASK(.unique = LNW_UNIQUE_KEEP);
    START();
    SCRIPT("abt", .task = &keeping);
    SCRIPT("c", .task = &also_keeping);
    after(KEY, 't', HOUR);
    pend(KEY, 'a');
    submit(KEY + 1, "b");
    submit(KEY, "c");
    EXPECT("b1 b:done");
}

static void offer_twin(struct probe *self)
{
    self->answer = offer(KEY, 'b');
}

static lnw_next run_and_offer_twin(const lnw_call *call, struct probe *self)
{
    offer_twin(self);
    return self->script.results[call->attempt - 1];
}

SCENARIO(keep_refuses_a_twin_from_the_run, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &keeping, .act = run_and_offer_twin);
    SCRIPT("b", .task = &keeping);
    submit(KEY, "a");
    EXPECT("a1 a:done");
    assert_int_equal(probe('a')->answer, LNW_EEXIST);
}

SCENARIO(keep_admits_a_twin_from_the_release, EVERY_MODE)
{
    START();
    SCRIPT("a", .task = &keeping, .on_release = offer_twin);
    SCRIPT("b", .task = &keeping);
    submit(KEY, "a");
    EXPECT("a1 a:done b1 b:done");
}

SCENARIO(keep_admits_a_twin_as_soon_as_the_first_is_cancelled, EVERY_MODE)
{
    START();
    SCRIPT("abc", .task = &keeping);
    pend(KEY, 'p');
    submit(KEY, "a");
    assert_ok(lnw_cancel_jobs(sched, KEY));
    submit(KEY, "b");
    probe('b')->script.results[0] = LNW_PENDING;
    complete('p', LNW_DONE);
    EXPECT("p:done a:cancelled b1");
    assert_int_equal(offer(KEY, 'c'), LNW_EEXIST);
}

SCENARIO(a_replacement_joins_the_back_of_the_line, EVERY_MODE)
{
    START();
    SCRIPT("abc", .task = &replacing);
    pend(KEY, 'p');
    submit(KEY, "axbyc");
    complete('p', LNW_DONE);
    EXPECT("p:done a:replaced x1 x:done b:replaced y1 y:done c1 c:done");
    assert_int_equal(probe('a')->end.attempts, 0);
}

SCENARIO(replacing_a_job_that_waits_to_retry_ends_it_at_once, EVERY_MODE)
{
    START();
    SCRIPT("ab", .task = &replacing);
    retry_later(KEY, 'a');
    submit(KEY, "b");
    EXPECT("a:replaced b1 b:done");
    assert_int_equal(probe('a')->end.attempts, 1);
}

SCENARIO(a_replaced_runs_result_stands_unless_it_asks_for_a_retry, EVERY_MODE)
{
    const lnw_next results[] = {LNW_DONE, LNW_FAILED, lnw_again(0)};
    const char *traces[] = {"a1 a:done b1 b:done", "a1 a:failed b1 b:done",
                            "a1 a:replaced b1 b:done"};
    START();
    SCRIPT("b", .task = &replacing);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        SCRIPT("a", .task = &replacing, .act = run_and_offer_twin, .results = {results[i]});
        submit(KEY, "a");
        EXPECT(traces[i]);
    }
}

SCENARIO(a_replaced_pending_job_waits_for_its_completion, EVERY_MODE)
{
    START();
    SCRIPT("abc", .task = &replacing, .results = {LNW_PENDING});
    pend(KEY, 'a');
    submit(KEY, "b");
    EXPECT("");
    complete('a', LNW_DONE);
    EXPECT("a:done b1");
    submit(KEY, "c");
    complete('b', lnw_again(0));
    EXPECT("b:replaced c1");
}

SCENARIO(a_refused_replacement_leaves_the_old_job_alone, EVERY_MODE)
{
    START(.max_jobs = 2, .max_per_key = 2);
    SCRIPT("ab", .task = &replacing);
    pend(KEY, 'p');
    submit(KEY, "a");
    TUNE(max_per_key, 3);
    assert_int_equal(try_offer(KEY, 'b'), LNW_EFULL);
    TUNE(max_per_key, 2);
    TUNE(max_jobs, 3);
    assert_int_equal(offer(KEY, 'b'), LNW_EKEYFULL);
    assert_ok(lnw_stop(sched, LNW_DRAIN));
    assert_int_equal(offer(KEY, 'b'), LNW_ESTOPPED);
    complete('p', LNW_DONE);
    EXPECT("p:done a1 a:done");
}

int main(void)
{
    return scenarios_run();
}
