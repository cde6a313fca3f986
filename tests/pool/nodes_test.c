/* The node pool on one thread: shapes, misuse and trimming. */
#include <string.h>

#include "herd.h"
#include "support/testing.h"

enum { MEGABYTE = 1 << 20 };

static void check_shape(size_t size, size_t align)
{
    unsigned char *nodes[600];
    size_t count = size < 10000 ? COUNT_OF(nodes) : 5;
    lnw_pool *pool;
    assert_int_equal(lnw_pool_create(&(lnw_pool_config){size, align}, &pool), LNW_OK);
    for (size_t i = 0; i < count; i++) {
        nodes[i] = lnw_pool_get(pool);
        assert_int_equal((uintptr_t)nodes[i] % (align ? align : _Alignof(max_align_t)), 0);
        memset(nodes[i], (int)i, size);
    }
    for (size_t i = 0; i < count; i += 2)
        lnw_pool_put(pool, nodes[i]);
    lnw_pool_trim(pool);
    for (size_t i = 1; i < count; i += 2) {
        assert_int_equal(nodes[i][0], i % 256);
        assert_memory_equal(nodes[i], nodes[i] + 1, size - 1);
    }
    lnw_pool_destroy(pool);
}

static void nodes_of_every_shape_are_aligned_apart_and_survive_a_trim(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, 7, 24, 64, 1000, 4097, 8192, MEGABYTE + 1};
    static const size_t aligns[] = {0, 1, 8, 256, 4096};
    for (size_t size = 0; size < COUNT_OF(sizes); size++)
        for (size_t align = 0; align < COUNT_OF(aligns); align++)
            check_shape(sizes[size], aligns[align]);
}

static void bad_shapes_are_refused(void **state)
{
    (void)state;
    static const lnw_pool_config bad[] = {{0, 0}, {8, 3}, {8, 8192}, {8, SIZE_MAX}, {SIZE_MAX, 0}};
    lnw_pool *pool;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        pool = (void *)&pool;
        assert_int_equal(lnw_pool_create(&bad[i], &pool), LNW_EINVAL);
        assert_null(pool);
    }
    assert_int_equal(lnw_pool_create(NULL, &pool), LNW_EINVAL);
    assert_int_equal(lnw_pool_create(&(lnw_pool_config){8, 0}, NULL), LNW_EINVAL);
}

static void null_is_harmless(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(8);
    void *node = lnw_pool_get(pool);
    lnw_pool_put(NULL, node);
    lnw_pool_put(pool, NULL);
    assert_non_null(lnw_pool_get(pool));
    assert_null(lnw_pool_get(NULL));
    assert_int_equal(lnw_pool_trim(NULL), 0);
    lnw_pool_destroy(NULL);
    lnw_pool_destroy(pool);
}

static void exported_functions_share_the_inline_cache(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(8);
    void *node = lnw_pool_get(pool);
    (lnw_pool_put)(pool, node);
    assert_ptr_equal(lnw_pool_get(pool), node);
    lnw_pool_put(pool, node);
    assert_ptr_equal((lnw_pool_get)(pool), node);
    lnw_pool_destroy(pool);
}

static void trim_gives_back_what_is_free_and_says_how_much(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(64);
    for (int round = 0; round < 2; round++) {
        struct herd herd = herd_get(pool, 100000);
        assert_in_range(pool_bytes(pool), 6400000, 6400000 + MEGABYTE / 2);
        herd_shuffle(herd);
        herd_put(herd);
        size_t held = pool_bytes(pool);
        size_t trimmed = lnw_pool_trim(pool);
        assert_int_equal(trimmed, held - pool_bytes(pool));
        assert_true(trimmed > held / 10 * 9);
        assert_int_equal(lnw_pool_trim(pool), 0);
    }
    lnw_pool_destroy(pool);
}

static void stable_nodes_keep_their_contents_until_trimmed_to_zero(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool_with((struct pool_options){.size = 64, .stable = true});
    struct herd herd = herd_get(pool, 100000);
    size_t *node = herd.nodes[50000];
    size_t contents = *node;
    herd_put(herd);
    assert_int_equal(*node, contents);
    lnw_pool_trim(pool);
    assert_int_equal(*node, 0);
    lnw_pool_destroy(pool);
}

static void scan_lists_nodes_in_use_in_the_order_they_were_dealt(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool_with((struct pool_options){.size = 64, .stable = true});
    struct herd herd = herd_get(pool, 5000);
    lnw_pool_trim(pool);
    void *nodes[77];
    size_t cursor = 0;
    size_t listed = 0;
    for (size_t count; (count = pool_scan(pool, &cursor, nodes, COUNT_OF(nodes)));
         listed += count) {
        assert_true(listed + count <= herd.count);
        assert_memory_equal(nodes, herd.nodes + listed, count * sizeof(void *));
    }
    assert_int_equal(listed, herd.count);
    herd_put(herd);
    lnw_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_of_every_shape_are_aligned_apart_and_survive_a_trim),
        cmocka_unit_test(bad_shapes_are_refused),
        cmocka_unit_test(null_is_harmless),
        cmocka_unit_test(exported_functions_share_the_inline_cache),
        cmocka_unit_test(trim_gives_back_what_is_free_and_says_how_much),
        cmocka_unit_test(stable_nodes_keep_their_contents_until_trimmed_to_zero),
        cmocka_unit_test(scan_lists_nodes_in_use_in_the_order_they_were_dealt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
