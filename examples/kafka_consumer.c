/* A member of a Kafka consumer group that handles messages in parallel, but in order for each key.
 *
 * A message is a job under its key, in its partition's group. Keys finish out of order, so each
 * partition keeps a window of messages from its oldest unfinished one on, and commits only up to
 * there. Each message is thus handled at least once. A partition whose window is full is paused:
 * the poll thread never waits for room, and a failing key holds up no other partition.
 *
 * Usage: kafka_consumer BROKERS TOPIC DIRECTORY [SETTING=VALUE]..., with librdkafka's settings.
 * It appends each message to its key's file in the directory. SIGTERM or Ctrl-C stops it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <lanewheel/lanewheel.h>
#include <librdkafka/rdkafka.h>

#include "scaffold/must.h"
#include "scaffold/system.h"

enum { WINDOW = 512, POLL_MS = 20, GRACE_SECONDS = 5 };

struct message {
    rd_kafka_message_t *record;
    struct message *next;
    atomic_bool done; /* set by its release, which then leaves it to the poll thread */
};

/* Only the poll thread uses these two. */
struct partition {
    int32_t number;
    lnw_group *jobs;
    struct message *oldest, *newest; /* the window */
    size_t length;
    bool paused;
};

struct consumer {
    lnw_sched *sched;
    rd_kafka_t *kafka;
    const char *topic;
    struct partition *partitions;
    int partition_count;
};

/* Your work goes here. This appends the value to a file that is named by the key's hash. */
static lnw_next handle(const lnw_call *call, void *arg)
{
    (void)call;
    const rd_kafka_message_t *record = ((const struct message *)arg)->record;
    char name[32];
    (void)snprintf(name, sizeof name, "%016" PRIx64, lnw_key_of(record->key, record->key_len));
    int file = open(name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return LNW_FAILED;
    ssize_t written = write(file, record->payload, record->len);
    return close(file) == 0 && written == (ssize_t)record->len ? LNW_DONE : LNW_FAILED;
}

static void end_message(const lnw_end *end, void *arg)
{
    struct message *message = arg;
    message->done = end->why == LNW_END_DONE;
}

/* It never gives up. To do so, limit the attempts, and on LNW_END_FAILED copy the message to a
 * dead-letter topic and mark it as done. A handler that can block for long needs an `interrupt`,
 * since giving a partition up waits for the attempts in progress. */
static const lnw_task handler = {
    .name = "handler",
    .run = handle,
    .release = end_message,
    .retry = {.attempts = UINT32_MAX, .base = LNW_SEC(60), .cap = LNW_SEC(600), .jitter = 0.1},
};

static void must_kafka(rd_kafka_resp_err_t error)
{
    if (error)
        die("Kafka", rd_kafka_err2str(error));
}

static void set_paused(const struct consumer *consumer, struct partition *partition, bool paused)
{
    if (partition->paused == paused)
        return;
    partition->paused = paused;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, consumer->topic, partition->number);
    must_kafka(paused ? rd_kafka_pause_partitions(consumer->kafka, list)
                      : rd_kafka_resume_partitions(consumer->kafka, list));
    rd_kafka_topic_partition_list_destroy(list);
    printf("%s partition %d\n", paused ? "paused" : "resumed", partition->number);
}

static void drop_oldest(struct partition *partition)
{
    struct message *message = partition->oldest;
    partition->oldest = message->next;
    partition->length--;
    rd_kafka_message_destroy(message->record);
    free(message);
}

/* librdkafka commits what is stored: now and then, and when the partition is taken away. */
static void advance_window(const struct consumer *consumer, struct partition *partition)
{
    while (partition->oldest && partition->oldest->done) {
        const rd_kafka_message_t *record = partition->oldest->record;
        must_kafka(rd_kafka_offset_store(record->rkt, record->partition, record->offset));
        drop_oldest(partition);
    }
    if (partition->length <= WINDOW / 2)
        set_paused(consumer, partition, false);
}

static void dispatch(const struct consumer *consumer, struct partition *partition,
                     rd_kafka_message_t *record)
{
    struct message *message = MUST_GET(malloc(sizeof *message));
    *message = (struct message){.record = record};
    *(partition->oldest ? &partition->newest->next : &partition->oldest) = message;
    partition->newest = message;
    if (++partition->length >= WINDOW)
        set_paused(consumer, partition, true);

    /* The same key in two partitions has two lines, so that neither waits for the other. */
    const lnw_job job = {.key =
                             lnw_key_of(record->key, record->key_len) + (lnw_key)record->partition,
                         .unordered = !record->key,
                         .task = &handler,
                         .arg = message,
                         .group = partition->jobs};
    MUST(lnw_submit_job(consumer->sched, &job));
}

static void take_partitions(struct consumer *consumer, const rd_kafka_topic_partition_list_t *list)
{
    consumer->partitions = MUST_GET(calloc((size_t)list->cnt + 1, sizeof *consumer->partitions));
    consumer->partition_count = list->cnt;
    for (int i = 0; i < list->cnt; i++) {
        struct partition *partition = &consumer->partitions[i];
        partition->number = list->elems[i].partition;
        MUST(lnw_group_create(consumer->sched, &partition->jobs));
        MUST(lnw_group_discard_outcomes(partition->jobs));
    }
    must_kafka(rd_kafka_assign(consumer->kafka, list));
    printf("took %d partitions\n", list->cnt);
}

