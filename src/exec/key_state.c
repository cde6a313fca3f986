/* Reviewing a lane, and taking its first job through waits, attempts and interrupts to its end. */
#include "exec/key_state.h"

#include "exec/group.h"
#include "timer/timers.h"

/* Steps in one hold of the lock. */
enum { EVENTS_PER_HOLD = 64, REVIEWS_PER_HOLD = 256 };

/* Why a job ends. */

lnw_why key_abort_reason(const struct stripe *stripe, const struct lane *lane,
                         const struct job *job)
{
    struct extras *extras = job->record.extras;
    if (extras && extras_reason(extras) != LNW_END_DONE)
        return extras_reason(extras);
    if ((lane && lane->cancelled_until && job->position < (int64_t)lane->cancelled_until) ||
        (extras && group_is_cancelled(extras)))
        return LNW_END_CANCELLED;
    return phase_of(stripe->shared) == PHASE_DISCARDING ? LNW_END_SHUTDOWN : WHY_UNDECIDED;
}

static lnw_ns expiry_of(const struct job *job)
{
    const struct extras *extras = job->record.extras;
    if (!extras || !extras->has_preconditions || !job->record.task->expire_after)
        return LNW_NEVER;
    return time_add(extras->accepted_at, job->record.task->expire_after);
}

/* Why it must end without another attempt, or WHY_UNDECIDED. */
static lnw_why end_reason(const struct stripe *stripe, struct lane *lane, const struct job *job)
{
    if (job->record.extras && job->record.extras->closes_key)
        return LNW_END_DONE;
    lnw_why why = key_abort_reason(stripe, lane, job);
    if (why != WHY_UNDECIDED)
        return why;
    if (lane && lane->is_paused && phase_of(stripe->shared) == PHASE_DRAINING)
        lane->is_handed_back = true;
    if (lane && lane->is_handed_back)
        return LNW_END_SHUTDOWN;
    lnw_ns expiry = expiry_of(job);
    bool has_expired = expiry != LNW_NEVER && timers_now(stripe->shared->timers) >= expiry;
    return has_expired ? LNW_END_EXPIRED : WHY_UNDECIDED;
}

/* Limits. */

static struct permit_request request_for(struct shared *shared, struct extras *extras)
{
    return (struct permit_request){
        &shared->limits, extras, extras->group ? &extras->group->limit : NULL, {false, false}};
}

static void note_effects(struct stripe *stripe, struct limit_effects effects)
{
    stripe_after_unlock(stripe, (effects.poked ? AFTER_POKES : 0) |
                                    (effects.resize_due ? AFTER_LIMIT_RESIZE : 0));
}

/* Gives back whatever the job has from its limits. */
static void leave_limits(struct stripe *stripe, struct extras *extras)
{
    if (!extras || !(extras->permit.is_held || extras->permit.is_sought))
        return;
    struct permit_request request = request_for(stripe->shared, extras);
    if (extras->permit.is_held)
        permit_return(&request);
    else
        permit_withdraw(&request);
    note_effects(stripe, request.effects);
}

void key_return_permits(struct shared *shared, struct extras *extras)
{
    struct permit_request request = request_for(shared, extras);
    permit_return(&request);
    apply_limit_effects(shared, request.effects);
}

/* Reviewing. */

static void watch(struct stripe *stripe, struct extras *extras)
{
    if (!extras || extras->is_watched ||
        !(extras->has_preconditions || extras->unique || extras->droppable))
        return;
    extras_watch(extras, &stripe->mailbox);
    if (extras->group)
        group_watch(extras->group, extras);
}

static void set_deadline(struct stripe *stripe, struct lane *lane, lnw_ns when)
{
    if (list_is_linked(&lane->deadline.link)) {
        if (lane->deadline.time == when)
            return;
        calendar_remove(&stripe->deadlines, &lane->deadline);
    }
    if (when == LNW_NEVER)
        return;
    calendar_insert(&stripe->deadlines, &lane->deadline, when);
    stripe_wake_by(stripe, when);
}

