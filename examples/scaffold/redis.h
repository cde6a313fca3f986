/* Connecting to Redis on 127.0.0.1. */
#ifndef EXAMPLES_REDIS_H
#define EXAMPLES_REDIS_H

#include <hiredis/hiredis.h>

/* NULL if the server is not there. Connecting and each later command time out after some seconds.
 */
redisContext *redis_connect(int port);

#endif
