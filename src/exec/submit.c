/* A submit in full: its checks, its nodes, its room, and what it does when there is none. */
#include "exec/submit.h"

#include "exec/backpressure.h"
#include "exec/group.h"
#include "exec/interrupter.h"
#include "exec/key_control.h"
#include "exec/serve.h"
#include "os/thread.h"
#include "timer/timers.h"

/* Follow-ups of follow-ups that a drain still accepts, so that no job can keep it going for ever.
 */
enum { DEEPEST_DRAIN = 8 };
enum { RECLAIM_EVERY = 32 }; /* admissions */

struct submit {
    struct attempt attempt;
    struct shared *shared;
    struct stripe *stripe;
    struct ingress *ingress; /* the stripe's */
    const lnw_job *job;
    void *context;
    struct event taken;
    bool is_in_flight; /* it keeps the executor from being freed */
    bool has_replaced, has_asked_for_key_room, has_asked_as_stuck;

    /* Nodes are got before the lock is taken, and freed after it. */
    struct extras *extras;
    struct key_entry *key_entry;
    struct garbage garbage;
};

/* Where a job's room comes from. */
struct room {
    bool is_forced;             /* it counts against max_jobs, though that is reached */
    _Atomic(size_t) *allowance; /* or it counts against this */
};

SLOW_PATH lnw_status submit_unlock_and_notify(struct stripe *stripe)
{
    struct ingress *ingress = &stripe->ingress;
    ingress_set_notified(ingress);
    if (HAS_STATS)
        timeline_stamp(&stripe->arrivals, ingress_position(ingress),
                       timers_now_or_later(stripe->shared->timers));
    in_flight_enter(ingress_in_flight(ingress));
    stripe_mark_ready(stripe, WORK_NEW);
    ingress_unlock(ingress);
    pool_wake(stripe_pool(stripe), ROLE_JOBS);
    in_flight_leave(ingress_in_flight(ingress));
    return LNW_OK;
}

static void stay_in_flight(struct submit *submit)
{
    if (!submit->is_in_flight)
        in_flight_enter(ingress_in_flight(submit->ingress));
    submit->is_in_flight = true;
}

/* The job of this scheduler whose callback is submitting, or NULL. */
static struct run *parent_in(const struct shared *shared)
{
    struct run *run = run_of_sched(shared->sched);
    return run && run->kind == RUNS_JOB ? run : NULL;
}

/* 0 if the scheduler has not been stopped. The rest are called under the ingress's lock. */
static unsigned drain_depth(const struct submit *submit)
{
    if (LIKELY(!ingress_is_closed(submit->ingress)))
        return 0;
    const struct run *parent = parent_in(submit->shared);
    /* A close may come after the last job, when no timer is left to end a follow-up that waits. */
    if (!parent || phase_of(submit->shared) == PHASE_DISCARDING ||
        atomic_load_explicit(&submit->shared->jobs_are_finished, memory_order_relaxed))
        return DEEPEST_DRAIN + 1;
    return 1U + run_drain_depth(parent);
}

static bool is_counted(const struct submit *submit)
{
    return ingress_counts_keys(submit->ingress) && !submit->job->unordered;
}

static bool job_needs_extras(const struct shared *shared, const lnw_job *job)
{
    return job->task->unique || job->urgent || job->transfer || job->group ||
           shared->hooks.capture || task_has_preconditions(job->task);
}

static bool needs_extras(const struct submit *submit, struct room room)
{
    return job_needs_extras(submit->shared, submit->job) || room.allowance || is_counted(submit) ||
           ingress_drops(submit->ingress) || drain_depth(submit) > 0;
}

static bool has_nodes(struct submit *submit, struct room room)
{
    return (submit->extras || !needs_extras(submit, room)) &&
           (submit->key_entry || !is_counted(submit) ||
            ingress_find_key(submit->ingress, submit->job->key));
}

/* With no lock held. False if out of memory. */
static bool get_nodes(struct submit *submit, bool with_key_entry)
{
    lnw_pool **pools = submit->shared->pools;
    if (!submit->extras)
        submit->extras = lnw_pool_get(pools[POOL_OF_EXTRAS]);
    if (with_key_entry && !submit->key_entry)
        submit->key_entry = lnw_pool_get(pools[POOL_OF_KEY_ENTRIES]);
    return submit->extras && (submit->key_entry || !with_key_entry);
}

