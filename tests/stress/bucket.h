/* A model of the rate in an lnw_limit. The headers let a bucket overfill for waiters that wake on a
 * tick, so this keeps the fewest and the most tokens that it may have. */
#ifndef TESTS_STRESS_BUCKET_H
#define TESTS_STRESS_BUCKET_H

#include <lanewheel/task.h>

/* All zero is no limit. */
struct bucket {
    lnw_limit limit;
    lnw_ns tick, filled_at;
    double fewest, most;
};

void bucket_set(struct bucket *bucket, lnw_limit limit, lnw_ns tick, lnw_ns now);

/* Aborts unless it may have a token. */
void bucket_take(struct bucket *bucket, lnw_ns now);

/* When it surely has a token: 0 if it had one at the latest of the calls above. */
lnw_ns bucket_next_token(const struct bucket *bucket);

#endif
