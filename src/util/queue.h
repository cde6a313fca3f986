/* An unbounded queue of equal records in pooled segments, from one writer to one reader at a time.
 *
 * The two ends share only a count, which the reader loads once per batch, and the reader never
 * writes to a segment. It hands one emptied segment straight back, so that a queue keeps moving
 * when memory has run out. Only queue_refill() and queue_free_surplus() use the pool, so that each
 * end can work under a spin lock. */
#ifndef UTIL_QUEUE_H
#define UTIL_QUEUE_H

#include <stdatomic.h>

#include <lanewheel/pool.h>

#include "os/machine.h"

enum {
    SEGMENT_SIZE = 8192,
    SEGMENT_RECORD_BYTES = SEGMENT_SIZE - 32, /* a record's size must divide this */
    QUEUE_PREFETCH_BYTES = 8 * CACHE_LINE
};

struct segment {
    char records[SEGMENT_RECORD_BYTES];
    struct segment *next;
};

struct queue_writer {
    char *slot, *end;                /* the writer */
    uint64_t written;                /* the writer */
    _Atomic(uint64_t) published;     /* the writer, for the reader */
    _Atomic(struct segment *) spare; /* any thread fills it, the writer empties it */
    lnw_pool *segments;              /* constant */
};

struct queue_reader {
    char *slot, *end;
    uint64_t taken;
    uint64_t known; /* `published` at the last refresh */
    struct queue_writer *writer;
    struct segment *surplus; /* emptied segments that the writer had no use for */
};

/* False if out of memory. The segments are freed with their pool. */
bool queue_init(struct queue_writer *writer, struct queue_reader *reader, lnw_pool *segments);

/* Any thread: gives the writer a spare segment. False if out of memory. */
bool queue_refill(struct queue_writer *writer);

/* Frees what queue_take_surplus() returned. */
void queue_free_surplus(struct queue_writer *writer, struct segment *surplus);

static inline struct segment *queue_take_surplus(struct queue_reader *reader)
{
    struct segment *surplus = reader->surplus;
    reader->surplus = NULL;
    return surplus;
}

bool queue_extend(struct queue_writer *writer);
void queue_follow(struct queue_reader *reader);

static inline bool queue_has_room(const struct queue_writer *writer)
{
    return writer->slot != writer->end;
}

static inline bool queue_has_spare(const struct queue_writer *writer)
{
    return atomic_load_explicit(&writer->spare, memory_order_relaxed) != NULL;
}

/* Makes sure that the next queue_push() has a slot. False if that takes a queue_refill(). */
static inline bool queue_reserve(struct queue_writer *writer)
{
    return LIKELY(queue_has_room(writer)) || queue_extend(writer);
}

/* The reserved slot, to fill and then publish. */
static inline void *queue_push(struct queue_writer *writer, size_t size)
{
    char *slot = writer->slot;
    writer->slot = slot + size;
    writer->written++;
    /* The reader had these lines last, and the writer's next lock would wait for each in turn. */
    if (writer->end - slot > QUEUE_PREFETCH_BYTES)
        lnw_prefetch_to_write(slot + QUEUE_PREFETCH_BYTES);
    return slot;
}

static inline void queue_publish(struct queue_writer *writer)
{
    race_point();
    /* Release: hands the records, and the links to their segments, to queue_refresh(). */
    atomic_store_explicit(&writer->published, writer->written, memory_order_release);
}

/* The records known to be waiting. */
static inline uint64_t queue_known(const struct queue_reader *reader)
{
    return reader->known - reader->taken;
}

/* Learns of new records, and returns queue_known(). */
static inline uint64_t queue_refresh(struct queue_reader *reader)
{
    /* Acquire: pairs with queue_publish(). */
    reader->known = atomic_load_explicit(&reader->writer->published, memory_order_acquire);
    return queue_known(reader);
}

/* The oldest record, valid until the next peek. One must be known. */
static inline const void *queue_peek(struct queue_reader *reader)
{
    if (UNLIKELY(reader->slot == reader->end))
        queue_follow(reader);
    return reader->slot;
}

/* After a peek: the record `distance` behind that one, if it is known and near at hand. */
static inline const void *queue_peek_ahead(const struct queue_reader *reader, size_t size,
                                           size_t distance)
{
    bool at_hand =
        queue_known(reader) > distance && (size_t)(reader->end - reader->slot) > distance * size;
    return at_hand ? reader->slot + distance * size : NULL;
}

/* A look at the published records that changes nothing. It is valid until the reader moves. */
struct queue_cursor {
    const char *slot, *end;
    uint64_t left;
};

static inline struct queue_cursor queue_cursor_at_head(const struct queue_reader *reader)
{
    /* Acquire: pairs with queue_publish(). */
    uint64_t published = atomic_load_explicit(&reader->writer->published, memory_order_acquire);
    return (struct queue_cursor){reader->slot, reader->end, published - reader->taken};
}

/* NULL after the last. */
static inline const void *queue_cursor_next(struct queue_cursor *cursor, size_t size)
{
    if (cursor->left == 0)
        return NULL;
    if (cursor->slot == cursor->end) {
        const struct segment *segment = (const void *)(cursor->end - SEGMENT_RECORD_BYTES);
        cursor->slot = segment->next->records;
        cursor->end = cursor->slot + SEGMENT_RECORD_BYTES;
    }
    cursor->left--;
    cursor->slot += size;
    return cursor->slot - size;
}

/* Drops the record that was peeked at. */
static inline void queue_pop(struct queue_reader *reader, size_t size)
{
    reader->slot += size;
    reader->taken++;
}

#endif