static lnw_ns round_up(const struct stripe *stripe, lnw_ns when)
{
    return when == LNW_NEVER ? LNW_NEVER : timers_round_up(stripe->shared->timers, when);
}

static void queue_interrupt(struct stripe *stripe, struct lane *lane)
{
    set_deadline(stripe, lane, LNW_NEVER);
    lane->interrupt = INTERRUPT_QUEUED;
    list_append(&stripe->interrupts, &lane->first.record.extras->waiting_link);
    stripe_after_unlock(stripe, AFTER_INTERRUPT);
}

/* Returns when to ask the limit again. */
static lnw_ns poll_limit(struct stripe *stripe, struct lane *lane)
{
    struct permit_request request = request_for(stripe->shared, lane->first.record.extras);
    lnw_ns when = permit_poll(&request);
    note_effects(stripe, request.effects);
    if (when == 0)
        lane->wait = WAIT_NOTHING;
    return when == 0 ? LNW_NEVER : round_up(stripe, when);
}

/* Ends a wait whose reason is gone. Returns when the lane must be looked at again. */
static lnw_ns review_wait(struct stripe *stripe, struct lane *lane, struct job *head)
{
    struct extras *extras = head->record.extras;
    watch(stripe, extras);
    bool ends = end_reason(stripe, lane, head) != WHY_UNDECIDED;
    /* A job that ends anyway has no retry for its key's later jobs to overtake. */
    if (!ends && lane->wait == WAIT_RETRY &&
        lane->retry_at >
            atomic_load_explicit(&stripe->shared->last_retry_time, memory_order_relaxed))
        ends = lane->is_handed_back = true;
    if ((ends || lane->is_paused) && lane->wait == WAIT_LIMIT) {
        leave_limits(stripe, extras);
        lane->wait = WAIT_NOTHING;
    }
    if (ends && lane->wait == WAIT_RETRY)
        lane->wait = WAIT_NOTHING;
    if (ends)
        return LNW_NEVER;
    lnw_ns when = lane->wait == WAIT_RETRY ? lane->retry_at : LNW_NEVER;
    if (lane->wait == WAIT_LIMIT)
        when = poll_limit(stripe, lane);
    bool still_waits = lane->wait != WAIT_NOTHING || lane->is_paused;
    lnw_ns expiry = still_waits ? round_up(stripe, expiry_of(head)) : LNW_NEVER;
    return MIN_OF(when, expiry);
}

/* A grant must not lie unused while its key is paused, or held by a timer that blocks. */
static void give_up_grant(struct stripe *stripe, struct lane *lane)
{
    struct extras *extras = lane->first.record.task ? lane->first.record.extras : NULL;
    if (extras && extras->permit.is_sought && lane->wait == WAIT_NOTHING)
        leave_limits(stripe, extras);
}

static bool job_can_go(const struct stripe *stripe, struct lane *lane)
{
    struct job *head = lane_head(lane);
    if (!head || lane->wait != WAIT_NOTHING || lane->interrupt != INTERRUPT_NONE)
        return false;
    struct extras *extras = head->record.extras;
    if (UNLIKELY(extras && extras->closes_key))
        return atomic_load_explicit(&extras->barrier, memory_order_relaxed) == BARRIER_PASSED;
    /* A pause holds attempts, not releases. */
    return !lane->is_paused || (head == &lane->first && lane->progress.why != WHY_UNDECIDED) ||
           end_reason(stripe, lane, head) != WHY_UNDECIDED;
}

/* A release, or an attempt that has a permit set aside, should not wait for a whole round. */
static bool is_pressing(const struct lane *lane)
{
    const struct extras *extras = lane->first.record.extras;
    return lane->first.record.task &&
           (lane->progress.why != WHY_UNDECIDED || (extras && extras->permit.is_sought));
}

