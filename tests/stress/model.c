/* The rules of model.h. */
#include "model.h"

/* Time */

lnw_ns saturating_add(lnw_ns time, lnw_ns delay)
{
    lnw_ns sum;
    if (__builtin_add_overflow(time, delay, &sum))
        return delay < 0 ? INT64_MIN : LNW_NEVER;
    return sum;
}

static lnw_ns later_of(lnw_ns one, lnw_ns other)
{
    return one > other ? one : other;
}

static lnw_ns round_up(const struct model *model, lnw_ns time)
{
    lnw_ns tick = model->config.tick;
    return time <= 0 ? 0 : saturating_add(time, (tick - time % tick) % tick);
}

static lnw_ns firing_time(const struct model *model, const struct work *work, lnw_ns deadline)
{
    return later_of(round_up(model, deadline), work->not_before);
}

static void wait_until(struct work *work, lnw_ns deadline)
{
    work->due_min = work->due_max = deadline;
    work->not_before = work->grace = 0;
}

static void wait_for_next_tick(const struct model *model, struct work *work)
{
    work->not_before = round_up(model, model->now + 1);
}

static void start_beats_at(const struct model *model, struct work *timer, lnw_ns deadline)
{
    wait_until(timer, deadline);
    timer->beat = deadline;
    timer->starts_beat = true;
    if (model->calling)
        wait_for_next_tick(model, timer);
}

static lnw_ns longest_backoff(const lnw_retry *retry, uint32_t attempt)
{
    lnw_ns wait = retry->base;
    for (uint32_t i = 1; i < attempt; i++)
        wait = saturating_add(wait, wait);
    return retry->cap && retry->cap < wait ? retry->cap : wait;
}

/* Lines */

static bool is_job_of(const struct work *work, lnw_key key)
{
    return !work->is_timer && !work->unordered && work->key == key && work->stage != RELEASED;
}

static struct key *key_of(struct model *model, lnw_key key)
{
    return &model->keys[key % MODEL_KEYS];
}

/* Timers and unordered jobs are in no key's line, and each close goes ahead whatever its state. */
static struct key key_for(const struct model *model, const struct work *work)
{
    return is_job_of(work, work->key) && !work->is_close ? model->keys[work->key % MODEL_KEYS]
                                                         : (struct key){0};
}

static bool is_first_in_line(const struct model *model, const struct work *job)
{
    for (const struct work *ahead = model->list; is_job_of(job, job->key) && ahead < job; ahead++)
        if (is_job_of(ahead, job->key))
            return false;
    return true;
}

/* Limits */

static bool is_under(const struct work *job, const struct bucket *limit)
{
    return !job->is_timer && (job->task_limit == limit || job->group_limit == limit);
}

static bool has_place(const struct model *model, const struct bucket *limit)
{
    unsigned running = 0;
    for (size_t i = 0; limit->limit.running && i < model->count; i++)
        running += model->list[i].stage == PENDING && is_under(&model->list[i], limit);
    return !limit->limit.running || running < limit->limit.running;
}

static bool is_limited(const struct bucket *limit)
{
    return limit && (limit->limit.running || limit->limit.per_second > 0);
}

/* A member that waits for its task's limit may keep its turn at the group's meanwhile. */
static bool may_be_promised(const struct model *model, const struct bucket *group_limit)
{
    for (const struct work *job = model->list; job < model->list + model->count; job++)
        if (job->stage == WAITING && job->group_limit == group_limit && is_limited(job->task_limit))
            return true;
    return false;
}

static lnw_ns permitted_by(const struct model *model, const struct bucket *limit)
{
    if (!is_limited(limit))
        return 0;
    return has_place(model, limit) && !may_be_promised(model, limit)
               ? round_up(model, bucket_next_token(limit))
               : LNW_NEVER;
}

static void take_permit(struct model *model, struct bucket *limit)
{
    if (!limit)
        return;
    REQUIRE(has_place(model, limit));
    bucket_take(limit, model->now);
}

/* What is owed */

static lnw_ns expiry_of(const struct work *work)
{
    return work->is_timer || !work->task->expire_after
               ? LNW_NEVER
               : saturating_add(work->accepted_at, work->task->expire_after);
}

static lnw_ns timeout_of(const struct work *job)
{
    return job->task->timeout ? saturating_add(job->attempt_began, job->task->timeout) : LNW_NEVER;
}

