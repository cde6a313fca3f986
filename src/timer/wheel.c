/* The wheel. At each level, bucket (tick >> shift) % WHEEL_BUCKETS holds the tick's entries. */
#include "timer/wheel.h"

#include <string.h>

#include "os/check.h"
#include "os/machine.h"
#include "util/bitmap.h"

/* A bucket with more entries than this is spread downward ahead of time. */
enum { LARGE_BUCKET = 1024 };

void wheel_init(struct wheel *wheel, lnw_pool *chunks, uint64_t tick)
{
    wheel->chunks = chunks;
    wheel->cursor = tick;
}

static unsigned shift_of(unsigned level)
{
    return level * WHEEL_LEVEL_BITS;
}

static unsigned index_of(uint64_t tick, unsigned level)
{
    return (unsigned)(tick >> shift_of(level)) % WHEEL_BUCKETS;
}

static bool is_occupied(const struct wheel *wheel, unsigned level, unsigned index)
{
    return bitmap_has(wheel->occupied[level], index);
}

/* How many buckets after `from` the first occupied one lies, going round; or WHEEL_BUCKETS. */
static unsigned distance_to_occupied(const struct wheel *wheel, unsigned level, unsigned from)
{
    size_t next = bitmap_next_set(wheel->occupied[level], from, WHEEL_BUCKETS);
    if (next == WHEEL_BUCKETS)
        next += bitmap_next_set(wheel->occupied[level], 0, from);
    return (unsigned)next - from;
}

static void prefetch_chunk(const struct wheel_chunk *chunk)
{
    for (size_t offset = 0; chunk && offset < sizeof *chunk; offset += CACHE_LINE)
        lnw_prefetch_to_write((const char *)chunk + offset);
}

static unsigned level_for(const struct wheel *wheel, uint64_t tick, unsigned origin)
{
    /* The highest level at which the tick is two buckets away or more. */
    unsigned level =
        (63 - (unsigned)__builtin_clzll((tick - wheel->cursor) | 1)) / WHEEL_LEVEL_BITS;
    level = MIN_OF(level, WHEEL_LEVELS - 1);
    level -= level > 0 && (tick >> shift_of(level)) - (wheel->cursor >> shift_of(level)) < 2;
    for (unsigned above = level + 1; above < MIN_OF(origin, wheel->height); above++)
        if (is_occupied(wheel, above, index_of(tick, above)))
            level = above;
    return level;
}

static SLOW_PATH struct wheel_chunk *add_chunk(struct wheel *wheel, struct wheel_bucket *bucket)
{
    struct wheel_chunk *chunk = lnw_pool_get(wheel->chunks);
    if (!chunk)
        return NULL;
    prefetch_chunk(chunk);
    chunk->next = NULL;
    chunk->count = 0;
    if (bucket->last) {
        bucket->last->next = chunk;
    } else {
        size_t number = (size_t)((char *)bucket - (char *)wheel->buckets) / sizeof *bucket;
        unsigned level = (unsigned)(number / WHEEL_BUCKETS);
        size_t index = number % WHEEL_BUCKETS;
        bucket->first = chunk;
        bucket->earliest = WHEEL_NEVER;
        bitmap_set(wheel->occupied[level], index);
        wheel->height = MAX_OF(wheel->height, level + 1);
    }
    bucket->last = chunk;
    return chunk;
}

/* All the buckets are found in a first pass, where the processor can overlap the work for several
 * entries. In a single pass each would wait for the stores of the one before. */
void wheel_file(struct wheel *wheel, struct wheel_filing *filing, unsigned origin)
{
    struct wheel_bucket *buckets[WHEEL_CHUNK_ENTRIES];
    size_t count = filing->count;
    for (size_t i = 0; i < count; i++) {
        uint64_t tick = filing->items[i].tick = MAX_OF(filing->items[i].tick, wheel->cursor);
        unsigned level = level_for(wheel, tick, origin);
        buckets[i] = &wheel->buckets[level][index_of(tick, level)];
    }
    filing->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct wheel_item item = filing->items[i];
        struct wheel_bucket *bucket = buckets[i];
        struct wheel_chunk *chunk = bucket->last;
        if (UNLIKELY(!chunk || chunk->count == WHEEL_CHUNK_ENTRIES))
            chunk = add_chunk(wheel, bucket);
        if (UNLIKELY(!chunk)) {
            filing->items[filing->count++] = item;
            continue;
        }
        bucket->earliest = MIN_OF(bucket->earliest, item.tick);
        bucket->count++;
        chunk->entries[chunk->count++] = item.entry;
    }
    wheel->count += count - filing->count;
}

/* Frees the chunk after `previous`, or the first. Its entries are no longer counted. */
static void remove_chunk(struct wheel *wheel, unsigned level, unsigned index,
                         struct wheel_chunk *previous)
{
    struct wheel_bucket *bucket = &wheel->buckets[level][index];
    struct wheel_chunk **link = previous ? &previous->next : &bucket->first;
    struct wheel_chunk *chunk = *link;
    *link = chunk->next;
    if (bucket->last == chunk)
        bucket->last = previous;
    if (!bucket->first)
        bitmap_clear(wheel->occupied[level], index);
    if (wheel->swept == chunk)
        wheel->swept = NULL;
    if (wheel->count == 0 && !bucket->first)
        wheel->height = 0;
    lnw_pool_put(wheel->chunks, chunk);
}

