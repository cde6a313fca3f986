/* Timers on libev, which is not thread-safe and caches the time. */
#include <ev.h>

#include "timers/adapter.h"

static struct ev_loop *loop;
static ev_timer *timers;
static size_t live; /* libev does not tell */

static void fired(struct ev_loop *from, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(from, timer);
    live--;
    timer_fired((size_t)(timer - timers));
}

void timers_start(size_t count, int64_t tick)
{
    (void)tick;
    timers = allocate(count, sizeof *timers);
    for (size_t id = 0; id < count; id++)
        ev_init(&timers[id], fired);
    loop = ev_loop_new(EVFLAG_AUTO);
    CHECK(loop);
}

void timer_arm(size_t id, int64_t delay)
{
    ev_timer_set(&timers[id], (double)delay * 1e-9, 0);
    ev_timer_start(loop, &timers[id]);
    live++;
}

/* ev_timer_again() moves the timer within the heap, which beats a stop and a start. */
void timer_postpone(size_t id, int64_t delay)
{
    timers[id].repeat = (double)delay * 1e-9;
    ev_timer_again(loop, &timers[id]);
}

void timer_cancel(size_t id)
{
    CHECK(ev_is_active(&timers[id]));
    ev_timer_stop(loop, &timers[id]);
    live--;
}

void timers_turn(int64_t patience)
{
    (void)patience;
    ev_run(loop, EVRUN_ONCE);
}

size_t timers_live(void)
{
    return live;
}
