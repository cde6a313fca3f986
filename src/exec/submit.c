/* The door: admitting a job to its stripe, or refusing it. */
#include "exec/submit.h"

#include "exec/crew.h"
#include "exec/serve.h"
#include "os/thread.h"

struct submit {
    struct request request;
    struct exec *exec;
    struct stripe *stripe;
    bool visiting; /* it keeps the executor from being freed */
};

static void begin_visit(struct submit *submit)
{
    if (!submit->visiting)
        in_flight_enter(&submit->stripe->in_flight);
    submit->visiting = true;
}

/* Under the gate. */
static lnw_status check_door(const struct submit *submit)
{
    return submit->stripe->gate.flags & SHARD_CLOSED
               ? LNW_ESTOPPED
               : rider_check(submit->stripe, submit->request.job);
}

/* On LNW_OK the gate is locked, and has a credit unless the job comes on an overdraft. */
static lnw_status enter_gate(struct submit *submit, const _Atomic(size_t) *overdraft)
{
    struct admission_shard *gate = &submit->stripe->gate;
    struct registry *registry = &submit->stripe->registry;
    lock_acquire(&gate->lock);
    if (registry->counts.resize_due)
        keymap_resize_relocking(&registry->counts, &gate->lock);
    if (registry->claims.resize_due)
        keymap_resize_relocking(&registry->claims, &gate->lock);
    lnw_status status = check_door(submit);
    if (status == LNW_OK && !overdraft && !admission_has_credit(gate)) {
        lock_release(&gate->lock);
        if (!admission_enter(&submit->exec->admission, submit->stripe->index, true))
            return LNW_EFULL;
        status = check_door(submit);
    }
    if (status != LNW_OK)
        lock_release(&gate->lock);
    return status;
}

static lnw_status admit(struct submit *submit, _Atomic(size_t) *overdraft)
{
    struct stripe *stripe = submit->stripe;
    lnw_status status = enter_gate(submit, overdraft);
    if (status != LNW_OK)
        return status;
    struct record job;
    if (!stripe_reserve_job(stripe) || !rider_attach(stripe, &submit->request, overdraft, &job)) {
        lock_release(&stripe->gate.lock);
        return LNW_ENOMEM;
    }
    stripe->gate.allowed += overdraft != NULL;
    if (submit->request.job->urgent)
        atomic_store_explicit(&stripe->urgent_until, stripe->jobs_in.written + 1,
                              memory_order_relaxed);
    if (submit->request.replaced)
        begin_visit(submit);
    return submit_enqueue(stripe, job);
}

static lnw_status admit_on_reserve(struct submit *submit)
{
    _Atomic(size_t) *overdraft = &submit->exec->urgent_overdraft;
    if (!room_overdraw(overdraft,
                       atomic_load_explicit(&submit->exec->urgent_reserve, memory_order_relaxed)))
        return LNW_EFULL;
    lnw_status status = admit(submit, overdraft);
    if (status != LNW_OK)
        atomic_fetch_sub_explicit(overdraft, 1, memory_order_relaxed);
    return status;
}

/* Admits the job by any means that does not wait: room, the urgent reserve, or another job's room.
 */
static lnw_status find_room(void *context)
{
    struct submit *submit = context;
    const lnw_job *job = submit->request.job;
    lnw_status status = admit(submit, NULL);
    if (status == LNW_EFULL && job->urgent)
        status = admit_on_reserve(submit);
    while (status == LNW_EFULL && !job->no_wait &&
           atomic_load_explicit(&submit->exec->when_full, memory_order_relaxed) ==
               LNW_FULL_DROP_OLDEST &&
           room_drop_oldest(submit->exec))
        status = admit(submit, NULL);
    return status;
}

/* Under both locks. Jobs queued before the counting began could be the key's. */
static bool is_known_to_be_jobless(struct stripe *stripe, lnw_key key)
{
    const struct registry *registry = &stripe->registry;
    rider_reap(stripe);
    return registry->counting && stripe->jobs.taken >= registry->counting_since &&
           !keymap_find(&registry->counts, key);
}

/* Under both locks: whether the key has no job anywhere in the stripe. */
static bool has_nothing_to_overtake(struct stripe *stripe, const lnw_job *job)
{
    bool none_queued = job->unordered || is_known_to_be_jobless(stripe, job->key);
    return none_queued && serve_is_free(stripe, job->key, job->unordered);
}

