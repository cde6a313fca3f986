/* The scheduler's threads: their names, stacks, CPUs and hooks, and that idle ones stay asleep. */
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "support/process.h"
#include "support/steps.h"

static lnw_next note_thread_name(const lnw_call *call, struct probe *self)
{
    (void)call;
    char name[16] = "";
    pthread_getname_np(pthread_self(), name, sizeof name);
    self->answer = strncmp(name, "delivery", 8) == 0;
    return LNW_DONE;
}

SCENARIO(threads_are_named_after_the_first_eight_bytes_of_a_copied_name, WITH_THREADS)
{
    char name[] = "delivery-of-webhooks";
    START(.name = name);
    memset(name, 'x', sizeof name - 1);
    assert_string_equal(settings().name, "delivery-of-webhooks");
    SCRIPT("a", .act = note_thread_name);
    submit(KEY, "a");
    flush();
    assert_true(probe('a')->answer);
    AWAIT(process_census("delivery").threads > stats().workers);
}

static lnw_next note_stack_size(const lnw_call *call, struct probe *self)
{
    (void)call;
    pthread_attr_t attributes;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    self->answer = (lnw_ns)size;
    return LNW_DONE;
}

SCENARIO(workers_get_the_stack_size_asked_for, WITH_THREADS)
{
    START(.stack_size = 20 << 20);
    SCRIPT("a", .act = note_stack_size);
    submit(KEY, "a");
    flush();
    assert_in_range(probe('a')->answer, 20 << 20, 24 << 20);
}

static unsigned allowed_cpu(unsigned skip)
{
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    skip %= (unsigned)CPU_COUNT(&allowed);
    unsigned cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || skip-- > 0)
        cpu++;
    return cpu;
}

static int only_cpu_of(pid_t thread)
{
    cpu_set_t bound;
    assert_int_equal(sched_getaffinity(thread, sizeof bound, &bound), 0);
    assert_int_equal(CPU_COUNT(&bound), 1);
    unsigned cpu = 0;
    while (!CPU_ISSET(cpu, &bound))
        cpu++;
    return (int)cpu;
}

SCENARIO(workers_are_bound_to_the_given_cpus_in_turn, WITH_THREADS)
{
    const unsigned cpus[] = {allowed_cpu(0), allowed_cpu(1)};
    START(.max_workers = 2, .cpus = cpus, .cpu_count = COUNT_OF(cpus));
    assert_ptr_not_equal(settings().cpus, cpus);
    block(KEY, 'a');
    block(stranger_to(KEY), 'b');
    int first = only_cpu_of(probe('a')->seen[0].thread);
    int second = only_cpu_of(probe('b')->seen[0].thread);
    assert_int_equal(first < second ? first : second, cpus[0]);
    assert_int_equal(first < second ? second : first, cpus[1]);
}

static _Thread_local bool is_worker;

static void worker_start(void *user)
{
    is_worker = true;
    ((struct probe *)user)->answer++;
}

static void worker_stop(void *user)
{
    ((struct probe *)user)->answer -= is_worker;
}

static lnw_next fail_unless_on_a_worker(const lnw_call *call, struct probe *self)
{
    (void)call;
    (void)self;
    return is_worker ? LNW_DONE : LNW_FAILED;
}

static void start_counting_workers(void)
{
    START(.keep_alive = LNW_MS(5),
          .hooks = {.user = probe('w'), .worker_start = worker_start, .worker_stop = worker_stop});
    SCRIPT("abct", .act = fail_unless_on_a_worker);
}

SCENARIO(callbacks_run_only_on_workers_between_their_start_and_stop_hooks, WITH_THREADS)
{
    start_counting_workers();
    submit(KEY, "a");
    EXPECT("a1 a:done");
    after(KEY, 't', LNW_MS(1));
    EXPECT("t1 t:done");
    AWAIT(probe('w')->answer == 2);
    scenario_destroy();
    assert_int_equal(probe('w')->answer, 0);
}

SCENARIO(extra_workers_call_the_hooks_too, THREADED)
{
    start_counting_workers();
    for (int name = 'a'; name <= 'c'; name++)
        block((lnw_key)name, name);
    assert_true(probe('w')->answer >= 3);
    for (int name = 'a'; name <= 'c'; name++)
        unblock(name);
    AWAIT(stats().completed == 3 && probe('w')->answer == 2);
}

static lnw_status set_workers(size_t workers)
{
    return lnw_set_workers(sched, (unsigned)workers);
}

SCENARIO(destroy_is_safe_against_the_tail_of_a_resize_whose_worker_has_started, THREADED)
{
    for (int round = 0; round < 10; round++) {
        start_counting_workers();
        errand_start(set_workers, 16);
        WAIT_UNTIL(probe('w')->answer > 2);
        scenario_destroy();
        assert_ok(errands_finish());
    }
}

SCENARIO(an_idle_scheduler_with_far_timers_and_retries_does_not_wake_up, WITH_THREADS)
{
    START(.name = "idle", .keep_alive = LNW_MS(1));
    every(1, 't', HOUR, HOUR);
    retry_later(2, 'a');
    pend(3, 'p');
    assert_ok(lnw_cancel_wait(sched, after(4, 'u', HOUR)));
    size_t sleeps = await_idle();
    sleep_for(LNW_MS(300));
    assert_int_equal(process_census("idle").sleeps, sleeps);
}

SCENARIO(schedulers_are_independent_of_each_other, WITH_THREADS)
{
    static const lnw_task bare = {.run = probe_run, .unique = LNW_UNIQUE_KEEP};
    START(.max_jobs = 1);
    lnw_sched *other;
    assert_ok(lnw_create(NULL, &other));
    SCRIPT("a", .blocks = true);
    assert_ok(lnw_submit(sched, KEY, &bare, probe('a')));
    EXPECT("a1");
    assert_ok(lnw_submit(other, KEY, &bare, probe('b')));
    assert_ok(lnw_destroy(other));
    EXPECT("b1");
    unblock('a');
    submit(KEY, "c");
    EXPECT("c1 c:done");
}

int main(void)
{
    return scenarios_run();
}
