/* Timers on libuv, which is not thread-safe, caches the time and counts in milliseconds. */
#include <uv.h>

#include "timers/adapter.h"

static uv_loop_t loop;
static uv_timer_t *timers;

static void fired(uv_timer_t *timer)
{
    timer_fired((size_t)(timer - timers));
    uv_stop(&loop); /* or this turn goes on to sleep until the next timer, however far off */
}

void timers_start(size_t count, int64_t tick)
{
    (void)tick;
    timers = allocate(count, sizeof *timers);
    CHECK(uv_loop_init(&loop) == 0);
    for (size_t id = 0; id < count; id++)
        uv_timer_init(&loop, &timers[id]);
}

void timer_arm(size_t id, int64_t delay)
{
    CHECK(uv_timer_start(&timers[id], fired, (uint64_t)(delay / MILLISECOND), 0) == 0);
}

void timer_postpone(size_t id, int64_t delay)
{
    timer_arm(id, delay);
}

void timer_cancel(size_t id)
{
    CHECK(uv_timer_stop(&timers[id]) == 0);
}

void timers_turn(int64_t patience)
{
    (void)patience;
    uv_run(&loop, UV_RUN_ONCE);
}

size_t timers_live(void)
{
    return loop.active_handles;
}
