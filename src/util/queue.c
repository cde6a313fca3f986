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
    return true;
}

bool queue_extend(struct queue_writer *writer)
{
    /* Acquire: the reader has finished with it, as released in queue_follow(). */
    struct segment *next = atomic_exchange_explicit(&writer->spare, NULL, memory_order_acquire);
    if (!next)
        next = (struct segment *)lnw_pool_get(writer->segments);
    if (!next)
        return false;
    segment_ending_at(writer->end)->next = next;
    writer->slot = next->records;
    writer->end = next->records + SEGMENT_RECORD_BYTES;
    for (int offset = 0; offset < QUEUE_PREFETCH_BYTES; offset += CACHE_LINE)
        lnw_prefetch_to_write(next->records + offset);
    return true;
}

void queue_follow(struct queue_reader *reader)
{
    struct segment *emptied = segment_ending_at(reader->end);
    reader->slot = emptied->next->records;
    reader->end = reader->slot + SEGMENT_RECORD_BYTES;
    /* Release: hands the segment to queue_extend(). Acquire: an earlier reader left the old one. */
    struct segment *surplus =
        atomic_exchange_explicit(&reader->writer->spare, emptied, memory_order_acq_rel);
    if (surplus)
        lnw_pool_put(reader->writer->segments, surplus);
}