static void enqueue(struct stripe *stripe, struct lane *lane, enum queueing why)
{
    if (run_queue_is_slow(&stripe->run_queue) && !stripe->shared->is_virtual)
        lane->flow.kind = flow_kind_of(lane_head(lane)->record.task);
    if (lane->owes_job)
        why = QUEUE_FIRST;
    else if (is_pressing(lane))
        why = QUEUE_PRESSING;
    run_queue_add_lane(&stripe->run_queue, lane, why);
}

static void set_owes_job(struct stripe *stripe, struct lane *lane, bool owes)
{
    if (lane->owes_job != owes)
        stripe_count_owed_job(stripe, owes ? 1 : -1);
    lane->owes_job = owes;
}

static void requeue(struct stripe *stripe, struct lane *lane, enum queueing queueing)
{
    bool can_go = job_can_go(stripe, lane);
    if (flow_is_queued(&lane->flow) && (!can_go || lane->is_urgent != (lane->urgent_jobs > 0)))
        run_queue_remove_lane(&stripe->run_queue, lane);
    if (!can_go)
        set_owes_job(stripe, lane, false);
    if (lane->is_running)
        return;
    if (can_go && !flow_is_queued(&lane->flow) && !lane->missed_turn)
        enqueue(stripe, lane, queueing);
    if (lane->timers.last && !lane->has_listed_timers && !lane->owes_job)
        due_timers_list_lane(&stripe->due_timers, lane);
}

static void set_stuck(struct stripe *stripe, struct lane *lane)
{
    if (lane->is_stuck || lane->is_unordered)
        return;
    lane->is_stuck = true;
    stuck_keys_add(&stripe->stuck_keys, lane->node.key);
}

static void recover(struct stripe *stripe, struct lane *lane)
{
    bool is_awaited = lane->is_stuck && stuck_keys_remove(&stripe->stuck_keys, lane->node.key);
    lane->is_stuck = false;
    if (!is_awaited)
        return;
    note_key_recovery(stripe->shared);
    stripe_mark_ready(stripe, WORK_NEW);
}

static bool is_needed(const struct stripe *stripe, struct lane *lane)
{
    if (lane->is_running || lane_head(lane) || lane->timers.last || lane->has_listed_timers ||
        run_queue_position(&stripe->run_queue) < lane->cancelled_until)
        return true;
    return (lane->is_paused || lane->is_handed_back) &&
           !atomic_load_explicit(&stripe->shared->jobs_are_finished, memory_order_relaxed);
}

static void review(struct stripe *stripe, struct lane *lane, enum queueing queueing)
{
    ASSERT_HELD(&stripe->lock);
    struct job *head = lane_head(lane);
    if (UNLIKELY(lane->interrupt == INTERRUPT_ARMED)) {
        lnw_why why = key_abort_reason(stripe, lane, head);
        if (why != WHY_UNDECIDED && why != LNW_END_DROPPED)
            queue_interrupt(stripe, lane);
    } else {
        bool waits = head && (lane->wait >= WAIT_RETRY || lane->is_paused);
        lnw_ns when = waits ? review_wait(stripe, lane, head) : LNW_NEVER;
        set_deadline(stripe, lane, lane->owes_job ? MIN_OF(when, lane->retry_at) : when);
        if (UNLIKELY(lane->is_paused || lane->was_blocked))
            give_up_grant(stripe, lane);
    }
    requeue(stripe, lane, queueing);
    if (!is_needed(stripe, lane)) {
        set_deadline(stripe, lane, LNW_NEVER);
        recover(stripe, lane);
        lane_free(&stripe->lanes, lane);
    }
}

void key_review(struct stripe *stripe, struct lane *lane)
{
    review(stripe, lane, QUEUE_READY);
}

void key_review_all_relocking(struct stripe *stripe)
{
    struct lane_cursor cursor;
    lane_cursor_open(&stripe->lanes, &cursor);
    unsigned reviewed = 0;
    for (struct lane *lane; (lane = lane_cursor_next(&stripe->lanes, &cursor));) {
        key_review(stripe, lane);
        if (++reviewed % REVIEWS_PER_HOLD == 0)
            stripe_relock(stripe);
    }
    lane_cursor_close(&cursor);
}