static lnw_status check(struct submit *submit)
{
    struct ingress *ingress = submit->ingress;
    if (drain_depth(submit) > DEEPEST_DRAIN)
        return LNW_ESTOPPED;
    const lnw_task *task = submit->job->task;
    if (task->unique == LNW_UNIQUE_MERGE && task->expire_after)
        ingress_lift_expired_claim(ingress, submit->job, timers_now(submit->shared->timers));
    lnw_status status = ingress_check(ingress, submit->job, &submit->garbage);
    if (status == LNW_EKEYFULL && submit->shared->hooks.room)
        submit->has_asked_for_key_room = !atomic_exchange_explicit(
            &ingress_find_key(ingress, submit->job->key)->wants_room, true, memory_order_seq_cst);
    return status;
}

static bool has_credit(struct submit *submit)
{
    const struct admission_shard *shard = ingress_shard(submit->ingress);
    bool is_in_reserve = shard->flags & SHARD_IN_RESERVE;
    bool has_any = admission_has_credit(shard);
    submit->attempt.is_stuck = (is_in_reserve || !has_any) && !submit->job->unordered &&
                               admission_reserve(&submit->shared->admission) > 0 &&
                               stripe_key_is_stuck(submit->stripe, submit->job->key);
    return has_any && !submit->attempt.is_stuck;
}

/* Gets the first thing that the job lacks. It is called with the ingress locked, and on LNW_OK
 * returns with it locked again. LNW_RUNNING if nothing was lacking. */
static lnw_status supply_relocking(struct submit *submit, struct room room)
{
    struct ingress *ingress = submit->ingress;
    bool lacks_slot = !ingress_reserve(ingress);
    if (lacks_slot || !has_nodes(submit, room)) {
        bool with_key_entry = is_counted(submit);
        ingress_unlock(ingress);
        if (!(lacks_slot ? ingress_refill(ingress) : get_nodes(submit, with_key_entry)))
            return LNW_ENOMEM;
        ingress_lock(ingress);
        return LNW_OK;
    }
    if (room.is_forced || room.allowance || has_credit(submit))
        return LNW_RUNNING;
    ingress_unlock(ingress);
    bool has_entered = admission_enter(&submit->shared->admission, stripe_index(submit->stripe),
                                       !submit->attempt.is_stuck);
    return has_entered ? LNW_OK : LNW_EFULL;
}

/* On LNW_OK the ingress is locked, and only joining a group can still fail. */
static lnw_status enter(struct submit *submit, struct room room)
{
    struct ingress *ingress = submit->ingress;
    ingress_lock(ingress);
    if (submit->extras && ingress_admitted(ingress) % RECLAIM_EVERY == 0) {
        ingress_reclaim(ingress, &submit->garbage);
        ingress_resize_relocking(ingress, keymap_relock);
    }
    lnw_status status = LNW_OK;
    while (status == LNW_OK) {
        status = check(submit);
        if (status != LNW_OK)
            ingress_unlock(ingress);
        else
            status = supply_relocking(submit, room);
    }
    return status == LNW_RUNNING ? LNW_OK : status;
}

static void fill_extras(struct submit *submit, struct room room, lnw_key key, struct extras *extras)
{
    const lnw_job *job = submit->job;
    struct ingress *ingress = submit->ingress;
    extras->unordered = job->unordered;
    extras->urgent = job->urgent;
    extras->unique = job->task->unique != LNW_UNIQUE_NO;
    extras->merges = job->task->unique == LNW_UNIQUE_MERGE;
    extras->droppable = ingress_drops(ingress) && !room.allowance && !job->urgent;
    extras->has_preconditions = job->group || task_has_preconditions(job->task);
    extras->drain_depth = (uint8_t)drain_depth(submit);
    extras->group = job->group;
    extras->allowance = room.allowance;
    extras->context = submit->context;
    extras->taken = job->transfer ? &submit->taken : NULL;
    if (is_counted(submit))
        extras->key_entry = ingress_count_job(ingress, job->key, &submit->key_entry);
    if (extras->group && extras_are_in_tables(extras))
        group_retain(extras->group);
    if (extras->has_preconditions || extras->unique || extras->droppable) {
        extras->claim.key = key;
        extras->task = job->task;
    }
    if (extras->droppable || job->task->expire_after)
        extras->accepted_at = timers_now(submit->shared->timers);
    if (extras->droppable)
        atomic_init(&extras->drop_state, DROP_ALLOWED);
    if ((extras->unique || extras->droppable) && ingress_register(ingress, extras)) {
        submit->has_replaced = true;
        stay_in_flight(submit);
    }
}

