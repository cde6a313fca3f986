/* One of several processes that consume Redis Streams: in parallel, but in order for each key.
 *
 * Redis keeps the messages and lanewheel orders the work. A producer picks a partition by key:
 *
 *     XADD events:PARTITION * key KEY body BODY
 *
 * and each partition has one consumer at a time. A message is acknowledged only after it has been
 * handled, so a consumer that is killed and restarted handles each at least once. Each partition
 * has its own room, so a key that keeps failing stops the reading of no other partition.
 *
 * Usage: stream_consumer PORT PARTITION..., with the port of a scratch Redis server on 127.0.0.1.
 * SIGTERM or Ctrl-C stops it. It replaces a connection that Redis has closed, but exits if the
 * server stays away, for its supervisor to restart it.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <lanewheel/lanewheel.h>

#include "scaffold/must.h"
#include "scaffold/redis.h"
#include "scaffold/system.h"

enum { ROOM_EACH = 256, BATCH = 32, ID_SIZE = 48 };

struct consumer {
    lnw_sched *sched;
    lnw_respool *connections;
    size_t max_connections;
    atomic_bool stopping;
};

struct partition {
    struct consumer *consumer;
    int number;
    pthread_t reader;
    sem_t room; /* how many more of its messages may be submitted */
};

struct message {
    struct partition *partition;
    redisReply *entry; /* [id, ["key", key, "body", body]] */
};

/* NULL if the connection broke, before or after the server acted. The pool then throws it out. */
static redisReply *try_vcommand(const struct consumer *consumer, const char *format,
                                va_list arguments)
{
    lnw_lease lease;
    if (lnw_respool_borrow(consumer->connections, LNW_SEC(3), &lease) != LNW_OK)
        die("Redis", "no connection");
    redisReply *reply = redisvCommand(lease.resource, format, arguments);
    MUST(lnw_respool_return(consumer->connections, lease));
    return reply;
}

static redisReply *try_command(const struct partition *partition, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = try_vcommand(partition->consumer, format, arguments);
    va_end(arguments);
    return reply;
}

/* For a command that may be repeated. Redis may have closed every connection in the pool. */
static redisReply *command(const struct partition *partition, const char *format, ...)
{
    for (size_t tries = 0; tries <= partition->consumer->max_connections; tries++) {
        va_list arguments;
        va_start(arguments, format);
        redisReply *reply = try_vcommand(partition->consumer, format, arguments);
        va_end(arguments);
        if (reply)
            return reply;
    }
    die("Redis", "it closes every connection");
}

static redisReply *unless_error(redisReply *reply)
{
    if (reply->type == REDIS_REPLY_ERROR)
        die("Redis", reply->str);
    return reply;
}

/* An entry that was deleted while it was pending has no fields. */
static const redisReply *field(const redisReply *entry, const char *name)
{
    const redisReply *fields = entry->element[1];
    for (size_t i = 0; i + 1 < fields->elements; i += 2)
        if (strcmp(fields->element[i]->str, name) == 0)
            return fields->element[i + 1];
    return NULL;
}

static void acknowledge(const struct partition *partition, const redisReply *entry)
{
    freeReplyObject(unless_error(command(partition, "XACK events:%d workers %s", partition->number,
                                         entry->element[0]->str)));
}

/* Your work goes here. This appends the body to the list handled:KEY. */
static lnw_next handle(const lnw_call *call, void *arg)
{
    (void)call;
    const struct message *message = arg;
    const redisReply *key = field(message->entry, "key");
    const redisReply *body = field(message->entry, "body");
    redisReply *reply = command(message->partition, "RPUSH handled:%b %b", key->str, key->len,
                                body->str, body->len);
    lnw_next result = reply->type == REDIS_REPLY_ERROR ? LNW_FAILED : LNW_DONE;
    freeReplyObject(reply);
    return result;
}

static void free_message(struct message *message)
{
    sem_post(&message->partition->room);
    freeReplyObject(message->entry);
    free(message);
}

/* This returns before the key's next message starts, so a crash repeats at most one for each key.
 * What is handed back at shutdown stays pending in Redis, for the next start. */
static void end_message(const lnw_end *end, void *arg)
{
    struct message *message = arg;
    if (end->why == LNW_END_DONE)
        acknowledge(message->partition, message->entry);
    free_message(message);
}

/* It never gives up. To do so, limit the attempts, and on LNW_END_FAILED copy the message to a
 * dead-letter stream and acknowledge it. */
static const lnw_task handler = {
    .name = "handler",
    .run = handle,
    .release = end_message,
    .retry = {.attempts = UINT32_MAX, .base = LNW_MS(10), .cap = LNW_SEC(1), .jitter = 0.5},
};

