/* Resident memory through a burst of ten million nodes. */
#include "herd.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_comes_back_after_puts_in_random_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
