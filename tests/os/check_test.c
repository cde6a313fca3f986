/* The checks of lock order, and of what may be done under a lock. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/lock.h"
#include "os/memory.h"
#include "support/testing.h"

static struct mutex outer = {PTHREAD_MUTEX_INITIALIZER, RANK_RESPOOL_SCHED};
static struct mutex inner = {PTHREAD_MUTEX_INITIALIZER, RANK_POOL_NODES};
static struct lock spin = {.rank = RANK_FIRST_SPIN};

static bool aborts(void (*steps)(void))
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO);
        steps();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void keep_the_rules(void)
{
    ASSERT_NO_LOCKS();
    mutex_lock(&outer);
    mutex_lock(&inner);
    memory_free(memory_alloc(1), 1);
    lock_acquire(&spin);
    ASSERT_HELD(&outer);
}

static void lock_upward(void)
{
    if (mutex_try(&inner))
        mutex_lock(&outer);
}

static void allocate_under_spin_lock(void)
{
    lock_acquire(&spin);
    memory_alloc(1);
}

static void call_user_under_mutex(void)
{
    mutex_lock(&outer);
    ASSERT_NO_LOCKS();
}

static void claim_released_mutex(void)
{
    mutex_lock(&outer);
    mutex_unlock(&outer);
    ASSERT_HELD(&outer);
}

static void only_a_broken_rule_aborts(void **state)
{
    (void)state;
    assert_false(aborts(keep_the_rules));
    assert_true(aborts(lock_upward));
    assert_true(aborts(allocate_under_spin_lock));
    assert_true(aborts(call_user_under_mutex));
    assert_true(aborts(claim_released_mutex));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_broken_rule_aborts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
