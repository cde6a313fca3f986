/* Connecting to Redis on 127.0.0.1. */
#include "redis.h"

redisContext *redis_connect(int port)
{
    const struct timeval timeout = {.tv_sec = 10};
    redisContext *redis = redisConnectWithTimeout("127.0.0.1", port, timeout);
    if (redis && !redis->err && redisSetTimeout(redis, timeout) == REDIS_OK)
        return redis;
    redisFree(redis);
    return NULL;
}
