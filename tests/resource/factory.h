/* A pool under test, and the hooks that make its resources. Each test gets a fresh `factory`. */
#ifndef TESTS_RESOURCE_FACTORY_H
#define TESTS_RESOURCE_FACTORY_H

#include <pthread.h>
#include <sys/types.h>

#include <lanewheel/lanewheel.h>

#include "support/testing.h"
#include "support/wait.h"

struct thing {
    unsigned serial; /* from 1 */
    bool bad;        /* it fails validation */
    unsigned uses;   /* not atomic, so that ThreadSanitizer sees two users at once */
};

struct factory {
    lnw_respool *pool;
    lnw_sched *sched;
    atomic_uint attempts, created, destroyed, activations;
    atomic_uint dead;    /* things up to this serial fail to activate */
    atomic_uint fewest;  /* the fewest that a destroy has left open, if a test sets it high */
    atomic_char failing; /* the hook that fails, by its letter in the trace */
    atomic_char hanging; /* the hook that waits at `gate`, likewise */
    struct gate gate;
    bool tracing;   /* on one thread only */
    char trace[64]; /* Create, Validate, Activate, Passivate, Destroy */
};

extern struct factory factory;

/* The tear-down destroys what is left, and checks that each resource was destroyed once. */
int factory_set_up(void **state);
int factory_tear_down(void **state);

#define FACTORY_TEST(test) cmocka_unit_test_setup_teardown(test, factory_set_up, factory_tear_down)

/* Both add hooks to `config`: create and destroy, or all five. */
lnw_respool_config with_factory(lnw_respool_config config);
lnw_respool_config with_all_hooks(lnw_respool_config config);

/* The rest use CMocka's assertions, so only the main thread may call them. */
lnw_sched *open_sched(lnw_mode mode);
void open_pool(lnw_respool_config config);
void open_maintained_pool(lnw_respool_config config); /* on a new virtual scheduler */
void advance(int seconds);
lnw_status close_pool(lnw_ns timeout);
lnw_lease borrow(void);
void give_back(lnw_lease lease);

/* Has that many leases out at once, and returns them. */
void use_at_once(size_t count);

lnw_respool_stats stats(void);

/* A thread that borrows once, and returns at once. */
struct borrower {
    pthread_t thread;
    lnw_respool *pool;
    lnw_ns timeout;
    _Atomic(pid_t) id;
    lnw_status status;
    unsigned serial, turn; /* of the thing that it got, and its uses before */
};

void start_impatient_borrower(struct borrower *borrower, lnw_ns timeout);
/* These two have no timeout. The second returns once the borrower waits. */
void start_borrower(struct borrower *borrower);
void start_waiting(struct borrower *borrower);
void finish(struct borrower *borrower, lnw_status expected);

/* Checks the hooks called since the last check. */
void assert_trace(const char *expected);

static inline struct thing *thing_of(lnw_lease lease)
{
    return lease.resource;
}

#endif