static enum hand_back retry_hand_back(const struct model *model, const struct work *work)
{
    if (work->is_timer || !work->attempt ||
        firing_time(model, work, work->due_max) <= model->last_retry)
        return HAND_BACK_NO;
    bool is_sure =
        firing_time(model, work, work->due_min) > model->last_retry && model->now < expiry_of(work);
    return is_sure ? HAND_BACK_SURELY : HAND_BACK_MAYBE;
}

static enum hand_back hand_back_of(const struct model *model, const struct work *work)
{
    struct key key = key_for(model, work);
    if (key.is_paused && model->stopped)
        return HAND_BACK_SURELY;
    return key.hand_back > work->hand_back ? key.hand_back : work->hand_back;
}

/* The ends that a job may meet in place of its next attempt, with no call that dooms it. */
static unsigned lapses_of(const struct model *model, const struct work *work)
{
    return (model->now >= expiry_of(work) ? 1U << LNW_END_EXPIRED : 0) |
           (hand_back_of(model, work) != HAND_BACK_NO ? 1U << LNW_END_SHUTDOWN : 0);
}

static lnw_ns attempt_owed_by(const struct model *model, const struct work *work)
{
    if (key_for(model, work).is_paused)
        return LNW_NEVER;
    lnw_ns due = later_of(firing_time(model, work, work->due_max), work->grace);
    if (work->is_timer)
        return due;
    return later_of(due, later_of(permitted_by(model, work->task_limit),
                                  permitted_by(model, work->group_limit)));
}

lnw_ns model_owed_by(const struct model *model, const struct work *work)
{
    if (work->stage == PENDING && work->task->interrupt && !work->was_interrupted)
        return work->doomed ? 0 : round_up(model, timeout_of(work));
    if ((work->stage != WAITING && work->stage != ENDED) || !is_first_in_line(model, work))
        return LNW_NEVER;
    if (work->stage == ENDED || hand_back_of(model, work) == HAND_BACK_SURELY)
        return 0;
    lnw_ns attempt = attempt_owed_by(model, work);
    lnw_ns expiry = round_up(model, expiry_of(work));
    return attempt < expiry ? attempt : expiry;
}

lnw_ns model_next_callback(struct model *model)
{
    lnw_ns next = LNW_NEVER;
    for (struct work *work = model->list; work < model_end(model); work++) {
        lnw_ns owed = model_owed_by(model, work);
        next = owed < next ? owed : next;
    }
    return next;
}

void model_clock_reads(struct model *model, lnw_ns now)
{
    REQUIRE(now >= model->now);
    REQUIRE(now == model->now || now <= model_next_callback(model));
    model->now = now;
}

/* For a timer that a callback reset into the past, the next tick may be the one after the jump. */
void model_jump(struct model *model, lnw_ns by)
{
    model->now += by;
    for (struct work *work = model->list; work < model_end(model); work++)
        if (work->was_reset && work->due_max < work->not_before && work->due_max <= model->now - by)
            work->grace = round_up(model, model->now + 1);
}

/* Ends */

static void end_as(struct work *work, lnw_why why)
{
    work->stage = ENDED;
    work->why = why;
    work->doomed = false;
    work->other_whys = 0;
}

static void doom(struct work *work, lnw_why why)
{
    if (work->doomed && !work->is_timer)
        work->other_whys |= 1U << why;
    if (work->doomed || work->stage >= ENDED)
        return;
    work->doomed = true;
    work->why = why;
    if (work->stage == WAITING)
        work->stage = ENDED;
}

static bool is_undecided(const struct work *work)
{
    return work->stage < ENDED && !work->doomed;
}

void model_cancel_jobs(struct model *model, lnw_key key)
{
    for (struct work *work = model->list; work < model_end(model); work++)
        if (is_job_of(work, key))
            doom(work, LNW_END_CANCELLED);
}

void model_cancel_group(struct model *model, const struct bucket *group_limit)
{
    for (struct work *work = model->list; work < model_end(model); work++)
        if (work->group_limit == group_limit && work->stage != RELEASED)
            doom(work, LNW_END_CANCELLED);
}

static void hand_back(struct model *model, struct work *job, enum hand_back how)
{
    enum hand_back *known = job->unordered ? &job->hand_back : &key_of(model, job->key)->hand_back;
    *known = how > *known ? how : *known;
}

