/* Resident memory through large bursts. */
#include "herd.h"
#include "os/memory.h"
#include "support/process.h"
#include "support/testing.h"

enum { COUNT = 10000000, SIZE = 64 };

static void memory_comes_back_after_puts_in_random_order(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool_with((struct pool_options){.size = SIZE, .stable = true});
    size_t before = process_rss();
    struct herd herd = herd_get(pool, COUNT);
    size_t peak = process_rss() - before - COUNT * sizeof(size_t *);
    assert_in_range(peak / COUNT, SIZE - 1, SIZE + 1);
    herd_shuffle(herd);
    herd_put(herd);
    assert_int_equal(decay_once(pool), POOL_LOOK_LATER);
    assert_int_equal(decay_once(pool), POOL_SETTLED);
    assert_true(process_rss() < before + peak / 20);
    lnw_pool_destroy(pool);
}

static void unused_end_of_a_huge_page_comes_back(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(SIZE);
    struct herd herd = herd_get(pool, (16 << 20) / SIZE + 1000);
    char *beyond = (char *)herd.nodes[herd.count - 1] + 256 * 1024;
    beyond -= (uintptr_t)beyond % memory_page_size();
    *beyond = 1; /* as a huge page would make it resident, wherever the system has them */
    herd_put(herd);
    lnw_pool_trim(pool);
    assert_int_equal(*beyond, 0);
    lnw_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_comes_back_after_puts_in_random_order),
        cmocka_unit_test(unused_end_of_a_huge_page_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
