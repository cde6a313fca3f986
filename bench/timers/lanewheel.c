/* Timers on lanewheel: threaded with relative delays, or embedded with deadlines from a cached
 * time, as libev and libuv have. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "common/subject.h"
#include "timers/adapter.h"

#ifdef WITH_embedded
static const bool embedded = true;
#else
static const bool embedded = false;
#endif

#if defined(WITH_no_tsc) && defined(__x86_64__)
/* Hides the kernel's clocksource, so that lanewheel asks the clock on every call, as it does on
 * aarch64. The clock itself is as fast as before, for the peers too. */
static atomic_bool clock_is_as_wanted;

int __real_open(const char *path, int flags, int mode);
int __wrap_open(const char *path, int flags, int mode);

__attribute__((used)) int __wrap_open(const char *path, int flags, int mode)
{
    if (!strstr(path, "/clocksource/"))
        return __real_open(path, flags, mode);
    clock_is_as_wanted = true;
    errno = ENOENT;
    return -1;
}
#else
static const bool clock_is_as_wanted = true;
#endif

static lnw_timer *handles;
static lnw_ns loop_time;

static lnw_next run(const lnw_call *call, void *arg)
{
    (void)arg;
    timer_fired(call->key);
    return LNW_DONE;
}

static void release(const lnw_end *end, void *arg)
{
    (void)arg;
    CHECK(end->why == (end->attempts ? LNW_END_DONE : LNW_END_CANCELLED));
}

static lnw_task task = {.run = run};

void timers_start(size_t count, int64_t tick)
{
    task.release = option("release") > 0 ? release : NULL;
    handles = allocate(count, sizeof *handles);
    subject_start((lnw_config){.mode = embedded ? LNW_EMBEDDED : LNW_THREADED, .tick = tick});
    loop_time = lnw_now(sched);
}

void timer_arm(size_t id, int64_t delay)
{
    CHECK((embedded ? lnw_at(sched, id, &task, NULL, loop_time + delay, &handles[id])
                    : lnw_after(sched, id, &task, NULL, delay, &handles[id])) == LNW_OK);
}

void timer_postpone(size_t id, int64_t delay)
{
    CHECK((embedded ? lnw_reset_at(sched, handles[id], loop_time + delay)
                    : lnw_reset(sched, handles[id], delay)) == LNW_OK);
}

void timer_cancel(size_t id)
{
    CHECK(lnw_cancel(sched, handles[id]) == LNW_OK);
}

void timers_turn(int64_t patience)
{
    subject_turn(patience);
    loop_time = lnw_now(sched);
}

size_t timers_live(void)
{
    CHECK(clock_is_as_wanted);
    return subject_stats().timers;
}
