/* Reading a run's result, and the backoff formula. */
#include "util/result.h"

#include "os/clock.h"
#include "os/machine.h"
#include "util/hash.h"

lnw_next lnw_again(lnw_ns delay)
{
    return time_add(AGAIN_AT_ONCE, MAX_OF(delay, 0));
}

lnw_ns retry_backoff(const lnw_retry *retry, uint32_t attempt, uint64_t draw)
{
    lnw_ns cap = retry->cap ? retry->cap : LNW_NEVER;
    uint32_t doublings = MIN_OF(MAX_OF(attempt, 1) - 1, 63);
    lnw_ns wait = retry->base > cap >> doublings ? cap : retry->base << doublings;
    uint64_t spread = (uint64_t)((double)wait * retry->jitter);
    return wait - (lnw_ns)hash_scale(draw, MIN_OF(spread, (uint64_t)wait) + 1);
}

struct next_step result_interpret(lnw_next result, const lnw_retry *retry, uint32_t attempt,
                                  uint64_t draw)
{
    if (result == LNW_DONE || result == LNW_STOP)
        return (struct next_step){LNW_END_DONE, 0};
    if (result_is_again(result))
        return (struct next_step){WHY_UNDECIDED,
                                  result == LNW_NEVER ? LNW_NEVER : result - AGAIN_AT_ONCE};
    if (attempt >= retry->attempts || result == LNW_GIVE_UP)
        return (struct next_step){LNW_END_FAILED, 0};
    return (struct next_step){WHY_UNDECIDED, retry_backoff(retry, attempt, draw)};
}

void ends_report(uint64_t ended, const uint64_t ended_as[WHY_COUNT], lnw_stats *stats)
{
    uint64_t *totals[WHY_COUNT] = {
        [LNW_END_FAILED] = &stats->failed,     [LNW_END_CANCELLED] = &stats->cancelled,
        [LNW_END_REPLACED] = &stats->replaced, [LNW_END_SHUTDOWN] = &stats->shut_down,
        [LNW_END_DROPPED] = &stats->dropped,   [LNW_END_EXPIRED] = &stats->expired};
    for (int why = LNW_END_FAILED; why <= LNW_END_EXPIRED; why++) {
        *totals[why] += ended_as[why];
        ended -= ended_as[why];
    }
    stats->completed += ended;
}
