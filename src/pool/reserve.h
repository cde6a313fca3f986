/* A reserve of equal items, in slabs that each hold twice as many as the one before.
 *
 * It deals out the lowest free items first, so that live ones gather in few pages. It never writes
 * to an item and keeps its address space to the end; free pages go back to the system and then
 * read as zero. The caller's lock guards it, unless a function says otherwise. */
#ifndef POOL_RESERVE_H
#define POOL_RESERVE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RESERVE_SLABS = 32 };

struct slab;

struct reserve {
    bool prefers_huge_pages;
    size_t stride, align;
    unsigned first_shift; /* the first slab holds 1 << first_shift items */
    unsigned slab_count;
    size_t first_free;       /* no item below it is free */
    _Atomic(uint64_t) held;  /* bytes that may be resident; anyone may read it */
    _Atomic(uint64_t) taken; /* bytes of items that are out; anyone may read it */
    struct slab *slabs[RESERVE_SLABS];
};

/* Where a sweep has got to. It starts as all zero. */
struct sweep {
    unsigned slab;
    size_t page;
    size_t bytes; /* given back so far */
};

/* `reserve` is all zero, and `stride` a multiple of `align`. Allocates nothing. */
void reserve_init(struct reserve *reserve, size_t stride, size_t align);

/* Its large slabs ask for huge pages while they fill. */
void reserve_prefer_huge_pages(struct reserve *reserve);

void reserve_destroy(struct reserve *reserve);

/* Takes up to `most` items, in address order. Returns 0 only when memory runs out. */
size_t reserve_take(struct reserve *reserve, void **items, size_t most);

void reserve_give(struct reserve *reserve, void *const *items, size_t count);

/* Items are numbered from 0. */
size_t reserve_index_of(const struct reserve *reserve, const void *item);

/* Needs no lock, for an item that was once taken. */
void *reserve_item(const struct reserve *reserve, size_t index);

/* Lists up to `most` taken items from index `*cursor` on, and moves the cursor past them. */
size_t reserve_list(const struct reserve *reserve, size_t *cursor, void **items, size_t most);

/* Gives back free pages for about 200 us. False once the sweep has reached the end. */
bool reserve_sweep(struct reserve *reserve, struct sweep *sweep);

/* The bytes held, and those of them that are free. Both need no lock. */
size_t reserve_held(const struct reserve *reserve);
size_t reserve_slack(const struct reserve *reserve);

#endif
