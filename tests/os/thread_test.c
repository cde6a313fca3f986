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
    cpu_set_t cpus;
};

static void *introspect(void *arg)
{
    struct subject *subject = arg;
    subject->id = thread_id();
    subject->number = thread_number();
    subject->cpu = sched_getcpu();
    sched_getaffinity(0, sizeof subject->cpus, &subject->cpus);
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

static void *start_another(void *other)
{
    struct subject *subject = other;
    if (thread_start(&subject->thread, &(struct thread_options){"lnw", "x", 0, NULL}, introspect,
                     subject) == LNW_OK)
        finish(subject);
    return NULL;
}

static void thread_started_by_a_bound_one_gets_the_cpus_of_the_process(void **state)
{
    (void)state;
    struct subject subject = {0};
    unsigned cpu = (unsigned)sched_getcpu();
    pthread_t bound;
    cpu_set_t all;
    assert_int_equal(thread_start(&bound, &(struct thread_options){"lnw", "x", 0, &cpu},
                                  start_another, &subject),
                     LNW_OK);
    thread_join(bound);
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_true(CPU_EQUAL(&subject.cpus, &all));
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
    assert_false(sigismember(&subject.blocked, SIGPROF));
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

static void numbers_are_the_lowest_free_and_come_back_at_exit(void **state)
{
    (void)state;
    static struct subject subjects[70];
    assert_int_equal(thread_number(), 0);
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        start(&subjects[i], "lnw", NULL);
    for (size_t i = 0; i < COUNT_OF(subjects); i += 11) {
        finish(&subjects[i]);
        start(&subjects[i], "lnw", NULL);
    }
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        finish(&subjects[i]);
        assert_int_equal(subjects[i].number, i + 1);
    }
    assert_int_equal(thread_number(), 0);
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
        cmocka_unit_test(thread_started_by_a_bound_one_gets_the_cpus_of_the_process),
        cmocka_unit_test(only_the_new_thread_blocks_signals),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(state_follows_a_thread_whatever_its_name),
        cmocka_unit_test(numbers_are_the_lowest_free_and_come_back_at_exit),
        cmocka_unit_test(sleep_is_never_short),
        cmocka_unit_test(only_the_child_of_a_fork_has_a_new_generation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
