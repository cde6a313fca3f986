/* The fixture of the resource pool's tests. */
#include "factory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct factory factory;

static bool call_hook(struct factory *self, char letter)
{
    if (self->tracing)
        memcpy(strchr(self->trace, 0), (char[]){letter, 0}, 2);
    if (atomic_load_explicit(&self->hanging, memory_order_relaxed) == letter)
        gate_pass(&self->gate);
    return atomic_load_explicit(&self->failing, memory_order_relaxed) != letter;
}

static void *create(void *user)
{
    struct factory *self = user;
    atomic_fetch_add(&self->attempts, 1);
    if (!call_hook(self, 'C'))
        return NULL;
    struct thing *thing = calloc(1, sizeof *thing);
    thing->serial = atomic_fetch_add(&self->created, 1) + 1;
    return thing;
}

static bool validate(void *resource, void *user)
{
    return call_hook(user, 'V') && !((struct thing *)resource)->bad;
}

static bool activate(void *resource, void *user)
{
    struct factory *self = user;
    struct thing *thing = resource;
    thing->uses++;
    atomic_fetch_add_explicit(&self->activations, 1, memory_order_relaxed);
    return call_hook(self, 'A') &&
           thing->serial > atomic_load_explicit(&self->dead, memory_order_relaxed);
}

static bool passivate(void *resource, void *user)
{
    ((struct thing *)resource)->uses++;
    return call_hook(user, 'P');
}

static void destroy(void *resource, void *user)
{
    struct factory *self = user;
    call_hook(self, 'D');
    free(resource);
    unsigned destroyed = atomic_fetch_add(&self->destroyed, 1) + 1;
    unsigned open = self->created - destroyed;
    if (open < self->fewest)
        self->fewest = open;
}

lnw_respool_config with_factory(lnw_respool_config config)
{
    config.create = create;
    config.destroy = destroy;
    config.user = &factory;
    return config;
}

lnw_respool_config with_all_hooks(lnw_respool_config config)
{
    config.validate = validate;
    config.activate = activate;
    config.passivate = passivate;
    return with_factory(config);
}

int factory_set_up(void **state)
{
    (void)state;
    memset(&factory, 0, sizeof factory);
    return 0;
}

int factory_tear_down(void **state)
{
    (void)state;
    gate_open(&factory.gate);
    if (factory.pool)
        assert_int_equal(close_pool(HANG), LNW_OK);
    if (factory.sched)
        assert_int_equal(lnw_destroy(factory.sched), LNW_OK);
    assert_int_equal(factory.destroyed, factory.created);
    return 0;
}

lnw_sched *open_sched(lnw_mode mode)
{
    assert_int_equal(lnw_create(&(lnw_config){.mode = mode}, &factory.sched), LNW_OK);
    return factory.sched;
}

void open_pool(lnw_respool_config config)
{
    config = with_factory(config);
    assert_int_equal(lnw_respool_create(&config, &factory.pool), LNW_OK);
}

void open_maintained_pool(lnw_respool_config config)
{
    config.sched = open_sched(LNW_VIRTUAL);
    open_pool(config);
}

void advance(int seconds)
{
    assert_int_equal(lnw_advance(factory.sched, LNW_SEC(seconds)), LNW_OK);
}

lnw_status close_pool(lnw_ns timeout)
{
    lnw_status status = lnw_respool_destroy(factory.pool, timeout);
    if (status == LNW_OK)
        factory.pool = NULL;
    return status;
}

lnw_lease borrow(void)
{
    lnw_lease lease;
    assert_int_equal(lnw_respool_borrow(factory.pool, 0, &lease), LNW_OK);
    return lease;
}

void give_back(lnw_lease lease)
{
    assert_int_equal(lnw_respool_return(factory.pool, lease), LNW_OK);
}

void use_at_once(size_t count)
{
    lnw_lease *leases = calloc(count, sizeof *leases);
    for (size_t i = 0; i < count; i++)
        leases[i] = borrow();
    for (size_t i = 0; i < count; i++)
        give_back(leases[i]);
    free(leases);
}

lnw_respool_stats stats(void)
{
    lnw_respool_stats read;
    assert_int_equal(lnw_respool_stats_get(factory.pool, &read), LNW_OK);
    return read;
}

static void *borrow_once(void *arg)
{
    struct borrower *borrower = arg;
    lnw_lease lease;
    borrower->id = gettid();
    borrower->status = lnw_respool_borrow(borrower->pool, borrower->timeout, &lease);
    if (borrower->status == LNW_OK) {
        borrower->serial = thing_of(lease)->serial;
        borrower->turn = thing_of(lease)->uses++;
        borrower->status = lnw_respool_return(borrower->pool, lease);
    }
    return NULL;
}

void start_impatient_borrower(struct borrower *borrower, lnw_ns timeout)
{
    *borrower = (struct borrower){.pool = factory.pool, .timeout = timeout};
    assert_int_equal(pthread_create(&borrower->thread, NULL, borrow_once, borrower), 0);
}

void start_borrower(struct borrower *borrower)
{
    start_impatient_borrower(borrower, LNW_NEVER);
}

void start_waiting(struct borrower *borrower)
{
    uint64_t waits = stats().waits;
    start_borrower(borrower);
    WAIT_UNTIL(stats().waits > waits);
}

void finish(struct borrower *borrower, lnw_status expected)
{
    pthread_join(borrower->thread, NULL);
    assert_int_equal(borrower->status, expected);
}

void assert_trace(const char *expected)
{
    assert_string_equal(factory.trace, expected);
    factory.trace[0] = '\0';
}
