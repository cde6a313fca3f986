/* The hook that says when a refused submit is worth trying again. */
#include <stdio.h>

#include "support/steps.h"

/* Traces "room", or "room7" for key 7. */
static void note_room(const lnw_key *key, void *user)
{
    char event[32] = "room";
    (void)user;
    if (key)
        (void)snprintf(event, sizeof event, "room%d", (int)*key);
    trace_note(event);
}

SCENARIO(one_call_answers_every_refusal_for_a_full_scheduler, EVERY_MODE)
{
    START(.max_jobs = 1, .hooks.room = note_room);
    pend(KEY, 'a');
    assert_int_equal(try_offer(1, 'b'), LNW_EFULL);
    assert_int_equal(try_offer(2, 'b'), LNW_EFULL);
    EXPECT("");
    complete('a', LNW_DONE);
    EXPECT("a:done room");
    assert_ok(try_offer(1, 'b'));
    EXPECT("b1 b:done");
}

SCENARIO(a_full_key_is_named_when_one_of_its_own_jobs_ends, EVERY_MODE)
{
    START(.max_per_key = 1, .hooks.room = note_room);
    pend(KEY, 'a');
    assert_int_equal(offer(KEY, 'b'), LNW_EKEYFULL);
    submit(neighbour_of(KEY), "x");
    EXPECT("x1 x:done");
    complete('a', LNW_DONE);
    EXPECT("a:done room7");
    submit(KEY, "b");
    EXPECT("b1 b:done");
}

SCENARIO(a_cancel_makes_room_too, EVERY_MODE)
{
    START(.max_per_key = 1, .hooks.room = note_room);
    SCRIPT("a", .task = &keeping);
    retry_later(KEY, 'a');
    assert_int_equal(offer(KEY, 'b'), LNW_EKEYFULL);
    assert_ok(lnw_cancel_jobs(sched, KEY));
    EXPECT("a:cancelled room7");
}

SCENARIO(a_wait_that_timed_out_is_answered, WITH_THREADS)
{
    START(.max_jobs = 1, .full_timeout = LNW_MS(1), .hooks.room = note_room);
    pend(KEY, 'a');
    assert_int_equal(offer(1, 'b'), LNW_ETIMEDOUT);
    complete('a', LNW_DONE);
    EXPECT("a:done room");
}

SCENARIO(raising_max_jobs_makes_room, EVERY_MODE)
{
    START(.max_jobs = 1, .hooks.room = note_room);
    pend(KEY, 'a');
    assert_int_equal(try_offer(1, 'b'), LNW_EFULL);
    TUNE(max_jobs, 2);
    EXPECT("room");
}

/* A reader that stops at each refusal and goes on only when the hook says so. */

static atomic_bool may_read;

static void resume_reading(const lnw_key *key, void *user)
{
    (void)key, (void)user;
    may_read = true;
}

static void read_with_pauses(void)
{
    for (size_t read = 0; read < 600;) {
        may_read = false;
        lnw_key key = read / 3 % 5;
        if (ledger_note(key, lnw_try_submit(sched, key, &ledger_task, ledger_next(key))) == LNW_OK)
            read++;
        else
            AWAIT(may_read);
    }
    expect_ledger_runs(600);
}

SCENARIO(a_reader_that_waits_for_the_hook_is_never_forgotten, EVERY_MODE)
{
    START(.max_jobs = 3, .max_per_key = 2, .hooks.room = resume_reading);
    read_with_pauses();
}

int main(void)
{
    return scenarios_run();
}
