/* The wheel alone, against a model that remembers each entry's tick. */
#include <string.h>

#include "support/rng.h"
#include "support/testing.h"
#include "timer/wheel.h"

enum { MOST_ENTRIES = 1 << 17 };

static struct wheel wheel;

/* An entry is its index here, so entries are numbered in the order that they were filed. */
static struct {
    struct {
        uint64_t tick;
        bool filed, unwanted;
    } entries[MOST_ENTRIES];
    size_t used;
    size_t oldest; /* no entry before it is still filed */
    uint64_t last_tick, last_entry;
} model;

static int create_wheel(void **state)
{
    (void)state;
    memset(&wheel, 0, sizeof wheel);
    memset(&model, 0, sizeof model);
    return lnw_pool_create(&(lnw_pool_config){.size = sizeof(struct wheel_chunk)}, &wheel.chunks);
}

static int destroy_wheel(void **state)
{
    (void)state;
    lnw_pool_destroy(wheel.chunks);
    return 0;
}

static void file_one(uint64_t entry, uint64_t tick, unsigned origin)
{
    struct wheel_filing filing = {1, {{entry, tick}}};
    wheel_file(&wheel, &filing, origin);
    assert_int_equal(filing.count, 0);
}

static void file(uint64_t tick, size_t count)
{
    for (; count > 0; count--, model.used++) {
        assert_true(model.used < MOST_ENTRIES);
        model.entries[model.used].tick = tick > wheel.cursor ? tick : wheel.cursor;
        model.entries[model.used].filed = true;
        file_one(model.used, tick, WHEEL_LEVELS);
    }
}

static void fire(uint64_t entry)
{
    assert_int_equal(model.entries[entry].tick, wheel.cursor);
    assert_true(model.last_tick < wheel.cursor || model.last_entry <= entry);
    model.entries[entry].filed = false;
    model.last_tick = wheel.cursor;
    model.last_entry = entry;
}

/* Does what an owner does with a batch. Returns how many were due. */
static size_t dispatch(const struct wheel_batch *batch)
{
    size_t due = 0;
    struct wheel_filing filing = {0};
    for (const uint64_t *entry = batch->entries; entry < batch->entries + batch->count; entry++) {
        assert_true(model.entries[*entry].filed);
        if (batch->level > 0) {
            filing.items[filing.count++] = (struct wheel_item){*entry, model.entries[*entry].tick};
        } else {
            fire(*entry);
            due++;
        }
    }
    wheel_file(&wheel, &filing, batch->level);
    assert_int_equal(filing.count, 0);
    return due;
}

static size_t turn(uint64_t until)
{
    size_t due = 0;
    for (struct wheel_batch batch; wheel_take(&wheel, until, &batch);)
        due += dispatch(&batch);
    return due;
}

static size_t spread_ahead(size_t batches)
{
    size_t moved = 0;
    for (struct wheel_batch batch; batches > 0 && wheel_take_ahead(&wheel, &batch); batches--) {
        assert_int_equal(dispatch(&batch), 0);
        moved += batch.count;
    }
    return moved;
}

static size_t forget_unwanted(uint64_t *entries, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        model.entries[entries[i]].filed = !model.entries[entries[i]].unwanted;
        if (model.entries[entries[i]].filed)
            entries[kept++] = entries[i];
    }
    return kept;
}

static size_t sweep(size_t most_chunks)
{
    size_t chunks = 0;
    while (chunks < most_chunks && wheel_sweep(&wheel, forget_unwanted))
        chunks++;
    return chunks;
}

static void check_invariants(void)
{
    wheel_check(&wheel);
    while (model.oldest < model.used && !model.entries[model.oldest].filed)
        model.oldest++;
    size_t count = 0;
    uint64_t earliest = WHEEL_NEVER;
    for (size_t i = model.oldest; i < model.used; i++) {
        count += model.entries[i].filed;
        if (model.entries[i].filed && model.entries[i].tick < earliest)
            earliest = model.entries[i].tick;
    }
    assert_int_equal(wheel.count, count);
    assert_in_range(wheel_next(&wheel), count ? wheel.cursor : WHEEL_NEVER, earliest);
}

