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
    admission_take_credit(&stripe->gate);
    if (UNLIKELY(run_innermost))
        run_innermost->fed = stripe;
    queue_publish(&stripe->jobs_in);
    return stripe_leave_gate(stripe);
}

/* Locks the gate, if a job of this task can go through at once and with no rider. */
FAST_PATH bool submit_enter_plain(struct stripe *stripe, const lnw_task *task)
{
    if (UNLIKELY(task->unique || !lock_try(&stripe->gate.lock)))
        return false;

    if (LIKELY(admission_is_open(&stripe->gate) && queue_has_room(&stripe->jobs_in) &&
               !stripe->registering))
        return true;
    lock_release(&stripe->gate.lock);
    return false;
}

/* Every call in here is a tail call, so the usual case saves no register. */
FAST_PATH lnw_status submit_keyed(struct exec *exec, lnw_key key, const lnw_task *task, void *arg,
                                  bool no_wait)
{
    struct stripe *stripe = stripe_of(exec, key);
    if (submit_enter_plain(stripe, task))
        return submit_enqueue(stripe, (struct record){key, task, arg, NULL});
    return submit_in_full(exec, key, task, arg, no_wait);
}

#endif