/* After enter(): makes the job's record and gives it a credit. False if its group must grow. */
static bool make_record(struct submit *submit, struct room room, struct record *out)
{
    *out = record_of(submit->job, ingress_admitted(submit->ingress));
    if (needs_extras(submit, room)) {
        extras_init(submit->extras);
        if (submit->job->group && !group_join(submit->job->group, submit->extras))
            return false;
        fill_extras(submit, room, out->key, submit->extras);
        out->extras = submit->extras;
        submit->extras = NULL;
    }
    if (room.is_forced)
        admission_force(&submit->shared->admission, ingress_shard(submit->ingress));
    if (room.allowance)
        admission_add_exempt_credit(ingress_shard(submit->ingress));
    return true;
}

static lnw_status admit(struct submit *submit, struct room room)
{
    struct ingress *ingress = submit->ingress;
    struct record job;
    for (;;) {
        lnw_status status = enter(submit, room);
        if (status != LNW_OK)
            return status;
        if (make_record(submit, room, &job))
            break;
        ingress_unlock(ingress);
        if (!group_grow(submit->job->group))
            return LNW_ENOMEM;
    }
    if (submit->job->urgent)
        ingress_note_urgent(ingress);
    /* Its leftovers go back to the pools after the job may have ended. */
    if (submit->extras || submit->key_entry || submit->garbage.extras)
        stay_in_flight(submit);
    return submit_enqueue_and_unlock(submit->stripe, job);
}

static lnw_status admit_by_force(struct attempt *attempt)
{
    return admit(CONTAINER_OF(attempt, struct submit, attempt), (struct room){.is_forced = true});
}

static lnw_status admit_on_urgent_reserve(struct submit *submit)
{
    struct backpressure *backpressure = submit->shared->backpressure;
    _Atomic(size_t) *allowance = &backpressure->urgent_allowance;
    if (!allowance_take(allowance,
                        atomic_load_explicit(&backpressure->urgent_reserve, memory_order_relaxed)))
        return LNW_EFULL;
    lnw_status status = admit(submit, (struct room){.allowance = allowance});
    if (status != LNW_OK)
        allowance_give_back(allowance);
    return status;
}

/* The job goes beyond the limit, which its parent's end then makes up for. */
static lnw_status admit_in_place_of(struct submit *submit, struct run *parent)
{
    if (!parent || parent->kind != RUNS_JOB || parent->progress.has_passed_room ||
        !backpressure_may_force(submit->shared))
        return LNW_EFULL;
    lnw_status status = admit_by_force(&submit->attempt);
    parent->progress.has_passed_room = status == LNW_OK;
    return status;
}

static lnw_when_full policy_of(const struct submit *submit)
{
    return atomic_load_explicit(&submit->shared->backpressure->when_full, memory_order_relaxed);
}

/* Admits the job by any means that does not wait. */
static lnw_status find_room(struct attempt *attempt)
{
    struct submit *submit = CONTAINER_OF(attempt, struct submit, attempt);
    lnw_status status = admit(submit, (struct room){false, NULL});
    if (status == LNW_EFULL && submit->job->urgent)
        status = admit_on_urgent_reserve(submit);
    if (status == LNW_EFULL)
        status = admit_in_place_of(submit, parent_in(submit->shared));
    if (status == LNW_EFULL && !submit->job->no_wait && !attempt->is_stuck &&
        policy_of(submit) == LNW_FULL_DROP_OLDEST) {
        stay_in_flight(submit);
        attempt->admit = admit_by_force;
        status = backpressure_displace(submit->shared, attempt);
        attempt->admit = find_room;
    }
    return status;
}

/* Under both locks. */
static bool may_run_on_caller(struct submit *submit)
{
    struct stripe *stripe = submit->stripe;
    struct ingress *ingress = &stripe->ingress;
    lnw_key key = submit->job->key;
    stripe_vacate_direct(stripe);
    if (!stripe_can_run_direct(stripe) || submit->job->unordered)
        return stripe_can_run_direct(stripe);
    ingress_reclaim(ingress, &submit->garbage);
    return ingress_key_is_idle(ingress, key, run_queue_position(&stripe->run_queue)) &&
           !lane_find(&stripe->lanes, key, false);
}

