/* LNW_UNIQUE_MERGE for jobs. */
#include "support/steps.h"

static const lnw_task merging = PROBE_TASK(.unique = LNW_UNIQUE_MERGE);

SCENARIO(a_twin_is_refused_while_the_first_has_not_started, EVERY_MODE)
{
    START();
    SCRIPT("ab", .task = &merging);
    pend(KEY, 'p');
    submit(KEY, "a");
    assert_int_equal(offer(KEY, 'b'), LNW_EEXIST);
    complete('p', LNW_DONE);
    EXPECT("p:done a1 a:done");
}

SCENARIO(updates_during_an_attempt_bring_one_more_run, EVERY_MODE)
{
    START();
    SCRIPT("abc", .task = &merging);
    pend(KEY, 'a');
    submit(KEY, "b");
    assert_int_equal(offer(KEY, 'c'), LNW_EEXIST);
    complete('a', LNW_DONE);
    EXPECT("a:done b1 b:done");
}

SCENARIO(a_job_that_waits_for_a_limit_has_not_started, VIRTUAL)
{
    static const lnw_task paced = PROBE_TASK(.unique = LNW_UNIQUE_MERGE, .limit.per_second = 1);
    START();
    SCRIPT("abc", .task = &paced);
    submit(KEY, "a");
    EXPECT("a1 a:done");
    submit(KEY, "b");
    EXPECT("");
    assert_int_equal(offer(KEY, 'c'), LNW_EEXIST);
}

SCENARIO(no_update_merges_into_a_job_that_has_expired, VIRTUAL)
{
    static const lnw_task fresh = PROBE_TASK(.unique = LNW_UNIQUE_MERGE, .expire_after = HOUR);
    START();
    SCRIPT("ab", .task = &fresh);
    pend(KEY, 'p');
    submit(KEY, "a");
    advance(HOUR);
    submit(KEY, "b");
    complete('p', LNW_DONE);
    EXPECT("p:done a:expired b1 b:done");
}

static atomic_uint written, flushed;

static lnw_next flush_batch(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    flushed = written;
    return LNW_DONE;
}

SCENARIO(no_update_is_lost, WITH_THREADS)
{
    static const lnw_task batch = {.run = flush_batch, .unique = LNW_UNIQUE_MERGE};
    START();
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < 50; i++) {
            written++;
            lnw_status status = lnw_submit(sched, KEY, &batch, NULL);
            assert_true(status == LNW_OK || status == LNW_EEXIST);
        }
        flush();
        assert_int_equal(flushed, written);
    }
}

int main(void)
{
    return scenarios_run();
}
