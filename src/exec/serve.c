/* A callback's turn: step out of the lock, perform, step in, and settle. */
#include "exec/serve.h"

#include "exec/backpressure.h"
#include "exec/run_timer.h"

/* The most of a lane's jobs that run in one turn if they are not timed. */
enum { UNTIMED_TURN = 32 };

/* A key is not charged for sleep once another worker has taken the sleeper's place. */
#define REPLACED_CHARGE LNW_MS(8)

FAST_PATH void begin_step(struct run *run, const lnw_task *task)
{
    run_step(run);
    if (UNLIKELY(run->label))
        run_write_label(run, task);
}

FAST_PATH void show_work(struct run *run, enum run_kind kind)
{
    if (kind == RUNS_TIMER)
        atomic_store_explicit(&run->shown.due, LNW_NEVER, memory_order_relaxed);
    if (run->lane)
        run_show(run, run->progress.attempts + (run->progress.why == WHY_UNDECIDED));
}

/* On a virtual clock every run is sampled. */
static void begin_window(struct service *service)
{
    struct run *run = service->pick.run;
    task_tally_begin_window(&run->tasks,
                            run->stripe->shared->is_virtual ? LNW_NEVER : service->pick.now);
}

static SLOW_PATH void begin_sample(struct run *run)
{
    lnw_ns now = timers_now(run->stripe->shared->timers);
    if (run->progress.attempts == 0)
        task_tally_note_wait(
            &run->tasks, timeline_age(&run->stripe->arrivals, (uint64_t)run->job.position, now));
    task_tally_begin_sample(&run->tasks, now);
}

FAST_PATH void step_out(struct stripe *stripe, struct run *run, enum run_kind kind)
{
    run->kind = kind;
    show_work(run, kind);
    run->call.key = run->is_unordered ? 0 : run->key;
    stripe_unlock(stripe);
    begin_step(run, run->job.record.task);
}

/* The step comes first, or a wait for the lock would look like a blocked callback. */
FAST_PATH void step_in(struct stripe *stripe, struct run *run)
{
    run_step(run);
    run->kind = RUNS_NOTHING;
    stripe_lock(stripe);
}

/* With no lock held. A hook is a step of its own, so that the monitor sees one that blocks. */
static SLOW_PATH void tell_of_room(struct run *run)
{
    struct shared *shared = run->stripe->shared;
    run->kind = RUNS_NOTHING;
    begin_step(run, NULL);
    backpressure_tell(shared);
    if (run->has_room_key) {
        run->has_room_key = false;
        shared->hooks.room(&run->room_key, shared->hooks.user);
    }
    run_check_fork(run);
    run_step(run);
}

static SLOW_PATH void tell_of_room_relocking(struct run *run)
{
    struct stripe *stripe = run->stripe;
    stripe_advertise(stripe);
    stripe_unlock(stripe);
    tell_of_room(run);
    stripe_lock(stripe);
}

void serve_room_hook(struct run *run)
{
    if (UNLIKELY(run->has_room_key))
        tell_of_room_relocking(run);
}

static struct callee callee_of(struct record job)
{
    bool has_context = job.extras && !job.extras->closes_key;
    return (struct callee){job.task, job.arg, has_context,
                           has_context ? job.extras->context : NULL};
}

/* Makes the job's attempt and its release, as far as they need no lock. True once it is released.
 */
FAST_PATH bool perform(struct run *run, struct record job, lnw_why why, lnw_next *result)
{
    struct extras *extras = job.extras;
    struct callee callee = callee_of(job);
    /* An interrupt must be called off under the lock before the release may begin. */
    bool is_interruptible = extras && why == WHY_UNDECIDED && job.task->interrupt;
    if (extras && !extras_begin(extras) && why == WHY_UNDECIDED) {
        why = extras_reason(extras);
        run->progress.why = (uint8_t)why;
    }
    bool is_sampled = task_tally_select(&run->tasks, job.task);
    if (why == WHY_UNDECIDED) {
        if (UNLIKELY(is_sampled))
            begin_sample(run);
        *result = run_attempt(run, callee, &run->progress.attempts);
        if (UNLIKELY(is_sampled))
            task_tally_end_sample(&run->tasks, timers_now(run->stripe->shared->timers));
        if (UNLIKELY(*result != LNW_DONE || run->ticket.id || is_interruptible))
            return false;
        run->progress.why = why = LNW_END_DONE;
    } else if (is_interruptible) {
        return false;
    }
    if (extras) {
        extras_lift_claim(extras);
        if (extras->permit.is_held)
            key_return_permits(run->stripe->shared, extras);
    }
    bool is_released = run_release(run, callee, why, run->progress.attempts);
    if (is_released && !(extras && extras->closes_key))
        task_tally_count(&run->tasks, TASK_ENDS + why);
    if (callee.has_context && is_released)
        context_drop(run->hooks, callee.context);
    return is_released;
}