/* On LNW_OK the job is admitted, and the stripe is locked with nothing running direct. */
static lnw_status admit_for_caller(struct submit *submit, struct room room, struct job *out)
{
    struct stripe *stripe = submit->stripe;
    struct ingress *ingress = &stripe->ingress;
    stripe_lock(stripe);
    stripe_maintain_relocking(stripe);
    stripe_unlock(stripe);
    if (!get_nodes(submit, true) || (submit->job->group && !group_grow(submit->job->group)))
        return LNW_ENOMEM;
    lnw_status status = enter(submit, room);
    if (status != LNW_OK)
        return status;
    stripe_lock(stripe);
    bool is_admitted = may_run_on_caller(submit) && make_record(submit, room, &out->record);
    if (is_admitted)
        out->position = ingress_admit_caller_run(ingress);
    ingress_unlock(ingress);
    if (!is_admitted)
        stripe_unlock(stripe);
    return is_admitted ? LNW_OK : LNW_EFULL;
}

/* With the stripe locked, which it unlocks. */
static void serve_on_caller(struct stripe *stripe, struct run *run, const struct job *job)
{
    struct service service = {.pick.run = run};
    run->budget = 0; /* the release is left to a worker, even if the job is replaced unrun */
    pick_direct(stripe, run, *job);
    if (key_begin_attempt(run))
        serve_job(&service);
    task_tally_hand_in(&run->tasks);
    stripe_leave(stripe);
    if (phase_of(stripe->shared) != PHASE_RUNNING)
        keys_check_finished(stripe->shared);
}

static lnw_status run_on_caller(struct submit *submit)
{
    struct shared *shared = submit->shared;
    struct room room = {.allowance = &shared->backpressure->full_allowance};
    size_t limit = admission_limit(&shared->admission);
    struct job job;
    if (!allowance_take(room.allowance, MAX_OF(limit, LNW_WORKERS_MAX)))
        return LNW_EFULL;
    lnw_status status = admit_for_caller(submit, room, &job);
    if (status != LNW_OK) {
        allowance_give_back(room.allowance);
        return status;
    }
    struct run run = {.stripe = submit->stripe, .tasks.names = &shared->task_names};
    jmp_buf after_fork;
    if (setjmp(after_fork))
        return LNW_EFORKED;
    run_enter(&run, shared->sched, &shared->hooks, &after_fork);
    serve_on_caller(submit->stripe, &run, &job);
    run_leave(&run);
    return LNW_OK;
}

static lnw_status follow_full_policy(struct submit *submit)
{
    struct shared *shared = submit->shared;
    if (submit->job->no_wait || !shared->has_threads || run_is_inside(shared->sched))
        return LNW_EFULL;
    stay_in_flight(submit);
    lnw_status status = LNW_EFULL;
    if (!submit->job->transfer && !submit->attempt.is_stuck &&
        policy_of(submit) == LNW_FULL_RUN_ON_CALLER)
        status = run_on_caller(submit);
    if (status == LNW_EFULL)
        status = backpressure_wait(shared, &submit->attempt);
    return status == LNW_EDEADLK ? admit_in_place_of(submit, run_innermost) : status;
}

/* Has the room hook follow a refusal. True if room may have come before the request could be seen.
 */
static bool ask_for_room_hook(struct submit *submit, lnw_status refusal)
{
    if (!submit->shared->hooks.room)
        return false;
    if (refusal == LNW_EKEYFULL && submit->has_asked_for_key_room) {
        stripe_await_unlock(submit->stripe);
        return true;
    }
    if (refusal != LNW_EFULL && refusal != LNW_ETIMEDOUT)
        return false;
    if (!submit->attempt.is_stuck)
        return backpressure_ask(submit->shared, ROOM_FOR_HOOK);
    /* Its key may have recovered before another key's request was made. */
    bool is_first = !submit->has_asked_as_stuck;
    submit->has_asked_as_stuck = true;
    return backpressure_ask(submit->shared, ROOM_FOR_STUCK_HOOK) || is_first;
}