/* Timers outlive jobs. */
static void stop_timers_after_last_job(struct model *model)
{
    for (struct work *work = model->list; work < model_end(model); work++)
        if (!work->is_timer && work->stage != RELEASED)
            return;
    model->jobs_finished |= model->stopped;
    for (struct work *work = model->list; model->stopped && work < model_end(model); work++)
        if (work->is_timer)
            doom(work, LNW_END_SHUTDOWN);
}

void model_stop(struct model *model, lnw_stop_mode mode)
{
    model->stopped = true;
    model->discarding |= mode == LNW_DISCARD;
    for (struct work *work = model->list; work < model_end(model); work++)
        if (!work->is_timer && mode == LNW_DISCARD)
            doom(work, LNW_END_SHUTDOWN);
    stop_timers_after_last_job(model);
}

void model_begin_shutdown(struct model *model, lnw_ns deadline)
{
    model->last_retry = deadline;
    for (struct work *work = model->list; work < model_end(model); work++)
        if (work->stage == WAITING)
            hand_back(model, work, retry_hand_back(model, work));
    model_stop(model, LNW_DRAIN);
}

/* Admission */

struct work *model_draft(struct model *model)
{
    REQUIRE(model->count < MODEL_CAPACITY);
    model->list[model->count] = (struct work){0};
    return &model->list[model->count];
}

static bool is_same_unique(const struct work *work, const struct work *like)
{
    return like->task->unique != LNW_UNIQUE_NO && work->task == like->task &&
           work->key == like->key && work->is_timer == like->is_timer;
}

/* A merging job matches only until it starts. */
static bool has_claim(const struct work *work)
{
    bool has_merged = work->task->unique == LNW_UNIQUE_MERGE && !work->is_timer && work->runs;
    return is_undecided(work) && !work->is_superseded && !has_merged;
}

struct work *model_twin(struct model *model, const struct work *like)
{
    for (size_t i = model->count; i-- > 0;)
        if (is_same_unique(&model->list[i], like) && has_claim(&model->list[i]))
            return &model->list[i];
    return NULL;
}

/* Counts the live work that draws on the same limit. */
static size_t count_rivals(struct model *model, const struct work *fresh)
{
    size_t rivals = 0;
    for (struct work *work = model->list; work < model_end(model); work++)
        rivals += work->stage != RELEASED && work->is_timer == fresh->is_timer &&
                  work->on_reserve == fresh->on_reserve && !work->is_close;
    return rivals;
}

static bool is_full_for(struct model *model, const struct work *fresh)
{
    const lnw_config *config = &model->config;
    size_t job_limit = fresh->on_reserve ? config->urgent_reserve : config->max_jobs;
    return count_rivals(model, fresh) >= (fresh->is_timer ? config->max_timers : job_limit);
}

static bool is_key_full_for(struct model *model, const struct work *fresh)
{
    size_t of_key = 0;
    for (struct work *work = model->list; work < model_end(model); work++)
        of_key += work->counts_for_key && is_job_of(work, fresh->key);
    return fresh->counts_for_key && of_key >= model->config.max_per_key;
}

/* The job whose follow-up the new work is, or NULL. */
static struct work *parent_of(const struct model *model, const struct work *fresh)
{
    struct work *caller = model->calling;
    bool is_job = caller && !caller->is_timer && !model->is_interrupting;
    return is_job && !fresh->is_timer ? caller : NULL;
}

static bool is_closed_to(const struct model *model, const struct work *fresh)
{
    enum { DEEPEST_DRAIN = 8 };
    if (!model->stopped)
        return false;
    if (fresh->is_timer)
        return !model->calling || model->jobs_finished;
    return !parent_of(model, fresh) || model->discarding || model->jobs_finished ||
           fresh->drain_depth > DEEPEST_DRAIN;
}

/* A job's end may count as decided at any time from its completion or cancel to its release. */
static bool has_fading_twin(struct model *model, const struct work *fresh)
{
    for (struct work *work = model->list; work < model_end(model); work++)
        if (is_same_unique(work, fresh) && is_job_of(work, fresh->key) &&
            (work->completed || work->doomed || lapses_of(model, work)))
            return true;
    return false;
}

