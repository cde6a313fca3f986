/* The alarm's descriptor: an eventfd for now and a timerfd for later, behind one epoll set. A
 * timerfd alone would turn readable only after an interrupt, even for a time in the past. */
#include "os/alarm.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/cancel.h"
#include "os/clock.h"

/* Ever earlier deadlines would cost a system call each; one early poll is cheaper. */
enum { MOST_MOVES = 32 };

void alarm_init(struct alarm *alarm)
{
    *alarm = (struct alarm){.fd = -1, .now_fd = -1, .later_fd = -1, .set_for = LNW_NEVER};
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

static void ring_fd(struct alarm *alarm)
{
    if (!alarm->ringing)
        UNCANCELLABLE(alarm->ringing = eventfd_write(alarm->now_fd, 1) == 0);
}

static void set_fd(struct alarm *alarm, lnw_ns when)
{
    struct itimerspec setting = {.it_value = time_to_timespec(when == LNW_NEVER ? 0 : when)};
    if (when != alarm->set_for)
        timerfd_settime(alarm->later_fd, TFD_TIMER_ABSTIME, &setting, NULL);
    alarm->set_for = when;
}

void alarm_ring(struct alarm *alarm)
{
    alarm_bring_forward(alarm, 0);
}

void alarm_set_sooner(struct alarm *alarm, lnw_ns when)
{
    if (alarm->fd < 0)
        return;
    lock_acquire(&alarm->lock);
    if (when <= 0 ||
        (when < alarm->set_for && (++alarm->moves > MOST_MOVES || when <= clock_now())))
        ring_fd(alarm);
    else if (when < alarm->set_for)
        set_fd(alarm, when);
    lock_release(&alarm->lock);
}

void alarm_bring_forward(struct alarm *alarm, lnw_ns when)
{
    alarm_set_sooner(alarm, when);
    event_signal(&alarm->event);
}

void alarm_hush(struct alarm *alarm)
{
    if (alarm->fd < 0)
        return;
    lock_acquire(&alarm->lock);
    eventfd_t rings = 0;
    if (alarm->ringing)
        UNCANCELLABLE(eventfd_read(alarm->now_fd, &rings));
    alarm->ringing = false;
    lock_release(&alarm->lock);
}

void alarm_set(struct alarm *alarm, lnw_ns when)
{
    if (alarm->fd < 0)
        return;
    lock_acquire(&alarm->lock);
    alarm->moves = 0;
    set_fd(alarm, when);
    lock_release(&alarm->lock);
}
