/* Random calls on a scheduler, from any thread or callback. Each answer is checked, and each job,
 * timer and close goes into books.h. */
#ifndef TESTS_STRESS_CALLS_H
#define TESTS_STRESS_CALLS_H

#include "caller.h"

/* Calls in progress on this thread that must not run a release. */
extern _Thread_local unsigned calls_in_progress;

void call_anything(struct caller *caller);
void call_submit(struct caller *caller);
void call_complete(struct caller *caller, struct entry *job);
void call_reset(struct caller *caller, struct entry *timer);
void call_cancel(struct caller *caller, struct entry *timer);
void call_stop(struct caller *caller, lnw_stop_mode mode);
void call_shutdown(struct caller *caller);

/* Adds one job or timer to an idle scheduler and waits for its release, making no call that could
 * make up for a lost wake-up. */
void call_and_await(struct caller *caller);

/* Completes each pending job and makes no other call, so it may race with lnw_destroy(). */
void complete_pending(struct caller *caller);

#endif
