/* What a run's result means under its task's policy, for jobs and timers alike. */
#ifndef UTIL_RESULT_H
#define UTIL_RESULT_H

#include <lanewheel/stats.h>
#include <lanewheel/task.h>

#include "os/machine.h"

/* Stands where an lnw_why would, while work has not ended. */
#define WHY_UNDECIDED ((lnw_why)(LNW_END_EXPIRED + 1))
enum { WHY_COUNT = LNW_END_EXPIRED + 2 };

/* What lnw_again(0) returns. Longer delays count up from here, above every int and unsigned. */
#define AGAIN_AT_ONCE INT64_C(0x100000001)

struct next_step {
    lnw_why why;  /* done, failed, or undecided if it runs again */
    lnw_ns delay; /* before it does */
};

static inline bool result_is_again(lnw_next result)
{
    return result >= AGAIN_AT_ONCE;
}

static inline bool result_is_failure(lnw_next result)
{
    return result != LNW_DONE && result != LNW_STOP && !result_is_again(result);
}

/* Those of numbers that are not negative compare as the numbers do. */
static inline uint64_t bits_of_double(double number)
{
    union {
        double number;
        uint64_t bits;
    } both = {number};
    return both.bits;
}

static inline bool retry_is_valid(const lnw_retry *retry)
{
    return (retry->base | retry->cap) >= 0 &&
           (LIKELY(bits_of_double(retry->jitter) <= bits_of_double(1)) || retry->jitter == 0);
}

static inline bool task_is_valid(const lnw_task *task)
{
    return task && task->run && (unsigned)task->unique <= LNW_UNIQUE_MERGE &&
           (unsigned)task->repeat <= LNW_REPEAT_DELAY && retry_is_valid(&task->retry);
}

/* The wait after `attempt`. `draw` is a random number, or 0 for no jitter. */
lnw_ns retry_backoff(const lnw_retry *retry, uint32_t attempt, uint64_t draw);

/* `draw` is a random number, used only after a failure. */
struct next_step result_interpret(lnw_next result, const lnw_retry *retry, uint32_t attempt,
                                  uint64_t draw);

/* Adds `ended` pieces of work to the statistics. Those that `ended_as` leaves over were done. */
void ends_report(uint64_t ended, const uint64_t ended_as[WHY_COUNT], lnw_stats *stats);

#endif
