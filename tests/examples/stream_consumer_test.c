/* examples/stream_consumer.c, with consumers that are killed and stopped mid-stream. */
#include <stdlib.h>
#include <string.h>

#include "server.h"
#include "support/testing.h"
#include "support/wait.h"

enum { PARTITIONS = 4, KEYS = 12, MESSAGES_EACH = 400 };
enum { ROOM_EACH = 256, BATCH = 32 }; /* as in the example */

static void produce(struct server *server)
{
    for (int number = 1; number <= MESSAGES_EACH; number++)
        for (int key = 0; key < KEYS; key++)
            freeReplyObject(server_ask(server, "XADD events:%d * key %d body %d", key % PARTITIONS,
                                       key, number));
    for (int partition = 0; partition < PARTITIONS; partition++)
        freeReplyObject(server_ask(server, "XGROUP CREATE events:%d workers 0", partition));
}

static long long pending(struct server *server, int partition)
{
    return SERVER_COUNT(server, "XPENDING events:%d workers", partition);
}

/* The handler cannot append to a string, so key 0 retries until it is unblocked. */
static void block_key_0(struct server *server)
{
    freeReplyObject(server_ask(server, "SET handled:0 blocked"));
}

static void unblock_key_0(struct server *server)
{
    assert_int_equal(SERVER_COUNT(server, "DEL handled:0"), 1);
}

/* Key 0 has more messages than there is room for, so its partition fills up mid-stream. */
static void await_full_consumer(struct server *server)
{
    WAIT_UNTIL(pending(server, 0) >= ROOM_EACH);
    WAIT_UNTIL(SERVER_COUNT(server, "LLEN handled:4") >= ROOM_EACH / 2);
}

static void start_and_fill(struct server *server, struct child *consumer)
{
    produce(server);
    block_key_0(server);
    CHILD_START(consumer, EXAMPLE, server->port, "0");
    await_full_consumer(server);
}

static void await_partition(struct server *server, int partition)
{
    for (int key = partition; key < KEYS; key += PARTITIONS)
        WAIT_UNTIL(server_read_run(server, "handled", key).last == MESSAGES_EACH);
    WAIT_UNTIL(pending(server, partition) == 0);
}

static void expect_all_in_order(struct server *server, int partition, long most_repeats)
{
    await_partition(server, partition);
    for (int key = partition; key < KEYS; key += PARTITIONS) {
        struct run run = server_read_run(server, "handled", key);
        assert_int_equal(run.first, 1);
        assert_in_range(run.repeats, 0, most_repeats);
    }
}

static void a_killed_consumer_loses_and_reorders_nothing(void **state)
{
    struct server *server = *state;
    struct child victim, bystander;
    produce(server);
    block_key_0(server);
    CHILD_START(&victim, EXAMPLE, server->port, "0", "1");
    CHILD_START(&bystander, EXAMPLE, server->port, "2", "3");
    await_full_consumer(server);
    child_kill(&victim);

    /* Once more, while it works through what was pending. */
    unblock_key_0(server);
    CHILD_START(&victim, EXAMPLE, server->port, "0", "1");
    WAIT_UNTIL(SERVER_COUNT(server, "LLEN handled:0") >= 20);
    child_kill(&victim);

    CHILD_START(&victim, EXAMPLE, server->port, "0", "1");
    expect_all_in_order(server, 0, 2);
    expect_all_in_order(server, 1, 2);
    expect_all_in_order(server, 2, 0);
    expect_all_in_order(server, 3, 0);
    child_terminate(&victim);
    child_terminate(&bystander);
}

static void a_full_consumer_stops_reading_and_stops_cleanly(void **state)
{
    struct server *server = *state;
    struct child consumer;
    start_and_fill(server, &consumer);
    child_terminate(&consumer);
    assert_in_range(pending(server, 0), 1, ROOM_EACH + BATCH);

    unblock_key_0(server);
    CHILD_START(&consumer, EXAMPLE, server->port, "0");
    expect_all_in_order(server, 0, 0);
    child_terminate(&consumer);
}

static void a_failing_key_retries_in_place(void **state)
{
    struct server *server = *state;
    struct child consumer;
    start_and_fill(server, &consumer);
    unblock_key_0(server);
    expect_all_in_order(server, 0, 0);
    child_terminate(&consumer);
}

static void a_failing_key_stalls_no_other_partition(void **state)
{
    struct server *server = *state;
    struct child consumer;
    block_key_0(server);
    for (int number = 1; number <= 2 * ROOM_EACH; number++)
        freeReplyObject(server_ask(server, "XADD events:0 * key 0 body %d", number));
    freeReplyObject(server_ask(server, "XGROUP CREATE events:0 workers 0"));
    CHILD_START(&consumer, EXAMPLE, server->port, "0", "1");
    WAIT_UNTIL(pending(server, 0) > ROOM_EACH);

    for (int number = 1; number <= MESSAGES_EACH; number++)
        freeReplyObject(server_ask(server, "XADD events:1 * key 1 body %d", number));
    WAIT_UNTIL(server_read_run(server, "handled", 1).last == MESSAGES_EACH);
    child_terminate(&consumer);
}

static bool has_clients(struct server *server, long count)
{
    redisReply *info = server_ask(server, "INFO clients");
    const char *field = strstr(info->str, "connected_clients:");
    bool has = field && strtol(strchr(field, ':') + 1, NULL, 10) == count;
    freeReplyObject(info);
    return has;
}

static void send_and_await(struct server *server, int number)
{
    freeReplyObject(server_ask(server, "XADD events:0 * key 0 body %d", number));
    WAIT_UNTIL(server_read_run(server, "handled", 0).last == number);
    WAIT_UNTIL(pending(server, 0) == 0);
}

static void survives_redis_closing_its_connections(void **state)
{
    struct server *server = *state;
    struct child consumer;
    CHILD_START(&consumer, EXAMPLE, server->port, "0");
    int number = 0;
    do /* until the handler has a connection beside the reader's and the test's */
        send_and_await(server, ++number);
    while (has_clients(server, 2) && number < 100);
    assert_false(has_clients(server, 2));

    freeReplyObject(server_ask(server, "CONFIG SET timeout 1"));
    WAIT_UNTIL(has_clients(server, 2));
    freeReplyObject(server_ask(server, "CONFIG SET timeout 0"));
    send_and_await(server, ++number);

    /* The reader's too, which is never idle. */
    assert_true(SERVER_COUNT(server, "CLIENT KILL TYPE normal") > 0);
    send_and_await(server, ++number);
    child_terminate(&consumer);
    assert_int_equal(server_read_run(server, "handled", 0).repeats, 0);
}

static void skips_a_malformed_message_and_exits_without_its_server(void **state)
{
    struct server *server = *state;
    struct child consumer;
    freeReplyObject(server_ask(server, "XADD events:0 1-1 colour red"));
    CHILD_START(&consumer, EXAMPLE, server->port, "0");
    WAIT_UNTIL(child_said(&consumer, "skipped 1-1"));
    WAIT_UNTIL(pending(server, 0) == 0);
    server_kill(server);
    child_expect_exit(&consumer, EXIT_FAILURE);
    assert_true(child_said(&consumer, "Redis: "));
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, server_setup, server_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVER(a_killed_consumer_loses_and_reorders_nothing),
        WITH_SERVER(a_full_consumer_stops_reading_and_stops_cleanly),
        WITH_SERVER(a_failing_key_retries_in_place),
        WITH_SERVER(a_failing_key_stalls_no_other_partition),
        WITH_SERVER(survives_redis_closing_its_connections),
        WITH_SERVER(skips_a_malformed_message_and_exits_without_its_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
