/* A stripe's timers that are due or ended, and wait for a worker.
 *
 * They come in one queue. One whose key is in use moves to that key's lane, which is listed here
 * once the key is free again. */
#ifndef EXEC_DUE_TIMERS_H
#define EXEC_DUE_TIMERS_H

#include "exec/lane.h"
#include "util/counter.h"
#include "util/queue.h"

struct due_timers {
    /* The timer thread. */
    alignas(CACHE_LINE) struct queue_writer writer;

    /* The stripe's lock. */
    alignas(CACHE_LINE) struct queue_reader reader;
    struct lane *first_lane, *last_lane;
    struct record put_off; /* its release is to come, as a poll's budget ran out; or no task */
};

/* `timers` is zeroed. False if out of memory. */
static inline bool due_timers_init(struct due_timers *timers, lnw_pool *segments)
{
    return queue_init(&timers->writer, &timers->reader, segments);
}

/* The timer thread's calls. */

/* False if it takes a due_timers_refill(). */
static inline bool due_timers_push(struct due_timers *timers, struct record timer)
{
    if (!queue_reserve(&timers->writer))
        return false;
    *(struct record *)queue_push(&timers->writer, sizeof timer) = timer;
    return true;
}

/* False if out of memory. */
static inline bool due_timers_refill(struct due_timers *timers)
{
    return queue_refill(&timers->writer);
}

static inline void due_timers_publish(struct due_timers *timers)
{
    queue_publish(&timers->writer);
}

/* The rest are called under the stripe's lock. */

static inline struct queue_reader *due_timers_reader(struct due_timers *timers)
{
    return &timers->reader;
}

static inline void due_timers_refresh(struct due_timers *timers)
{
    queue_refresh(&timers->reader);
}

/* Those in the queue as of the last refresh. */
static inline uint64_t due_timers_known(const struct due_timers *timers)
{
    return queue_known(&timers->reader);
}

static inline bool due_timers_has_unread(const struct due_timers *timers)
{
    return counter_read(&timers->writer.published) != timers->reader.taken;
}

/* The head of the queue. One must be known. */
static inline const struct record *due_timers_peek(struct due_timers *timers)
{
    return queue_peek(&timers->reader);
}

static inline void due_timers_pop(struct due_timers *timers)
{
    const struct record *ahead =
        queue_peek_ahead(&timers->reader, sizeof *ahead, RECORD_PREFETCH_DISTANCE);
    if (ahead)
        lnw_prefetch_to_write(ahead->arg);
    queue_pop(&timers->reader, sizeof *ahead);
}

static inline bool due_timers_has_lanes(const struct due_timers *timers)
{
    return timers->first_lane != NULL;
}

static inline void due_timers_list_lane(struct due_timers *timers, struct lane *lane)
{
    lane->has_listed_timers = true;
    lane->next_with_timers = NULL;
    *(timers->first_lane ? &timers->last_lane->next_with_timers : &timers->first_lane) = lane;
    timers->last_lane = lane;
}

/* NULL if none is listed. */
static inline struct lane *due_timers_take_lane(struct due_timers *timers)
{
    struct lane *lane = timers->first_lane;
    if (lane) {
        timers->first_lane = lane->next_with_timers;
        lane->has_listed_timers = false;
    }
    return lane;
}

static inline void due_timers_put_off(struct due_timers *timers, struct record timer)
{
    timers->put_off = timer;
}

/* The timer that was put off, or NULL. It goes before any other. */
static inline const struct record *due_timers_peek_put_off(const struct due_timers *timers)
{
    return timers->put_off.task ? &timers->put_off : NULL;
}

static inline void due_timers_pop_put_off(struct due_timers *timers)
{
    timers->put_off.task = NULL;
}

#endif