bool key_add_job(struct stripe *stripe, struct lane *lane, const struct job *job)
{
    bool is_urgent = record_is_urgent(&job->record);
    bool changes_nothing = (lane->first.record.task || lane->jobs.last) && !is_urgent;
    bool added = lane_append_job(&stripe->lanes, lane, job);
    /* A cancel's lane lasts until its marker comes up, so the jobs before that cannot wait for the
     * lane to go. An idle lane holds one without an entry. */
    if (UNLIKELY(!added) && !lane_head(lane) && !lane->is_running) {
        lane->first = *job;
        lane->progress = PROGRESS_NONE;
        added = true;
    }
    lane->urgent_jobs += added && is_urgent;
    if (!changes_nothing)
        key_review(stripe, lane);
    return added;
}

/* Has a worker that runs the lane's jobs without the lock come back for it. */
static void end_turn(struct lane *lane)
{
    atomic_store_explicit(&lane->ends_turn, true, memory_order_relaxed);
}

bool key_add_timer(struct stripe *stripe, struct lane *lane, const struct record *timer)
{
    bool added = line_append(&stripe->lanes, &lane->timers, &(struct job){*timer, 0});
    end_turn(lane);
    key_review(stripe, lane);
    return added;
}

static void leave_after_job(struct stripe *stripe, struct lane *lane)
{
    lane->is_running = false;
    review(stripe, lane, QUEUE_AGAIN);
}

SLOW_PATH void key_leave_after_job(struct run *run, lnw_why released_as)
{
    struct lane *lane = run_take_lane(run);
    if (released_as == LNW_END_DONE && !run->progress.has_been_delayed && !lane->is_paused &&
        !lane->was_blocked)
        recover(run->stripe, lane);
    lane->was_blocked = false;
    leave_after_job(run->stripe, lane);
}

/* A key whose timers keep coming would never run its job. So after it has missed a turn, its timers
 * wait for that job, but only until the next tick: no worker for jobs may be free. */
void key_leave_after_timer(struct run *run)
{
    struct stripe *stripe = run->stripe;
    struct lane *lane = run_take_lane(run);
    lane->is_running = false;
    if (UNLIKELY(lane->missed_turn) && job_can_go(stripe, lane)) {
        set_owes_job(stripe, lane, true);
        lane->retry_at = round_up(stripe, timers_now(stripe->shared->timers) + 1);
    }
    lane->missed_turn = lane->was_blocked = false;
    key_review(stripe, lane);
}

/* Ends. */

static void dispose(struct run *run, struct extras *extras)
{
    struct stripe *stripe = run->stripe;
    struct key_entry *entry = extras->key_entry;
    if (entry && stripe->shared->hooks.room &&
        atomic_load_explicit(&entry->wants_room, memory_order_seq_cst)) {
        atomic_store_explicit(&entry->wants_room, false, memory_order_seq_cst);
        run->has_room_key = true;
        run->room_key = entry->node.key;
    }
    stripe_free_extras(stripe, extras);
}

/* In this order, whoever takes the job's room finds its key's count gone, and whoever its group
 * wakes finds both. */
void key_finish_extras(struct run *run)
{
    struct stripe *stripe = run->stripe;
    struct extras *extras = run->job.record.extras;
    struct member member = {extras->group, extras->group ? extras->group_index : 0};
    _Atomic(size_t) *allowance = extras->allowance;
    lnw_why counted_as = extras->closes_key ? WHY_UNDECIDED : run->progress.why;
    if (extras->is_watched && member.group)
        group_unwatch(member.group, extras);
    extras->has_ended = true;
    if (!extras->is_watched || extras_unwatch(extras))
        dispose(run, extras);
    if (allowance) {
        /* Release: pairs with allowance_take(). */
        atomic_fetch_sub_explicit(allowance, 1, memory_order_release);
        admission_end_exempt(&stripe->shared->admission);
    }
    counters_add_end(&stripe->counters, counted_as);
    lnw_end end = {run->call.key, run->progress.why, run->progress.attempts, run->call.sched};
    if (member.group && group_finish(member, &end, run->job.record.arg))
        stripe_announce_group(stripe, member.group);
}

