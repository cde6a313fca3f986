/* Two copies of the static library in one process. */
#include <string.h>

#include "support/testing.h"

void *first_copy_take_node(size_t size);
void *second_copy_take_node(size_t size);

static void their_pools_share_no_nodes(void **state)
{
    (void)state;
    enum { SMALL = 16, LARGE = 4096, COUNT = 8 };
    char *small[COUNT];
    char *large[COUNT];
    for (int i = 0; i < COUNT; i++) {
        small[i] = memset(first_copy_take_node(SMALL), i, SMALL);
        large[i] = memset(second_copy_take_node(LARGE), COUNT + i, LARGE);
    }
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(small[i][SMALL - 1], i);
        assert_int_equal(large[i][LARGE - 1], COUNT + i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(their_pools_share_no_nodes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