static void take_chunk(struct wheel *wheel, unsigned level, unsigned index,
                       struct wheel_batch *batch)
{
    struct wheel_bucket *bucket = &wheel->buckets[level][index];
    const struct wheel_chunk *chunk = bucket->first;
    prefetch_chunk(chunk->next ? chunk->next->next : NULL);
    batch->upcoming = chunk->next;
    batch->level = level;
    batch->count = chunk->count;
    memcpy(batch->entries, chunk->entries, chunk->count * sizeof *chunk->entries);
    bucket->count -= chunk->count;
    wheel->count -= chunk->count;
    remove_chunk(wheel, level, index, NULL);
}

/* The first tick of a level's next occupied bucket, or WHEEL_NEVER. */
static uint64_t next_start(const struct wheel *wheel, unsigned level)
{
    unsigned distance = distance_to_occupied(wheel, level, index_of(wheel->cursor, level));
    if (distance == WHEEL_BUCKETS)
        return WHEEL_NEVER;
    return ((wheel->cursor >> shift_of(level)) + distance) << shift_of(level);
}

bool wheel_take(struct wheel *wheel, uint64_t until, struct wheel_batch *batch)
{
    for (;;) {
        /* From the top, so that a tick's entries have all come down before the first comes out. */
        for (unsigned level = wheel->height; level-- > 0;) {
            unsigned index = index_of(wheel->cursor, level);
            if (is_occupied(wheel, level, index)) {
                take_chunk(wheel, level, index, batch);
                return true;
            }
        }
        if (wheel->cursor >= until)
            return false;
        uint64_t next = until;
        for (unsigned level = 0; level < wheel->height; level++)
            next = MIN_OF(next, next_start(wheel, level));
        wheel->cursor = next;
    }
}

bool wheel_take_ahead(struct wheel *wheel, struct wheel_batch *batch)
{
    for (unsigned level = 1; level < wheel->height; level++) {
        unsigned index = (index_of(wheel->cursor, level) + 1) % WHEEL_BUCKETS;
        if (wheel->buckets[level][index].count > LARGE_BUCKET) {
            take_chunk(wheel, level, index, batch);
            return true;
        }
    }
    return false;
}

uint64_t wheel_next(const struct wheel *wheel)
{
    uint64_t next = WHEEL_NEVER;
    for (unsigned level = 0; level < wheel->height; level++) {
        uint64_t start = next_start(wheel, level);
        if (start == WHEEL_NEVER)
            continue;
        const struct wheel_bucket *bucket = &wheel->buckets[level][index_of(start, level)];
        bool is_large = level > 0 && bucket->count > LARGE_BUCKET;
        uint64_t due =
            is_large ? start - MIN_OF(start, UINT64_C(1) << shift_of(level)) : bucket->earliest;
        next = MIN_OF(next, due);
    }
    return MAX_OF(next, wheel->cursor);
}

/* Moves what fits into the chunk before, so that a swept bucket has no gaps. */
static void close_up(struct wheel_chunk *previous, struct wheel_chunk *chunk)
{
    size_t moved = MIN_OF(WHEEL_CHUNK_ENTRIES - previous->count, chunk->count);
    memcpy(previous->entries + previous->count, chunk->entries, moved * sizeof *chunk->entries);
    previous->count += moved;
    chunk->count -= moved;
    memmove(chunk->entries, chunk->entries + moved, chunk->count * sizeof *chunk->entries);
}

bool wheel_sweep(struct wheel *wheel, size_t (*filter)(uint64_t *entries, size_t count))
{
    for (; wheel->sweep_bucket < wheel->height * WHEEL_BUCKETS;
         wheel->sweep_bucket++, wheel->swept = NULL) {
        unsigned level = wheel->sweep_bucket / WHEEL_BUCKETS;
        unsigned index = wheel->sweep_bucket % WHEEL_BUCKETS;
        struct wheel_bucket *bucket = &wheel->buckets[level][index];
        if (!is_occupied(wheel, level, index) || wheel->swept == bucket->last)
            continue;
        struct wheel_chunk *chunk = wheel->swept ? wheel->swept->next : bucket->first;
        prefetch_chunk(chunk->next);
        size_t forgotten = chunk->count - filter(chunk->entries, chunk->count);
        chunk->count -= forgotten;
        bucket->count -= forgotten;
        wheel->count -= forgotten;
        if (wheel->swept)
            close_up(wheel->swept, chunk);
        if (chunk->count == 0)
            remove_chunk(wheel, level, index, wheel->swept);
        else
            wheel->swept = chunk;
        return true;
    }
    wheel->sweep_bucket = 0;
    wheel->swept = NULL;
    return false;
}

/* Returns its entries. */
static size_t check_bucket(const struct wheel *wheel, unsigned level, unsigned index)
{
    const struct wheel_bucket *bucket = &wheel->buckets[level][index];
    size_t count = 0;
    for (const struct wheel_chunk *chunk = bucket->first; chunk; chunk = chunk->next) {
        ASSERT(chunk->count > 0 && chunk->count <= WHEEL_CHUNK_ENTRIES);
        count += chunk->count;
        ASSERT(!chunk->next == (chunk == bucket->last));
    }
    ASSERT(count == bucket->count && !bucket->first == !bucket->last);
    ASSERT(is_occupied(wheel, level, index) == (count > 0));
    if (count > 0) {
        /* It lies within one lap ahead of the cursor. */
        ASSERT((bucket->earliest >> shift_of(level)) - (wheel->cursor >> shift_of(level)) <
               WHEEL_BUCKETS);
        ASSERT(level < wheel->height);
        ASSERT(index_of(bucket->earliest, level) == index);
    }
    return count;
}

void wheel_check(const struct wheel *wheel)
{
    size_t count = 0;
    for (unsigned level = 0; CHECKING && level < WHEEL_LEVELS; level++)
        for (unsigned index = 0; index < WHEEL_BUCKETS; index++)
            count += check_bucket(wheel, level, index);
    ASSERT(count == wheel->count);
}