/* Events. */

static void handle_poke(struct run *run, struct extras *extras)
{
    struct stripe *stripe = run->stripe;
    if (extras->has_ended) {
        dispose(run, extras);
        return;
    }
    struct lane *lane = lane_find(&stripe->lanes, extras->claim.key, extras->unordered);
    if (lane)
        key_review(stripe, lane);
}

static void handle_deadline(struct stripe *stripe, struct lane *lane, lnw_ns now)
{
    if (lane->interrupt == INTERRUPT_ARMED)
        queue_interrupt(stripe, lane);
    if (lane->wait == WAIT_RETRY && lane->retry_at <= now)
        lane->wait = WAIT_NOTHING;
    set_owes_job(stripe, lane, false);
    key_review(stripe, lane);
}

static bool handle_deadlines(struct stripe *stripe)
{
    lnw_ns now = timers_now(stripe->shared->timers);
    struct calendar_node *node;
    for (int i = 0; i < EVENTS_PER_HOLD && (node = calendar_take(&stripe->deadlines, now)); i++)
        handle_deadline(stripe, CONTAINER_OF(node, struct lane, deadline), now);
    return calendar_next(&stripe->deadlines) <= now;
}

bool key_handle_events(struct run *run)
{
    struct stripe *stripe = run->stripe;
    struct mailbox *mailbox = &stripe->mailbox;
    if (UNLIKELY(mailbox_has_pokes(mailbox)))
        mailbox_take(mailbox);
    for (int i = 0; i < EVENTS_PER_HOLD && mailbox_has_taken(mailbox) && !run->has_room_key; i++)
        handle_poke(run, mailbox_next(mailbox));
    bool has_more = stripe_has_deadlines(stripe) && handle_deadlines(stripe);
    return has_more || mailbox_has_taken(mailbox);
}

/* Attempts. */

static void clear_first(struct lane *lane)
{
    lane->urgent_jobs -= lane->first.record.task && record_is_urgent(&lane->first.record);
    lane->first.record.task = NULL;
}

/* Puts the run's job back at the front of its lane. */
static struct lane *keep_job(struct run *run)
{
    struct lane *lane = stripe_lane_of_run(run);
    clear_first(lane);
    lane->first = run->job;
    lane->progress = run->progress;
    lane->urgent_jobs += record_is_urgent(&run->job.record);
    return lane;
}

bool key_take_job(struct run *run, struct lane *lane)
{
    struct stripe *stripe = run->stripe;
    if (UNLIKELY(lane->is_running || (lane->timers.last && !lane->owes_job))) {
        lane->missed_turn = true;
        return false;
    }
    if (UNLIKELY(lane->owes_job)) {
        set_owes_job(stripe, lane, false);
        set_deadline(stripe, lane, LNW_NEVER);
    }
    if (!lane->first.record.task) {
        lane->first = lane_take_job(&stripe->lanes, lane);
        lane->progress = PROGRESS_NONE;
    }
    run_load(run, lane->first, lane->progress);
    run_set_lane(run, lane);
    clear_first(lane);
    atomic_store_explicit(&lane->ends_turn, false, memory_order_relaxed);
    return true;
}

static void begin_wait(struct stripe *stripe, struct lane *lane, enum wait wait)
{
    lane->wait = (uint8_t)wait;
    lane->progress.has_been_delayed = true;
    set_stuck(stripe, lane);
}

