/* Real source: os/lock.[ch].
 * Sections exclude each other, and each sees the one before. A thread that stores and then finds
 * the lock free has seen a section, or is seen by it. */
#include "os/lock.h"

struct world {
    struct lock lock;
    unsigned sections;
    _Atomic(bool) visited, announced;
    bool saw_announcement;
};

static void *visit(void *self)
{
    struct world *world = self;
    lock_acquire(&world->lock);
    world->sections++;
    atomic_store_explicit(&world->visited, true, memory_order_relaxed);
    world->saw_announcement = atomic_load_explicit(&world->announced, memory_order_seq_cst);
    lock_release(&world->lock);
    return NULL;
}

void check(void)
{
    struct world world = {0};
    unsigned visitor = model_spawn(visit, &world);
    atomic_store_explicit(&world.announced, true, memory_order_seq_cst);
    bool saw_visit =
        lock_is_held(&world.lock) || atomic_load_explicit(&world.visited, memory_order_relaxed);
    lock_acquire(&world.lock);
    world.sections++;
    lock_release(&world.lock);
    model_join(visitor);
    REQUIRE(world.sections == 2);
    REQUIRE(saw_visit || world.saw_announcement);
}
