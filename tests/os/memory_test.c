/* The backing allocator. */
#include "os/memory.h"

#include <string.h>
#include <sys/mman.h>

#include "os/machine.h"
#include "support/testing.h"

enum { LARGE = 1 << 20 };

static char *page_inside(char *block)
{
    return block + memory_page_size() - (uintptr_t)block % memory_page_size();
}

/* An allocator may also have unmapped it. */
static bool is_resident(void *page)
{
    unsigned char status = 0;
    return mincore(page, 1, &status) == 0 && status & 1;
}

static void blocks_are_zeroed_and_aligned_also_when_reused(void **state)
{
    (void)state;
    static const char zeros[LARGE];
    for (size_t size = 0; size <= LARGE; size = size * 3 + 1)
        for (int use = 0; use < 3; use++) {
            char *block = memory_alloc(size);
            assert_non_null(block);
            assert_int_equal((uintptr_t)block % CACHE_LINE, 0);
            assert_memory_equal(block, zeros, size);
            memset(block, 0xAB, size);
            memory_free(block, size);
        }
}

static void impossible_size_is_refused(void **state)
{
    (void)state;
    assert_null(memory_alloc(SIZE_MAX));
    memory_free(NULL, SIZE_MAX);
}

static void large_block_leaves_memory_when_freed(void **state)
{
    (void)state;
    char *block = memset(memory_alloc(LARGE), 1, LARGE);
    char *page = page_inside(block + LARGE / 2);
    assert_true(is_resident(page));
    memory_free(block, LARGE);
    assert_false(is_resident(page));
}

static void discarded_page_reads_as_zero(void **state)
{
    (void)state;
    char *block = memset(memory_alloc(LARGE), 1, LARGE);
    char *page = page_inside(block);
    assert_true(memory_discard(page, memory_page_size()));
    assert_int_equal(page[-1], 1);
    assert_int_equal(page[0], 0);
    assert_int_equal(page[memory_page_size()], 1);
    memory_free(block, LARGE);
}

static void allocated_bytes_follow_use(void **state)
{
    (void)state;
    size_t before = memory_allocated();
    void *block = memory_alloc(LARGE);
#ifdef LANEWHEEL_ALLOCATOR_LIBC
    assert_int_equal(memory_allocated(), 0);
#else
    assert_true(memory_allocated() >= before + LARGE);
#endif
    memory_free(block, LARGE);
    assert_int_equal(memory_allocated(), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_zeroed_and_aligned_also_when_reused),
        cmocka_unit_test(impossible_size_is_refused),
        cmocka_unit_test(large_block_leaves_memory_when_freed),
        cmocka_unit_test(discarded_page_reads_as_zero),
        cmocka_unit_test(allocated_bytes_follow_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