static void an_empty_wheel_has_no_next_tick_and_turns_at_once(void **state)
{
    (void)state;
    assert_int_equal(wheel_next(&wheel), WHEEL_NEVER);
    assert_int_equal(turn(UINT64_C(1) << 55) + spread_ahead(1) + sweep(1), 0);
    assert_int_equal(wheel.cursor, UINT64_C(1) << 55);
}

static void a_tick_before_the_cursor_counts_as_the_cursor(void **state)
{
    (void)state;
    turn(1000);
    file(3, 1);
    assert_int_equal(wheel_next(&wheel), 1000);
    assert_int_equal(turn(1000), 1);
}

static void a_lone_entry_at_any_level_needs_one_turn_at_its_own_tick(void **state)
{
    (void)state;
    for (unsigned bit = 1; bit < 53; bit++) {
        for (uint64_t delay = (UINT64_C(1) << bit) - 1; delay <= (UINT64_C(1) << bit) + 1;
             delay++) {
            uint64_t tick = wheel.cursor + delay;
            file(tick, 1);
            assert_int_equal(wheel_next(&wheel), tick);
            assert_int_equal(turn(tick - 1), 0);
            assert_int_equal(turn(tick), 1);
        }
    }
}

static void a_large_bucket_comes_down_ahead_of_time_and_keeps_its_order(void **state)
{
    (void)state;
    const uint64_t tick = UINT64_C(5) << 16;
    file(tick, 5000);
    assert_int_equal(spread_ahead(SIZE_MAX), 0);
    assert_true(wheel_next(&wheel) < tick);
    turn(wheel_next(&wheel));
    assert_int_equal(spread_ahead(10), 10 * WHEEL_CHUNK_ENTRIES);
    file(tick, 10);
    assert_true(spread_ahead(SIZE_MAX) > 3000);
    assert_int_equal(turn(tick), 5010);
}

static void a_sweep_forgets_entries_and_packs_the_rest(void **state)
{
    (void)state;
    file(100000, 100 * WHEEL_CHUNK_ENTRIES);
    for (size_t i = 0; i < model.used; i++)
        model.entries[i].unwanted = i % 10 != 0;
    assert_int_equal(sweep(SIZE_MAX), 100);
    assert_int_equal(sweep(SIZE_MAX), 10);
    check_invariants();
    assert_int_equal(turn(100000), 10 * WHEEL_CHUNK_ENTRIES);
}

static void take_a_random_step(struct rng *rng, unsigned reach)
{
    uint64_t distance = rng_below(rng, UINT64_C(2) << rng_below(rng, reach));
    size_t known = model.used - 1 - rng_below(rng, model.used - model.oldest + 1) / 2;
    switch (rng_below(rng, 8)) {
    case 0:
        turn(wheel.cursor + distance / 8);
        break;
    case 1:
        turn(wheel.count ? wheel_next(&wheel) : wheel.cursor);
        break;
    case 2:
        spread_ahead(rng_below(rng, 20));
        break;
    case 3:
        for (size_t i = known; i < model.used; i++)
            model.entries[i].unwanted = rng_below(rng, 4) == 0;
        sweep(rng_below(rng, 50));
        break;
    case 4:
        file(model.entries[known].tick, rng_below(rng, 40) ? 3 : 1100);
        break;
    default:
        file(wheel.cursor + distance, 1);
    }
}

static void random_use_agrees_with_the_model(void **state)
{
    (void)state;
    struct rng rng = rng_seeded();
    for (unsigned reach = 4; reach <= 44; reach += 4) {
        file(wheel.cursor, 1);
        for (int step = 0; step < 800; step++) {
            take_a_random_step(&rng, reach);
            check_invariants();
        }
        turn(wheel.cursor + (UINT64_C(1) << reach));
        assert_int_equal(wheel.count, 0);
    }
}

#define WHEEL_TEST(test) cmocka_unit_test_setup_teardown(test, create_wheel, destroy_wheel)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WHEEL_TEST(an_empty_wheel_has_no_next_tick_and_turns_at_once),
        WHEEL_TEST(a_tick_before_the_cursor_counts_as_the_cursor),
        WHEEL_TEST(a_lone_entry_at_any_level_needs_one_turn_at_its_own_tick),
        WHEEL_TEST(a_large_bucket_comes_down_ahead_of_time_and_keeps_its_order),
        WHEEL_TEST(a_sweep_forgets_entries_and_packs_the_rest),
        WHEEL_TEST(random_use_agrees_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
