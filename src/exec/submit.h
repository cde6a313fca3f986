/* The executor's door. The caller has checked the arguments. */
#ifndef EXEC_SUBMIT_H
#define EXEC_SUBMIT_H

#include "exec/stripe.h"

/* Any job. `observer` may be NULL. */
lnw_status submit_job(struct exec *exec, const lnw_job *job, struct observer *observer);
lnw_status submit_in_full(struct exec *exec, lnw_key key, const lnw_task *task, void *arg,
                          bool no_wait);

/* Under the gate, with a credit and a reserved slot. Lets go of the gate. */
FAST_PATH lnw_status submit_enqueue(struct stripe *stripe, struct record job)
{
    *(struct record *)queue_push(&stripe->jobs_in, sizeof job) = job;
    stripe->gate.admitted++;
    queue_publish(&stripe->jobs_in);
    return stripe_leave_gate(stripe);
}

/* Every call in here is a tail call, so the usual case saves no register. */
FAST_PATH lnw_status submit_keyed(struct exec *exec, lnw_key key, const lnw_task *task, void *arg,
                                  bool no_wait)
{
    struct stripe *stripe = stripe_of(exec, key);
    if (LIKELY(task->unique == LNW_UNIQUE_NO) && LIKELY(lock_try(&stripe->gate.lock))) {
        if (LIKELY(gate_has_credit(&stripe->gate) && !stripe->registering &&
                   queue_has_room(&stripe->jobs_in)))
            return submit_enqueue(stripe, (struct record){key, task, arg, NULL});
        lock_release(&stripe->gate.lock);
    }
    return submit_in_full(exec, key, task, arg, no_wait);
}

#endif