static answers admission_answers(struct model *model, const struct work *fresh)
{
    const struct work *parent = parent_of(model, fresh);
    const struct work *twin = model_twin(model, fresh);
    bool yields = fresh->task->unique == LNW_UNIQUE_KEEP || fresh->task->unique == LNW_UNIQUE_MERGE;
    bool merges_run = twin && fresh->task->unique == LNW_UNIQUE_MERGE && twin->stage == RUNNING;
    bool may_take_room = parent && !parent->has_passed_room;
    answers refusals =
        answer_if(is_full_for(model, fresh) && !may_take_room, LNW_EFULL) |
        answer_if(is_key_full_for(model, fresh), LNW_EKEYFULL) |
        answer_if(is_closed_to(model, fresh), LNW_ESTOPPED) |
        answer_if(yields && twin && !merges_run && !lapses_of(model, twin), LNW_EEXIST);
    /* The limits are exact only outside callbacks, but no job's first follow-up lacks room. */
    bool may_seem_full = model->calling && !(parent && !parent->has_submitted);
    return refusals | answer_if(!refusals, LNW_OK) | answer_if(may_seem_full, LNW_EFULL) |
           answer_if(yields && has_fading_twin(model, fresh), LNW_EEXIST);
}

static void note_refusal(struct model *model, const struct work *fresh, lnw_ns deadline,
                         lnw_status answer)
{
    struct work *twin = model_twin(model, fresh);
    model->wants_room |= answer == LNW_EFULL && !fresh->is_timer;
    key_of(model, fresh->key)->wants_room |= answer == LNW_EKEYFULL;
    if (answer == LNW_EEXIST && fresh->is_timer && fresh->task->unique == LNW_UNIQUE_MERGE &&
        deadline < twin->due_min)
        model_reset(model, twin, deadline, LNW_OK);
}

static void displace_twin(struct model *model, const struct work *fresh)
{
    struct work *twin = model_twin(model, fresh);
    if (twin && fresh->task->unique == LNW_UNIQUE_REPLACE)
        doom(twin, LNW_END_REPLACED);
    else if (twin)
        twin->is_superseded = true;
}

void model_admit(struct model *model, struct work *work, lnw_ns deadline, lnw_status answer)
{
    struct work *parent = parent_of(model, work);
    work->counts_for_key = is_job_of(work, work->key) && model->config.max_per_key;
    work->on_reserve = work->urgent && is_full_for(model, work);
    work->drain_depth = parent && model->stopped ? parent->drain_depth + 1 : 0;
    if (REQUIRE_ANSWER(answer, admission_answers(model, work)) != LNW_OK) {
        note_refusal(model, work, deadline, answer);
        return;
    }
    if (parent && is_full_for(model, work)) {
        parent->has_passed_room = true;
        work->on_reserve = false;
    }
    if (parent)
        parent->has_submitted = true;
    displace_twin(model, work);
    work->accepted_at = model->now;
    if (work->is_timer)
        start_beats_at(model, work, deadline);
    model->count++;
}

/* Calls on accepted work */

static answers handle_answers(const struct work *timer)
{
    if (!timer || !is_undecided(timer))
        return ANSWER(LNW_ESTALE);
    return ANSWER(timer->stage == RUNNING ? LNW_RUNNING : LNW_OK);
}

void model_cancel(struct work *timer, lnw_status answer)
{
    if (REQUIRE_ANSWER(answer, handle_answers(timer)) != LNW_ESTALE)
        doom(timer, LNW_END_CANCELLED);
}

void model_reset(struct model *model, struct work *timer, lnw_ns deadline, lnw_status answer)
{
    if (REQUIRE_ANSWER(answer, handle_answers(timer)) == LNW_ESTALE)
        return;
    start_beats_at(model, timer, deadline);
    timer->was_reset = true;
}

static lnw_ns time_left(const struct model *model, lnw_ns deadline)
{
    return deadline == LNW_NEVER ? LNW_NEVER : later_of(deadline, model->now) - model->now;
}

void model_remaining(struct model *model, struct work *timer, lnw_ns left, lnw_status answer)
{
    REQUIRE_ANSWER(answer, handle_answers(timer));
    if (answer == LNW_RUNNING)
        REQUIRE(left == 0);
    if (answer == LNW_OK)
        REQUIRE(left >= time_left(model, timer->due_min) &&
                left <= time_left(model, timer->due_max));
}

void model_pause(struct model *model, lnw_key key, lnw_status answer)
{
    bool is_over = model->discarding || model->jobs_finished;
    if (REQUIRE_STATUS(answer, is_over ? LNW_ESTOPPED : LNW_OK) != LNW_OK)
        return;
    key_of(model, key)->is_paused = true;
    for (struct work *work = model->list; work < model_end(model); work++)
        if (is_job_of(work, key))
            work->limited_since = 0;
}

