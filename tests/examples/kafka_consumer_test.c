/* examples/kafka_consumer.c, against librdkafka's mock cluster on 127.0.0.1. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lanewheel/base.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "child.h"
#include "support/testing.h"
#include "support/wait.h"

enum { WINDOW = 512 }; /* as in the example */
enum { PARTITIONS = 4, KEYS = 12, KEYS_EACH = KEYS / PARTITIONS };

/* One more key of partition 0 starts late, and fails until it is unblocked. Its backoff is longer
 * than HANG, so anything that waited for it would fail the test. */
enum { STUCK_KEY = KEYS, EARLY_ROUNDS = 10, STUCK_OFFSET = EARLY_ROUNDS * KEYS_EACH };

struct cluster {
    rd_kafka_t *producer; /* It owns the mock. */
    rd_kafka_t *observer; /* Reads the group's offsets without joining it. */
    const char *brokers;
    char directory[32];
    long sent[KEYS + 1];
    int64_t ends[PARTITIONS];
};

static rd_kafka_t *make_client(rd_kafka_type_t type, const char *const *settings)
{
    rd_kafka_conf_t *config = rd_kafka_conf_new();
    for (; *settings; settings += 2)
        assert_int_equal(rd_kafka_conf_set(config, settings[0], settings[1], NULL, 0), 0);
    rd_kafka_t *client = rd_kafka_new(type, config, NULL, 0);
    assert_non_null(client);
    return client;
}

static const char *file_of(const struct cluster *cluster, int key)
{
    static char path[64];
    snprintf(path, sizeof path, "%s/%016" PRIx64, cluster->directory, lnw_key_of(&key, sizeof key));
    return path;
}

static int start_cluster(void **state)
{
    static struct cluster cluster;
    cluster = (struct cluster){.directory = "kafka-XXXXXX"};
    assert_non_null(mkdtemp(cluster.directory));
    assert_return_code(mkdir(file_of(&cluster, STUCK_KEY), 0700), 0);
    cluster.producer =
        make_client(RD_KAFKA_PRODUCER, (const char *[]){"test.mock.num.brokers", "1",
                                                        "enable.idempotence", "true", NULL});
    rd_kafka_mock_cluster_t *mock = rd_kafka_handle_mock_cluster(cluster.producer);
    assert_int_equal(rd_kafka_mock_topic_create(mock, "events", PARTITIONS, 1), 0);
    cluster.brokers = rd_kafka_mock_cluster_bootstraps(mock);
    cluster.observer =
        make_client(RD_KAFKA_CONSUMER, (const char *[]){"bootstrap.servers", cluster.brokers,
                                                        "group.id", "workers", NULL});
    *state = &cluster;
    return 0;
}

static int stop_cluster(void **state)
{
    struct cluster *cluster = *state;
    rd_kafka_destroy(cluster->observer);
    rd_kafka_destroy(cluster->producer);
    for (int key = 0; key <= STUCK_KEY; key++)
        remove(file_of(cluster, key));
    return rmdir(cluster->directory);
}

/* In each round every key gets its next number. */
static void produce(struct cluster *cluster, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        for (int key = cluster->sent[0] < EARLY_ROUNDS ? KEYS - 1 : STUCK_KEY; key >= 0; key--) {
            long number = ++cluster->sent[key];
            cluster->ends[key % PARTITIONS]++;
            assert_int_equal(rd_kafka_producev(cluster->producer, RD_KAFKA_V_TOPIC("events"),
                                               RD_KAFKA_V_PARTITION(key % PARTITIONS),
                                               RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                               RD_KAFKA_V_KEY(&key, sizeof key),
                                               RD_KAFKA_V_VALUE(&number, sizeof number),
                                               RD_KAFKA_V_END),
                             0);
        }
    }
    assert_int_equal(rd_kafka_flush(cluster->producer, HANG / LNW_MS(1)), 0);
}

static int64_t committed(const struct cluster *cluster, int partition)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, "events", partition);
    assert_int_equal(rd_kafka_committed(cluster->observer, list, HANG / LNW_MS(1)), 0);
    int64_t offset = list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    return offset;
}

