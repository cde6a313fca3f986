/* Measuring a pace, and the thresholds that it is judged by. */
#include "exec/pace.h"

#include "os/machine.h"

/* Sorting a job into its key's lane and taking it out again costs a good part of this. */
#define QUICK_CALLBACK 250
/* One sample counts for no more, so that a worker which was preempted once changes nothing. */
#define LARGEST_SAMPLE LNW_MS(1)
#define TIMED_EXCESS LNW_US(50)
#define SUSPECT_EXCESS LNW_US(300)
#define SLOW_EXCESS LNW_US(1500)
#define LARGEST_EXCESS LNW_MS(3)
#define LONGEST_QUEUE LNW_MS(1)
/* Workers that share shorter callbacks spend the gain on the stripe's lock. */
#define SHARED_CALLBACK LNW_US(2)

enum { LONG_STRETCH = 64 }; /* callbacks */

void pace_note(struct pace *pace, lnw_ns time, uint64_t callbacks)
{
    if (callbacks == 0)
        return;
    time = MIN_OF(time, LARGEST_SAMPLE);
    lnw_ns each = callbacks == 1 ? time : time / (lnw_ns)callbacks;
    pace->cost = MAX_OF(each, pace->cost - pace->cost / 8);
    lnw_ns excess = pace->excess + time - (lnw_ns)callbacks * QUICK_CALLBACK;
    pace->excess = MAX_OF(MIN_OF(excess, LARGEST_EXCESS), 0);
}

/* The time may be the library's own, or that of a worker which was preempted. That is so likely
 * for a long stretch after quick ones that the next must bear it out. */
void pace_note_untimed(struct pace *pace, lnw_ns time, uint64_t callbacks)
{
    lnw_ns most = pace->excess == 0 && callbacks >= LONG_STRETCH
                      ? TIMED_EXCESS / 2
                      : MAX_OF(pace->excess, SUSPECT_EXCESS);
    pace_note(pace, time, callbacks);
    pace->excess = MIN_OF(pace->excess, most);
}

void pace_note_long(struct pace *pace)
{
    *pace = (struct pace){LARGEST_SAMPLE, LARGEST_EXCESS};
}

bool pace_needs_timing(const struct pace *pace)
{
    return pace->excess >= TIMED_EXCESS;
}

bool pace_is_slow(const struct pace *pace)
{
    return pace->excess >= SLOW_EXCESS;
}

bool pace_is_congested(const struct pace *pace, uint64_t backlog)
{
    return (lnw_ns)backlog * pace->cost > LONGEST_QUEUE;
}

bool pace_is_worth_sharing(const struct pace *pace, uint64_t backlog)
{
    return pace_is_long(pace) ||
           (pace->cost >= SHARED_CALLBACK && (lnw_ns)backlog * pace->cost >= 2 * LONG_CALLBACK);
}