void model_resume(struct model *model, lnw_key key)
{
    struct key *state = key_of(model, key);
    if (state->is_paused && model->stopped && state->hand_back == HAND_BACK_NO)
        state->hand_back = HAND_BACK_MAYBE;
    state->is_paused = false;
}

void model_retry_now(struct model *model, lnw_key key)
{
    for (struct work *work = model->list; work < model_end(model); work++)
        if (is_job_of(work, key) && work->stage == WAITING)
            wait_until(work, 0);
}

void model_close_key(struct model *model, struct work *close)
{
    model_cancel_jobs(model, close->key);
    model_resume(model, close->key);
    for (struct work *work = model->list; work < model_end(model); work++)
        if (work->is_timer && work->key == close->key && !is_undecided(work) && !work->close)
            work->close = close;
    const struct work *parent = parent_of(model, close);
    close->drain_depth = parent ? parent->drain_depth : 0;
    end_as(close, LNW_END_DONE);
    model->count++;
}

/* Quiet moments */

static void check_stats(struct model *model, const lnw_stats *stats)
{
    lnw_stats live = {0};
    uint64_t ends[LNW_END_EXPIRED + 1] = {0};
    for (struct work *work = model->list; work < model_end(model); work++) {
        if (work->is_close)
            continue;
        live.accepted++;
        if (work->stage == RELEASED) {
            ends[work->why]++;
            continue;
        }
        live.jobs += !work->is_timer;
        live.timers += work->is_timer;
        live.periodic_timers += work->period != 0;
        live.unique_timers += work->is_timer && work->task->unique != LNW_UNIQUE_NO;
    }
    REQUIRE(stats->accepted == live.accepted && stats->workers == 0);
    REQUIRE(stats->jobs == live.jobs && stats->timers == live.timers);
    REQUIRE(stats->periodic_timers == live.periodic_timers);
    REQUIRE(stats->unique_timers == live.unique_timers);
    REQUIRE(stats->completed == ends[LNW_END_DONE] && stats->failed == ends[LNW_END_FAILED]);
    REQUIRE(stats->cancelled == ends[LNW_END_CANCELLED]);
    REQUIRE(stats->replaced == ends[LNW_END_REPLACED]);
    REQUIRE(stats->shut_down == ends[LNW_END_SHUTDOWN] && stats->expired == ends[LNW_END_EXPIRED]);
}

void model_is_quiet(struct model *model, const lnw_stats *stats)
{
    REQUIRE(model_next_callback(model) > model->now);
    check_stats(model, stats);
    REQUIRE(!model->wants_room || is_full_for(model, &(struct work){0}));
    for (lnw_key key = 0; key < MODEL_KEYS; key++)
        REQUIRE(!model->keys[key].is_owed_room);
    model->quiet_moments++;
    for (struct work *job = model->list; job < model_end(model); job++)
        if (job->stage == WAITING && !job->is_timer && !job->limited_since &&
            firing_time(model, job, job->due_max) <= model->now && !key_for(model, job).is_paused &&
            is_first_in_line(model, job))
            job->limited_since = model->quiet_moments;
}

/* Results */

static bool is_again(lnw_next result)
{
    return result >= lnw_again(0);
}

static bool is_done(lnw_next result)
{
    return result == LNW_DONE || result == LNW_STOP;
}

static bool asks_for_retry(const struct work *work, lnw_next result)
{
    bool is_final = is_done(result) || result == LNW_GIVE_UP;
    return is_again(result) || (!is_final && work->failures < work->task->retry.attempts);
}

static void retry(const struct model *model, struct work *work, lnw_next result)
{
    const lnw_retry *policy = &work->task->retry;
    lnw_ns longest = longest_backoff(policy, work->failures);
    if (is_again(result))
        longest = result == LNW_NEVER ? LNW_NEVER : result - lnw_again(0);
    lnw_ns cut = is_again(result) ? 0 : (lnw_ns)((double)longest * policy->jitter);
    work->due_min = saturating_add(model->now, longest - cut);
    work->due_max = saturating_add(model->now, longest);
    wait_for_next_tick(model, work);
}

static void await_next_beat(const struct model *model, struct work *timer)
{
    lnw_ns from = timer->task->repeat == LNW_REPEAT_DELAY ? model->now : timer->beat;
    start_beats_at(model, timer, saturating_add(from, timer->period));
}

