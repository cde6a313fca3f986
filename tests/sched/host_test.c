/* Callbacks that fork, free their own task, or leave a destructor on their worker. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/steps.h"

enum { JOBS_BEHIND = 10 };

/* A sanitizer's own allocator does not survive a fork while other threads use it. */
enum { MAY_FORK = SANITIZED ? WITHOUT_THREADS : EVERY_MODE };

static pid_t parent;
static _Atomic pid_t child;
static atomic_uint *shared_callbacks; /* the child's count too */

static lnw_next count_run(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    ++*shared_callbacks;
    return LNW_DONE;
}

static void count_release(const lnw_end *end, void *arg)
{
    (void)end, (void)arg;
    ++*shared_callbacks;
}

static void exit_at_once(void)
{
    _exit(0);
}

static lnw_next fork_and_return(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    child = fork();
    /* The child of a worker ends with its only thread, and must not print the parent's output. */
    if (child == 0 && atexit(exit_at_once) != 0)
        _exit(2);
    return LNW_DONE;
}

static const lnw_task forking = {.run = fork_and_return, .release = count_release};
static const lnw_task counted = {.run = count_run};

static void prepare_to_fork(void)
{
    parent = getpid();
    child = 0;
    shared_callbacks = mmap(NULL, sizeof *shared_callbacks, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(shared_callbacks != MAP_FAILED);
}

static void expect_only_the_parents_callbacks(unsigned count)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(*shared_callbacks, count);
    assert_int_equal(munmap(shared_callbacks, sizeof *shared_callbacks), 0);
}

SCENARIO(a_child_that_returns_from_its_callback_runs_no_other, MAY_FORK)
{
    START();
    prepare_to_fork();
    assert_ok(lnw_pause(sched, KEY));
    assert_ok(lnw_submit(sched, KEY, &forking, NULL));
    for (int i = 0; i < JOBS_BEHIND; i++)
        assert_ok(lnw_submit(sched, KEY, &counted, NULL));
    assert_ok(lnw_resume(sched, KEY));
    lnw_status status = lnw_flush(sched, HANG);
    if (getpid() != parent)
        _exit(status != LNW_EFORKED);
    assert_ok(status);
    expect_only_the_parents_callbacks(1 + JOBS_BEHIND);
}

SCENARIO(a_child_that_returns_from_a_timer_runs_nothing_more, WITHOUT_THREADS)
{
    START();
    prepare_to_fork();
    assert_ok(lnw_after(sched, KEY, &forking, NULL, 0, NULL));
    int status = 0;
    while (getpid() == parent && *shared_callbacks == 0)
        status = lnw_poll(sched, JOBS_BEHIND);
    if (getpid() != parent)
        _exit(status != LNW_EFORKED);
    expect_only_the_parents_callbacks(1);
}

SCENARIO(a_child_that_was_forked_on_the_caller_returns_from_the_submit, SANITIZED ? 0 : THREADED)
{
    START(.max_jobs = 1, .when_full = LNW_FULL_RUN_ON_CALLER);
    prepare_to_fork();
    pend(1, 'p');
    lnw_status status = lnw_submit(sched, KEY, &forking, NULL);
    if (getpid() != parent)
        _exit(status != LNW_OK || lnw_flush(sched, 0) != LNW_EFORKED);
    assert_int_equal(stats().caller_runs, 1);
    AWAIT(*shared_callbacks > 0);
    expect_only_the_parents_callbacks(1);
}

struct closure {
    lnw_task task;
    char name[8];
};

static void unmap_and_stall(const lnw_end *end, void *closure)
{
    (void)end;
    munmap(closure, sizeof(struct closure));
    gate_pass(&probe('r')->gate);
}

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_DONE;
}

static void note_stall(const lnw_stall *stall, void *user)
{
    (void)user;
    if (probe('r')->gate.arrivals > 0)
        trace_note(stall->task);
}

SCENARIO(a_stall_is_named_after_its_release_has_freed_the_task, WITH_THREADS)
{
    START(.stall_after = LNW_MS(20), .hooks.stall = note_stall);
    struct closure *closure =
        mmap(NULL, sizeof *closure, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(closure != MAP_FAILED);
    *closure = (struct closure){
        {.name = closure->name, .run = do_nothing, .release = unmap_and_stall}, "closure"};
    assert_ok(lnw_submit(sched, KEY, &closure->task, closure));
    EVENTUALLY("closure");
}

static pthread_key_t owner;
static _Atomic lnw_status destroyed;

/* Only the first worker to exit destroys the scheduler. */
static void destroy_at_exit(void *self)
{
    if (++((struct probe *)self)->answer == 1)
        destroyed = lnw_destroy(sched);
}

static lnw_next leave_destructor(const lnw_call *call, struct probe *self)
{
    (void)call, (void)self;
    (void)pthread_setspecific(owner, probe('d'));
    return LNW_DONE;
}

SCENARIO(a_retiring_workers_destructor_may_destroy_the_scheduler, THREADED)
{
    START(.workers = 1, .keep_alive = LNW_MS(1));
    destroyed = LNW_RUNNING;
    assert_int_equal(pthread_key_create(&owner, destroy_at_exit), 0);
    SCRIPT("ab", .act = leave_destructor);
    block(1, 'a');
    block(2, 'b');
    unblock('a');
    unblock('b');
    WAIT_UNTIL(destroyed != LNW_RUNNING);
    sched = NULL;
    assert_ok(destroyed);
    assert_int_equal(pthread_key_delete(owner), 0);
}

int main(void)
{
    return scenarios_run();
}
