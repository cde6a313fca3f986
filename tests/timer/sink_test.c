/* The timers alone, on a virtual clock and with a sink that only keeps a list. */
#include <string.h>

#include "os/memory.h"
#include "support/errand.h"
#include "support/testing.h"
#include "timer/timers.h"

enum { MOST_PUSHES = 1 << 16 };

static struct timers *timers;
static struct alarm bell;
static struct event finished;

static struct {
    struct timer *pushed[MOST_PUSHES];
    size_t count, published, room;
    bool is_inside, is_out_of_memory;
    unsigned wakes;
    lnw_ns woken_at;
    size_t published_before_wake;
} sink;

static bool push(void *self, lnw_key key, const lnw_task *task, struct timer *timer)
{
    (void)self;
    assert_true(key == timer->key && task == timer->task);
    if (sink.room == 0)
        return false;
    sink.room--;
    sink.pushed[sink.count++] = timer;
    return true;
}

static void publish(void *self)
{
    (void)self;
    sink.published = sink.count;
}

static void on_wake(void *self, lnw_ns now)
{
    (void)self;
    sink.wakes++;
    sink.woken_at = now;
    sink.published_before_wake = sink.published;
}

static bool refill(void *self, lnw_key key)
{
    (void)self;
    (void)key;
    sink.room = sink.is_out_of_memory ? 0 : 100;
    return sink.room > 0;
}

static bool is_inside(void *self)
{
    (void)self;
    return sink.is_inside;
}

static void release(const lnw_end *end, void *arg)
{
    (void)end;
    (void)arg;
}

static const lnw_task bare = {.name = "bare"}, owning = {.release = release};

static int create_in(lnw_mode mode)
{
    memset(&sink, 0, sizeof sink);
    finished = (struct event){0};
    alarm_init(&bell);
    timers = memory_alloc(sizeof *timers);
    lnw_config config = {.mode = mode, .tick = LNW_MS(1), .max_timers = MOST_PUSHES};
    struct timer_sink calls = {NULL, push, publish, on_wake, refill, is_inside, &finished};
    return timers_init(timers, &config, (struct pool_options){0}, calls, &bell);
}

static int create(void **state)
{
    (void)state;
    return create_in(LNW_VIRTUAL);
}

static int create_embedded(void **state)
{
    (void)state;
    return create_in(LNW_EMBEDDED);
}

static int destroy(void **state)
{
    (void)state;
    timers_destroy(timers);
    memory_free(timers, sizeof *timers);
    return 0;
}

static lnw_status try_arm(const lnw_task *task, lnw_key key, lnw_ns when, lnw_timer *out)
{
    return timers_arm(timers, (struct timer_request){.key = key, .task = task, .when = when}, out);
}

static lnw_timer arm(const lnw_task *task, lnw_key key, lnw_ns when)
{
    lnw_timer timer;
    assert_int_equal(try_arm(task, key, when, &timer), LNW_OK);
    return timer;
}

/* Returns when the next is planned. */
static lnw_ns tick(lnw_ns now)
{
    timers_set_virtual_now(timers, now);
    timers_awake(timers);
    timers_tick(timers, now);
    assert_int_equal(sink.published, sink.count);
    return timers_plan_sleep(timers, now, LNW_NEVER);
}

static lnw_ns tick_until_quiet(lnw_ns now)
{
    lnw_ns next = now;
    while (next == now)
        next = tick(now);
    return next;
}

static void end(struct timer *timer)
{
    timers_end(timers, timer, timer_lock_own(timer));
}

static void a_wake_request_is_exact_and_only_the_earliest_is_kept(void **state)
{
    (void)state;
    timers_wake_by(timers, LNW_US(7300));
    timers_wake_by(timers, LNW_US(2300));
    timers_wake_by(timers, LNW_US(5300));
    assert_int_equal(tick(LNW_US(2299)), LNW_US(2300));
    assert_int_equal(sink.wakes, 0);
    assert_int_equal(tick(LNW_US(2300)), LNW_NEVER);
    assert_int_equal(sink.wakes, 1);
    assert_int_equal(sink.woken_at, LNW_US(2300));
}

static void a_wake_request_wakes_only_a_loop_that_would_be_late(void **state)
{
    (void)state;
    arm(&bare, 1, LNW_MS(5));
    tick(0);
    uint32_t signals = event_read(&bell.event);
    timers_wake_by(timers, LNW_MS(5));
    assert_int_equal(event_read(&bell.event), signals);
    timers_wake_by(timers, LNW_MS(5) - 1);
    assert_int_not_equal(event_read(&bell.event), signals);
    tick(LNW_MS(5));
    assert_int_equal(sink.count, 1);
    assert_int_equal(sink.published_before_wake, 0);
}

