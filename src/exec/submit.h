/* Admitting a job to its stripe, or refusing it. The caller has checked the arguments, but for the
 * task's timeout, expiry and limit. */
#ifndef EXEC_SUBMIT_H
#define EXEC_SUBMIT_H

#include "exec/stripe.h"

/* Any job. */
lnw_status submit_job(struct shared *shared, const lnw_job *job);

lnw_status submit_keyed_slowly(struct shared *shared, lnw_key key, const lnw_task *task, void *arg,
                               bool no_wait);

/* Lets go of the ingress, marks the stripe ready and wakes a worker. Always LNW_OK. */
lnw_status submit_unlock_and_notify(struct stripe *stripe);

/* Under the ingress's lock, with a credit and a reserved slot. Lets go of the lock. */
FAST_PATH lnw_status submit_enqueue_and_unlock(struct stripe *stripe, struct record job)
{
    struct ingress *ingress = &stripe->ingress;
    admission_take_credit(ingress_shard(ingress));
    if (UNLIKELY(run_innermost))
        run_innermost->has_submitted = true;
    ingress_push(ingress, job);
    if (UNLIKELY(ingress_must_notify(ingress)))
        return submit_unlock_and_notify(stripe);
    ingress_unlock(ingress);
    return LNW_OK;
}

/* Locks the ingress, if a job of this task can go through at once and with no extras. */
FAST_PATH bool submit_enter_plain(struct stripe *stripe, const lnw_task *task)
{
    struct ingress *ingress = &stripe->ingress;
    if (UNLIKELY(task->unique || task_has_preconditions(task) || !ingress_try_lock(ingress)))
        return false;
    if (LIKELY(ingress_is_open(ingress)))
        return true;
    ingress_unlock(ingress);
    return false;
}

/* Every call in here is a tail call, so the usual case saves no register. */
FAST_PATH lnw_status submit_keyed(struct shared *shared, lnw_key key, const lnw_task *task,
                                  void *arg, bool no_wait)
{
    struct stripe *stripe = stripe_of(shared, key);
    if (submit_enter_plain(stripe, task))
        return submit_enqueue_and_unlock(stripe, (struct record){key, task, arg, NULL});
    return submit_keyed_slowly(shared, key, task, arg, no_wait);
}

#endif
