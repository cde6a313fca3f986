/* Real source: pool/stack.h.
 * Three threads pop, use and push back the same few items. No item has two owners or gets lost, and
 * each owner sees what the one before wrote. */
#include "pool/stack.h"

enum { ITEMS = 3, ROUNDS = 2 };

struct world {
    struct stack stack;
    struct stack_link links[ITEMS + 1];
    bool is_owned[ITEMS + 1];
};

static struct stack_link *link_of(void *world, uint32_t index)
{
    return &((struct world *)world)->links[index];
}

static uint32_t take(struct world *world)
{
    uint32_t index = stack_pop(&world->stack, link_of, world);
    if (index) {
        REQUIRE(!world->is_owned[index]);
        world->is_owned[index] = true;
    }
    return index;
}

static void give(struct world *world, uint32_t index)
{
    if (index) {
        world->is_owned[index] = false;
        stack_push(&world->stack, link_of(world, index), index);
    }
}

/* Pop A, pop B, push A: what would fool another popper, but for the tag. */
static void *borrow(void *world)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t first = take(world);
        uint32_t second = take(world);
        give(world, first);
        give(world, second);
    }
    return NULL;
}

void check(void)
{
    struct world world = {0};
    for (uint32_t index = 1; index <= ITEMS; index++)
        give(&world, index);
    unsigned others[] = {model_spawn(borrow, &world), model_spawn(borrow, &world)};
    borrow(&world);
    model_join(others[0]);
    model_join(others[1]);
    for (int i = 0; i < ITEMS; i++)
        REQUIRE(take(&world) != 0);
    REQUIRE(take(&world) == 0);
}