static void conclude_timer(const struct model *model, struct work *timer, lnw_next result)
{
    bool retries = asks_for_retry(timer, result);
    bool goes_on = result != LNW_STOP && (retries || timer->period || timer->was_reset);
    /* Only a one-shot's result, at a stop, may still decide how a doomed timer ends. */
    bool is_void = timer->doomed && (timer->period || timer->why != LNW_END_SHUTDOWN);
    if (is_void)
        end_as(timer, timer->why);
    else if (timer->was_told && !is_done(result) && !is_again(result) && !timer->was_reset)
        end_as(timer, LNW_END_SHUTDOWN);
    else if (!goes_on)
        end_as(timer, is_done(result) ? LNW_END_DONE : LNW_END_FAILED);
    else if (timer->is_superseded || timer->doomed)
        end_as(timer, timer->is_superseded ? LNW_END_REPLACED : timer->why);
    else if (!timer->was_reset && retries)
        retry(model, timer, result);
    else if (!timer->was_reset)
        await_next_beat(model, timer);
}

static void conclude_job(struct model *model, struct work *job, lnw_next result)
{
    if (is_done(result)) {
        end_as(job, LNW_END_DONE);
    } else if (job->was_told_of_stop) {
        end_as(job, LNW_END_SHUTDOWN);
        hand_back(model, job, HAND_BACK_SURELY);
    } else if (!job->was_told && !asks_for_retry(job, result)) {
        end_as(job, LNW_END_FAILED);
    } else if (job->doomed) {
        job->stage = ENDED;
    } else {
        retry(model, job, result);
        hand_back(model, job, retry_hand_back(model, job));
    }
}

static void apply_result(struct model *model, struct work *work, lnw_next result)
{
    work->failures += !is_again(result);
    work->stage = WAITING;
    if (work->is_timer)
        conclude_timer(model, work, result);
    else
        conclude_job(model, work, result);
}

void model_complete(struct model *model, struct work *job, lnw_next result, lnw_status answer)
{
    answers refusals =
        answer_if(result == LNW_PENDING, LNW_EINVAL) | answer_if(!job->has_ticket, LNW_ESTALE);
    if (REQUIRE_ANSWER(answer, refusals | answer_if(!refusals, LNW_OK)) != LNW_OK)
        return;
    job->has_ticket = false;
    job->completed = true;
    job->completion = result;
    if (job->stage == PENDING)
        apply_result(model, job, result);
}

/* Callbacks */

static bool is_untouched_timer(const struct work *work)
{
    return work->is_timer && work->stage == WAITING && !work->runs && !work->was_reset;
}

static bool must_fire_before(const struct model *model, const struct work *one,
                             const struct work *other)
{
    lnw_ns armed = later_of(one->accepted_at, other->accepted_at);
    if (!is_untouched_timer(one) || !is_untouched_timer(other) || one->key != other->key ||
        armed >= one->beat || armed >= other->beat)
        return false;
    bool alike = one->beat == other->beat ||
                 one->beat - one->accepted_at == other->beat - other->accepted_at;
    return round_up(model, one->beat) < round_up(model, other->beat) || (alike && one < other);
}

static void check_beat(const struct model *model, struct work *timer, const lnw_call *call)
{
    bool merges = timer->period && timer->task->repeat == LNW_REPEAT_SKIP;
    uint64_t late = (uint64_t)model->now - (uint64_t)timer->beat;
    uint64_t missed = merges ? late / (uint64_t)timer->period : 0;
    timer->beat = (lnw_ns)((uint64_t)timer->beat + missed * (uint64_t)timer->period);
    REQUIRE(call->due == timer->beat);
    REQUIRE(call->missed == missed);
    /* A one-shot that was reset may count on, or start again. */
    REQUIRE(call->attempt == 1 || (!timer->period && call->attempt == timer->attempt + 1));
}

static void check_timer_run(struct model *model, struct work *timer, const lnw_call *call)
{
    REQUIRE(call->timer.node == timer->timer.node && call->timer.id == timer->timer.id);
    for (struct work *work = model->list; work < model_end(model); work++)
        REQUIRE(!must_fire_before(model, work, timer));
    if (timer->starts_beat) {
        timer->failures = 0;
        check_beat(model, timer, call);
        return;
    }
    REQUIRE(call->due >= timer->due_min && call->due <= timer->due_max && call->missed == 0);
    REQUIRE(model->now >= firing_time(model, timer, call->due));
}

