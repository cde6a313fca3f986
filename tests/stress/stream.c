/* The bursts of stream.h. */
#include "stream.h"

#include <sched.h>

#include "dice.h"
#include "relaxed.h"
#include "require.h"
#include "support/wait.h"

enum { STREAM_KEYS = 8, LARGEST_BURST_BITS = 11 };

/* A job's argument is a byte of this, whose index is its number in its key's line. */
static char numbers[256];

static struct {
    _Atomic(uint64_t) ran;
    uint64_t submitted;
} lines[STREAM_KEYS];

static lnw_next run_in_order(const lnw_call *call, void *number)
{
    uint64_t ran = LOAD(lines[call->key].ran);
    REQUIRE(number == &numbers[ran % sizeof numbers]);
    STORE(lines[call->key].ran, ran + 1);
    return LNW_DONE;
}

static void submit_burst(lnw_sched *sched, uint64_t jobs, uint64_t keys)
{
    static const lnw_task task = {.run = run_in_order};
    for (; jobs > 0; jobs--) {
        lnw_key key = jobs % keys;
        lnw_status answer =
            lnw_try_submit(sched, key, &task, &numbers[lines[key].submitted % sizeof numbers]);
        answers allowed = ANSWER(LNW_OK) | ANSWER(LNW_EFULL) | ANSWER(LNW_EKEYFULL);
        lines[key].submitted += REQUIRE_ANSWER(answer, allowed) == LNW_OK;
    }
}

void stream_jobs(lnw_sched *sched, struct rng *rng, lnw_ns duration)
{
    for (lnw_ns end = monotonic_now() + duration; monotonic_now() < end;) {
        uint64_t jobs = 1 + rng_below(rng, UINT64_C(2) << rng_below(rng, LARGEST_BURST_BITS));
        submit_burst(sched, jobs, 1 + rng_below(rng, STREAM_KEYS));
        for (lnw_key key = 0; key < STREAM_KEYS; key++)
            while (LOAD(lines[key].ran) != lines[key].submitted)
                sched_yield();
        spin_for(one_in(rng, 2) ? 0 : time_below(rng, LNW_US(100)));
    }
}
