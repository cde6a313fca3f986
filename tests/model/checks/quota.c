/* Real source: exec/quota.[ch].
 * Three threads come through two gates. Live work never exceeds the limit, nobody is refused while
 * there is room, and whoever finds the work finished after a close sees what it wrote. */
#include "exec/quota.h"

enum { GATES = 2, CALLERS = 3, ROUNDS = 2 };

struct world {
    struct quota quota;
    struct gate gates[GATES];
    _Atomic(uint64_t) ended[GATES];
    unsigned limit;
    _Atomic(unsigned) live;
    unsigned sole_work; /* with a limit of 1, nothing but the quota guards it */
};

static lnw_status admit(struct world *world, struct gate *gate)
{
    lock_acquire(&gate->lock);
    if (!gate_has_credit(gate)) {
        lock_release(&gate->lock);
        lnw_status status = quota_enter(&world->quota, gate);
        if (status != LNW_OK)
            return status;
    }
    gate->admitted++;
    lock_release(&gate->lock);
    return LNW_OK;
}

static void work(struct world *world)
{
    REQUIRE(atomic_fetch_add_explicit(&world->live, 1, memory_order_relaxed) < world->limit);
    if (world->limit == 1)
        world->sole_work++;
    atomic_fetch_sub_explicit(&world->live, 1, memory_order_relaxed);
}

static void end(struct world *world, unsigned member)
{
    lock_acquire(&world->gates[member].lock);
    quota_count_end(&world->ended[member]);
    lock_release(&world->gates[member].lock);
}

static void *come_and_go(void *world)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (admit(world, &((struct world *)world)->gates[model_choose(GATES)]) == LNW_OK) {
            work(world);
            end(world, model_choose(GATES));
        }
    }
    return NULL;
}

/* The limit is as many as will ever come. */
static void *come_and_stay(void *self)
{
    struct world *world = self;
    for (int round = 0; round < ROUNDS; round++)
        REQUIRE(admit(world, &world->gates[model_choose(GATES)]) == LNW_OK);
    return NULL;
}

static struct world *make_world(unsigned limit)
{
    struct world *world = model_alloc(sizeof *world);
    world->limit = limit;
    REQUIRE(quota_init(&world->quota, GATES));
    for (int i = 0; i < GATES; i++)
        world->quota.members[i] = (struct quota_member){&world->gates[i], &world->ended[i]};
    quota_set_limit(&world->quota, limit);
    return world;
}

static void limit_is_never_exceeded(void)
{
    struct world *world = make_world(1 + model_choose(2));
    for (int i = 1; i < CALLERS; i++)
        model_spawn(come_and_go, world);
    come_and_go(world);
    quota_close(&world->quota);
    REQUIRE(admit(world, world->gates) == LNW_ESTOPPED);
    while (!quota_is_finished(&world->quota))
        model_yield();
    REQUIRE(atomic_load_explicit(&world->live, memory_order_relaxed) == 0);
    world->sole_work = 0;
}

static void limit_can_be_reached(void)
{
    struct world *world = make_world(CALLERS * ROUNDS);
    unsigned others[] = {model_spawn(come_and_stay, world), model_spawn(come_and_stay, world)};
    come_and_stay(world);
    model_join(others[0]);
    model_join(others[1]);
    REQUIRE(admit(world, world->gates) == LNW_EFULL);
}

void check(void)
{
    if (model_choose(2))
        limit_is_never_exceeded();
    else
        limit_can_be_reached();
}