static void a_wake_request_counts_after_a_stop(void **state)
{
    (void)state;
    timers_stop(timers);
    timers_wake_by(timers, LNW_SEC(1));
    assert_int_equal(tick_until_quiet(0), LNW_SEC(1));
}

static void a_barrier_follows_the_cancels_before_it(void **state)
{
    (void)state;
    lnw_timer timer = arm(&owning, 1, LNW_SEC(1));
    assert_int_equal(timers_cancel(timers, timer), LNW_OK);
    assert_int_equal(timers_arm_barrier(timers, 1, &owning, &sink), LNW_OK);
    tick_until_quiet(0);
    assert_int_equal(sink.count, 2);
    assert_ptr_equal(sink.pushed[0], timer.node);
    assert_ptr_equal(sink.pushed[1]->arg, &sink);
}

static void a_barrier_follows_every_timer_that_a_stop_ended(void **state)
{
    enum { COUNT = 10000 };
    (void)state;
    for (int i = 0; i < COUNT; i++)
        arm(&owning, 1, LNW_NEVER);
    timers_stop(timers);
    assert_int_equal(timers_arm_barrier(timers, 1, &owning, &sink), LNW_OK);
    tick_until_quiet(0);
    assert_int_equal(sink.count, COUNT + 1);
    assert_ptr_equal(sink.pushed[COUNT]->arg, &sink);
}

static void a_barrier_is_in_no_limit_or_statistic_but_a_join_waits_for_it(void **state)
{
    (void)state;
    timers_set_limit(timers, 0);
    timers_stop(timers);
    assert_true(timers_are_finished(timers));
    assert_int_equal(timers_arm_barrier(timers, 1, &owning, NULL), LNW_OK);
    assert_false(timers_are_finished(timers));
    tick_until_quiet(0);
    uint32_t signals = event_read(&finished);
    end(sink.pushed[0]);
    assert_true(timers_are_finished(timers));
    assert_int_not_equal(event_read(&finished), signals);
    lnw_stats stats = {0};
    timers_report(timers, &stats);
    assert_memory_equal(&stats, &(lnw_stats){0}, sizeof stats);
}

static void closed_timers_go_on_and_only_callbacks_may_arm(void **state)
{
    (void)state;
    lnw_timer moved = arm(&bare, 1, LNW_SEC(1));
    lnw_timer cancelled = arm(&bare, 2, LNW_MS(1));
    timers_close(timers);
    assert_int_equal(try_arm(&bare, 3, 0, NULL), LNW_ESTOPPED);
    assert_int_equal(timers_reset(timers, moved, LNW_MS(1)), LNW_OK);
    assert_int_equal(timers_cancel(timers, cancelled), LNW_OK);
    sink.is_inside = true;
    arm(&bare, 3, LNW_MS(1));
    tick_until_quiet(LNW_MS(1));
    assert_int_equal(sink.count, 2);
    assert_false(timers_are_finished(timers));
    timers_stop(timers);
    assert_int_equal(try_arm(&bare, 3, 0, NULL), LNW_ESTOPPED);
}

static void a_sink_without_memory_loses_and_reorders_nothing(void **state)
{
    enum { COUNT = 250 };
    (void)state;
    for (lnw_key key = 0; key < COUNT; key++)
        arm(&bare, key, 0);
    timers_cancel(timers, arm(&owning, COUNT, LNW_NEVER));
    sink.room = 10;
    sink.is_out_of_memory = true;
    assert_in_range(tick(0), 1, LNW_MS(1));
    assert_true(timers_lack_memory(timers));
    assert_int_equal(sink.count, 10);
    sink.is_out_of_memory = false;
    assert_int_equal(tick_until_quiet(0), LNW_NEVER);
    assert_int_equal(sink.count, COUNT + 1);
    for (lnw_key key = 0; key < COUNT; key++)
        assert_int_equal(sink.pushed[key]->key, key);
}

static void one_tick_hands_over_only_part_of_a_crowd(void **state)
{
    enum { COUNT = 20000, MOST_IN_A_TICK = 2048 };
    (void)state;
    for (int i = 0; i < COUNT; i++) {
        arm(&bare, 1, LNW_MS(1));
        timers_cancel(timers, arm(&owning, 2, LNW_NEVER));
    }
    assert_int_equal(tick(LNW_MS(1)), LNW_MS(1));
    assert_in_range(sink.count, 1, MOST_IN_A_TICK);
    tick_until_quiet(LNW_MS(1));
    assert_int_equal(sink.count, 2 * COUNT);
}

