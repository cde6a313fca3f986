/* The resource pool's hooks, and stand-ins for pool/reserve.c and pool/local.c that order no
 * memory. */
#include "respool_support.h"

#include "pool/local.h"
#include "pool/reserve.h"

static bool fails(struct server *server)
{
    return model_choose(2) &&
           atomic_fetch_sub_explicit(&server->faults, 1, memory_order_relaxed) > 0;
}

static void *open_resource(void *user)
{
    struct server *server = user;
    if (fails(server))
        return NULL;
    REQUIRE(atomic_fetch_add_explicit(&server->open, 1, memory_order_relaxed) < server->most_open);
    struct resource *resource = model_alloc(sizeof *resource);
    resource->serial = atomic_fetch_add_explicit(&server->serials, 1, memory_order_relaxed) + 1;
    return resource;
}

static void close_resource(void *resource, void *server)
{
    model_free(resource, sizeof(struct resource));
    atomic_fetch_sub_explicit(&((struct server *)server)->open, 1, memory_order_relaxed);
}

bool server_ping(void *resource, void *server)
{
    ((struct resource *)resource)->uses++;
    return !fails(server);
}

void server_open_pool(struct server *server, lnw_respool_config config)
{
    config.create = open_resource;
    config.destroy = close_resource;
    config.user = server;
    server->most_open = (unsigned)config.max;
    REQUIRE(lnw_respool_create(&config, &server->pool) == LNW_OK);
}

void server_close_pool(struct server *server)
{
    REQUIRE(lnw_respool_destroy(server->pool, LNW_NEVER) == LNW_OK);
    REQUIRE(atomic_load_explicit(&server->open, memory_order_relaxed) == 0);
}

lnw_lease server_borrow(struct server *server)
{
    lnw_lease lease;
    REQUIRE(lnw_respool_borrow(server->pool, LNW_NEVER, &lease) == LNW_OK);
    ((struct resource *)lease.resource)->uses++;
    return lease;
}

void server_return(struct server *server, lnw_lease lease)
{
    REQUIRE(lnw_respool_return(server->pool, lease) == LNW_OK);
}

/* Each item is a slab of its own. */

void reserve_init(struct reserve *reserve, size_t stride, size_t align)
{
    (void)align;
    reserve->stride = stride;
}

size_t reserve_take(struct reserve *reserve, void **items, size_t most)
{
    REQUIRE(most == 1 && reserve->slab_count < RESERVE_SLABS);
    items[0] = reserve->slabs[reserve->slab_count++] = model_alloc(reserve->stride);
    return 1;
}

void *reserve_item(const struct reserve *reserve, size_t index)
{
    return reserve->slabs[index];
}

void reserve_destroy(struct reserve *reserve)
{
    for (unsigned i = 0; i < reserve->slab_count; i++)
        model_free(reserve->slabs[i], reserve->stride);
}

/* One key an execution. It has a thread's second slot: the node pools' model needs the first empty.
 */

bool local_key_create(struct local_key *key)
{
    key->offset = sizeof(struct local_slot);
    return true;
}

void local_key_destroy(struct local_key *key)
{
    key->offset = 0;
}

void *local_claim_slow(struct local_key *key)
{
    struct local_slot *slots = model_alloc(2 * key->offset);
    lnw_pool_caches = (lnw_pool_table){(char *)slots, 2 * key->offset};
    slots[1].is_claimed = true;
    return &slots[1];
}
