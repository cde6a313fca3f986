/* Paces a whole pool's creates while they fail. It has no clock and no lock of its own. */
#ifndef RESOURCE_BACKOFF_H
#define RESOURCE_BACKOFF_H

#include <lanewheel/base.h>

#define BACKOFF_FIRST LNW_MS(1)
#define BACKOFF_LONGEST LNW_MS(250)

struct backoff {
    lnw_ns delay;    /* 0 while creates succeed */
    lnw_ns retry_at; /* no create begins before then */
    uint64_t random;
};

void backoff_init(struct backoff *backoff, uint64_t seed);

static inline bool backoff_is_active(const struct backoff *backoff)
{
    return backoff->delay > 0;
}

/* Whether a create may begin. While the backoff is active, a yes starts the next, longer wait. */
bool backoff_admit(struct backoff *backoff, lnw_ns now);

void backoff_fail(struct backoff *backoff, lnw_ns now);
void backoff_reset(struct backoff *backoff);

#endif