static void a_nodes_stamp_does_not_depend_on_other_timers(void **state)
{
    (void)state;
    lnw_timer first = arm(&bare, 1, LNW_SEC(1));
    uint32_t stamp = timer_stamp(first.node);
    for (int i = 0; i < 100; i++)
        arm(&bare, 2, LNW_SEC(1));
    timers_cancel(timers, first);
    assert_ptr_equal(arm(&bare, 1, LNW_SEC(1)).node, first.node);
    assert_int_equal(timer_stamp(first.node), stamp + 1);
}

static void a_recycled_node_keeps_its_place_in_line(void **state)
{
    (void)state;
    lnw_timer cancelled = arm(&bare, 0, LNW_MS(5));
    arm(&bare, 1, LNW_MS(5));
    timers_cancel(timers, cancelled);
    assert_ptr_equal(arm(&bare, 2, LNW_MS(5)).node, cancelled.node);
    tick_until_quiet(LNW_MS(5));
    assert_int_equal(sink.count, 2);
    assert_int_equal(sink.pushed[0]->key, 1);
}

static void an_end_wakes_only_its_own_waiters(void **state)
{
    enum { COUNT = 2 * WAITER_BUCKETS };
    static struct timer_waiter waiters[COUNT];
    struct timer_waiter second = {0};
    (void)state;
    lnw_timer timer;
    for (int i = 0; i < COUNT; i++) {
        timer = arm(&owning, 1, LNW_NEVER);
        assert_int_equal(timers_cancel_awaited(timers, timer, &waiters[i]), LNW_OK);
    }
    assert_int_equal(timers_cancel_awaited(timers, timer, &second), LNW_ESTALE);
    tick_until_quiet(0);
    for (int i = 0; i < COUNT; i++) {
        assert_false(waiter_is_woken(&waiters[i]) || waiter_is_woken(&second));
        end(sink.pushed[i]);
        assert_true(waiter_is_woken(&waiters[i]));
    }
    assert_true(waiter_is_woken(&second));
}

static void a_tick_forgets_an_inbox_until_it_changes(void **state)
{
    (void)state;
    arm(&bare, 1, LNW_SEC(1));
    tick(0);
    tick(0);
    assert_null(inboxes_next_active(&timers->inboxes, NULL));
    arm(&bare, 1, 0);
    tick(0);
    assert_int_equal(sink.count, 1);
}

/* As if the thread that holds the caller's inbox had been preempted. */
static void a_cancel_and_the_loop_go_round_a_held_inbox(void **state)
{
    (void)state;
    lnw_timer timer = arm(&owning, 1, LNW_NEVER);
    struct inbox *own = inboxes_next_active(&timers->inboxes, NULL);
    atomic_store(&own->admission.lock.held, true);
    assert_int_equal(timers_cancel(timers, timer), LNW_OK);
    tick(timers_now(timers));
    assert_int_equal(sink.count, 1);
    end(sink.pushed[0]);
}

static lnw_timer armed_elsewhere;

static lnw_status cancel_armed_elsewhere(size_t unused)
{
    (void)unused;
    return timers_cancel(timers, armed_elsewhere);
}

/* Taking a thread number may allocate, which the checks forbid while the node is locked. */
static void a_threads_first_call_may_be_a_cancel(void **state)
{
    (void)state;
    armed_elsewhere = arm(&bare, 1, LNW_SEC(1));
    errands_start(cancel_armed_elsewhere, 1);
    assert_int_equal(errands_finish(), LNW_OK);
}

#define TIMERS_TEST(test) cmocka_unit_test_setup_teardown(test, create, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TIMERS_TEST(a_wake_request_is_exact_and_only_the_earliest_is_kept),
        TIMERS_TEST(a_wake_request_wakes_only_a_loop_that_would_be_late),
        TIMERS_TEST(a_wake_request_counts_after_a_stop),
        TIMERS_TEST(a_barrier_follows_the_cancels_before_it),
        TIMERS_TEST(a_barrier_follows_every_timer_that_a_stop_ended),
        TIMERS_TEST(a_barrier_is_in_no_limit_or_statistic_but_a_join_waits_for_it),
        TIMERS_TEST(closed_timers_go_on_and_only_callbacks_may_arm),
        TIMERS_TEST(a_sink_without_memory_loses_and_reorders_nothing),
        TIMERS_TEST(one_tick_hands_over_only_part_of_a_crowd),
        TIMERS_TEST(a_nodes_stamp_does_not_depend_on_other_timers),
        TIMERS_TEST(a_recycled_node_keeps_its_place_in_line),
        TIMERS_TEST(an_end_wakes_only_its_own_waiters),
        TIMERS_TEST(a_threads_first_call_may_be_a_cancel),
        TIMERS_TEST(a_tick_forgets_an_inbox_until_it_changes),
        cmocka_unit_test_setup_teardown(a_cancel_and_the_loop_go_round_a_held_inbox,
                                        create_embedded, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
