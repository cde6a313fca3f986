/* A key's state: what its first job waits for, why it must end, and when its lane can run.
 * lane.h has the diagram. Everything here is called under the stripe's lock. */
#ifndef EXEC_KEY_STATE_H
#define EXEC_KEY_STATE_H

#include "exec/stripe.h"

/* Why an attempt in progress should give up, or WHY_UNDECIDED. `lane` may be NULL. */
lnw_why key_abort_reason(const struct stripe *stripe, const struct lane *lane,
                         const struct job *job);

/* Must follow every change to a lane: queues it if it can run, and frees it if it is empty. */
void key_review(struct stripe *stripe, struct lane *lane);

/* Reviews every lane, a few at each hold of the lock. */
void key_review_all_relocking(struct stripe *stripe);

/* These review the lane. False if there is no free entry. */
bool key_add_job(struct stripe *stripe, struct lane *lane, const struct job *job);
bool key_add_timer(struct stripe *stripe, struct lane *lane, const struct record *timer);

/* Acts on a few of the pokes, and of the deadlines that have passed. True if there are more. */
bool key_handle_events(struct run *run);

/* A job's steps. */

/* Gives `run` the next job of a lane that has just left its queue. False if its timers have it. */
bool key_take_job(struct run *run, struct lane *lane);

/* For the job that `run` has been given: decides whether it must end unrun, and takes its permits.
 * False if it must wait for those; the run has then let go of the key. */
bool key_begin_attempt(struct run *run);

/* Keeps a job that its run has not released. If its end is undecided, acts on `result`. */
void key_hold_job(struct run *run, lnw_next result);

/* Counts the end of a job that has extras, and gives those up. */
void key_finish_extras(struct run *run);

/* The run's callback is over, so it gives up its lane. */
void key_leave_after_job(struct run *run, lnw_why released_as);
void key_leave_after_timer(struct run *run);

/* With no lock held: gives back the permits of an attempt that has ended. */
void key_return_permits(struct shared *shared, struct extras *extras);

/* An interrupt's steps: returns the lane whose first job's hook must be called, or NULL. */
struct lane *key_begin_interrupt(struct stripe *stripe);
void key_end_interrupt(struct stripe *stripe, struct lane *lane);

/* Changes from outside. Each but the first may free the lane. */

void key_set_deferred(struct lane *lane, uint64_t ticket);
/* False if the ticket is stale. */
bool key_set_completed(struct stripe *stripe, struct lane *lane, uint64_t ticket, lnw_next result);
/* Its jobs before this position are cancelled. A close also lifts its pause. */
void key_set_cancelled(struct stripe *stripe, struct lane *lane, uint64_t until);
void key_set_closed(struct stripe *stripe, struct lane *lane, uint64_t until);
void key_set_paused(struct stripe *stripe, struct lane *lane);
/* The monitor has found its callback asleep. */
void key_set_blocked(struct stripe *stripe, struct lane *lane);
void key_end_pause(struct stripe *stripe, struct lane *lane);
void key_end_backoff(struct stripe *stripe, struct lane *lane);

#endif
