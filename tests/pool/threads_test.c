/* The node pool across threads, their exits, and forks. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "herd.h"
#include "pool/local.h"
#include "support/testing.h"
#include "support/wait.h"

enum { MEGABYTE = 1 << 20 };

static pthread_t spawn(void *(*main)(void *), void *arg)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, main, arg), 0);
    return thread;
}

/* Nodes that are neither shelved nor in this thread's cache. */
static size_t count_stranded(lnw_pool *pool)
{
    static void *nodes[10000];
    lnw_pool_trim(pool);
    return pool_scan(pool, &(size_t){0}, nodes, COUNT_OF(nodes));
}

static void *fill_cache(void *pool)
{
    herd_put(herd_get(pool, 1000));
    return NULL;
}

static void short_lived_threads_leave_nothing_stranded(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(64);
    for (int i = 0; i < 2000; i++)
        pthread_join(spawn(fill_cache, pool), NULL);
    assert_true(pool_bytes(pool) < MEGABYTE);
    assert_int_equal(count_stranded(pool), 0);
    lnw_pool_destroy(pool);
}

static pthread_key_t late_key;

static void fill_cache_late(void *pool)
{
    fill_cache(pool);
}

static void *fill_cache_now_and_at_exit(void *pool)
{
    pthread_setspecific(late_key, pool);
    return fill_cache(pool);
}

static void pool_works_in_a_destructor_that_runs_after_its_own(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(64);
    assert_int_equal(pthread_key_create(&late_key, fill_cache_late), 0);
    pthread_join(spawn(fill_cache_now_and_at_exit, pool), NULL);
    assert_int_equal(count_stranded(pool), 0);
    pthread_key_delete(late_key);
    lnw_pool_destroy(pool);
}

/* A thread that fills its cache of `pool`, waits, and does so again. */
struct lingerer {
    lnw_pool *pool;
    struct gate gate;
};

static void *linger(void *arg)
{
    struct lingerer *lingerer = arg;
    fill_cache(lingerer->pool);
    gate_pass(&lingerer->gate);
    return lingerer->pool ? fill_cache(lingerer->pool) : NULL;
}

static void cache_is_bounded_in_bytes(void **state)
{
    (void)state;
    struct lingerer lingerer = {.pool = make_pool(8192)};
    pthread_t thread = spawn(linger, &lingerer);
    gate_await(&lingerer.gate, 1);
    assert_in_range(count_stranded(lingerer.pool) * 8192, 1, 1024 * 1024);
    gate_open(&lingerer.gate);
    pthread_join(thread, NULL);
    lnw_pool_destroy(lingerer.pool);
}

static void new_pool_never_hands_out_a_destroyed_ones_nodes(void **state)
{
    (void)state;
    struct lingerer lingerer = {.pool = make_pool(64)};
    pthread_t thread = spawn(linger, &lingerer);
    gate_await(&lingerer.gate, 1);
    lnw_pool_destroy(lingerer.pool);
    lingerer.pool = make_pool(256);
    gate_open(&lingerer.gate);
    pthread_join(thread, NULL);
    assert_true(pool_bytes(lingerer.pool) >= 1000 * 256);
    assert_int_equal(count_stranded(lingerer.pool), 0);
    lnw_pool_destroy(lingerer.pool);
}

