/* The arithmetic of bucket.h. */
#include "bucket.h"

#include "require.h"

#define ROUNDING 1e-6

static double at_most(double tokens, double capacity)
{
    return tokens < capacity ? tokens : capacity;
}

static double burst_of(const struct bucket *bucket)
{
    return bucket->limit.burst ? bucket->limit.burst : 1;
}

static void fill(struct bucket *bucket, lnw_ns now)
{
    double per_ns = bucket->limit.per_second / 1e9;
    double gained = per_ns * (double)(now - bucket->filled_at);
    bucket->fewest = at_most(bucket->fewest + gained, burst_of(bucket));
    bucket->most = at_most(bucket->most + gained, burst_of(bucket) + per_ns * (double)bucket->tick);
    bucket->filled_at = now;
}

void bucket_set(struct bucket *bucket, lnw_limit limit, lnw_ns tick, lnw_ns now)
{
    bool had_rate = bucket->limit.per_second > 0;
    fill(bucket, now);
    bucket->limit = limit;
    bucket->tick = tick;
    bucket->fewest = had_rate ? at_most(bucket->fewest, burst_of(bucket)) : burst_of(bucket);
    bucket->most = had_rate ? at_most(bucket->most, burst_of(bucket)) : burst_of(bucket);
}

void bucket_take(struct bucket *bucket, lnw_ns now)
{
    if (bucket->limit.per_second == 0)
        return;
    fill(bucket, now);
    REQUIRE(bucket->most >= 1 - ROUNDING);
    bucket->fewest--;
    bucket->most--;
}

lnw_ns bucket_next_token(const struct bucket *bucket)
{
    if (bucket->limit.per_second == 0 || bucket->fewest >= 1)
        return 0;
    return bucket->filled_at + (lnw_ns)((1 - bucket->fewest) / bucket->limit.per_second * 1e9) + 1;
}
