/* The delay doubles with each retry and not with each failure, so many creates that fail together
 * count as one. */
#include "resource/backoff.h"

#include "os/machine.h"
#include "util/hash.h"

void backoff_init(struct backoff *backoff, uint64_t seed)
{
    *backoff = (struct backoff){.random = hash_of(seed)};
}

/* Waits from half of the delay to all of it, so that many processes do not retry together. */
static void start_wait(struct backoff *backoff, lnw_ns now)
{
    lnw_ns jitter = (lnw_ns)hash_scale(random_next(&backoff->random), (uint64_t)backoff->delay / 2);
    backoff->retry_at = MAX_OF(backoff->retry_at, now + backoff->delay - jitter);
}

bool backoff_admit(struct backoff *backoff, lnw_ns now)
{
    if (!backoff_is_active(backoff))
        return true;
    if (now < backoff->retry_at)
        return false;
    backoff->delay = MIN_OF(2 * backoff->delay, BACKOFF_LONGEST);
    start_wait(backoff, now);
    return true;
}

void backoff_fail(struct backoff *backoff, lnw_ns now)
{
    backoff->delay = MAX_OF(backoff->delay, BACKOFF_FIRST);
    start_wait(backoff, now);
}

void backoff_reset(struct backoff *backoff)
{
    backoff->delay = backoff->retry_at = 0;
}
