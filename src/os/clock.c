/* The clocks, and the anchor behind clock_upper_bound().
 *
 * A thread that reads the clock at time T may answer T + CLOCK_LEAD for as long as the cycle
 * counter shows that less than WINDOW has passed. It never turns cycles into time; it needs only a
 * number of cycles that surely fits in WINDOW, and takes that from its last two looks at the clock:
 *
 *     clock   cycles_after ............ cycles   clock
 *       |          |<-- surely fewer cycles -->|   |
 *       |<------------ than in this time --------->|
 *
 * CLOCK_LEAD exceeds WINDOW by enough for the clock to speed up by 25%, which is more than
 * adjtimex() can do to it, and by a microsecond more for a counter that the processor reads out of
 * order. */
#include "os/clock.h"

#include <pthread.h>
#include <string.h>

#include "os/file.h"

THREAD_LOCAL struct clock_anchor clock_anchor;

lnw_ns clock_read(clockid_t clock)
{
    struct timespec time = {0, 0};
    clock_gettime(clock, &time);
    return LNW_SEC(time.tv_sec) + time.tv_nsec;
}

lnw_ns clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

#if defined(__x86_64__)

#define WINDOW LNW_US(3)
/* Looks that are further apart gain nothing from a window, and a suspend may lie between them. */
#define LONGEST_GAP LNW_US(20)

static bool kernel_trusts_counter;

/* The kernel offers the counter only while it is steady and agrees between cores. A virtual machine
 * often prefers its host's clock all the same. */
static void ask_kernel(void)
{
    char sources[256] = " ";
    kernel_trusts_counter =
        file_read(sources + 1, sizeof sources - 1,
                  "/sys/devices/system/clocksource/clocksource0/available_clocksource") &&
        strstr(sources, " tsc ");
}

void clock_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_kernel);
}

/* At most as many cycles as WINDOW has, given that `cycles` took no longer than `gap`. */
static uint64_t cycles_in_window(uint64_t cycles, lnw_ns gap)
{
    enum { MOST_CYCLES_PER_NS = 10 }; /* any more, and the counter jumped */
    if (gap > LONGEST_GAP || cycles > (uint64_t)gap * MOST_CYCLES_PER_NS)
        return 0;
    return cycles * WINDOW / (uint64_t)(gap + 1);
}

SLOW_PATH lnw_ns clock_reanchor(void)
{
    if (!kernel_trusts_counter)
        return clock_now();

    struct clock_anchor *anchor = &clock_anchor;
    anchor->cycles = __builtin_ia32_rdtsc();
    lnw_ns now = clock_now(); /* waits for earlier instructions before it reads the counter */
    anchor->span = cycles_in_window(anchor->cycles - anchor->cycles_after, now - anchor->time);
    anchor->bound = MAX_OF(anchor->bound, anchor->span ? now + CLOCK_LEAD : now);
    anchor->time = now;
    __builtin_ia32_lfence();
    anchor->cycles_after = __builtin_ia32_rdtsc();
    return anchor->bound;
}

#else

void clock_init(void)
{
}

SLOW_PATH lnw_ns clock_reanchor(void)
{
    return clock_now();
}

#endif
