/* The key map alone, against a model that flags the nodes that are in it. */
#include <string.h>

#include "support/rng.h"
#include "support/testing.h"
#include "util/keymap.h"

enum { NODES = 90000, NODES_PER_KEY = 3 };

static struct keymap map;
static struct keymap_node nodes[NODES];
static bool present[NODES];

static int destroy_map(void **state)
{
    (void)state;
    keymap_destroy(&map);
    map = (struct keymap){0};
    memset(present, 0, sizeof present);
    return 0;
}

/* The keys differ only in their top bits, and the first is 0. */
static lnw_key key_of(size_t node)
{
    return (lnw_key)(node / NODES_PER_KEY) << 48;
}

static void resize_step(void)
{
    static struct lock lock;
    lock_acquire(&lock);
    keymap_resize_relocking(&map, &lock);
    lock_release(&lock);
}

static void set(size_t node, bool wanted)
{
    if (wanted && !present[node])
        keymap_add(&map, &nodes[node], key_of(node));
    if (!wanted && present[node])
        keymap_remove(&map, &nodes[node]);
    present[node] = wanted;
    if (map.resize_due && node % 16 == 0)
        resize_step();
}

static void check_key_of(size_t node)
{
    size_t first = node - node % NODES_PER_KEY;
    bool found[NODES_PER_KEY] = {0};
    for (struct keymap_node *at = keymap_find(&map, key_of(node)); at; at = keymap_find_next(at)) {
        assert_in_range(at - nodes, first, first + NODES_PER_KEY - 1);
        found[at - &nodes[first]] = true;
    }
    assert_memory_equal(found, &present[first], sizeof found);
}

static void check_invariants(void)
{
    size_t count = 0;
    for (size_t node = 0; node < NODES; node++) {
        check_key_of(node);
        count += present[node];
    }
    assert_int_equal(map.count, count);
}

static void a_few_nodes_need_no_table(void **state)
{
    (void)state;
    for (size_t node = 1; node <= 4; node++)
        set(node, true);
    set(2, false);
    assert_null(map.table.buckets);
    check_invariants();
}

static void the_table_grows_and_shrinks_with_the_count(void **state)
{
    (void)state;
    for (size_t node = 0; node < NODES; node++)
        set(node, true);
    size_t peak = map.table.mask;
    assert_in_range(peak, NODES / 2, NODES * 4);
    for (size_t node = 10; node < NODES; node++)
        set(node, false);
    assert_in_range(map.table.mask, 0, peak / 4);
    check_invariants();
}

static void a_resize_goes_in_steps_and_loses_no_node_between_them(void **state)
{
    (void)state;
    size_t node = 0;
    while (map.unmoved < NODES / 4)
        set(node++, true);
    int steps = 0;
    for (; map.resize_due; steps++) {
        resize_step();
        check_invariants();
    }
    assert_true(steps > 10);
}

static void random_use_agrees_with_the_model(void **state)
{
    (void)state;
    struct rng rng = rng_seeded();
    for (int phase = 0; phase < 3; phase++) {
        uint64_t percent_present = phase % 2 ? 1 : 90;
        for (int step = 0; step < 3 * NODES; step++) {
            size_t node = rng_below(&rng, NODES);
            set(node, rng_below(&rng, 100) < percent_present);
            check_key_of(node);
        }
        check_invariants();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_few_nodes_need_no_table, destroy_map),
        cmocka_unit_test_teardown(the_table_grows_and_shrinks_with_the_count, destroy_map),
        cmocka_unit_test_teardown(a_resize_goes_in_steps_and_loses_no_node_between_them,
                                  destroy_map),
        cmocka_unit_test_teardown(random_use_agrees_with_the_model, destroy_map),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
