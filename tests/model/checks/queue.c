/* Real source: util/queue.[ch].
 * Records arrive whole and in order while segments are added, handed back and used again. */
#include "util/queue.h"

#include "pool/pool.h"

enum { RECORD_SIZE = SEGMENT_RECORD_BYTES / 2, RECORDS = 9 };

static void *write_all(void *writer)
{
    for (int number = 1; number <= RECORDS; number++) {
        while (!queue_reserve(writer))
            REQUIRE(queue_refill(writer));
        *(int *)queue_push(writer, RECORD_SIZE) = number;
        if (number == RECORDS || model_choose(2))
            queue_publish(writer);
    }
    return NULL;
}

static void read_all(struct queue_reader *reader)
{
    for (int number = 1; number <= RECORDS; number++) {
        while (queue_known(reader) == 0 && queue_refresh(reader) == 0)
            model_yield();
        REQUIRE(*(const int *)queue_peek(reader) == number);
        queue_pop(reader, RECORD_SIZE);
        queue_free_surplus(reader->writer, queue_take_surplus(reader));
    }
}

void check(void)
{
    lnw_pool *segments;
    struct queue_writer writer;
    struct queue_reader reader;
    REQUIRE(pool_create(&(struct pool_options){.size = SEGMENT_SIZE}, &segments) == LNW_OK);
    REQUIRE(queue_init(&writer, &reader, segments));
    unsigned thread = model_spawn(write_all, &writer);
    read_all(&reader);
    model_join(thread);
    REQUIRE(queue_refresh(&reader) == 0);
}
