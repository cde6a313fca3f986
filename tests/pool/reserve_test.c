/* The reserve against a model of which items are out. */
#include "pool/reserve.h"

#include <string.h>

#include "support/rng.h"
#include "support/testing.h"

enum { ITEMS = 2000, MOST = 300 };

struct model {
    struct reserve reserve;
    bool out[ITEMS + MOST];
};

static void take_some(struct model *model, size_t most)
{
    void *items[MOST];
    size_t count = reserve_take(&model->reserve, items, most);
    assert_in_range(count, 1, most);
    for (size_t i = 0, lowest = 0; i < count; i++) {
        while (model->out[lowest])
            lowest++;
        assert_int_equal(reserve_index_of(&model->reserve, items[i]), lowest);
        assert_ptr_equal(reserve_item(&model->reserve, lowest), items[i]);
        memset(items[i], 1, model->reserve.stride);
        model->out[lowest] = true;
    }
}

static void give_range(struct model *model, size_t from, size_t end)
{
    for (size_t index = from; index < end; index++)
        if (model->out[index]) {
            reserve_give(&model->reserve, &(void *){reserve_item(&model->reserve, index)}, 1);
            model->out[index] = false;
        }
}

static void sweep_all(struct reserve *reserve)
{
    size_t held = reserve_held(reserve);
    struct sweep sweep = {0};
    while (reserve_sweep(reserve, &sweep))
        continue;
    assert_int_equal(sweep.bytes, held - reserve_held(reserve));
}

/* Returns how many items are out. */
static size_t check_invariants(const struct model *model)
{
    const struct reserve *reserve = &model->reserve;
    size_t cursor = 0;
    size_t count = 0;
    void *item;
    for (size_t index = 0; index < COUNT_OF(model->out); index++)
        if (model->out[index]) {
            assert_int_equal(reserve_list(reserve, &cursor, &item, 1), 1);
            assert_ptr_equal(item, reserve_item(reserve, index));
            assert_true(((char *)item)[0] && ((char *)item)[reserve->stride - 1]);
            count++;
        }
    assert_int_equal(reserve_list(reserve, &cursor, &item, 1), 0);
    assert_int_equal(reserve_held(reserve) - reserve_slack(reserve), count * reserve->stride);
    return count;
}

static void random_steps_keep_the_invariants(void **state)
{
    (void)state;
    static const size_t strides[] = {8, 72, 1000, 4096, 5000};
    struct rng rng = rng_seeded();
    for (size_t shape = 0; shape < COUNT_OF(strides); shape++) {
        struct model model = {0};
        reserve_init(&model.reserve, strides[shape], 8);
        reserve_prefer_huge_pages(&model.reserve);
        for (int step = 0; step < 200; step++) {
            size_t from = rng_below(&rng, ITEMS);
            size_t count = 1 + rng_below(&rng, MOST);
            if (check_invariants(&model) < ITEMS && rng_below(&rng, 2))
                take_some(&model, count);
            else
                give_range(&model, from, from + count);
            if (step % 5 == 0)
                sweep_all(&model.reserve);
        }
        reserve_destroy(&model.reserve);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_steps_keep_the_invariants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
