/* Passing from one segment of a queue to the next. */
#include "util/queue.h"

static struct segment *segment_ending_at(char *end)
{
    return (struct segment *)(void *)(end - SEGMENT_RECORD_BYTES);
}

bool queue_init(struct queue_writer *writer, struct queue_reader *reader, lnw_pool *segments)
{
    struct segment *first = (struct segment *)lnw_pool_get(segments);
    struct segment *spare = (struct segment *)lnw_pool_get(segments);
    if (!first || !spare)
        return false;
    writer->slot = reader->slot = first->records;
    writer->end = reader->end = first->records + SEGMENT_RECORD_BYTES;
    writer->written = reader->taken = reader->known = 0;
    atomic_init(&writer->published, 0);
    atomic_init(&writer->spare, spare);
    writer->segments = segments;
    reader->writer = writer;
    reader->surplus = NULL;
    return true;
}

bool queue_extend(struct queue_writer *writer)
{
    /* Acquire: pairs with offer_spare(). */
    struct segment *next = atomic_exchange_explicit(&writer->spare, NULL, memory_order_acquire);
    if (!next)
        return false;
    segment_ending_at(writer->end)->next = next;
    writer->slot = next->records;
    writer->end = next->records + SEGMENT_RECORD_BYTES;
    for (int offset = 0; offset < QUEUE_PREFETCH_BYTES; offset += CACHE_LINE)
        lnw_prefetch_to_write(next->records + offset);
    return true;
}

/* Returns the spare that was there, or NULL. */
static struct segment *offer_spare(struct queue_writer *writer, struct segment *segment)
{
    /* Release: hands the segment to queue_extend(). Acquire: another thread left the old one. */
    return atomic_exchange_explicit(&writer->spare, segment, memory_order_acq_rel);
}

bool queue_refill(struct queue_writer *writer)
{
    struct segment *segment = (struct segment *)lnw_pool_get(writer->segments);
    struct segment *old = segment ? offer_spare(writer, segment) : NULL;
    if (old)
        lnw_pool_put(writer->segments, old);
    return segment != NULL;
}

void queue_follow(struct queue_reader *reader)
{
    struct segment *emptied = segment_ending_at(reader->end);
    reader->slot = emptied->next->records;
    reader->end = reader->slot + SEGMENT_RECORD_BYTES;
    struct segment *old = offer_spare(reader->writer, emptied);
    if (old) {
        old->next = reader->surplus;
        reader->surplus = old;
    }
}

void queue_free_surplus(struct queue_writer *writer, struct segment *surplus)
{
    for (struct segment *next; surplus; surplus = next) {
        next = surplus->next;
        lnw_pool_put(writer->segments, surplus);
    }
}
