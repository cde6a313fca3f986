/* The alarm's descriptor: an eventfd for now and a timerfd for later, behind one epoll set. A
 * timerfd alone would turn readable only after an interrupt, even for a time in the past. */
#include "os/alarm.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/cancel.h"
#include "os/check.h"
#include "os/clock.h"

/* Ever earlier deadlines would cost a system call each; one early poll is cheaper. */
enum { MOST_MOVES = 32 };

void alarm_init(struct alarm *alarm)
{
    *alarm = (struct alarm){.fd = -1, .now_fd = -1, .later_fd = -1, .set_for = LNW_NEVER};
    atomic_init(&alarm->when, LNW_NEVER);
}

static bool watch(int set, int fd)
{
    return epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

lnw_status alarm_open_fd(struct alarm *alarm)
{
    alarm->fd = epoll_create1(EPOLL_CLOEXEC);
    alarm->now_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    alarm->later_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    bool open = watch(alarm->fd, alarm->now_fd) && watch(alarm->fd, alarm->later_fd);
    return open ? LNW_OK : LNW_ENOMEM;
}

void alarm_destroy(struct alarm *alarm)
{
    const int fds[] = {alarm->fd, alarm->now_fd, alarm->later_fd};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            UNCANCELLABLE(close(fds[i]));
}

static void show_later(struct alarm *alarm, lnw_ns when)
{
    eventfd_t rings = 0;
    if (alarm->ringing)
        UNCANCELLABLE(eventfd_read(alarm->now_fd, &rings));
    alarm->ringing = false;
    struct itimerspec setting = {.it_value = time_to_timespec(when == LNW_NEVER ? 0 : when)};
    if (when != alarm->set_for)
        timerfd_settime(alarm->later_fd, TFD_TIMER_ABSTIME, &setting, NULL);
    alarm->set_for = when;
}

static void show(struct alarm *alarm)
{
    /* Acquire: sees the time that the driver set. */
    bool polled = atomic_exchange_explicit(&alarm->polled, false, memory_order_acquire);
    lnw_ns when = atomic_load_explicit(&alarm->when, memory_order_relaxed);
    if (alarm->ringing && !polled)
        return;
    alarm->moves = polled ? 0 : alarm->moves + (when < alarm->set_for);
    bool is_due = atomic_load_explicit(&alarm->rung, memory_order_relaxed) ||
                  alarm->moves > MOST_MOVES || when <= 0 ||
                  (when != LNW_NEVER && when <= clock_now());
    /* After a poll it is written even if it is readable, to give edge-triggered epoll an edge. */
    if (is_due)
        UNCANCELLABLE(alarm->ringing = eventfd_write(alarm->now_fd, 1) == 0);
    else
        show_later(alarm, when);
}

static void update_fd(struct alarm *alarm)
{
    ASSERT_MAY_BLOCK();
    /* Acq_rel, here and below: the updater sees each request, and what the last updater did. */
    if (alarm->fd < 0 || atomic_fetch_add_explicit(&alarm->updates, 1, memory_order_acq_rel) > 0)
        return;
    for (unsigned seen = 1; seen > 0;) {
        show(alarm);
        seen = atomic_fetch_sub_explicit(&alarm->updates, seen, memory_order_acq_rel) - seen;
    }
}

void alarm_ring(struct alarm *alarm)
{
    /* Release: a driver that takes this ring back sees the work. */
    atomic_exchange_explicit(&alarm->rung, true, memory_order_release);
    update_fd(alarm);
    event_signal(&alarm->event);
}

void alarm_bring_forward(struct alarm *alarm, lnw_ns when)
{
    if (when <= 0) {
        alarm_ring(alarm);
        return;
    }
    if (time_lower(&alarm->when, when))
        update_fd(alarm);
    event_signal(&alarm->event);
}

void alarm_hush(struct alarm *alarm)
{
    /* Acquire: pairs with alarm_ring(). */
    if (atomic_load_explicit(&alarm->rung, memory_order_relaxed))
        atomic_exchange_explicit(&alarm->rung, false, memory_order_acquire);
}

void alarm_set(struct alarm *alarm, lnw_ns when)
{
    atomic_store_explicit(&alarm->when, when, memory_order_relaxed);
}

void alarm_commit(struct alarm *alarm, lnw_ns when)
{
    time_lower(&alarm->when, when);
    /* Release: pairs with show(). */
    atomic_store_explicit(&alarm->polled, true, memory_order_release);
    update_fd(alarm);
}
