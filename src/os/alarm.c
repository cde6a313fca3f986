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

/* Each earlier deadline costs a system call. After so many, one early poll is cheaper. */
enum { MOST_MOVES = 32 };

void alarm_init(struct alarm *alarm)
{
    *alarm = (struct alarm){.fd = -1, .now_fd = -1, .later_fd = -1, .set_for = LNW_NEVER};
    atomic_init(&alarm->when, LNW_NEVER);
    mutex_init(&alarm->opening, RANK_TUNING);
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        UNCANCELLABLE(close(fd));
}

static void close_all(struct alarm *alarm, int set)
{
    close_if_open(set);
    close_if_open(alarm->now_fd);
    close_if_open(alarm->later_fd);
    alarm->now_fd = alarm->later_fd = -1;
}

void alarm_destroy(struct alarm *alarm)
{
    close_all(alarm, atomic_load_explicit(&alarm->fd, memory_order_relaxed));
}

lnw_ns alarm_time(struct alarm *alarm)
{
    if (atomic_load_explicit(&alarm->rung, memory_order_seq_cst))
        return 0;
    return atomic_load_explicit(&alarm->when, memory_order_seq_cst);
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
    /* Pairs with alarm_commit(): this sees the driver's time, or the driver sees `fd` open. */
    bool polled = atomic_exchange_explicit(&alarm->polled, false, memory_order_acq_rel);
    lnw_ns when = alarm_time(alarm);
    if (alarm->ringing && !polled)
        return;
    alarm->moves = polled ? 0 : alarm->moves + (when < alarm->set_for);
    bool is_due = alarm->moves > MOST_MOVES || (when != LNW_NEVER && when <= clock_now());
    /* After a poll it is written even if it is readable, to give edge-triggered epoll an edge. */
    if (is_due)
        UNCANCELLABLE(alarm->ringing = eventfd_write(alarm->now_fd, 1) == 0);
    else
        show_later(alarm, when);
}

static void update_fd(struct alarm *alarm)
{
    ASSERT_MAY_BLOCK();
    /* Seq_cst, like the change before it: this finds `fd` open, or its opener sees the change. */
    if (atomic_load_explicit(&alarm->fd, memory_order_seq_cst) < 0)
        return;
    /* Acq_rel, here and below: the updater sees each request, and what the last updater did. */
    if (atomic_fetch_add_explicit(&alarm->updates, 1, memory_order_acq_rel) > 0)
        return;
    for (unsigned seen = 1; seen > 0;) {
        show(alarm);
        seen = atomic_fetch_sub_explicit(&alarm->updates, seen, memory_order_acq_rel) - seen;
    }
}

static bool watch(int set, int fd)
{
    return epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static bool open_all(struct alarm *alarm)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    alarm->now_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    alarm->later_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (!watch(set, alarm->now_fd) || !watch(set, alarm->later_fd)) {
        close_all(alarm, set);
        return false;
    }
    atomic_store_explicit(&alarm->fd, set, memory_order_seq_cst);
    update_fd(alarm);
    return true;
}

lnw_status alarm_open_fd(struct alarm *alarm)
{
    mutex_lock(&alarm->opening);
    bool is_open = atomic_load_explicit(&alarm->fd, memory_order_relaxed) >= 0 || open_all(alarm);
    mutex_unlock(&alarm->opening);
    return is_open ? LNW_OK : LNW_ENOMEM;
}

void alarm_ring(struct alarm *alarm)
{
    /* A driver that takes this ring back sees the work. */
    atomic_exchange_explicit(&alarm->rung, true, memory_order_seq_cst);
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
    /* Acq_rel: pairs with show(). */
    atomic_exchange_explicit(&alarm->polled, true, memory_order_acq_rel);
    update_fd(alarm);
}
