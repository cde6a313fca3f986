/* The set of stuck keys alone, with random steps against an array. */
#include "exec/stuck_keys.h"
#include "support/rng.h"
#include "support/testing.h"

enum { KEYS = 60000, CHANGES_PER_STEP = 300 };

static struct stuck_keys keys;
static struct lock writers = {.rank = RANK_STRIPE};
static struct lock readers = {.rank = RANK_INGRESS};
static bool is_stuck[KEYS];

static int make_the_set(void **state)
{
    (void)state;
    keys = (struct stuck_keys){0};
    return stuck_keys_init(&keys) ? 0 : -1;
}

static int free_the_set(void **state)
{
    (void)state;
    stuck_keys_destroy(&keys);
    return 0;
}

static void maintain(void)
{
    lock_acquire(&writers);
    stuck_keys_maintain_relocking(&keys, &writers, &readers);
    lock_release(&writers);
}

static void set_stuck(lnw_key key, bool stuck)
{
    if (stuck && !is_stuck[key])
        stuck_keys_add(&keys, key);
    else if (!stuck && is_stuck[key])
        stuck_keys_remove(&keys, key);
    is_stuck[key] = stuck;
}

static void churn(struct rng *rng, unsigned percent_stuck)
{
    for (int i = 0; i < 8 * KEYS; i++) {
        set_stuck(rng_below(rng, KEYS), rng_below(rng, 100) < percent_stuck);
        lnw_key other = rng_below(rng, KEYS);
        assert_int_equal(stuck_keys_await(&keys, other, &writers), is_stuck[other]);
        if (i % CHANGES_PER_STEP == 0)
            maintain();
    }
}

static void it_is_exact_while_it_grows_and_shrinks(void **state)
{
    (void)state;
    struct rng rng = rng_seeded();
    churn(&rng, 90);
    size_t largest = keys.table->size;
    assert_in_range(largest, KEYS / STUCK_BUCKET_KEYS, KEYS);
    churn(&rng, 0);
    while (stuck_keys_need_maintenance(&keys))
        maintain();
    assert_true(keys.table->size <= largest / 4);
    churn(&rng, 50);
}

static void only_a_key_that_was_asked_for_reports_its_recovery(void **state)
{
    (void)state;
    stuck_keys_add(&keys, 0);
    assert_false(stuck_keys_remove(&keys, 0));
    stuck_keys_add(&keys, 0);
    assert_true(stuck_keys_await(&keys, 0, &writers));
    assert_true(stuck_keys_remove(&keys, 0));
    stuck_keys_add(&keys, 0);
    assert_false(stuck_keys_remove(&keys, 0));
}

static void a_resize_does_not_wait_for_a_reader_or_free_its_table(void **state)
{
    (void)state;
    readers.held = true; /* by another thread */
    struct stuck_table *first = keys.table;
    for (lnw_key key = 0; keys.table == first; key++) {
        stuck_keys_add(&keys, key);
        maintain();
    }
    assert_ptr_equal(keys.retired, first);
    readers.held = false;
    maintain();
    assert_null(keys.retired);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_the_set, free_the_set)

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(it_is_exact_while_it_grows_and_shrinks),
                                       TEST(only_a_key_that_was_asked_for_reports_its_recovery),
                                       TEST(a_resize_does_not_wait_for_a_reader_or_free_its_table)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
