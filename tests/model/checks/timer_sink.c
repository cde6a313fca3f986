/* Real source: timer/ alone, with a sink that keeps a list, for timers_wake_by() and the barrier.
 * Two threads each store a deadline and ask to be woken by it: both are seen, though one request
 * may be skipped. Or one cancels a timer while the other waits to see that end, or a stop, and then
 * arms a barrier: the timer reaches the sink first. */
#include "common.h"
#include "os/memory.h"
#include "timer/timers.h"

struct world {
    struct timers timers;
    struct alarm alarm;
    struct event finished;
    _Atomic(bool) halting;
    _Atomic(lnw_ns) deadlines[2];
    lnw_timer timer;
    struct latch served;
    bool timer_was_pushed; /* the loop */
};

static void release(const lnw_end *end, void *arg)
{
    (void)end;
    (void)arg;
}

static const lnw_task task = {.release = release}, barrier = {.release = release};

static bool push(void *self, lnw_key key, const lnw_task *pushed, struct timer *timer)
{
    (void)key;
    (void)timer;
    struct world *world = self;
    REQUIRE(world->timer_was_pushed == (pushed == &barrier));
    world->timer_was_pushed = true;
    latch_arrive(&world->served);
    return true;
}

static void publish(void *self)
{
    (void)self;
}

static void on_wake(void *self, lnw_ns now)
{
    struct world *world = self;
    for (int i = 0; i < 2; i++) {
        lnw_ns deadline = atomic_load_explicit(&world->deadlines[i], memory_order_seq_cst);
        if (deadline > now) {
            timers_wake_by(&world->timers, deadline);
        } else if (deadline > 0) {
            atomic_store_explicit(&world->deadlines[i], 0, memory_order_relaxed);
            latch_arrive(&world->served);
        }
    }
}

static bool is_inside(void *self)
{
    (void)self;
    return model_choose(2);
}

static void *run_loop(void *self)
{
    struct world *world = self;
    for (;;) {
        uint32_t seen = event_read(&world->alarm.event);
        if (atomic_load_explicit(&world->halting, memory_order_relaxed))
            return NULL;
        timers_awake(&world->timers);
        lnw_ns now = clock_now();
        timers_tick(&world->timers, now);
        lnw_ns next = timers_plan_sleep(&world->timers, now, LNW_NEVER);
        if (next > now)
            event_wait(&world->alarm.event, seen, next);
    }
}

static void ask_for_wake(struct world *world, int index)
{
    dawdle();
    lnw_ns deadline = clock_now() + LNW_MS(model_choose(2));
    atomic_store_explicit(&world->deadlines[index], deadline, memory_order_seq_cst);
    timers_wake_by(&world->timers, deadline);
}

static void *ask_for_second_wake(void *world)
{
    ask_for_wake(world, 1);
    return NULL;
}

static void *end_timer(void *self)
{
    struct world *world = self;
    dawdle();
    if (model_choose(3))
        REQUIRE(timers_cancel(&world->timers, world->timer) == LNW_OK);
    else
        timers_stop(&world->timers);
    return NULL;
}

static void follow_with_barrier(struct world *world)
{
    for (lnw_ns left; timers_remaining(&world->timers, world->timer, &left) == LNW_OK;)
        model_yield();
    REQUIRE(timers_arm_barrier(&world->timers, 0, &barrier, NULL) == LNW_OK);
}

void check(void)
{
    struct world *world = memory_alloc(sizeof *world);
    struct timers *timers = &world->timers;
    lnw_config config = {.mode = LNW_THREADED, .tick = LNW_MS(1), .max_timers = 8};
    struct timer_sink sink = {world, push, publish, on_wake, NULL, is_inside, &world->finished};
    alarm_init(&world->alarm);
    REQUIRE(timers_init(timers, &config, (struct pool_options){0}, sink, &world->alarm) == LNW_OK);
    unsigned loop = model_spawn(run_loop, world);
    unsigned other;
    if (model_choose(2)) {
        other = model_spawn(ask_for_second_wake, world);
        ask_for_wake(world, 0);
    } else {
        struct timer_request request = {.task = &task, .when = LNW_NEVER};
        REQUIRE(timers_arm(timers, request, &world->timer) == LNW_OK);
        other = model_spawn(end_timer, world);
        follow_with_barrier(world);
    }
    latch_await(&world->served, 2);
    model_join(other);
    atomic_store_explicit(&world->halting, true, memory_order_relaxed);
    alarm_ring(&world->alarm);
    model_join(loop);
}
