/* Acting on a key from outside its queue: tickets, cancelling, closing, pausing and stopping. The
 * caller has checked the arguments and holds no lock. <lanewheel/job.h> has the results. */
#ifndef EXEC_KEY_CONTROL_H
#define EXEC_KEY_CONTROL_H

#include "exec/stripe.h"

/* During a job's run. */
lnw_ticket key_defer(struct run *run);
bool key_is_interrupted(struct run *run);

lnw_status key_complete(struct shared *shared, lnw_ticket ticket, lnw_next result);
lnw_status key_cancel_jobs(struct shared *shared, lnw_key key);
lnw_status key_close(struct shared *shared, lnw_key key, void (*last)(void *), void *arg);
lnw_status key_pause(struct shared *shared, lnw_key key);
void key_resume(struct shared *shared, lnw_key key);
void key_retry_now(struct shared *shared, lnw_key key);

/* Has every key notice a change of the phase. */
void keys_review(struct shared *shared);

/* After a stop, and after any job's end from then on: stops the timers if it was the last. */
void keys_check_finished(struct shared *shared);

#endif
