/* A pool of hiredis connections that carries on when the server is killed and restarted.
 *
 * Sensors append numbered readings to the lists sensor:0, sensor:1 and so on. While the server is
 * away the pool throws out its dead connections, and each sensor's oldest reading retries in place.
 * Readers, if any, query without a pause, and so keep every connection busy.
 *
 * Usage: connection_pool PORT [READERS], with the port of a scratch Redis server on 127.0.0.1.
 * SIGTERM or Ctrl-C stops it.
 */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <lanewheel/lanewheel.h>

#include "scaffold/must.h"
#include "scaffold/redis.h"
#include "scaffold/system.h"

enum { SENSORS = 8 };

struct sensor {
    lnw_respool *pool;
    unsigned taken, ended, stored; /* the key's callbacks */
};

struct readers {
    lnw_respool *pool;
    atomic_uint answers;
};

/* The pool's hooks. */

static void *open_connection(void *port)
{
    return redis_connect(*(int *)port);
}

static void close_connection(void *redis, void *user)
{
    (void)user;
    redisFree(redis);
}

/* Runs on both sides of every loan, so it is cheap: hiredis marks a connection that has failed. */
static bool is_unbroken(void *redis, void *user)
{
    (void)user;
    return !((const redisContext *)redis)->err;
}

/* Takes the reply, which is NULL if the connection failed. */
static bool succeeded(redisReply *reply)
{
    bool success = reply && reply->type != REDIS_REPLY_ERROR;
    freeReplyObject(reply);
    return success;
}

/* Runs when an idle connection is lent or checked: only a round trip shows that it has died. */
static bool answers_ping(void *redis, void *user)
{
    (void)user;
    return succeeded(redisCommand(redis, "PING"));
}

/* The pool's users. */

/* A reply can be lost after the server has acted, so a reading may be stored twice. */
static lnw_next store_reading(const lnw_call *call, void *arg)
{
    const struct sensor *sensor = arg;
    lnw_lease lease;
    if (lnw_respool_borrow(sensor->pool, LNW_MS(200), &lease) != LNW_OK) {
        bool down = lnw_respool_timeout_cause(lease) == LNW_TIMEOUT_UNAVAILABLE;
        printf("sensor %" PRIu64 " waits for %s\n", call->key, down ? "the server" : "its turn");
        return LNW_FAILED;
    }
    bool appended = succeeded(
        redisCommand(lease.resource, "RPUSH sensor:%u %u", (unsigned)call->key, sensor->ended + 1));
    /* Even a broken one: is_unbroken() weeds it out. */
    MUST(lnw_respool_return(sensor->pool, lease));
    return appended ? LNW_DONE : LNW_FAILED;
}

static void end_reading(const lnw_end *end, void *arg)
{
    struct sensor *sensor = arg;
    sensor->ended++;
    sensor->stored += end->why == LNW_END_DONE;
    if (end->why == LNW_END_DONE && end->attempts > 1)
        printf("sensor %" PRIu64 " carries on after %u attempts\n", end->key, end->attempts);
}

static const lnw_task store = {
    .name = "store",
    .run = store_reading,
    .release = end_reading,
    .retry = {.attempts = UINT32_MAX, .base = LNW_MS(20), .cap = LNW_SEC(1), .jitter = 0.5},
};

/* In a long outage max_per_key refuses new readings, which bounds the backlog. */
static lnw_next take_reading(const lnw_call *call, void *arg)
{
    struct sensor *sensor = arg;
    sensor->taken += lnw_try_submit(call->sched, call->key, &store, sensor) == LNW_OK;
    return LNW_DONE;
}

static const lnw_task sample = {.name = "sample", .run = take_reading};

/* It needs no backoff of its own: in an outage the borrow sleeps, and the pool paces the dials. */
static lnw_next read_latest(const lnw_call *call, void *arg)
{
    struct readers *readers = arg;
    lnw_lease lease;
    if (lnw_respool_borrow(readers->pool, LNW_MS(200), &lease) == LNW_OK) {
        unsigned sensor = call->key % SENSORS;
        readers->answers += succeeded(redisCommand(lease.resource, "LINDEX sensor:%u -1", sensor));
        MUST(lnw_respool_return(readers->pool, lease));
    }
    return lnw_interrupted(call) ? LNW_DONE : lnw_again(0);
}

static const lnw_task reader = {.name = "reader", .run = read_latest};

static lnw_respool *make_pool(lnw_sched *sched, void *port)
{
    const lnw_respool_config config = {
        .name = "redis",
        .create = open_connection,
        .validate = is_unbroken,
        .activate = answers_ping,
        .destroy = close_connection,
        .user = port,
        .min_idle = 2,
        .max = 4,
        .sched = sched,
        .idle_timeout = LNW_SEC(60),
    };
    lnw_respool *pool;
    MUST(lnw_respool_create(&config, &pool));
    return pool;
}

static void report(const struct sensor *sensors, unsigned answers, lnw_respool *pool)
{
    unsigned taken = 0;
    unsigned stored = 0;
    for (size_t i = 0; i < SENSORS; i++) {
        taken += sensors[i].taken;
        stored += sensors[i].stored;
    }
    lnw_respool_stats stats;
    MUST(lnw_respool_stats_get(pool, &stats));
    printf("readings:    %u taken, %u stored\n", taken, stored);
    printf("queries:     %u answered\n", answers);
    printf("connections: %" PRIu64 " opened, %" PRIu64 " refused, %" PRIu64 " found dead\n",
           stats.created, stats.create_failures, stats.invalid);
    printf("borrows:     %" PRIu64 " served, %" PRIu64 " had to wait, %" PRIu64 " timed out\n",
           stats.borrows, stats.waits, stats.timeouts);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        die("usage", "connection_pool PORT [READERS]");
    int port = must_be_number(argv[1], 1, 65535);
    int reader_count = argc == 3 ? must_be_number(argv[2], 0, 100) : 0;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    sigset_t stop_signals = block_stop_signals();

    lnw_sched *sched;
    MUST(lnw_create(&(lnw_config){.max_per_key = 10000}, &sched));
    lnw_respool *pool = make_pool(sched, &port);
    struct sensor sensors[SENSORS];
    for (lnw_key key = 0; key < SENSORS; key++) {
        sensors[key] = (struct sensor){.pool = pool};
        MUST(lnw_every(sched, key, &sample, &sensors[key], 0, LNW_MS(20), NULL));
    }
    struct readers readers = {.pool = pool};
    for (int i = 0; i < reader_count; i++)
        MUST(lnw_submit(sched, SENSORS + (lnw_key)i, &reader, &readers));

    int signal;
    sigwait(&stop_signals, &signal);

    /* The jobs use the pool, so it goes last. */
    lnw_shutdown(sched, LNW_SEC(5));
    MUST(lnw_destroy(sched));
    report(sensors, readers.answers, pool);
    MUST(lnw_respool_destroy(pool, LNW_NEVER));
    return EXIT_SUCCESS;
}
