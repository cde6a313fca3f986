/* keepalive's live line and closing report. */
#include "tally.h"

#include <stdio.h>
#include <stdlib.h>

#include <lanewheel/lanewheel.h>

#include "must.h"

enum { MOST_SAMPLES = 1 << 18 }; /* several times what a run makes */

struct tally tally;

static lnw_ns samples[MOST_SAMPLES];
static atomic_uint beats;

void tally_beat(lnw_ns lateness)
{
    unsigned index = beats++;
    if (index < MOST_SAMPLES)
        samples[index] = lateness;
}

static lnw_next show(const lnw_call *call, void *arg)
{
    (void)arg;
    static uint64_t seconds;
    seconds += 1 + call->missed;
    lnw_stats stats;
    MUST(lnw_stats_get(call->sched, &stats));
    printf("%2u s %5u connections %6u heartbeats %4u timed out %2u handlers blocked %2u workers "
           "%5u uploads\n",
           (unsigned)seconds, tally.open, beats, tally.timed_out, tally.blocked, stats.workers,
           tally.uploads);
    (void)fflush(stdout);
    return LNW_DONE;
}

void tally_show_each_second(lnw_sched *sched, lnw_key key)
{
    static const lnw_task live_line = {.name = "live line", .run = show};
    MUST(lnw_every(sched, key, &live_line, NULL, LNW_SEC(1), LNW_SEC(1), NULL));
}

static int compare_samples(const void *left, const void *right)
{
    lnw_ns a = *(const lnw_ns *)left;
    lnw_ns b = *(const lnw_ns *)right;
    return (a > b) - (a < b);
}

static double percentile_ms(size_t count, size_t percent)
{
    size_t rank = (count - 1) * percent / 100;
    return (double)samples[rank] / 1e6;
}

static bool report_lateness(void)
{
    size_t count = beats < MOST_SAMPLES ? beats : MOST_SAMPLES;
    if (count == 0) {
        puts("lateness: no heartbeat ran: WRONG");
        return false;
    }
    qsort(samples, count, sizeof *samples, compare_samples);
    bool never_early = samples[0] >= 0;
    printf("lateness: p50 %.2f ms, p99 %.2f ms, max %.2f ms over %zu heartbeats%s\n",
           percentile_ms(count, 50), percentile_ms(count, 99), percentile_ms(count, 100), count,
           never_early ? "" : ", some early: WRONG");
    printf("          (%u more waited for their own connection's blocked handler)\n",
           tally.held_beats);
    return never_early;
}

bool tally_report(void)
{
    bool never_early = report_lateness();
    bool balances = tally.accepted == tally.released;
    printf("ledger:   %u accepted, %u released: %s\n", tally.accepted, tally.released,
           balances ? "ok" : "WRONG");
    return never_early && balances;
}
