/* Timers on libevent with locks, its loop on a thread of its own, and its cheap coarse clock. */
#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>
#include <pthread.h>

#include "timers/adapter.h"

static struct event_base *base;
static struct event *events;
static int internal_events;

static void fired(evutil_socket_t socket, short what, void *event)
{
    (void)socket;
    (void)what;
    timer_fired((size_t)((struct event *)event - events));
}

static void *loop(void *unused)
{
    event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY);
    return unused;
}

void timers_start(size_t count, int64_t tick)
{
    (void)tick;
    CHECK(evthread_use_pthreads() == 0);
    base = event_base_new();
    CHECK(base);
    internal_events = event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED);
    events = allocate(count, sizeof *events);
    for (size_t id = 0; id < count; id++)
        evtimer_assign(&events[id], base, fired, &events[id]);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, loop, NULL) == 0);
}

void timer_arm(size_t id, int64_t delay)
{
    struct timeval timeout = {delay / SECOND, delay % SECOND / MICROSECOND};
    CHECK(evtimer_add(&events[id], &timeout) == 0);
}

void timer_postpone(size_t id, int64_t delay)
{
    timer_arm(id, delay);
}

void timer_cancel(size_t id)
{
    CHECK(event_del_noblock(&events[id]) == 0);
}

void timers_turn(int64_t patience)
{
    sleep_for(patience);
}

size_t timers_live(void)
{
    return (size_t)(event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED) - internal_events);
}
