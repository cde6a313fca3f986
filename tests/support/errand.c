/* Runs errands. Only the test's own thread starts and finishes them. */
#include "errand.h"

#include <pthread.h>
#include <unistd.h>

#include "process.h"
#include "testing.h"
#include "wait.h"

static struct errand {
    lnw_status (*call)(size_t argument);
    size_t argument;
    pthread_t thread;
    bool joined;
    _Atomic pid_t id;
    lnw_status answer;
    atomic_bool returned;
} errands[32];
static size_t started;

static void *run(void *arg)
{
    struct errand *errand = arg;
    errand->id = gettid();
    errand->answer = errand->call(errand->argument);
    errand->returned = true;
    return NULL;
}

struct errand *errand_start(lnw_status (*call)(size_t argument), size_t argument)
{
    assert_true(started < COUNT_OF(errands));
    struct errand *errand = &errands[started++];
    *errand = (struct errand){.call = call, .argument = argument};
    assert_int_equal(pthread_create(&errand->thread, NULL, run, errand), 0);
    return errand;
}

struct errand *errand_start_blocked(lnw_status (*call)(size_t argument), size_t argument)
{
    struct errand *errand = errand_start(call, argument);
    /* One sighting could be a brief sleep on a lock on the way in. */
    for (int sighting = 0; sighting < 5; sighting++) {
        sleep_for(LNW_US(200));
        WAIT_UNTIL(errand->returned || process_thread_sleeps(errand->id));
    }
    assert_false(errand->returned);
    return errand;
}

bool errand_returned(const struct errand *errand)
{
    return errand->returned;
}

lnw_status errand_finish(struct errand *errand)
{
    WAIT_UNTIL(errand->returned);
    pthread_join(errand->thread, NULL);
    errand->joined = true;
    return errand->answer;
}

void errands_start(lnw_status (*call)(size_t index), size_t count)
{
    for (size_t index = 0; index < count; index++)
        errand_start(call, index);
}

lnw_status errands_finish(void)
{
    lnw_status first = LNW_OK;
    for (size_t i = 0; i < started; i++) {
        lnw_status answer = errands[i].joined ? LNW_OK : errand_finish(&errands[i]);
        first = first < 0 ? first : answer;
    }
    started = 0;
    return first;
}