/* False if the job has been left to wait. */
static bool take_permits(struct run *run)
{
    struct stripe *stripe = run->stripe;
    struct extras *extras = run->job.record.extras;
    struct permit_request request = request_for(stripe->shared, extras);
    struct free_list *nodes = lane_table_nodes(&stripe->lanes);
    enum permit_answer answer = permit_take(&request, run->job.record.task, nodes);
    if (answer == PERMIT_REFUSED && !extras->is_watched) {
        watch(stripe, extras);
        answer = permit_take(&request, run->job.record.task, nodes);
    }
    note_effects(stripe, request.effects);
    if (answer == PERMIT_TAKEN)
        return true;
    struct lane *lane = keep_job(run);
    begin_wait(stripe, lane, answer == PERMIT_REFUSED ? WAIT_LIMIT : WAIT_RETRY);
    if (answer == PERMIT_NO_MEMORY) {
        leave_limits(stripe, extras);
        lane->retry_at = round_up(stripe, timers_now(stripe->shared->timers) + 1);
    }
    leave_after_job(stripe, run_take_lane(run));
    return false;
}

static void arm_interrupt(struct run *run)
{
    struct stripe *stripe = run->stripe;
    struct lane *lane = keep_job(run);
    lane->interrupt = INTERRUPT_ARMED;
    stripe_count_interruptible(stripe, 1);
    set_deadline(stripe, lane, round_up(stripe, run->timeout_at));
    watch(stripe, run->job.record.extras);
    key_review(stripe, lane);
}

bool key_begin_attempt(struct run *run)
{
    struct stripe *stripe = run->stripe;
    struct extras *extras = run->job.record.extras;
    const lnw_task *task = run->job.record.task;
    if (run->progress.why == WHY_UNDECIDED)
        run->progress.why = (uint8_t)end_reason(stripe, run->lane, &run->job);
    if (LIKELY(!extras || !extras->has_preconditions))
        return true;
    if (run->progress.why != WHY_UNDECIDED) {
        leave_limits(stripe, extras);
        return true;
    }
    if ((extras->group || limit_is_set(&task->limit)) && !take_permits(run))
        return false;
    run->timeout_at =
        task->timeout ? timers_deadline_in(stripe->shared->timers, task->timeout) : LNW_NEVER;
    if (task->interrupt)
        arm_interrupt(run);
    return true;
}

static void disarm_interrupt(struct stripe *stripe, struct lane *lane)
{
    if (lane->interrupt == INTERRUPT_QUEUED)
        list_remove(&lane->first.record.extras->waiting_link);
    lane->interrupt = INTERRUPT_NONE;
    stripe_count_interruptible(stripe, -1);
}

struct lane *key_begin_interrupt(struct stripe *stripe)
{
    struct list *interrupts = &stripe->interrupts;
    if (list_is_empty(interrupts))
        return NULL;
    struct extras *extras = CONTAINER_OF(interrupts->next, struct extras, waiting_link);
    struct lane *lane = lane_find(&stripe->lanes, extras->claim.key, extras->unordered);
    list_remove(&extras->waiting_link);
    lane->interrupt = INTERRUPT_CALLING;
    if (lane->progress.told == WHY_UNDECIDED)
        lane->progress.told = (uint8_t)key_abort_reason(stripe, lane, &lane->first);
    return lane;
}

void key_end_interrupt(struct stripe *stripe, struct lane *lane)
{
    disarm_interrupt(stripe, lane);
    key_review(stripe, lane);
}

static void end_attempt(struct stripe *stripe, struct lane *lane)
{
    if (lane->interrupt == INTERRUPT_ARMED || lane->interrupt == INTERRUPT_QUEUED)
        disarm_interrupt(stripe, lane);
    leave_limits(stripe, lane->first.record.extras);
    lane->wait = WAIT_NOTHING;
}

static void begin_retry(struct stripe *stripe, struct lane *lane, lnw_ns delay)
{
    counters_add_retry(&stripe->counters);
    /* Virtual time must move, or a job that always retries would never let it. */
    bool waits = delay > 0 || stripe->shared->is_virtual;
    begin_wait(stripe, lane, waits ? WAIT_RETRY : WAIT_NOTHING);
    if (waits)
        lane->retry_at =
            round_up(stripe, timers_deadline_in(stripe->shared->timers, MAX_OF(delay, 1)));
}