/* The key's highest number so far. A new owner may go back, but none may skip a number. */
static long handled(const struct cluster *cluster, int key)
{
    FILE *file = fopen(file_of(cluster, key), "rb");
    if (!file)
        return 0;
    long highest = 0;
    long previous = 0;
    for (long number; fread(&number, sizeof number, 1, file) == 1; previous = number) {
        assert_in_range(number, 1, previous + 1);
        highest = number > highest ? number : highest;
    }
    fclose(file);
    return highest;
}

static void await_partitions_from(const struct cluster *cluster, int first)
{
    for (int partition = first; partition < PARTITIONS; partition++) {
        WAIT_UNTIL(committed(cluster, partition) == cluster->ends[partition]);
        for (int key = partition; key <= STUCK_KEY; key += PARTITIONS)
            assert_int_equal(handled(cluster, key), cluster->sent[key]);
    }
}

/* The mock takes nearly a session's timeout over each rebalance. */
static void start_consumer(const struct cluster *cluster, struct child *consumer,
                           const char *commit_interval)
{
    CHILD_START(consumer, EXAMPLE, cluster->brokers, "events", cluster->directory,
                "session.timeout.ms=3000", "heartbeat.interval.ms=100", "fetch.wait.max.ms=20",
                commit_interval);
}

/* The window holds the stuck key's messages and those of its partition's other keys, in turns. A
 * partition stays paused while its window is more than half full. */
static void await_full_window(const struct cluster *cluster, struct child *consumer)
{
    WAIT_UNTIL(child_said(consumer, "paused partition 0"));
    for (int key = 0; key < KEYS; key += PARTITIONS)
        WAIT_UNTIL(handled(cluster, key) >= EARLY_ROUNDS + WINDOW / 2 / (KEYS_EACH + 1));
}

static void two_rebalances_and_a_shutdown_lose_nothing(void **state)
{
    struct cluster *cluster = *state;
    struct child first, second;
    produce(cluster, 300);
    start_consumer(cluster, &first, "auto.commit.interval.ms=50");
    await_full_window(cluster, &first);
    await_partitions_from(cluster, 1);
    WAIT_UNTIL(committed(cluster, 0) >= STUCK_OFFSET);
    assert_int_equal(committed(cluster, 0), STUCK_OFFSET);
    assert_true(handled(cluster, 0) <= EARLY_ROUNDS + WINDOW / (KEYS_EACH + 1));

    start_consumer(cluster, &second, "auto.commit.interval.ms=50");
    produce(cluster, 100);
    WAIT_UNTIL(child_said(&first, "gave up 4 partitions"));
    produce(cluster, 100);
    WAIT_UNTIL(child_said(&first, "took 2 partitions") && child_said(&second, "took 2 partitions"));
    await_partitions_from(cluster, 1);
    assert_int_equal(committed(cluster, 0), STUCK_OFFSET);

    produce(cluster, 100);
    assert_return_code(rmdir(file_of(cluster, STUCK_KEY)), 0);
    child_terminate(&first);
    produce(cluster, 100);
    WAIT_UNTIL(child_said(&second, "took 4 partitions"));
    await_partitions_from(cluster, 0);
    child_terminate(&second);
}

/* No commit falls due by time, so what is committed is the shutdown's doing. */
static void a_shutdown_commits_up_to_the_oldest_unfinished_message(void **state)
{
    struct cluster *cluster = *state;
    struct child consumer;
    produce(cluster, 150);
    start_consumer(cluster, &consumer, "auto.commit.interval.ms=3600000");
    await_full_window(cluster, &consumer);
    for (int key = 0; key < KEYS; key++)
        WAIT_UNTIL(key % PARTITIONS == 0 || handled(cluster, key) == cluster->sent[key]);
    child_terminate(&consumer);
    assert_int_equal(committed(cluster, 0), STUCK_OFFSET);
    await_partitions_from(cluster, 1);
}

#define WITH_CLUSTER(test) cmocka_unit_test_setup_teardown(test, start_cluster, stop_cluster)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CLUSTER(two_rebalances_and_a_shutdown_lose_nothing),
        WITH_CLUSTER(a_shutdown_commits_up_to_the_oldest_unfinished_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