/* Only a limit of one at a time shows the order in which its waiters were let go. */
static bool must_start_before(const struct model *model, const struct work *one,
                              const struct work *other)
{
    return other->task->limit.running == 1 && one->task == other->task && !one->group_limit &&
           !other->group_limit && one->stage == WAITING && one->limited_since &&
           (!other->limited_since || one->limited_since < other->limited_since) &&
           !lapses_of(model, one);
}

static void check_job_run(struct model *model, struct work *job)
{
    REQUIRE(is_first_in_line(model, job) && !key_for(model, job).is_paused);
    REQUIRE(model->now < expiry_of(job) && hand_back_of(model, job) != HAND_BACK_SURELY);
    for (struct work *work = model->list; work < model_end(model); work++)
        REQUIRE(!must_start_before(model, work, job));
    take_permit(model, job->task_limit);
    take_permit(model, job->group_limit);
    job->attempt_began = model->now;
    job->limited_since = 0;
}

void model_run_begins(struct model *model, struct work *work, const lnw_call *call)
{
    REQUIRE(!model->calling && work->stage == WAITING && call->key == work->key);
    REQUIRE(model->now >= firing_time(model, work, work->due_min));
    REQUIRE(work->starts_beat || call->attempt == work->attempt + 1);
    if (work->is_timer)
        check_timer_run(model, work, call);
    else
        check_job_run(model, work);
    model->calling = work;
    work->stage = RUNNING;
    work->attempt = call->attempt;
    work->runs++;
    work->starts_beat = work->was_reset = work->completed = false;
    work->was_told = work->was_interrupted = false;
}

void model_run_asks(struct model *model, bool is_interrupted)
{
    struct work *work = model->calling;
    REQUIRE(is_interrupted == (work->doomed || model->stopped));
    work->was_told_of_stop |= is_interrupted && !work->doomed && !work->was_told;
    work->was_told |= is_interrupted;
}

void model_run_returns(struct model *model, lnw_next result)
{
    struct work *work = model->calling;
    model->calling = NULL;
    if (result == LNW_PENDING && work->has_ticket) {
        work->stage = PENDING;
        return;
    }
    work->has_ticket = false;
    apply_result(model, work, result == LNW_PENDING && work->completed ? work->completion : result);
}

static unsigned possible_ends(const struct model *model, const struct work *work)
{
    unsigned decided = work->stage == ENDED ? 1U << work->why | work->other_whys : 0;
    bool may_lapse = work->stage == WAITING || (work->stage == ENDED && work->doomed);
    return decided | (may_lapse ? lapses_of(model, work) : 0);
}

void model_release_begins(struct model *model, struct work *work, const lnw_end *end)
{
    REQUIRE(!model->calling && end->key == work->key && end->attempts == work->attempt);
    REQUIRE(possible_ends(model, work) & 1U << end->why);
    REQUIRE(end->why == LNW_END_REPLACED || is_first_in_line(model, work));
    for (struct work *timer = model->list; work->is_close && timer < work; timer++)
        REQUIRE(timer->close != work || timer->stage == RELEASED);
    end_as(work, end->why);
    if (end->why == LNW_END_SHUTDOWN && !work->is_timer)
        hand_back(model, work, HAND_BACK_SURELY);
    model->calling = work;
}

void model_release_returns(struct model *model)
{
    struct work *work = model->calling;
    struct key *key = key_of(model, work->key);
    key->is_owed_room |= work->counts_for_key && key->wants_room;
    work->stage = RELEASED;
    model->calling = NULL;
    stop_timers_after_last_job(model);
}

void model_interrupt_begins(struct model *model, struct work *job)
{
    REQUIRE(!model->calling && job->stage == PENDING && !job->was_interrupted);
    REQUIRE(job->doomed || model->now >= timeout_of(job));
    job->was_interrupted = true;
    job->was_told |= job->doomed;
    model->calling = job;
    model->is_interrupting = true;
}

void model_interrupt_returns(struct model *model)
{
    model->calling = NULL;
    model->is_interrupting = false;
}

void model_room_hook(struct model *model, const lnw_key *key)
{
    bool *wants_room = key ? &key_of(model, *key)->wants_room : &model->wants_room;
    REQUIRE(!model->calling && *wants_room);
    *wants_room = false;
    if (key)
        key_of(model, *key)->is_owed_room = false;
}