static void conclude(struct stripe *stripe, struct lane *lane, lnw_next result)
{
    const struct record *job = &lane->first.record;
    struct progress *progress = &lane->progress;
    end_attempt(stripe, lane);
    progress->failures += result_is_failure(result) && progress->failures < UINT32_MAX;
    struct next_step next =
        result_interpret(result, &job->task->retry, progress->failures, stripe_random(stripe));
    if (next.why != LNW_END_DONE && progress->told != WHY_UNDECIDED)
        next.why = progress->told;
    if (next.why == WHY_UNDECIDED)
        next.why = end_reason(stripe, lane, &lane->first);
    progress->why = (uint8_t)next.why;
    lane->is_handed_back |= next.why == LNW_END_SHUTDOWN && !lane->is_unordered &&
                            phase_of(stripe->shared) == PHASE_DRAINING;
    if (next.why == WHY_UNDECIDED)
        begin_retry(stripe, lane, next.delay);
    else if (job->extras)
        extras_lift_claim(job->extras);
}

SLOW_PATH void key_hold_job(struct run *run, lnw_next result)
{
    struct stripe *stripe = run->stripe;
    bool was_interruptible = run->lane && run->lane->first.record.task;
    if (was_interruptible && run->progress.told == WHY_UNDECIDED)
        run->progress.told = run->lane->progress.told;
    struct lane *lane = keep_job(run);
    run->ticket = (lnw_ticket){0, 0};
    if (run->progress.why != WHY_UNDECIDED)
        end_attempt(stripe, lane);
    else if (result == LNW_PENDING && lane->wait == WAIT_DEFERRED)
        begin_wait(stripe, lane, WAIT_PENDING);
    else if (result == LNW_PENDING && lane->wait == WAIT_COMPLETED)
        conclude(stripe, lane, lane->completion);
    else
        conclude(stripe, lane, result);
}

/* Changes from outside. */

void key_set_deferred(struct lane *lane, uint64_t ticket)
{
    lane->wait = WAIT_DEFERRED;
    lane->ticket = ticket;
}

bool key_set_completed(struct stripe *stripe, struct lane *lane, uint64_t ticket, lnw_next result)
{
    if ((lane->wait != WAIT_DEFERRED && lane->wait != WAIT_PENDING) || lane->ticket != ticket)
        return false;
    if (lane->wait == WAIT_DEFERRED) {
        lane->wait = WAIT_COMPLETED;
        lane->completion = result;
    } else {
        conclude(stripe, lane, result);
        key_review(stripe, lane);
    }
    return true;
}

void key_set_cancelled(struct stripe *stripe, struct lane *lane, uint64_t until)
{
    lane->cancelled_until = until;
    end_turn(lane);
    key_review(stripe, lane);
}

void key_set_closed(struct stripe *stripe, struct lane *lane, uint64_t until)
{
    lane->is_paused = false;
    recover(stripe, lane);
    key_set_cancelled(stripe, lane, until);
}

static void hold_up(struct stripe *stripe, struct lane *lane)
{
    set_stuck(stripe, lane);
    end_turn(lane);
    key_review(stripe, lane);
}

void key_set_paused(struct stripe *stripe, struct lane *lane)
{
    lane->is_paused = true;
    hold_up(stripe, lane);
}

void key_set_blocked(struct stripe *stripe, struct lane *lane)
{
    lane->was_blocked = true;
    hold_up(stripe, lane);
}

void key_end_pause(struct stripe *stripe, struct lane *lane)
{
    if (!lane->is_paused)
        return;
    lane->is_paused = false;
    if (lane->wait == WAIT_NOTHING)
        recover(stripe, lane);
    key_review(stripe, lane);
}

void key_end_backoff(struct stripe *stripe, struct lane *lane)
{
    if (lane->wait != WAIT_RETRY)
        return;
    lane->wait = WAIT_NOTHING;
    key_review(stripe, lane);
}