/* Under both locks. */
static lnw_status admit_for_caller(struct submit *submit, struct job *out)
{
    struct exec *exec = submit->exec;
    struct stripe *stripe = submit->stripe;
    lnw_status status = check_door(submit);
    if (status != LNW_OK)
        return status;
    size_t limit = (size_t)atomic_load_explicit(&exec->admission.limit, memory_order_relaxed);
    if (!has_nothing_to_overtake(stripe, submit->request.job) ||
        !room_overdraw(&exec->full_overdraft, MAX_OF(limit, LNW_WORKERS_MAX)))
        return LNW_EFULL;
    if (!rider_attach(stripe, &submit->request, &exec->full_overdraft, &out->record)) {
        atomic_fetch_sub_explicit(&exec->full_overdraft, 1, memory_order_relaxed);
        return LNW_ENOMEM;
    }
    stripe->gate.allowed++;
    admission_take_credit(&stripe->gate);
    atomic_fetch_add_explicit(&stripe->unqueued, 1, memory_order_relaxed);
    out->position = -(int64_t)++stripe->caller_runs;
    return LNW_OK;
}

static lnw_status run_on_caller(struct submit *submit)
{
    struct stripe *stripe = submit->stripe;
    struct job job;
    lock_acquire(&stripe->lock);
    lock_acquire(&stripe->gate.lock);
    lnw_status status = admit_for_caller(submit, &job);
    lock_release(&stripe->gate.lock);
    if (status == LNW_OK) {
        struct run run = {.stripe = stripe};
        run_enter(&run, submit->exec->sched, &submit->exec->hooks);
        run.budget = 0; /* the release is left to a worker, even if the job is replaced unrun */
        serve_on_caller(&run, &job);
        run_leave(&run);
    }
    stripe_leave(stripe);
    return status;
}

static lnw_status follow_full_policy(struct submit *submit)
{
    struct exec *exec = submit->exec;
    const lnw_job *job = submit->request.job;
    if (job->no_wait || !exec->crew || run_is_inside(exec->sched))
        return LNW_EFULL;
    begin_visit(submit);
    lnw_status status = LNW_EFULL;
    if (!job->transfer &&
        atomic_load_explicit(&exec->when_full, memory_order_relaxed) == LNW_FULL_RUN_ON_CALLER)
        status = run_on_caller(submit);
    return status == LNW_EFULL ? room_wait(exec, find_room, submit) : status;
}

static unsigned least_loaded(const struct exec *exec)
{
    unsigned best = 0;
    int64_t fewest = INT64_MAX;
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        struct stripe *stripe = &exec->stripes[i];
        int64_t live =
            (int64_t)(atomic_load_explicit(&stripe->jobs_in.published, memory_order_relaxed) -
                      atomic_load_explicit(&stripe->ended, memory_order_relaxed)) +
            atomic_load_explicit(&stripe->unqueued, memory_order_relaxed);
        if (live < fewest) {
            fewest = live;
            best = i;
        }
    }
    return best;
}

static struct stripe *place_unordered(const struct exec *exec)
{
    static THREAD_LOCAL uint32_t placed;
    lnw_placement placement = atomic_load_explicit(&exec->placement, memory_order_relaxed);
    unsigned choice = thread_number();
    if (placement == LNW_PLACE_ROUND_ROBIN)
        choice += placed++;
    else if (placement == LNW_PLACE_RANDOM)
        choice = (unsigned)hash_of((uint64_t)choice << 32 | placed++);
    else if (placement == LNW_PLACE_LEAST_LOADED)
        choice = least_loaded(exec);
    return &exec->stripes[choice % exec->stripe_count];
}

static SLOW_PATH lnw_status submit_to(struct stripe *stripe, const lnw_job *described,
                                      struct observer *observer)
{
    /* The description may live in `arg`, and be freed as soon as the job is accepted. */
    const lnw_job job = *described;
    struct exec *exec = stripe->exec;
    struct submit submit = {
        {&job, observer, context_capture(&exec->hooks), {0}, false}, exec, stripe, false};
    lnw_status status = find_room(&submit);
    if (status == LNW_EFULL)
        status = follow_full_policy(&submit);
    if (status != LNW_OK) {
        atomic_fetch_add_explicit(status == LNW_EEXIST ? &stripe->skipped : &stripe->refused, 1,
                                  memory_order_relaxed);
        context_drop(&exec->hooks, submit.request.context);
    }
    if (submit.request.replaced)
        exec_review_key(stripe, job.key);
    if (submit.visiting)
        in_flight_leave(&stripe->in_flight);
    if (status == LNW_OK && job.transfer)
        event_wait(&submit.request.taken, 0, LNW_NEVER);
    return status;
}

lnw_status submit_job(struct exec *exec, const lnw_job *job, struct observer *observer)
{
    struct stripe *stripe = job->unordered ? place_unordered(exec) : stripe_of(exec, job->key);
    if (!job->urgent && !job->transfer && !observer && submit_enter_plain(stripe, job->task))
        return submit_enqueue(stripe, record_of(job, counter_read(&stripe->gate.admitted)));
    return submit_to(stripe, job, observer);
}

SLOW_PATH lnw_status submit_in_full(struct exec *exec, lnw_key key, const lnw_task *task, void *arg,
                                    bool no_wait)
{
    return submit_to(stripe_of(exec, key),
                     &(lnw_job){.key = key, .task = task, .arg = arg, .no_wait = no_wait}, NULL);
}