static lnw_status admit_or_refuse(struct submit *submit)
{
    struct shared *shared = submit->shared;
    bool counts_keys = atomic_load_explicit(&shared->counts_keys, memory_order_relaxed);
    if (submit->job->task->interrupt && shared->interrupter &&
        interrupter_start(shared->interrupter) != LNW_OK)
        return LNW_ENOMEM;
    /* This only spares a second hold of the lock, so a failure can wait. */
    if (counts_keys || job_needs_extras(shared, submit->job))
        get_nodes(submit, false);
    lnw_status status = find_room(&submit->attempt);
    if (status == LNW_EFULL)
        status = follow_full_policy(submit);
    while (UNLIKELY(status != LNW_OK) && ask_for_room_hook(submit, status)) {
        lnw_status again = find_room(&submit->attempt);
        status = again == LNW_EFULL && status == LNW_ETIMEDOUT ? status : again;
    }
    return status;
}

static bool preconditions_are_valid(const lnw_task *task)
{
    return (task->timeout | task->expire_after) >= 0 && limit_is_valid(&task->limit);
}

static SLOW_PATH lnw_status submit_to(struct stripe *stripe, const lnw_job *described)
{
    /* The description may live in `arg`, and be freed as soon as the job is accepted. */
    const lnw_job job = *described;
    struct shared *shared = stripe->shared;
    struct ingress *ingress = &stripe->ingress;
    if (task_has_preconditions(job.task) && !preconditions_are_valid(job.task))
        return LNW_EINVAL;
    struct submit submit = {.attempt.admit = find_room,
                            .shared = shared,
                            .stripe = stripe,
                            .ingress = ingress,
                            .job = &job};
    submit.context = context_capture(&shared->hooks);
    lnw_status status = admit_or_refuse(&submit);
    if (status == LNW_EFORKED)
        return LNW_OK; /* the job has run, and this is the child that it forked */
    if (status != LNW_OK)
        ingress_count_refusal(ingress, status);
    if (submit.has_replaced) {
        pool_wake(stripe_pool(stripe), ROLE_JOBS);
        event_signal(&shared->interrupts);
    }
    if (submit.extras)
        lnw_pool_put(shared->pools[POOL_OF_EXTRAS], submit.extras);
    if (submit.key_entry)
        lnw_pool_put(shared->pools[POOL_OF_KEY_ENTRIES], submit.key_entry);
    if (submit.garbage.extras)
        garbage_free(&submit.garbage, shared->pools[POOL_OF_EXTRAS],
                     shared->pools[POOL_OF_KEY_ENTRIES]);
    if (status != LNW_OK)
        context_drop(&shared->hooks, submit.context);
    if (submit.is_in_flight)
        in_flight_leave(ingress_in_flight(ingress));
    if (status == LNW_OK && job.transfer)
        event_wait(&submit.taken, 0, LNW_NEVER);
    return status;
}

static unsigned least_loaded(const struct shared *shared)
{
    unsigned best = 0;
    uint64_t fewest = UINT64_MAX;
    for (unsigned i = 0; i < shared->stripe_count; i++) {
        uint64_t live = stripe_live_jobs(&shared->stripes[i]);
        if (live < fewest) {
            fewest = live;
            best = i;
        }
    }
    return best;
}

static struct stripe *place_unordered(const struct shared *shared)
{
    static THREAD_LOCAL uint32_t placed;
    lnw_placement placement = atomic_load_explicit(&shared->placement, memory_order_relaxed);
    unsigned choice = thread_number();
    if (placement == LNW_PLACE_ROUND_ROBIN)
        choice += placed++;
    else if (placement == LNW_PLACE_RANDOM)
        choice = (unsigned)hash_of((uint64_t)choice << 32 | placed++);
    else if (placement == LNW_PLACE_LEAST_LOADED)
        choice = least_loaded(shared);
    return &shared->stripes[choice % shared->stripe_count];
}

lnw_status submit_job(struct shared *shared, const lnw_job *job)
{
    struct stripe *stripe = job->unordered ? place_unordered(shared) : stripe_of(shared, job->key);
    if (!job->urgent && !job->transfer && !job->group && submit_enter_plain(stripe, job->task))
        return submit_enqueue_and_unlock(stripe,
                                         record_of(job, ingress_admitted(&stripe->ingress)));
    return submit_to(stripe, job);
}

SLOW_PATH lnw_status submit_keyed_slowly(struct shared *shared, lnw_key key, const lnw_task *task,
                                         void *arg, bool no_wait)
{
    return submit_to(stripe_of(shared, key),
                     &(lnw_job){.key = key, .task = task, .arg = arg, .no_wait = no_wait});
}
