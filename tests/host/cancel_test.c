/* A thread with a pending pthread_cancel() is not cancelled inside the library. */
#include <pthread.h>

#include "load.h"
#include "support/testing.h"
#include "support/wait.h"

struct victim {
    lnw_mode mode;
    bool has_finished;
};

static lnw_next finish(const lnw_call *call, void *arg)
{
    (void)call, (void)arg;
    return LNW_DONE;
}

/* It reads the CPU quota, rings and reads the descriptor, closes it, and joins threads. It is
 * out of line because AddressSanitizer trips over the locals of a frame that a cancellation
 * unwinds. */
__attribute__((noinline)) static bool live_a_schedulers_life(lnw_mode mode)
{
    static const lnw_task task = {.run = finish};
    lnw_sched *sched;
    return lnw_create(&(lnw_config){.mode = mode}, &sched) == LNW_OK &&
           (mode != LNW_EMBEDDED || lnw_fd(sched) >= 0) &&
           lnw_submit(sched, 1, &task, NULL) == LNW_OK &&
           lnw_after(sched, 1, &task, NULL, LNW_MS(1), NULL) == LNW_OK &&
           (mode != LNW_EMBEDDED || lnw_poll(sched, 8) > 0) && lnw_flush(sched, HANG) == LNW_OK &&
           lnw_destroy(sched) == LNW_OK;
}

static void *call_while_cancelled(void *arg)
{
    struct victim *victim = arg;
    pthread_cancel(pthread_self());
    victim->has_finished = live_a_schedulers_life(victim->mode);
    pthread_testcancel();
    return NULL;
}

static void the_request_waits_until_the_calls_have_returned(void **state)
{
    (void)state;
    for (lnw_mode mode = LNW_THREADED; mode <= LNW_VIRTUAL; mode++) {
        struct victim victim = {.mode = mode};
        pthread_t thread;
        void *result = NULL;
        assert_int_equal(pthread_create(&thread, NULL, call_while_cancelled, &victim), 0);
        assert_int_equal(pthread_join(thread, &result), 0);
        assert_true(victim.has_finished);
        assert_ptr_equal(result, PTHREAD_CANCELED);
    }
}

/* The producer reaches no cancellation point of its own, and often waits for room and for locks. */
static void a_cancelled_producer_goes_on_and_harms_nobody(void **state)
{
    (void)state;
    struct load load;
    assert_true(load_start(&load));
    assert_int_equal(pthread_cancel(load.producer), 0);
    for (int i = 0; i < 20; i++)
        load_await_progress(&load);
    assert_true(load_finish(&load));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_request_waits_until_the_calls_have_returned),
        cmocka_unit_test(a_cancelled_producer_goes_on_and_harms_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
