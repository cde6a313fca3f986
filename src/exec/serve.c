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

FAST_PATH void step_out(struct stripe *stripe, struct run *run, const lnw_task *task)
{
    stripe_unlock(stripe);
    begin_step(run, task);
}

/* The step comes first, or a wait for the lock would look like a blocked callback. */
FAST_PATH void step_in(struct stripe *stripe, struct run *run)
{
    run_step(run);
    stripe_lock_after_callback(stripe, run);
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

/* False if the budget puts it off. */
FAST_PATH bool release(struct run *run, struct record job, lnw_why why, uint32_t attempts)
{
    struct extras *extras = job.extras;
    struct callee callee = callee_of(job);
    if (extras) {
        extras_lift_claim(extras);
        if (extras->permit.is_held)
            key_return_permits(run->stripe->shared, extras);
    }
    if (!run_release(run, callee, why, attempts))
        return false;
    if (!(extras && extras->closes_key))
        task_tally_count(&run->tasks, TASK_ENDS + why);
    if (callee.has_context)
        context_drop(run->hooks, callee.context);
    return true;
}

/* Makes the job's attempt and its release, as far as they need no lock. `attempts` and `why` are
 * those of `run->progress`. Returns how it was released, or WHY_UNDECIDED if it has not been. */
FAST_PATH lnw_why perform(struct run *run, struct record job, uint32_t attempts, lnw_why why,
                          lnw_next *result)
{
    struct extras *extras = job.extras;
    /* An interrupt must be called off under the lock before the release may begin. */
    bool is_interruptible = extras && why == WHY_UNDECIDED && job.task->interrupt;
    if (extras && !extras_begin(extras) && why == WHY_UNDECIDED)
        why = extras_reason(extras);
    bool is_sampled = task_tally_select(&run->tasks, job.task);
    bool may_release = !is_interruptible;
    if (why == WHY_UNDECIDED) {
        if (UNLIKELY(is_sampled))
            begin_sample(run);
        *result = run_attempt(run, callee_of(job), &attempts);
        if (UNLIKELY(is_sampled))
            task_tally_end_sample(&run->tasks, timers_now(run->stripe->shared->timers));
        may_release &= *result == LNW_DONE && !run->ticket.id;
        why = LIKELY(may_release) ? LNW_END_DONE : WHY_UNDECIDED;
    }
    bool is_released = LIKELY(may_release) && release(run, job, why, attempts);
    /* A plain job's progress is not looked at again. */
    if (extras || UNLIKELY(!is_released)) {
        run->progress.attempts = attempts;
        run->progress.why = (uint8_t)why;
    }
    return is_released ? why : WHY_UNDECIDED;
}

FAST_PATH void count_end(struct stripe *stripe, struct run *run, const struct extras *extras,
                         lnw_why why)
{
    if (extras && extras != &extras_of_unordered)
        key_finish_extras(run);
    else
        counters_add_end(&stripe->counters, why);
    stripe_note_ends(stripe, run->job.position, 1);
}

FAST_PATH void settle(struct stripe *stripe, struct run *run, const struct extras *extras,
                      lnw_why released_as, lnw_next result)
{
    bool is_released = released_as != WHY_UNDECIDED;
    if (UNLIKELY(!is_released))
        key_hold_job(run, result);
    if (LIKELY(!run->lane))
        stripe_set_direct(stripe, NULL);
    else
        key_leave_after_job(run, released_as);
    if (UNLIKELY(!is_released))
        return;
    count_end(stripe, run, extras, released_as);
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

/* With no lock held, after callbacks that began at `began`. */
static enum turn_usage meter(struct service *service, lnw_ns began)
{
    if (!service->is_timed || !service->meter)
        return TURN_UNKNOWN;
    return sleep_meter_note(service->meter, service->time, service->callbacks,
                            began + service->time);
}

static void charge(struct service *service, enum turn_usage usage)
{
    struct run *run = service->pick.run;
    struct stripe *stripe = run->stripe;
    if (service->slot && atomic_load_explicit(service->slot, memory_order_relaxed) & SLOT_LOST)
        service->time = MIN_OF(service->time, REPLACED_CHARGE);
    /* Where the pool has no workers to spare, all keys share one backlog. */
    pick_charge(&service->pick, service->time,
                pool_separates_computing(stripe_pool(stripe)) ? usage : TURN_UNKNOWN);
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
    run->kind = RUNS_JOB;
    if (run->lane)
        run_show(run, run->progress.attempts + (run->progress.why == WHY_UNDECIDED));
    step_out(stripe, run, run->job.record.task);
    lnw_ns began = service->is_timed ? service_clock(run) : 0;
    bool is_retry = run->progress.attempts > 0 && run->progress.why == WHY_UNDECIDED;
    lnw_next result = LNW_DONE;
    lnw_why released_as;
    for (service->callbacks = 1;; service->callbacks++) {
        released_as =
            perform(run, run->job.record, run->progress.attempts, run->progress.why, &result);
        if (is_retry && service->callbacks == 1)
            task_tally_count(&run->tasks, TASK_RETRIES);
        if (service->is_timed)
            service->time = service_clock(run) - began + stripe->shared->is_virtual * LNW_US(1);
        if (released_as == WHY_UNDECIDED || !turn_goes_on(&turn, service))
            break;
        advance_turn(&turn, service);
    }
    enum turn_usage usage = meter(service, began);
    step_in(stripe, run);
    run->kind = RUNS_NOTHING;
    if (has_turn)
        end_turn(&turn, stripe, run->lane);
    if (service->is_timed || service->pick.is_shared_turn)
        charge(service, usage);
    settle(stripe, run, run->job.record.extras, released_as, result);
}

/* The same steps as serve_job(), with all that only other jobs need left out by the compiler.
 * Returns how many jobs it has run. */
static uint64_t serve_plain_jobs(struct stripe *stripe, struct run *run, uint64_t most)
{
    most = pick_is_uncontested(stripe) ? MIN_OF(most, run_queue_known(&stripe->run_queue)) : 0;
    uint64_t served = 0;
    stripe_set_sole_holder(stripe, run);
    run->kind = RUNS_JOB;
    for (const struct record *head; served < most && (head = pick_peek_plain(stripe));) {
        struct record job = {head->key, head->task, head->arg, NULL};
        lnw_next result = LNW_DONE;
        pick_head(stripe, run, job);
        step_out(stripe, run, job.task);
        lnw_why released_as = perform(run, job, 0, WHY_UNDECIDED, &result);
        step_in(stripe, run);
        settle(stripe, run, NULL, released_as, result);
        served++;
        if (UNLIKELY(released_as == WHY_UNDECIDED || !stripe_is_sole_holder(stripe, run) ||
                     run->budget <= 0))
            break;
    }
    run->kind = RUNS_NOTHING;
    return served;
}

void serve_in_order(struct service *service, unsigned most)
{
    struct run *run = service->pick.run;
    struct stripe *stripe = run->stripe;
    begin_window(service);
    for (uint64_t served = 0;
         served < most && run->budget > 0 && stripe_poller(stripe, ROLE_JOBS) == run;) {
        uint64_t plain = serve_plain_jobs(stripe, run, most - served);
        if (plain == 0 && !pick_in_order(&service->pick))
            return;
        if (plain == 0)
            serve_job(service);
        served += plain ? plain : service->callbacks;
    }
}

void serve_timer(struct service *service)
{
    struct run *run = service->pick.run;
    struct stripe *stripe = run->stripe;
    if (service->callbacks == 0)
        begin_window(service);
    run->kind = RUNS_TIMER;
    atomic_store_explicit(&run->shown.due, LNW_NEVER, memory_order_relaxed);
    if (run->lane)
        run_show(run, 0);
    step_out(stripe, run, run->job.record.task);
    lnw_ns began = service->is_timed ? service_clock(run) : 0;
    bool is_over = run_timer(run, stripe->shared->timers, run->job.record.arg);
    if (service->is_timed)
        service->time = service_clock(run) - began;
    service->callbacks = 1;
    meter(service, began);
    step_in(stripe, run);
    run->kind = RUNS_NOTHING;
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
    run->call.key = record_user_key(&lane->first.record);
    stripe_advertise(stripe);
    step_out(stripe, run, callee.task);
    run_interrupt(run, callee);
    step_in(stripe, run);
    key_end_interrupt(stripe, lane);
    return true;
}
