/* A hashed, hierarchical timing wheel of opaque entries. It knows no clock and no thread.
 *
 * A bucket is a list of small arrays, so that its entries can be prefetched. Each level spans two
 * buckets of the level above, so a large bucket can be spread downward before it falls due. Entries
 * of one tick come out in the order they went in: none is filed below a bucket that holds older
 * ones.
 *
 * Nothing is removed in place. The owner looks at each entry that comes out, and fires it, files it
 * again or forgets it; a sweep lets it forget entries early. */
#ifndef TIMER_WHEEL_H
#define TIMER_WHEEL_H

#include <lanewheel/pool.h>

enum {
    WHEEL_LEVELS = 6, /* ticks go up to 2^60 */
    WHEEL_LEVEL_BITS = 10,
    WHEEL_BUCKETS = 2 << WHEEL_LEVEL_BITS,
    WHEEL_CHUNK_ENTRIES = 30
};

#define WHEEL_NEVER UINT64_MAX

struct wheel_chunk {
    struct wheel_chunk *next;
    size_t count;
    uint64_t entries[WHEEL_CHUNK_ENTRIES];
};

struct wheel_bucket {
    struct wheel_chunk *first, *last;
    size_t count;
    uint64_t earliest; /* no entry's tick is before it */
};

struct wheel {
    lnw_pool *chunks; /* of struct wheel_chunk; destroying it frees them all */
    uint64_t cursor;  /* every earlier tick has been taken */
    size_t count;
    unsigned height;           /* levels from here up are empty */
    unsigned sweep_bucket;     /* counts through all levels */
    struct wheel_chunk *swept; /* the last chunk of that bucket that has been swept */
    uint64_t occupied[WHEEL_LEVELS][WHEEL_BUCKETS / 64];
    struct wheel_bucket buckets[WHEEL_LEVELS][WHEEL_BUCKETS];
};

struct wheel_batch {
    const struct wheel_chunk *upcoming; /* likely to be taken next, so worth a prefetch; or NULL */
    unsigned level;                     /* that it came from */
    size_t count;
    uint64_t entries[WHEEL_CHUNK_ENTRIES];
};

/* Entries on their way in. */
struct wheel_filing {
    size_t count;
    struct wheel_item {
        uint64_t entry;
        uint64_t tick; /* a tick that has passed counts as the cursor */
    } items[WHEEL_CHUNK_ENTRIES];
};

/* `wheel` is all zero. Its cursor starts at `tick`. */
void wheel_init(struct wheel *wheel, lnw_pool *chunks, uint64_t tick);

/* Files them in order, and leaves in `filing` those that there was no memory for. `origin` is the
 * level of the batch that they came out of, or WHEEL_LEVELS if they are new. */
void wheel_file(struct wheel *wheel, struct wheel_filing *filing, unsigned origin);

/* Moves the cursor toward `until` and takes the next entries that it meets: ones due at the cursor,
 * or ones to file again lower down. File those before anything new. False once it has arrived. */
bool wheel_take(struct wheel *wheel, uint64_t until, struct wheel_batch *batch);

/* Takes entries to file again from a large bucket that comes up next. False if there is none. */
bool wheel_take_ahead(struct wheel *wheel, struct wheel_batch *batch);

/* When the wheel should next be turned: never after the earliest entry. WHEEL_NEVER if empty. */
uint64_t wheel_next(const struct wheel *wheel);

/* Passes one chunk through `filter`, which keeps some entries in order and returns how many. False
 * when it has been through the whole wheel; the next call starts anew. */
bool wheel_sweep(struct wheel *wheel, size_t (*filter)(uint64_t *entries, size_t count));

/* Asserts the wheel's invariants, in a build with checks. It looks at every bucket. */
void wheel_check(const struct wheel *wheel);

#endif
