/* Real source: util/admission.[ch].
 * Three threads come through two shards. Live work never exceeds the limit, nobody is refused while
 * there is room, and whoever finds the work finished after a close sees what it wrote. */
#include "util/admission.h"

enum { SHARDS = 2, CALLERS = 3, ROUNDS = 2 };

struct world {
    struct admission admission;
    struct admission_shard shards[SHARDS];
    _Atomic(uint64_t) ended[SHARDS];
    unsigned limit;
    _Atomic(unsigned) live;
    unsigned sole_work; /* with a limit of 1, nothing but the admission guards it */
};

static lnw_status admit(struct world *world, unsigned member)
{
    struct admission_shard *shard = &world->shards[member];
    lock_acquire(&shard->lock);
    if (!admission_has_credit(shard)) {
        lock_release(&shard->lock);
        if (!admission_enter(&world->admission, member, true))
            return LNW_EFULL;
    }
    bool is_closed = shard->flags & SHARD_CLOSED;
    if (!is_closed)
        admission_take_credit(shard);
    lock_release(&shard->lock);
    return is_closed ? LNW_ESTOPPED : LNW_OK;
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
    lock_acquire(&world->shards[member].lock);
    admission_count_end(&world->ended[member]);
    lock_release(&world->shards[member].lock);
}

static void *come_and_go(void *world)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (admit(world, model_choose(SHARDS)) == LNW_OK) {
            work(world);
            end(world, model_choose(SHARDS));
        }
    }
    return NULL;
}

/* The limit is as many as will ever come. */
static void *come_and_stay(void *self)
{
    struct world *world = self;
    for (int round = 0; round < ROUNDS; round++)
        REQUIRE(admit(world, model_choose(SHARDS)) == LNW_OK);
    return NULL;
}

static struct world *make_world(unsigned limit)
{
    struct world *world = model_alloc(sizeof *world);
    world->limit = limit;
    REQUIRE(admission_init(&world->admission, SHARDS));
    for (int i = 0; i < SHARDS; i++)
        world->admission.members[i] =
            (struct admission_member){.shard = &world->shards[i], .ended = &world->ended[i]};
    admission_set_limit(&world->admission, limit, 0);
    return world;
}

static void limit_is_never_exceeded(void)
{
    struct world *world = make_world(1 + model_choose(2));
    for (int i = 1; i < CALLERS; i++)
        model_spawn(come_and_go, world);
    come_and_go(world);
    admission_close(&world->admission);
    REQUIRE(admit(world, 0) != LNW_OK);
    while (!admission_is_finished(&world->admission))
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
    REQUIRE(admit(world, 0) == LNW_EFULL);
}

void check(void)
{
    if (model_choose(2))
        limit_is_never_exceeded();
    else
        limit_can_be_reached();
}
