/* Sets of small numbers, one bit each. */
#ifndef UTIL_BITMAP_H
#define UTIL_BITMAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "os/machine.h"

static inline size_t bitmap_words(size_t bits)
{
    return (bits + 63) / 64;
}

static inline bool bitmap_has(const uint64_t *map, size_t bit)
{
    return map[bit / 64] >> bit % 64 & 1;
}

static inline void bitmap_set(uint64_t *map, size_t bit)
{
    map[bit / 64] |= UINT64_C(1) << bit % 64;
}

static inline void bitmap_clear(uint64_t *map, size_t bit)
{
    map[bit / 64] &= ~(UINT64_C(1) << bit % 64);
}

/* Sets the bits in [from, end). */
static inline void bitmap_fill(uint64_t *map, size_t from, size_t end)
{
    while (from < end) {
        size_t bits = MIN_OF(end - from, 64 - from % 64);
        map[from / 64] |= UINT64_MAX >> (64 - bits) << from % 64;
        from += bits;
    }
}

/* The first bit in [from, end) that differs from the same bit of `unwanted`, or `end`. */
static inline size_t bitmap_find(const uint64_t *map, size_t from, size_t end, uint64_t unwanted)
{
    for (; from < end; from = (from | 63) + 1) {
        uint64_t found = (map[from / 64] ^ unwanted) >> from % 64;
        if (found)
            return MIN_OF(from + (size_t)__builtin_ctzll(found), end);
    }
    return end;
}

static inline size_t bitmap_next_set(const uint64_t *map, size_t from, size_t end)
{
    return bitmap_find(map, from, end, 0);
}

static inline size_t bitmap_next_clear(const uint64_t *map, size_t from, size_t end)
{
    return bitmap_find(map, from, end, UINT64_MAX);
}

#endif
