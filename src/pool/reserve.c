/* Slabs and their bitmaps. A page's `resident` bit is set whenever a taken item overlaps it. */
#include "pool/reserve.h"

#include "os/memory.h"
#include "pool/checker.h"
#include "util/bitmap.h"
#include "util/counter.h"

enum {
    FIRST_SLAB_BYTES = 1024,
    FEWEST_PAGES = 4,           /* a smaller slab is not worth aligning to pages and sweeping */
    HUGE_SLAB_BYTES = 16 << 20, /* from here on, a partly used huge page is a small share */
    SWEEP_BUDGET = 4096,        /* a slice's work, where looking at a page costs 1 */
    DISCARD_CALL_COST = 64,
    DISCARD_PAGE_COST = 7
};

/* One allocation: this header, the two bitmaps, padding, the items. */
struct slab {
    char *items;
    size_t first, count; /* the items' indices */
    size_t bytes;        /* of the items */
    size_t pages;        /* that they cover; 0 if the slab is never swept */
    size_t allocated;
    bool huge;
    uint64_t *resident; /* by page */
    uint64_t taken[];   /* by item */
};

static size_t divide_up(size_t dividend, size_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

static unsigned slab_number(const struct reserve *reserve, size_t index)
{
    return 63U - (unsigned)__builtin_clzll((index >> reserve->first_shift) + 1);
}

/* The newest slab holds half of all items, so the search starts there. */
static struct slab *slab_holding(const struct reserve *reserve, const void *item)
{
    struct slab *const *slab = &reserve->slabs[reserve->slab_count - 1];
    while ((uintptr_t)item - (uintptr_t)(*slab)->items >= (*slab)->bytes)
        slab--;
    return *slab;
}

static size_t place_in_slab(const struct reserve *reserve, const struct slab *slab,
                            const void *item)
{
    return (size_t)((const char *)item - slab->items) / reserve->stride;
}

void reserve_init(struct reserve *reserve, size_t stride, size_t align)
{
    reserve->stride = stride;
    reserve->align = MAX_OF(align, CACHE_LINE);
    while (stride << reserve->first_shift < FIRST_SLAB_BYTES)
        reserve->first_shift++;
}

void reserve_prefer_huge_pages(struct reserve *reserve)
{
    reserve->prefers_huge_pages = true;
}

static bool add_slab(struct reserve *reserve)
{
    if (reserve->slab_count == RESERVE_SLABS)
        return false;
    size_t page = memory_page_size();
    size_t count = (size_t)1 << (reserve->first_shift + reserve->slab_count);
    size_t bytes = count * reserve->stride;
    size_t pages = bytes >= FEWEST_PAGES * page ? divide_up(bytes, page) : 0;
    size_t align = pages ? page : reserve->align;
    size_t header =
        sizeof(struct slab) + (bitmap_words(count) + bitmap_words(pages)) * sizeof(uint64_t);
    size_t allocated = header + align + MAX_OF(bytes, pages * page);
    struct slab *slab = memory_alloc(allocated);
    if (!slab)
        return false;
    *slab = (struct slab){.items = (char *)slab + header + -((uintptr_t)slab + header) % align,
                          .first = count - ((size_t)1 << reserve->first_shift),
                          .count = count,
                          .bytes = bytes,
                          .pages = pages,
                          .allocated = allocated,
                          .resident = slab->taken + bitmap_words(count)};
    /* An allocator that reuses a block clears it by hand, which makes every page resident. */
    if (pages)
        memory_discard(slab->items, pages * page);
    reserve->slabs[reserve->slab_count++] = slab;
    counter_add(&reserve->held, pages ? 0 : bytes);
    return true;
}

/* Huge pages suit a large slab that is filling up from empty. */
static void start_huge_pages(struct slab *slab)
{
    if (slab->bytes < HUGE_SLAB_BYTES ||
        bitmap_next_set(slab->resident, 0, slab->pages) < slab->pages)
        return;
    memory_prefer_huge_pages(slab->items, slab->bytes);
    slab->huge = true;
}

/* Otherwise the kernel would in time fill the gaps between live pages again. Pages were marked in
 * order, and the last huge page reaches beyond the marks. */
static void stop_huge_pages(struct slab *slab)
{
    if (!slab->huge)
        return;
    size_t page = memory_page_size();
    size_t marked = bitmap_next_clear(slab->resident, 0, slab->pages);
    memory_avoid_huge_pages(slab->items, slab->bytes);
    memory_discard(slab->items + marked * page, (slab->pages - marked) * page);
    slab->huge = false;
}

void reserve_destroy(struct reserve *reserve)
{
    for (unsigned number = 0; number < reserve->slab_count; number++) {
        struct slab *slab = reserve->slabs[number];
        stop_huge_pages(slab);
        checker_allow(slab->items, slab->bytes);
        memory_free(slab, slab->allocated);
    }
}

static void mark_taken(struct reserve *reserve, struct slab *slab, size_t from, size_t end)
{
    if (from == 0 && reserve->prefers_huge_pages)
        start_huge_pages(slab);
    bitmap_fill(slab->taken, from, end);
    size_t page_size = memory_page_size();
    size_t end_page = MIN_OF(divide_up(end * reserve->stride, page_size), slab->pages);
    for (size_t page = from * reserve->stride / page_size; page < end_page; page++) {
        counter_add(&reserve->held, bitmap_has(slab->resident, page) ? 0 : page_size);
        bitmap_set(slab->resident, page);
    }
    counter_add(&reserve->taken, (end - from) * reserve->stride);
}

/* Takes the slab's first run of free items, or as much of it as is wanted. */
static size_t take_run(struct reserve *reserve, struct slab *slab, void **items, size_t most)
{
    size_t from = bitmap_next_clear(slab->taken, reserve->first_free - slab->first, slab->count);
    size_t end = bitmap_next_set(slab->taken, from, MIN_OF(from + most, slab->count));
    if (from < end)
        mark_taken(reserve, slab, from, end);
    for (size_t place = from; place < end; place++)
        *items++ = slab->items + place * reserve->stride;
    reserve->first_free = slab->first + end;
    return end - from;
}

size_t reserve_take(struct reserve *reserve, void **items, size_t most)
{
    size_t count = 0;
    while (count < most) {
        unsigned number = slab_number(reserve, reserve->first_free);
        if (number == reserve->slab_count && (count > 0 || !add_slab(reserve)))
            break;
        count += take_run(reserve, reserve->slabs[number], items + count, most - count);
    }
    return count;
}

void reserve_give(struct reserve *reserve, void *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct slab *slab = slab_holding(reserve, items[i]);
        size_t place = place_in_slab(reserve, slab, items[i]);
        bitmap_clear(slab->taken, place);
        reserve->first_free = MIN_OF(reserve->first_free, slab->first + place);
    }
    counter_add(&reserve->taken, -(count * reserve->stride));
}