static void destroy_may_race_with_a_threads_exit(void **state)
{
    (void)state;
    for (int round = 0; round < 200; round++) {
        struct lingerer lingerer = {.pool = make_pool(64)};
        pthread_t thread = spawn(linger, &lingerer);
        gate_await(&lingerer.gate, 1);
        lnw_pool *pool = lingerer.pool;
        lingerer.pool = NULL;
        gate_open(&lingerer.gate);
        sleep_for(LNW_US(round));
        lnw_pool_destroy(pool);
        assert_int_equal(pthread_join(thread, NULL), 0);
    }
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

/* The threads have slots for all of these pools, on pages that nobody needs to touch. */
static void destroy_leaves_alone_the_threads_that_never_used_the_pool(void **state)
{
    (void)state;
    enum { POOLS = 4000 };
    static lnw_pool *unused[POOLS];
    pthread_t threads[64];
    for (size_t i = 0; i < POOLS; i++)
        unused[i] = make_pool(64);
    struct lingerer lingerer = {.pool = make_pool(64)};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(linger, &lingerer);
    gate_await(&lingerer.gate, COUNT_OF(threads));

    long faults = page_faults();
    for (size_t i = 0; i < POOLS; i++)
        lnw_pool_destroy(unused[i]);
    faults = page_faults() - faults;

    gate_open(&lingerer.gate);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    lnw_pool_destroy(lingerer.pool);
    assert_true(SANITIZED || faults < 500);
}

enum { HANDOVERS = 1000 };

struct conveyor {
    struct herd herd;
    sem_t loaded, unloaded;
};

static void *only_put(void *arg)
{
    struct conveyor *conveyor = arg;
    for (int i = 0; i < HANDOVERS; i++) {
        sem_wait(&conveyor->loaded);
        struct herd herd = conveyor->herd;
        sem_post(&conveyor->unloaded);
        herd_put(herd);
    }
    return NULL;
}

static void memory_is_bounded_when_one_thread_gets_and_another_puts(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(64);
    struct conveyor conveyor;
    sem_init(&conveyor.loaded, 0, 0);
    sem_init(&conveyor.unloaded, 0, 0);
    pthread_t thread = spawn(only_put, &conveyor);
    for (int i = 0; i < HANDOVERS; i++) {
        conveyor.herd = herd_get(pool, 500);
        sem_post(&conveyor.loaded);
        sem_wait(&conveyor.unloaded);
    }
    pthread_join(thread, NULL);
    assert_true(pool_bytes(pool) < MEGABYTE);
    lnw_pool_destroy(pool);
}

static atomic_bool stop;
static atomic_uint rounds;

static void *churn(void *pool)
{
    while (!atomic_load(&stop))
        herd_put(
            herd_get(pool, 1 + atomic_fetch_add_explicit(&rounds, 1, memory_order_relaxed) % 50));
    return NULL;
}

/* Nodes so large that a magazine holds two, which keeps the caches out of the way. */
static void no_node_has_two_owners_under_churn_trim_and_decay(void **state)
{
    (void)state;
    lnw_pool *pool = make_pool(32 * 1024);
    pthread_t threads[4];
    atomic_store(&stop, false);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(churn, pool);
    while (atomic_load_explicit(&rounds, memory_order_relaxed) < 20000) {
        sleep_for(LNW_US(200));
        decay_once(pool);
        decay_once(pool);
        lnw_pool_trim(pool);
    }
    atomic_store(&stop, true);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(count_stranded(pool), 0);
    lnw_pool_destroy(pool);
}

static bool use_a_new_pool(void)
{
    lnw_pool *pool;
    bool works =
        lnw_pool_create(&(lnw_pool_config){.size = 64}, &pool) == LNW_OK && lnw_pool_get(pool);
    lnw_pool_destroy(pool);
    return works;
}

/* main() registers it before any pool exists, as a host would. */
static void use_a_pool_in_a_fork_handler(void)
{
    assert_true(use_a_new_pool());
}

/* It allocates nothing, because a fork can leave a sanitizer's malloc() locked. */
static void *keep_registry_busy(void *started)
{
    gate_pass(started);
    struct local_key key = {0};
    while (!atomic_load(&stop) && local_key_create(&key))
        local_key_destroy(&key);
    return NULL;
}

static void forked_child_makes_its_own_pools(void **state)
{
    (void)state;
    lnw_pool *inherited = make_pool(64);
    atomic_store(&stop, false);
    struct gate started = {.open = true};
    pthread_t thread = spawn(keep_registry_busy, &started);
    gate_await(&started, 1);
    int status = 0;
    for (int i = 0; i < 100 && status == 0; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(HANG / LNW_SEC(1));
            _exit(!use_a_new_pool());
        }
        assert_int_equal(waitpid(child, &status, 0), child);
    }
    atomic_store(&stop, true);
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
    lnw_pool_destroy(inherited);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_lived_threads_leave_nothing_stranded),
        cmocka_unit_test(pool_works_in_a_destructor_that_runs_after_its_own),
        cmocka_unit_test(cache_is_bounded_in_bytes),
        cmocka_unit_test(new_pool_never_hands_out_a_destroyed_ones_nodes),
        cmocka_unit_test(destroy_may_race_with_a_threads_exit),
        cmocka_unit_test(destroy_leaves_alone_the_threads_that_never_used_the_pool),
        cmocka_unit_test(memory_is_bounded_when_one_thread_gets_and_another_puts),
        cmocka_unit_test(no_node_has_two_owners_under_churn_trim_and_decay),
        cmocka_unit_test(forked_child_makes_its_own_pools),
    };
    pthread_atfork(use_a_pool_in_a_fork_handler, NULL, use_a_pool_in_a_fork_handler);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
