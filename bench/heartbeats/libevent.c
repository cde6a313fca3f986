/* Heartbeats on libevent with locks, and its loop on a thread of its own. All have one period, so
 * they use a common timeout: a queue in place of the heap. Unless the option `precise` is set, its
 * clock moves only once a kernel tick. */
#include <event2/event.h>
#include <event2/thread.h>
#include <pthread.h>
#include <stdlib.h>

#include "heartbeats/adapter.h"

struct heart {
    struct event *event;
    size_t key;
    const struct timeval *period; /* until the first beat has set it */
};

static struct event_base *base;

static struct timeval timeval_of(int64_t duration)
{
    return (struct timeval){duration / SECOND, duration % SECOND / MICROSECOND};
}

static void beat(evutil_socket_t socket, short what, void *arg)
{
    (void)socket;
    (void)what;
    struct heart *heart = arg;
    if (!heart_beat(heart->key))
        event_del(heart->event);
    else if (heart->period)
        CHECK(event_add(heart->event, heart->period) == 0);
    heart->period = NULL;
}

static void *loop(void *unused)
{
    event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY);
    return unused;
}

void hearts_start(unsigned threads)
{
    CHECK(threads <= 1 && evthread_use_pthreads() == 0);
    struct event_config *config = event_config_new();
    CHECK(config);
    if (option("precise") > 0)
        event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    base = event_base_new_with_config(config);
    pthread_t thread;
    CHECK(base && pthread_create(&thread, NULL, loop, NULL) == 0);
}

void heart_add(size_t key, int64_t first_delay, int64_t period)
{
    struct timeval first = timeval_of(first_delay > 0 ? first_delay : 1);
    struct timeval every = timeval_of(period);
    struct heart *heart = malloc(sizeof *heart);
    CHECK(heart);
    *heart = (struct heart){.event = event_new(base, -1, EV_PERSIST, beat, heart),
                            .key = key,
                            .period = event_base_init_common_timeout(base, &every)};
    CHECK(heart->event && heart->period && event_add(heart->event, &first) == 0);
}