size_t reserve_index_of(const struct reserve *reserve, const void *item)
{
    const struct slab *slab = slab_holding(reserve, item);
    return slab->first + place_in_slab(reserve, slab, item);
}

void *reserve_item(const struct reserve *reserve, size_t index)
{
    const struct slab *slab = reserve->slabs[slab_number(reserve, index)];
    return slab->items + (index - slab->first) * reserve->stride;
}

size_t reserve_list(const struct reserve *reserve, size_t *cursor, void **items, size_t most)
{
    size_t count = 0;
    while (count < most && slab_number(reserve, *cursor) < reserve->slab_count) {
        const struct slab *slab = reserve->slabs[slab_number(reserve, *cursor)];
        size_t place = bitmap_next_set(slab->taken, *cursor - slab->first, slab->count);
        if (place < slab->count)
            items[count++] = slab->items + place++ * reserve->stride;
        *cursor = slab->first + place;
    }
    return count;
}

static bool page_is_idle(const struct reserve *reserve, const struct slab *slab, size_t page)
{
    size_t page_size = memory_page_size();
    size_t from = page * page_size / reserve->stride;
    size_t end = MIN_OF(divide_up((page + 1) * page_size, reserve->stride), slab->count);
    return bitmap_has(slab->resident, page) && bitmap_next_set(slab->taken, from, end) == end;
}

static size_t discard_pages(struct reserve *reserve, struct slab *slab, size_t from, size_t end)
{
    size_t bytes = (end - from) * memory_page_size();
    stop_huge_pages(slab);
    if (!memory_discard(slab->items + from * memory_page_size(), bytes))
        return 0;
    for (size_t page = from; page < end; page++)
        bitmap_clear(slab->resident, page);
    counter_add(&reserve->held, -bytes);
    return bytes;
}

/* Passes one page that is not idle, or discards a run of idle ones. Returns the cost. */
static size_t sweep_step(struct reserve *reserve, struct slab *slab, struct sweep *sweep)
{
    size_t from = bitmap_next_set(slab->resident, sweep->page, slab->pages);
    size_t limit = MIN_OF(from + SWEEP_BUDGET / (1 + DISCARD_PAGE_COST), slab->pages);
    size_t end = from;
    while (end < limit && page_is_idle(reserve, slab, end))
        end++;
    sweep->page = MAX_OF(end, from + 1);
    if (end == from)
        return 1;
    sweep->bytes += discard_pages(reserve, slab, from, end);
    return DISCARD_CALL_COST + (end - from) * (1 + DISCARD_PAGE_COST);
}

bool reserve_sweep(struct reserve *reserve, struct sweep *sweep)
{
    for (size_t cost = 0; cost < SWEEP_BUDGET && sweep->slab < reserve->slab_count;) {
        struct slab *slab = reserve->slabs[sweep->slab];
        cost += sweep_step(reserve, slab, sweep);
        if (sweep->page >= slab->pages) {
            sweep->slab++;
            sweep->page = 0;
        }
    }
    return sweep->slab < reserve->slab_count;
}

size_t reserve_held(const struct reserve *reserve)
{
    return counter_read(&reserve->held);
}

size_t reserve_slack(const struct reserve *reserve)
{
    size_t held = reserve_held(reserve);
    size_t taken = counter_read(&reserve->taken);
    return held > taken ? held - taken : 0;
}
