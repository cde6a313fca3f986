/* A submitter that is preempted holds up no worker and no timer. A signal stops it wherever it is.
 */
#include <pthread.h>
#include <signal.h>

#include "support/steps.h"

enum { FREEZES = 150, DEFAULT_MAX_JOBS = 1 << 20 };

static atomic_bool is_frozen, may_thaw, is_over;
static atomic_uint submits, beats, retries;

static void freeze(int signal)
{
    (void)signal;
    is_frozen = true;
    while (!may_thaw)
        sleep_for(LNW_US(100));
    is_frozen = false;
}

static lnw_next do_nothing(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_DONE;
}

static lnw_next count_and_go_on(const lnw_call *call, void *count)
{
    (void)call;
    ++*(atomic_uint *)count;
    return lnw_again(LNW_US(100));
}

static const lnw_task plain = {.run = do_nothing};
static const lnw_task unique = {.run = do_nothing, .unique = LNW_UNIQUE_KEEP};
static const lnw_task bystander = {.run = count_and_go_on};

static void *flood_a_stuck_key(void *unused)
{
    for (; !is_over; submits++)
        lnw_try_submit(sched, KEY, &plain, NULL);
    return unused;
}

static void *flood_new_keys(void *unused)
{
    for (lnw_key key = 1000; !is_over; key++, submits++)
        lnw_try_submit(sched, key, key % 2 ? &unique : &plain, NULL);
    return unused;
}

static void expect_bystanders_to_go_on(void *(*flood)(void *))
{
    is_over = false;
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = freeze}, NULL), 0);
    assert_ok(lnw_after(sched, 1, &bystander, &beats, 0, NULL));
    assert_ok(lnw_submit(sched, 2, &bystander, &retries));
    pthread_t submitter;
    assert_int_equal(pthread_create(&submitter, NULL, flood, NULL), 0);
    for (int i = 0; i < FREEZES; i++) {
        unsigned seen = submits;
        WAIT_UNTIL(submits != seen);
        may_thaw = false;
        pthread_kill(submitter, SIGUSR1);
        WAIT_UNTIL(is_frozen);
        unsigned beats_before = beats;
        unsigned retries_before = retries;
        WAIT_UNTIL(beats > beats_before + 1 && retries > retries_before + 1);
        may_thaw = true;
        WAIT_UNTIL(!is_frozen);
    }
    is_over = true;
    pthread_join(submitter, NULL);
}

/* A sanitizer's own locks and its handling of signals would be what is tested. */
enum { MODES = THREAD_SANITIZED ? 0 : THREADED };

SCENARIO(one_that_is_refused_for_a_stuck_key, MODES)
{
    START(.stripes = 1);
    assert_ok(lnw_pause(sched, KEY));
    while (lnw_try_submit(sched, KEY, &plain, NULL) == LNW_OK)
        continue;
    assert_in_range(stats().jobs, DEFAULT_MAX_JOBS / 2, DEFAULT_MAX_JOBS - 1);
    expect_bystanders_to_go_on(flood_a_stuck_key);
}

SCENARIO(one_that_floods_new_keys, MODES)
{
    START(.stripes = 1);
    expect_bystanders_to_go_on(flood_new_keys);
}

int main(void)
{
    return scenarios_run();
}