/* Takes the entry. The wait for room is what stops the partition's reading. */
static void dispatch(struct partition *partition, redisReply *entry)
{
    const redisReply *key = field(entry, "key");
    if (!key || !field(entry, "body")) {
        printf("skipped %s, which lacks a key or a body\n", entry->element[0]->str);
        acknowledge(partition, entry);
        freeReplyObject(entry);
        return;
    }
    while (sem_wait(&partition->room) != 0)
        continue;
    struct message *message = MUST_GET(malloc(sizeof *message));
    *message = (struct message){.partition = partition, .entry = entry};
    lnw_status status =
        lnw_submit(partition->consumer->sched, lnw_key_of(key->str, key->len), &handler, message);
    if (status == LNW_ESTOPPED)
        free_message(message);
    else
        MUST(status); /* Going on without this message would let its key's next overtake it. */
}

/* Dispatches a batch from `start`: pending entries after that id, or new ones for ">". Writes the
 * last id to `last`. Gives the count, or -1 if the connection broke. The name "owner" passes to
 * whoever has the partition. */
static int read_batch(struct partition *partition, const char *start, char last[ID_SIZE])
{
    redisReply *reply = try_command(
        partition, "XREADGROUP GROUP workers owner COUNT %d BLOCK 200 STREAMS events:%d %s", BATCH,
        partition->number, start);
    if (!reply)
        return -1;
    unless_error(reply);
    const redisReply *entries = reply->elements ? reply->element[0]->element[1] : NULL;
    size_t count = entries ? entries->elements : 0;
    for (size_t i = 0; i < count; i++) {
        (void)snprintf(last, ID_SIZE, "%s", entries->element[i]->element[0]->str);
        dispatch(partition, entries->element[i]);
        entries->element[i] = NULL; /* so that freeing the reply spares it */
    }
    freeReplyObject(reply);
    return (int)count;
}

static void *read_partition(void *arg)
{
    struct partition *partition = arg;
    /* An error here is BUSYGROUP, on every start but the first, or else the read fails too. */
    freeReplyObject(
        command(partition, "XGROUP CREATE events:%d workers 0 MKSTREAM", partition->number));

    /* What is pending comes before what is new: whatever the previous owner did not acknowledge,
     * and whatever was in a reply that a broken connection lost. */
    char last[ID_SIZE] = "0";
    while (!partition->consumer->stopping) {
        while (!partition->consumer->stopping && read_batch(partition, last, last) != 0)
            continue;
        while (!partition->consumer->stopping && read_batch(partition, ">", last) >= 0)
            continue;
    }
    return NULL;
}

static void *connect_to(void *port)
{
    return redis_connect(*(int *)port);
}

static bool is_unbroken(void *redis, void *port)
{
    (void)port;
    return !((const redisContext *)redis)->err;
}

static void disconnect(void *redis, void *port)
{
    (void)port;
    redisFree(redis);
}

/* It needs no grace, since Redis still has whatever is handed back. */
static void stop(struct consumer *consumer, const struct partition *partitions, size_t count)
{
    consumer->stopping = true;
    lnw_shutdown(consumer->sched, 0); /* The releases wake readers that wait for room. */
    for (size_t i = 0; i < count; i++)
        pthread_join(partitions[i].reader, NULL);
    MUST(lnw_destroy(consumer->sched));
    MUST(lnw_respool_destroy(consumer->connections, LNW_NEVER));
}

int main(int argc, char **argv)
{
    if (argc < 3)
        die("usage", "stream_consumer PORT PARTITION...");
    int port = must_be_number(argv[1], 1, 65535);
    size_t count = (size_t)argc - 2;
    struct consumer consumer = {0};
    struct partition *partitions = MUST_GET(calloc(count, sizeof *partitions));
    for (size_t i = 0; i < count; i++) {
        partitions[i] = (struct partition){.consumer = &consumer,
                                           .number = must_be_number(argv[i + 2], 0, 9999)};
        MUST_SYS(sem_init(&partitions[i].room, 0, ROOM_EACH));
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    sigset_t stop_signals = block_stop_signals();

    /* A connection for each reader and each worker, so that none waits for one. */
    const lnw_config config = {.workers = 4, .max_workers = 16};
    consumer.max_connections = count + config.max_workers;
    const lnw_respool_config pool = {.create = connect_to,
                                     .validate = is_unbroken,
                                     .destroy = disconnect,
                                     .user = &port,
                                     .max = consumer.max_connections};
    MUST(lnw_create(&config, &consumer.sched));
    MUST(lnw_respool_create(&pool, &consumer.connections));
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&partitions[i].reader, NULL, read_partition, &partitions[i]) != 0)
            die("pthread_create", "failed");

    int signal;
    sigwait(&stop_signals, &signal);
    stop(&consumer, partitions, count);
    free(partitions);
    return EXIT_SUCCESS;
}