/* The cancel ends backoffs too, so this waits only for the attempts in progress. The next owner
 * gets whatever is left in the windows. */
static void give_up_partitions(struct consumer *consumer)
{
    lnw_ns start = lnw_now(consumer->sched);
    for (int i = 0; i < consumer->partition_count; i++)
        MUST(lnw_group_cancel(consumer->partitions[i].jobs));
    for (int i = 0; i < consumer->partition_count; i++) {
        struct partition *partition = &consumer->partitions[i];
        MUST(lnw_group_wait_all(partition->jobs, LNW_NEVER));
        lnw_group_destroy(partition->jobs);
        advance_window(consumer, partition);
        while (partition->oldest)
            drop_oldest(partition);
        set_paused(consumer, partition, false); /* or it would come back paused */
    }
    must_kafka(rd_kafka_assign(consumer->kafka, NULL));
    printf("gave up %d partitions in %.2f ms\n", consumer->partition_count,
           (double)(lnw_now(consumer->sched) - start) / 1e6);
    free(consumer->partitions);
    consumer->partitions = NULL;
    consumer->partition_count = 0;
}

/* Under librdkafka's default protocol, each rebalance takes all the partitions away first. */
static void rebalance(rd_kafka_t *kafka, rd_kafka_resp_err_t event,
                      rd_kafka_topic_partition_list_t *list, void *consumer)
{
    (void)kafka;
    if (event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS)
        take_partitions(consumer, list);
    else
        give_up_partitions(consumer);
}

static void poll_once(struct consumer *consumer)
{
    rd_kafka_message_t *record = rd_kafka_consumer_poll(consumer->kafka, POLL_MS);
    if (record && record->err) {
        if (record->err == RD_KAFKA_RESP_ERR__FATAL)
            die("Kafka", rd_kafka_message_errstr(record));
        (void)fprintf(stderr, "Kafka: %s\n", rd_kafka_message_errstr(record));
        rd_kafka_message_destroy(record);
        record = NULL;
    }
    for (int i = 0; i < consumer->partition_count; i++) {
        struct partition *partition = &consumer->partitions[i];
        advance_window(consumer, partition);
        if (record && record->partition == partition->number) {
            dispatch(consumer, partition, record);
            record = NULL;
        }
    }
    if (record)
        die("Kafka", "a message of a partition that is not ours");
}

static void configure(rd_kafka_conf_t *config, const char *name, const char *value)
{
    char why[256];
    if (rd_kafka_conf_set(config, name, value, why, sizeof why) != RD_KAFKA_CONF_OK)
        die(name, why);
}

static void subscribe(struct consumer *consumer, const char *brokers, char **settings)
{
    rd_kafka_conf_t *config = rd_kafka_conf_new();
    configure(config, "bootstrap.servers", brokers);
    configure(config, "group.id", "workers");
    configure(config, "auto.offset.reset", "earliest");
    for (; *settings; settings++) {
        char *value = *settings;
        const char *name = strsep(&value, "=");
        if (!value)
            die(name, "a setting needs a value");
        configure(config, name, value);
    }
    configure(config, "enable.auto.offset.store", "false"); /* It would store on delivery. */
    rd_kafka_conf_set_rebalance_cb(config, rebalance);
    rd_kafka_conf_set_opaque(config, consumer);

    char why[256];
    consumer->kafka = rd_kafka_new(RD_KAFKA_CONSUMER, config, why, sizeof why);
    if (!consumer->kafka)
        die("Kafka", why);
    must_kafka(rd_kafka_poll_set_consumer(consumer->kafka));
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, consumer->topic, RD_KAFKA_PARTITION_UA);
    must_kafka(rd_kafka_subscribe(consumer->kafka, topics));
    rd_kafka_topic_partition_list_destroy(topics);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        die("usage", "kafka_consumer BROKERS TOPIC DIRECTORY [SETTING=VALUE]...");
    MUST_SYS(chdir(argv[3]));
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    sigset_t stop_signals = block_stop_signals();

    /* The windows bound the jobs, so a submit must never wait. */
    struct consumer consumer = {.topic = argv[2]};
    MUST(lnw_create(&(lnw_config){.max_jobs = INT32_MAX}, &consumer.sched));
    subscribe(&consumer, argv[1], argv + 4);
    while (sigtimedwait(&stop_signals, NULL, &(struct timespec){0}) < 0)
        poll_once(&consumer);

    lnw_shutdown(consumer.sched, LNW_SEC(GRACE_SECONDS));
    must_kafka(rd_kafka_consumer_close(consumer.kafka)); /* Gives up the partitions and commits. */
    rd_kafka_destroy(consumer.kafka);
    MUST(lnw_destroy(consumer.sched));
    return EXIT_SUCCESS;
}