FAST_PATH void count_end(struct stripe *stripe, struct run *run, const struct extras *extras)
{
    if (extras && extras != &extras_of_unordered)
        key_finish_extras(run);
    else
        counters_add_end(&stripe->counters, run->progress.why);
    stripe_note_ends(stripe, run->job.position, 1);
}

FAST_PATH void settle(struct stripe *stripe, struct run *run, const struct extras *extras,
                      bool is_released, lnw_next result)
{
    if (UNLIKELY(!is_released))
        key_hold_job(run, result);
    if (LIKELY(!run->lane))
        stripe_set_direct(stripe, NULL);
    else
        key_leave_after_job(run);
    if (UNLIKELY(!is_released))
        return;
    count_end(stripe, run, extras);
    if (UNLIKELY(backpressure_is_asked(stripe->shared) || (extras && run->has_room_key)))
        tell_of_room_relocking(run);
}

/* A lane's turn. The plain jobs that follow its first run without the lock in between, so that
 * workers which share a stripe do not pass it to and fro for each. They stay in the lane meanwhile;
 * others only append to that, so the links up to the last one known do not change. */
struct lane_turn {
    struct turn turn;
    const struct lane *lane;
    const struct entry *next, *last;
    int64_t first_position, last_position;
};

static void begin_turn(struct lane_turn *turn, struct stripe *stripe, const struct run *run)
{
    struct lane *lane = run->lane;
    turn->next = NULL;
    if (!lane || !lane->jobs.last || run->job.record.extras || run->job.position < 0 ||
        run->progress.why != WHY_UNDECIDED || lane->timers.last || lane->is_handed_back)
        return;
    *turn =
        (struct lane_turn){.lane = lane, .next = line_first(&lane->jobs), .last = lane->jobs.last};
    turn->first_position = run->job.position;
    /* A flush must not be kept waiting by a job that came after it. */
    turn->last_position = flush_span_end(&stripe->flushes, run->job.position);
    counters_begin_turn(&stripe->counters, &turn->turn);
}

static bool turn_goes_on(const struct lane_turn *turn, const struct service *service)
{
    const struct run *run = service->pick.run;
    struct shared *shared = run->stripe->shared;
    const struct job *next = turn->next ? &turn->next->job : NULL;
    return next && !next->record.extras && next->position <= turn->last_position &&
           (service->is_timed ? service->time < FAIR_QUANTUM : service->callbacks < UNTIMED_TURN) &&
           run->budget > 0 && !atomic_load_explicit(&turn->lane->ends_turn, memory_order_relaxed) &&
           phase_of(shared) != PHASE_DISCARDING && !backpressure_is_asked(shared);
}

/* Counts the end of one job of the turn, and loads the next. */
static void advance_turn(struct lane_turn *turn, struct service *service)
{
    struct run *run = service->pick.run;
    struct shared *shared = run->stripe->shared;
    run_step(run);
    counters_add_end_in_turn(service->own_counters, &turn->turn);
    if (UNLIKELY(backpressure_is_asked(shared)))
        tell_of_room(run);
    run->kind = RUNS_JOB;
    run->job = turn->next->job;
    run->progress = PROGRESS_NONE;
    run_show(run, 1);
    turn->next = turn->next == turn->last ? NULL : turn->next->next;
    __builtin_prefetch(turn->next);
    begin_step(run, run->job.record.task);
}

static void end_turn(struct lane_turn *turn, struct stripe *stripe, struct lane *lane)
{
    uint64_t ended = counters_end_turn(&stripe->counters, &turn->turn);
    for (uint64_t i = 0; i < ended; i++)
        lane_take_job(&stripe->lanes, lane);
    if (ended > 0)
        stripe_note_ends(stripe, turn->first_position, ended);
}

