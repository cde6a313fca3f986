/* The host's signals are the host's, and the library's threads say whose they are. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"
#include "support/process.h"
#include "support/testing.h"
#include "support/wait.h"

enum { STORM_SIGNALS = 2000, STOPS = 5 };

static atomic_uint handled;
static atomic_uint handled_elsewhere;
static _Atomic(pthread_t) rightful_thread;

static void count_signal(int number)
{
    (void)number;
    handled_elsewhere += !pthread_equal(pthread_self(), rightful_thread);
    handled++;
}

/* Without SA_RESTART, so that each signal interrupts whatever call its thread sleeps in. */
static void handle(int number)
{
    handled = handled_elsewhere = 0;
    assert_int_equal(sigaction(number, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
}

static void set_blocked(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    assert_int_equal(pthread_sigmask(how, &set, NULL), 0);
}

static void the_hosts_handlers_and_mask_stay_as_they_were(void **state)
{
    (void)state;
    struct sigaction before[NSIG] = {0};
    sigset_t mask_before;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    pthread_sigmask(SIG_BLOCK, NULL, &mask_before);

    struct load load;
    assert_true(load_start(&load));
    load_await_progress(&load);

    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        assert_true(action.sa_handler == before[number].sa_handler);
        assert_int_equal(sigismember(&mask, number), sigismember(&mask_before, number));
    }
    assert_true(load_finish(&load));
}

/* Only the producer, which is mostly asleep in the library, may take these signals. The library's
 * threads were started while they were open, so they must have blocked them for themselves. */
static void a_storm_of_signals_misses_library_threads_and_cuts_no_wait_short(void **state)
{
    (void)state;
    struct load load;
    handle(SIGUSR1);
    assert_true(load_start(&load));
    rightful_thread = load.producer;
    set_blocked(SIG_BLOCK, SIGUSR1);

    for (unsigned sent = 0; sent < STORM_SIGNALS; sent++) {
        assert_int_equal(kill(getpid(), SIGUSR1), 0);
        WAIT_UNTIL(handled > sent);
    }
    load_await_progress(&load);

    assert_true(load_finish(&load));
    set_blocked(SIG_UNBLOCK, SIGUSR1);
    assert_int_equal(handled_elsewhere, 0);
}

static lnw_next wait_at_gate(const lnw_call *call, void *gate)
{
    (void)call;
    gate_pass(gate);
    return LNW_DONE;
}

static void ignore_stall(const lnw_stall *stall, void *user)
{
    (void)stall, (void)user;
}

enum { BLOCKED_KEYS = 4 };

/* Every kind of thread: a worker, the extra ones that blocked callbacks bring, and the rest. */
static lnw_sched *start_every_kind_of_thread(const char *name, struct gate *gate)
{
    static const lnw_task blocker = {.run = wait_at_gate};
    lnw_config config = {.workers = 1, .name = name, .hooks.stall = ignore_stall};
    lnw_sched *sched;
    assert_int_equal(lnw_create(&config, &sched), LNW_OK);
    for (lnw_key key = 0; key < BLOCKED_KEYS; key++)
        assert_int_equal(lnw_submit(sched, key, &blocker, gate), LNW_OK);
    gate_await(gate, BLOCKED_KEYS);
    return sched;
}

static void a_signal_that_the_host_blocks_waits_for_the_host(void **state)
{
    (void)state;
    struct gate gate = {0};
    handle(SIGTERM);
    rightful_thread = pthread_self();
    lnw_sched *sched = start_every_kind_of_thread(NULL, &gate);

    set_blocked(SIG_BLOCK, SIGTERM);
    assert_int_equal(kill(getpid(), SIGTERM), 0);
    gate_open(&gate);
    assert_int_equal(lnw_destroy(sched), LNW_OK);
    assert_int_equal(handled, 0);

    set_blocked(SIG_UNBLOCK, SIGTERM);
    WAIT_UNTIL(handled == 1);
    assert_int_equal(handled_elsewhere, 0);
    (void)signal(SIGTERM, SIG_DFL);
}

static void every_library_thread_carries_the_schedulers_name(void **state)
{
    (void)state;
    struct gate gate = {0};
    WAIT_UNTIL(process_census("lnw").threads == 0);
    size_t host_threads = process_threads();
    lnw_sched *sched = start_every_kind_of_thread("billing-events", &gate);

    WAIT_UNTIL(process_threads() - process_census("billing--").threads <= host_threads);
    assert_true(process_census("billing--").threads > BLOCKED_KEYS);

    gate_open(&gate);
    assert_int_equal(lnw_destroy(sched), LNW_OK);
    WAIT_UNTIL(process_census("billing--").threads == 0);
}

/* In a child, so that whoever started the test does not see it stop. */
static void carry_load_through_stops(void)
{
    struct load load;
    if (!load_start(&load))
        _exit(1);
    for (int i = 0; i < STOPS; i++) {
        load_await_progress(&load);
        (void)raise(SIGSTOP);
    }
    load_await_progress(&load);
    _exit(load_finish(&load) ? 0 : 1);
}

static void work_goes_on_after_sigstop_and_sigcont(void **state)
{
    (void)state;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        carry_load_through_stops();

    int status;
    int stops = 0;
    while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) {
        stops++;
        sleep_for(LNW_MS(30)); /* many beats, and long enough to make any callback look blocked */
        assert_int_equal(kill(child, SIGCONT), 0);
    }
    assert_int_equal(status, 0);
    assert_int_equal(stops, STOPS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_goes_on_after_sigstop_and_sigcont), /* forks, so before any thread */
        cmocka_unit_test(the_hosts_handlers_and_mask_stay_as_they_were),
        cmocka_unit_test(a_storm_of_signals_misses_library_threads_and_cuts_no_wait_short),
        cmocka_unit_test(a_signal_that_the_host_blocks_waits_for_the_host),
        cmocka_unit_test(every_library_thread_carries_the_schedulers_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
