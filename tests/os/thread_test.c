/* Starting threads, looking at them, and noticing a fork. */
#include "os/thread.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/fork.h"
#include "support/testing.h"
#include "support/wait.h"

/* What a thread found out about itself before it reached the gate. */
struct subject {
    pthread_t thread;
    struct gate gate;
    pid_t id;
    unsigned number;
    int cpu, slack;
    sigset_t blocked;
};

static void *introspect(void *arg)
{
    struct subject *subject = arg;
    subject->id = thread_id();
    subject->number = thread_number();
    subject->cpu = sched_getcpu();
    thread_sharpen_sleeps();
    subject->slack = prctl(PR_GET_TIMERSLACK);
    pthread_sigmask(SIG_BLOCK, NULL, &subject->blocked);
    gate_pass(&subject->gate);
    return NULL;
}

static void start(struct subject *subject, const char *prefix, const unsigned *cpu)
{
    *subject = (struct subject){0};
    struct thread_options options = {prefix, "worker", 4 << 20, cpu};
    assert_int_equal(thread_start(&subject->thread, &options, introspect, subject), LNW_OK);
    gate_await(&subject->gate, 1);
}

static void finish(struct subject *subject)
{
    gate_open(&subject->gate);
    pthread_join(subject->thread, NULL);
}

static void thread_is_named_bound_and_punctual(void **state)
{
    (void)state;
    struct subject subject;
    unsigned cpu = (unsigned)sched_getcpu();
    char name[16];
    start(&subject, "a long prefix", &cpu);
    assert_int_equal(pthread_getname_np(subject.thread, name, sizeof name), 0);
    finish(&subject);
    assert_string_equal(name, "a long p-worker");
    assert_int_equal(subject.cpu, cpu);
    assert_int_equal(subject.slack, 1);
}

static void only_the_new_thread_blocks_signals(void **state)
{
    (void)state;
    struct subject subject;
    sigset_t own;
    start(&subject, "lnw", NULL);
    finish(&subject);
    pthread_sigmask(SIG_BLOCK, NULL, &own);
    assert_false(sigismember(&own, SIGTERM));
    assert_true(sigismember(&subject.blocked, SIGTERM));
    assert_false(sigismember(&subject.blocked, SIGSEGV));
}

static void bad_options_are_refused(void **state)
{
    (void)state;
    const unsigned no_cpu = UINT_MAX;
    const struct thread_options bad[] = {{"lnw", "x", 1, NULL}, {"lnw", "x", 0, &no_cpu}};
    pthread_t thread;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(thread_start(&thread, &bad[i], introspect, NULL), LNW_EINVAL);
}

static void state_follows_a_thread_whatever_its_name(void **state)
{
    (void)state;
    struct subject subject;
    start(&subject, ") R (", NULL);
    assert_int_equal(thread_state(thread_id()), THREAD_RUNNABLE);
    WAIT_UNTIL(thread_state(subject.id) == THREAD_ASLEEP);
    assert_true(thread_cpu_time(subject.id) > 0);
    finish(&subject);
    WAIT_UNTIL(thread_state(subject.id) == THREAD_UNKNOWN);
    WAIT_UNTIL(thread_cpu_time(subject.id) == 0);
}

static void numbers_are_dealt_in_turn_and_kept(void **state)
{
    (void)state;
    struct subject subject;
    unsigned own = thread_number();
    start(&subject, "lnw", NULL);
    finish(&subject);
    assert_int_equal(subject.number, own + 1);
    assert_int_equal(thread_number(), own);
}

static void sleep_is_never_short(void **state)
{
    (void)state;
    lnw_ns began = monotonic_now();
    thread_sleep(-1);
    thread_sleep(LNW_MS(2));
    assert_true(monotonic_now() - began >= LNW_MS(2));
}

static void only_the_child_of_a_fork_has_a_new_generation(void **state)
{
    (void)state;
    unsigned before = fork_generation;
    pid_t child = fork();
    if (child == 0)
        _exit(fork_generation == before);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(fork_generation, before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thread_is_named_bound_and_punctual),
        cmocka_unit_test(only_the_new_thread_blocks_signals),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(state_follows_a_thread_whatever_its_name),
        cmocka_unit_test(numbers_are_dealt_in_turn_and_kept),
        cmocka_unit_test(sleep_is_never_short),
        cmocka_unit_test(only_the_child_of_a_fork_has_a_new_generation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