static void charge(struct service *service)
{
    struct run *run = service->pick.run;
    struct stripe *stripe = run->stripe;
    if (service->slot && atomic_load_explicit(service->slot, memory_order_relaxed) & SLOT_LOST)
        service->time = MIN_OF(service->time, REPLACED_CHARGE);
    pick_charge(&service->pick, service->time);
    /* A key that feeds itself is not idle, so its next job must find the lane. */
    if (run->has_submitted && run->lane && !run->lane->jobs.last &&
        run_queue_is_slow(&stripe->run_queue)) {
        stripe_refresh(stripe);
        pick_deal(&service->pick);
    }
}

void serve_job(struct service *service)
{
    struct run *run = service->pick.run;
    struct stripe *stripe = run->stripe;
    struct lane_turn turn;
    begin_turn(&turn, stripe, run);
    bool has_turn = turn.next != NULL;
    if (service->callbacks == 0)
        begin_window(service);
    step_out(stripe, run, RUNS_JOB);
    lnw_ns began = service->is_timed ? service_clock(run) : 0;
    bool is_retry = run->progress.attempts > 0 && run->progress.why == WHY_UNDECIDED;
    lnw_next result = LNW_DONE;
    bool is_released;
    for (service->callbacks = 1;; service->callbacks++) {
        is_released = perform(run, run->job.record, run->progress.why, &result);
        if (is_retry && service->callbacks == 1)
            task_tally_count(&run->tasks, TASK_RETRIES);
        if (service->is_timed)
            service->time = service_clock(run) - began + stripe->shared->is_virtual * LNW_US(1);
        if (!is_released || !turn_goes_on(&turn, service))
            break;
        advance_turn(&turn, service);
    }
    step_in(stripe, run);
    if (has_turn)
        end_turn(&turn, stripe, run->lane);
    if (service->is_timed || service->pick.is_shared_turn)
        charge(service);
    settle(stripe, run, run->job.record.extras, is_released, result);
}

/* The same steps as serve_job(), with all that only other jobs need left out by the compiler. */
FAST_PATH void serve_plain_head(struct stripe *stripe, struct run *run, const struct record *head)
{
    struct record job = {head->key, head->task, head->arg, NULL};
    lnw_next result = LNW_DONE;
    pick_head(stripe, run, job);
    step_out(stripe, run, RUNS_JOB);
    bool is_released = perform(run, job, WHY_UNDECIDED, &result);
    step_in(stripe, run);
    settle(stripe, run, NULL, is_released, result);
}

void serve_in_order(struct service *service, unsigned most)
{
    struct run *run = service->pick.run;
    struct stripe *stripe = run->stripe;
    begin_window(service);
    for (uint64_t served = 0;
         served < most && run->budget > 0 && stripe_poller(stripe, ROLE_JOBS) == run;) {
        const struct record *head = pick_uncontested(stripe);
        if (LIKELY(head)) {
            serve_plain_head(stripe, run, head);
            served++;
        } else if (pick_in_order(&service->pick)) {
            serve_job(service);
            served += service->callbacks;
        } else {
            return;
        }
    }
}

void serve_timer(struct service *service)
{
    struct run *run = service->pick.run;
    struct stripe *stripe = run->stripe;
    if (service->callbacks == 0)
        begin_window(service);
    step_out(stripe, run, RUNS_TIMER);
    lnw_ns began = service->is_timed ? service_clock(run) : 0;
    bool is_over = run_timer(run, stripe->shared->timers, run->job.record.arg);
    if (service->is_timed)
        service->time = service_clock(run) - began;
    service->callbacks = 1;
    step_in(stripe, run);
    if (UNLIKELY(!is_over))
        due_timers_put_off(&stripe->due_timers, run->job.record);
    if (LIKELY(!run->lane))
        stripe_set_direct(stripe, NULL);
    else
        key_leave_after_timer(run);
}

bool serve_interrupt(struct run *run)
{
    struct stripe *stripe = run->stripe;
    struct lane *lane = key_begin_interrupt(stripe);
    if (!lane)
        return false;
    struct callee callee = callee_of(lane->first.record);
    run->call.key = lane->is_unordered ? 0 : lane->node.key;
    stripe_advertise(stripe);
    stripe_unlock(stripe);
    begin_step(run, callee.task);
    run_interrupt(run, callee);
    step_in(stripe, run);
    key_end_interrupt(stripe, lane);
    return true;
}
