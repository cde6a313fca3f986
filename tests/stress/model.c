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

static bool is_paused(const struct model *model, const struct work *job)
{
    for (size_t i = 0; i < model->paused_count; i++)
        if (is_job_of(job, model->paused[i]))
            return true;
    return false;
}

static bool is_first_in_line(const struct model *model, const struct work *job)
{
    for (const struct work *ahead = model->list; ahead < job; ahead++)
        if (is_job_of(job, ahead->key) && is_job_of(ahead, job->key))
            return false;
    return true;
}

static lnw_ns owed_by(const struct model *model, const struct work *work)
{
    if (work->stage != WAITING && work->stage != ENDED)
        return LNW_NEVER;
    if (!is_first_in_line(model, work))
        return LNW_NEVER;
    if (is_paused(model, work) && (work->stage == WAITING || work->why == LNW_END_REPLACED))
        return LNW_NEVER;
    return work->stage == ENDED ? 0
                                : later_of(firing_time(model, work, work->due_max), work->grace);
}

lnw_ns model_next_callback(struct model *model)
{
    lnw_ns next = LNW_NEVER;
    for (struct work *work = model->list; work < model_end(model); work++) {
        lnw_ns owed = owed_by(model, work);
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

void model_stop(struct model *model, lnw_stop_mode mode)
{
    model->stopped = true;
    model->paused_count = 0;
    for (struct work *work = model->list; work < model_end(model); work++)
        if (work->is_timer || mode == LNW_DISCARD)
            doom(work, LNW_END_SHUTDOWN);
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

struct work *model_twin(struct model *model, const struct work *like)
{
    for (struct work *work = model->list; work < model_end(model); work++)
        if (is_same_unique(work, like) && is_undecided(work))
            return work;
    return NULL;
}

/* Counts the live work that draws on the same limit. */
static size_t count_rivals(struct model *model, const struct work *new)
{
    size_t rivals = 0;
    for (struct work *work = model->list; work < model_end(model); work++)
        rivals += work->stage != RELEASED && work->is_timer == new->is_timer &&
                  work->on_reserve == new->on_reserve;
    return rivals;
}

static answers refusals_for_room(struct model *model, const struct work *new)
{
    const lnw_config *config = &model->config;
    size_t of_key = 0;
    for (struct work *work = model->list; work < model_end(model); work++)
        of_key += work->counts_for_key && is_job_of(work, new->key);
    size_t job_limit = new->on_reserve ? config->urgent_reserve : config->max_jobs;
    size_t limit = new->is_timer ? config->max_timers : job_limit;
    return answer_if(count_rivals(model, new) >= limit, LNW_EFULL) |
           answer_if(new->counts_for_key &&of_key >= config->max_per_key, LNW_EKEYFULL);
}

/* A job's end may count as decided at any time from its completion or cancel to its release. */
static bool has_fading_twin(struct model *model, const struct work *new)
{
    for (struct work *work = model->list; work < model_end(model); work++)
        if (is_same_unique(work, new) && is_job_of(work, new->key) &&
            (work->completed || (work->doomed && work->stage < ENDED)))
            return true;
    return false;
}

static answers admission_answers(struct model *model, const struct work *new)
{
    bool keeps = new->task->unique == LNW_UNIQUE_KEEP;
    answers refusals = refusals_for_room(model, new) | answer_if(model->stopped, LNW_ESTOPPED) |
                       answer_if(keeps && model_twin(model, new), LNW_EEXIST);
    bool quiet = !model->calling; /* only then are the limits exact */
    return refusals | answer_if(!refusals, LNW_OK) | answer_if(!quiet, LNW_EFULL) |
           answer_if(keeps && has_fading_twin(model, new), LNW_EEXIST);
}

void model_admit(struct model *model, struct work *work, lnw_ns deadline, lnw_status answer)
{
    work->counts_for_key = is_job_of(work, work->key) && model->config.max_per_key;
    work->on_reserve = work->urgent && count_rivals(model, work) >= model->config.max_jobs;
    if (REQUIRE_ANSWER(answer, admission_answers(model, work)) != LNW_OK)
        return;
    struct work *twin = model_twin(model, work);
    if (twin)
        doom(twin, LNW_END_REPLACED);
    work->armed_at = model->now;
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
    if (REQUIRE_STATUS(answer, model->stopped ? LNW_ESTOPPED : LNW_OK) != LNW_OK)
        return;
    model_resume(model, key);
    model->paused[model->paused_count++] = key;
}

void model_resume(struct model *model, lnw_key key)
{
    for (size_t i = 0; i < model->paused_count; i++)
        if (model->paused[i] == key)
            model->paused[i] = model->paused[--model->paused_count];
}

void model_stats(struct model *model, const lnw_stats *stats)
{
    lnw_stats live = {0};
    uint64_t ends[LNW_END_DROPPED + 1] = {0};
    for (struct work *work = model->list; work < model_end(model); work++) {
        if (work->stage == RELEASED) {
            ends[work->why]++;
            continue;
        }
        live.jobs += !work->is_timer;
        live.timers += work->is_timer;
        live.periodic_timers += work->period != 0;
        live.unique_timers += work->is_timer && work->task->unique != LNW_UNIQUE_NO;
    }
    REQUIRE(stats->accepted == model->count && stats->workers == 0);
    REQUIRE(stats->jobs == live.jobs && stats->timers == live.timers);
    REQUIRE(stats->periodic_timers == live.periodic_timers);
    REQUIRE(stats->unique_timers == live.unique_timers);
    REQUIRE(stats->completed == ends[LNW_END_DONE] && stats->failed == ends[LNW_END_FAILED]);
    REQUIRE(stats->cancelled == ends[LNW_END_CANCELLED]);
    REQUIRE(stats->replaced == ends[LNW_END_REPLACED]);
    REQUIRE(stats->shut_down == ends[LNW_END_SHUTDOWN]);
}

/* Results */

static bool is_again(lnw_next result)
{
    return result >= lnw_again(0);
}

/* What the retry policy counts. */
static uint32_t tries_of(const struct work *work)
{
    return work->is_timer ? work->beat_failures : work->attempt;
}

static bool asks_for_retry(const struct work *work, lnw_next result)
{
    bool is_final = result == LNW_DONE || result == LNW_STOP || result == LNW_GIVE_UP;
    return is_again(result) || (!is_final && tries_of(work) < work->task->retry.attempts);
}

static void retry(const struct model *model, struct work *work, lnw_next result)
{
    const lnw_retry *policy = &work->task->retry;
    lnw_ns longest = longest_backoff(policy, tries_of(work));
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

/* Only a job's last attempt, or a one-shot's at a stop, may still decide how doomed work ends. */
static bool result_is_void(const struct work *work)
{
    return work->doomed && work->is_timer && (work->period || work->why != LNW_END_SHUTDOWN);
}

static void apply_result(const struct model *model, struct work *work, lnw_next result)
{
    work->beat_failures += !is_again(result);
    bool retries = asks_for_retry(work, result);
    bool goes_on = result != LNW_STOP && (retries || work->period || work->was_reset);
    work->stage = WAITING;
    /* Every run asks lnw_interrupted() last, so a timer that fails after a stop was told of it. */
    bool gave_way = work->is_timer && work->doomed && result != LNW_DONE && result != LNW_STOP;
    if (result_is_void(work) || gave_way || (goes_on && work->doomed))
        work->stage = ENDED;
    else if (!goes_on)
        end_as(work, result == LNW_DONE || result == LNW_STOP ? LNW_END_DONE : LNW_END_FAILED);
    else if (work->was_reset)
        return;
    else if (retries)
        retry(model, work, result);
    else
        await_next_beat(model, work);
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
    lnw_ns armed = later_of(one->armed_at, other->armed_at);
    if (!is_untouched_timer(one) || !is_untouched_timer(other) || one->key != other->key ||
        armed >= one->beat || armed >= other->beat)
        return false;
    bool alike =
        one->beat == other->beat || one->beat - one->armed_at == other->beat - other->armed_at;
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
        timer->beat_failures = 0;
        check_beat(model, timer, call);
        return;
    }
    REQUIRE(call->due >= timer->due_min && call->due <= timer->due_max && call->missed == 0);
    REQUIRE(model->now >= firing_time(model, timer, call->due));
}

void model_run_begins(struct model *model, struct work *work, const lnw_call *call)
{
    REQUIRE(!model->calling && work->stage == WAITING && call->key == work->key);
    REQUIRE(model->now >= firing_time(model, work, work->due_min));
    REQUIRE(is_first_in_line(model, work) && !is_paused(model, work));
    REQUIRE(work->starts_beat || call->attempt == work->attempt + 1);
    if (work->is_timer)
        check_timer_run(model, work, call);
    model->calling = work;
    work->stage = RUNNING;
    work->attempt = call->attempt;
    work->runs++;
    work->starts_beat = work->was_reset = work->completed = false;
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

void model_release_begins(struct model *model, struct work *work, const lnw_end *end)
{
    REQUIRE(!model->calling && work->stage == ENDED && end->key == work->key);
    REQUIRE(end->why == work->why || (work->other_whys & 1U << end->why));
    work->why = end->why;
    REQUIRE(end->attempts == work->attempt);
    REQUIRE(work->why == LNW_END_REPLACED || is_first_in_line(model, work));
    model->calling = work;
}

void model_release_returns(struct model *model)
{
    model->calling->stage = RELEASED;
    model->calling = NULL;
}
