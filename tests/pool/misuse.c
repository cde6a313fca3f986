/* Uses a pool properly, and then makes the mistake that its argument names. */
#include <string.h>

#include <lanewheel/pool.h>

enum { SIZE = 5, COUNT = 1000 };

static void use_properly(lnw_pool *pool)
{
    void *nodes[COUNT];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++)
            nodes[i] = memset(lnw_pool_get(pool), i, SIZE);
        for (int i = 0; i < COUNT; i++)
            lnw_pool_put(pool, nodes[i]);
    }
    lnw_pool_trim(pool);
}

int main(int argc, char **argv)
{
    lnw_pool *pool;
    if (argc != 2 || lnw_pool_create(&(lnw_pool_config){SIZE, 1}, &pool) != LNW_OK)
        return 2;
    use_properly(pool);
    char *node = lnw_pool_get(pool);
    lnw_pool_put(pool, node);
    if (strcmp(argv[1], "use_after_put") == 0)
        node[SIZE - 1] = 1;
    if (strcmp(argv[1], "second_put") == 0)
        lnw_pool_put(pool, node);
    lnw_pool_destroy(pool);
    return 0;
}
