/* The resource pool when memory runs out. */
#include "../pool/scarcity.h"
#include "factory.h"

enum { MAX = 100 };

static void borrow_what_there_is(void)
{
    lnw_lease leases[MAX];
    size_t count = 0;
    lnw_status status = LNW_OK;
    while (count < MAX && (status = lnw_respool_borrow(factory.pool, 0, &leases[count])) == LNW_OK)
        count++;
    assert_int_equal(status, count < MAX ? LNW_ENOMEM : LNW_OK);
    while (count)
        give_back(leases[--count]);
}

static void every_allocation_may_fail(void **state)
{
    bool failed = true;
    for (size_t allowed = 0; failed; allowed++) {
        lnw_respool_config config = with_factory(
            (lnw_respool_config){.min_idle = 20, .max = MAX, .sched = open_sched(LNW_VIRTUAL)});
        scarcity_begin(allowed);
        lnw_status status = lnw_respool_create(&config, &factory.pool);
        if (factory.pool)
            borrow_what_there_is();
        failed = scarcity_end();
        assert_int_equal(status, factory.pool ? LNW_OK : LNW_ENOMEM);
        if (factory.pool)
            use_at_once(MAX);
        factory_tear_down(state);
        factory_set_up(state);
        assert_int_equal(scarcity_live_bytes(), 0);
    }
}

static void return_needs_no_memory(void **state)
{
    (void)state;
    open_pool((lnw_respool_config){.max = 1});
    lnw_lease lease = borrow();
    scarcity_begin(0);
    give_back(lease);
    give_back(borrow());
    assert_true(scarcity_end());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FACTORY_TEST(every_allocation_may_fail),
        FACTORY_TEST(return_needs_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
