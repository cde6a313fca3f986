/* Jobs with no key, and the stripes that they are placed on. */
#include "support/steps.h"

enum { STRIPES = 4 };

static lnw_status offer_unordered(size_t name)
{
    return OFFER((int)name, .key = KEY, .unordered = true);
}

SCENARIO(an_unordered_job_has_key_zero_and_stands_in_no_line, EVERY_MODE)
{
    START();
    pend(0, 'p');
    pend(KEY, 'q');
    SCRIPT("a", .results = {LNW_PENDING});
    SCRIPT("b", .results = {lnw_again(0)});
    assert_ok(offer_unordered('a'));
    EXPECT("a1");
    assert_ok(offer_unordered('b'));
    EVENTUALLY("b1 b2 b:done");
    complete('a', LNW_FAILED);
    EXPECT("a:failed");
    assert_int_equal(probe('b')->seen[1].call.key, 0);
    assert_int_equal(probe('b')->end.key, 0);
}

SCENARIO(what_is_done_to_key_zero_does_not_touch_unordered_jobs, WITHOUT_THREADS)
{
    START(.max_per_key = 1);
    assert_ok(lnw_pause(sched, 0));
    assert_ok(offer_unordered('a'));
    assert_ok(offer_unordered('a'));
    assert_ok(lnw_cancel_jobs(sched, 0));
    flush();
    assert_int_equal(probe('a')->runs, 2);
}

SCENARIO(an_unordered_job_cannot_be_unique, VIRTUAL)
{
    START();
    SCRIPT("a", .task = &keeping);
    assert_int_equal(offer_unordered('a'), LNW_EINVAL);
}

SCENARIO(one_threads_unordered_jobs_run_side_by_side, THREADED)
{
    START(.workers = STRIPES, .max_workers = STRIPES);
    SCRIPT("abcd", .blocks = true);
    for (size_t name = 'a'; name <= 'd'; name++)
        assert_ok(offer_unordered(name));
    for (int name = 'a'; name <= 'd'; name++)
        AWAIT(probe(name)->runs);
}

SCENARIO(a_discard_hands_unordered_jobs_back, EVERY_MODE)
{
    START();
    SCRIPT("a", .results = {lnw_again(HOUR)});
    assert_ok(offer_unordered('a'));
    EXPECT("a1");
    assert_ok(lnw_stop(sched, LNW_DISCARD));
    EXPECT("a:shutdown");
}

/* The one worker is blocked, so jobs stay where they are placed. */
static void start_stuck(lnw_placement placement)
{
    START(.workers = 1, .max_workers = 1, .stripes = STRIPES, .placement = placement);
    block_timer(KEY, 't', 0);
}

static lnw_status place(size_t jobs)
{
    static const lnw_task bare = {.run = probe_run};
    const lnw_job job = {.task = &bare, .arg = probe('z'), .unordered = true};
    lnw_status status = LNW_OK;
    while (jobs-- > 0 && status == LNW_OK)
        status = lnw_submit_job(sched, &job);
    return status;
}

static unsigned stripes_with_depth(uint64_t least, uint64_t most)
{
    unsigned count = 0;
    for (unsigned stripe = 0; stripe < STRIPES; stripe++) {
        uint64_t depth;
        assert_ok(lnw_stripe_depth(sched, stripe, &depth));
        count += depth >= least && depth <= most;
    }
    return count;
}

SCENARIO(by_default_each_thread_keeps_to_a_stripe, THREADED)
{
    start_stuck(LNW_PLACE_BY_THREAD);
    assert_ok(place(100));
    assert_int_equal(stripes_with_depth(100, 100), 1);
    for (int thread = 0; thread < 16; thread++)
        errand_start(place, 1);
    assert_ok(errands_finish());
    assert_true(stripes_with_depth(1, 116) > 1);
}

SCENARIO(round_robin_takes_each_stripe_in_turn, THREADED)
{
    start_stuck(LNW_PLACE_ROUND_ROBIN);
    for (uint64_t round = 1; round <= 3; round++) {
        assert_ok(place(STRIPES));
        assert_int_equal(stripes_with_depth(round, round), STRIPES);
    }
}

SCENARIO(random_placement_is_roughly_even, THREADED)
{
    start_stuck(LNW_PLACE_RANDOM);
    assert_ok(place((size_t)STRIPES * 500));
    assert_int_equal(stripes_with_depth(350, 650), STRIPES);
}

SCENARIO(least_loaded_fills_the_stripes_level, THREADED)
{
    start_stuck(LNW_PLACE_LEAST_LOADED);
    submit(KEY, "aaaaa");
    assert_ok(place((size_t)(STRIPES - 1) * 5));
    assert_int_equal(stripes_with_depth(5, 5), STRIPES);
}

SCENARIO(one_thread_can_use_all_the_room, THREADED)
{
    start_stuck(LNW_PLACE_BY_THREAD);
    TUNE(max_jobs, 100);
    TUNE(full_timeout, 1);
    assert_ok(place(100));
    assert_int_equal(place(1), LNW_ETIMEDOUT);
}

int main(void)
{
    return scenarios_run();
}
