/* See subject.h. */
#include "common/subject.h"

#include <limits.h>
#include <poll.h>

lnw_sched *sched;
static lnw_mode mode;

lnw_next count_run(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    tally_add();
    return LNW_DONE;
}

const lnw_task counted = {.run = count_run};

lnw_mode subject_mode(void)
{
    if (option_is("mode", "threaded"))
        return LNW_THREADED;
    CHECK(option_is("mode", "embedded") || option_is("mode", "virtual"));
    return option_is("mode", "embedded") ? LNW_EMBEDDED : LNW_VIRTUAL;
}

void subject_start(lnw_config config)
{
    CHECK(!sched || lnw_destroy(sched) == LNW_OK);
    mode = config.mode;
    CHECK(lnw_create(&config, &sched) == LNW_OK);
}

lnw_stats subject_stats(void)
{
    lnw_stats stats;
    CHECK(lnw_stats_get(sched, &stats) == LNW_OK);
    return stats;
}

void subject_turn(int64_t patience)
{
    switch (mode) {
    case LNW_THREADED:
        sleep_for(patience);
        break;
    case LNW_EMBEDDED:
        poll(&(struct pollfd){.fd = lnw_fd(sched), .events = POLLIN}, 1,
             (int)(patience / MILLISECOND));
        CHECK(lnw_poll(sched, INT_MAX) >= 0);
        break;
    case LNW_VIRTUAL:
        CHECK(lnw_advance(sched, patience) == LNW_OK);
        break;
    }
}

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call;
    (void)arg;
    return LNW_DONE;
}

void subject_settle(size_t timers)
{
    /* A timer that is due makes the wheel take in every arm and cancel before it. */
    static const lnw_task nudge = {.run = do_nothing};
    CHECK(lnw_after(sched, 0, &nudge, NULL, 0, NULL) == LNW_OK);
    AWAIT(subject_stats().timers == timers, subject_turn(2 * MILLISECOND));
}
