/* The segmented queue alone. Its records are serial numbers, so the model is three counts. */
#include "support/rng.h"
#include "support/testing.h"
#include "util/queue.h"

enum { RECORD = sizeof(uint64_t), PER_SEGMENT = SEGMENT_RECORD_BYTES / RECORD };

static lnw_pool *segments;
static struct queue_writer writer;
static struct queue_reader reader;
static uint64_t pushed, published, popped;

static int create_queue(void **state)
{
    (void)state;
    pushed = published = popped = 0;
    return lnw_pool_create(&(lnw_pool_config){.size = SEGMENT_SIZE}, &segments) != LNW_OK ||
           !queue_init(&writer, &reader, segments);
}

static int destroy_queue(void **state)
{
    (void)state;
    lnw_pool_destroy(segments);
    return 0;
}

static void push(uint64_t count)
{
    while (count-- > 0) {
        while (!queue_reserve(&writer))
            assert_true(queue_refill(&writer));
        *(uint64_t *)queue_push(&writer, RECORD) = pushed++;
    }
}

static void publish_and_refresh(void)
{
    queue_publish(&writer);
    published = pushed;
    assert_int_equal(queue_refresh(&reader), published - popped);
}

static void pop(uint64_t count)
{
    while (count-- > 0) {
        assert_int_equal(*(const uint64_t *)queue_peek(&reader), popped);
        const uint64_t *ahead = queue_peek_ahead(&reader, RECORD, 4);
        assert_true(!ahead || (*ahead == popped + 4 && *ahead < published));
        queue_pop(&reader, RECORD);
        popped++;
    }
    queue_free_surplus(&writer, queue_take_surplus(&reader));
}

static void records_are_known_only_once_published_and_refreshed(void **state)
{
    (void)state;
    push(3);
    assert_int_equal(queue_refresh(&reader), 0);
    queue_publish(&writer);
    assert_int_equal(queue_known(&reader), 0);
    assert_int_equal(queue_refresh(&reader), 3);
}

static void looking_ahead_stops_at_what_is_known_and_at_the_segments_end(void **state)
{
    (void)state;
    push(2);
    publish_and_refresh();
    assert_non_null(queue_peek_ahead(&reader, RECORD, 1));
    assert_null(queue_peek_ahead(&reader, RECORD, 2));
    push(PER_SEGMENT);
    publish_and_refresh();
    assert_non_null(queue_peek_ahead(&reader, RECORD, PER_SEGMENT - 1));
    assert_null(queue_peek_ahead(&reader, RECORD, PER_SEGMENT));
}

static void a_queue_whose_reader_keeps_up_needs_no_more_memory(void **state)
{
    (void)state;
    writer.segments = NULL;
    for (int round = 0; round < 20; round++) {
        push(PER_SEGMENT / 2);
        publish_and_refresh();
        pop(PER_SEGMENT / 2);
    }
}

static void random_use_agrees_with_the_model(void **state)
{
    (void)state;
    struct rng rng = rng_seeded();
    for (int step = 0; step < 2000; step++) {
        uint64_t to_the_end = PER_SEGMENT - pushed % PER_SEGMENT;
        push(step % 3 ? rng_below(&rng, UINT64_C(1) << rng_below(&rng, 13)) : to_the_end);
        if (rng_below(&rng, 2))
            publish_and_refresh();
        pop(step % 5 ? rng_below(&rng, published - popped + 1) : published - popped);
        assert_int_equal(queue_known(&reader), published - popped);
    }
}

#define QUEUE_TEST(test) cmocka_unit_test_setup_teardown(test, create_queue, destroy_queue)

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUEUE_TEST(records_are_known_only_once_published_and_refreshed),
        QUEUE_TEST(looking_ahead_stops_at_what_is_known_and_at_the_segments_end),
        QUEUE_TEST(a_queue_whose_reader_keeps_up_needs_no_more_memory),
        QUEUE_TEST(random_use_agrees_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
