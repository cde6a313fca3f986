/* Spreading keys, and drawing random numbers, with one mixer. */
#ifndef UTIL_HASH_H
#define UTIL_HASH_H

#include <stdint.h>

__extension__ typedef unsigned __int128 hash_product;

static inline uint64_t hash_fold(uint64_t value, uint64_t factor)
{
    hash_product product = (hash_product)value * factor;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Each bit of `value` reaches each bit of the result, so patterned keys spread evenly. */
static inline uint64_t hash_of(uint64_t value)
{
    return hash_fold(hash_fold(value ^ 0x243f6a8885a308d3, 0x9e3779b97f4a7c15), 0xd1342543de82ef95);
}

/* Scales a mixed value to [0, range), by its high bits. */
static inline uint64_t hash_scale(uint64_t mixed, uint64_t range)
{
    return (uint64_t)(((hash_product)mixed * range) >> 64);
}

static inline uint64_t random_next(uint64_t *state)
{
    return hash_of(++*state);
}

#endif
