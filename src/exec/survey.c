/* Describing each key, and counting or ranking the descriptions. */
#include "exec/survey.h"

#include <stdlib.h>

#include "os/thread.h"

enum {
    LANES_PER_HOLD = 1024,
    TIMERS_LOOKED_AT = 64 /* in a row of those that wait only for their release */
};

/* Between two holds of a lock. */
#define NAP LNW_US(30)

/* A key that nothing holds is in trouble once its work is this old. */
#define BUSY_AFTER LNW_MS(250)

/* One key, as seen under its stripe's lock. */
struct sighting {
    lnw_troubled_key key; /* but for `task` */
    const char *task;     /* valid until the lock is released */
};

struct survey {
    struct exec *exec;
    lnw_ns now;
    lnw_ns oldest_job, overdue_timer;
    uint64_t in_state[LNW_KEY_BUSY + 1];

    /* A heap of the keys in most trouble so far, with the least of them on top. */
    lnw_troubled_key *keys;
    size_t count, capacity;
};

/* Ranking. */

static int compare_trouble(const void *first, const void *second)
{
    const lnw_troubled_key *a = first;
    const lnw_troubled_key *b = second;
    if (a->age != b->age)
        return a->age > b->age ? -1 : 1;
    if (a->backlog != b->backlog)
        return a->backlog > b->backlog ? -1 : 1;
    return (a->attempt < b->attempt) - (a->attempt > b->attempt);
}

/* These two move others out of the way of a new key, and return its place. */

static size_t sift_up(struct survey *survey, const lnw_troubled_key *key)
{
    size_t place = survey->count++;
    for (; place > 0 && compare_trouble(&survey->keys[(place - 1) / 2], key) < 0;
         place = (place - 1) / 2)
        survey->keys[place] = survey->keys[(place - 1) / 2];
    return place;
}

static size_t sift_down(struct survey *survey, const lnw_troubled_key *key)
{
    lnw_troubled_key *keys = survey->keys;
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < survey->count; place = child) {
        child += child + 1 < survey->count && compare_trouble(&keys[child], &keys[child + 1]) < 0;
        if (compare_trouble(key, &keys[child]) >= 0)
            break;
        keys[place] = keys[child];
    }
    return place;
}

static void record(struct survey *survey, const struct sighting *seen)
{
    const lnw_troubled_key *key = &seen->key;
    bool is_full = survey->count == survey->capacity;
    survey->in_state[key->state]++;
    if ((key->state == LNW_KEY_BUSY && key->age < BUSY_AFTER) ||
        (is_full && (survey->count == 0 || compare_trouble(key, survey->keys) >= 0)))
        return;
    lnw_troubled_key *place =
        &survey->keys[is_full ? sift_down(survey, key) : sift_up(survey, key)];
    *place = *key;
    task_name_copy(place->task, seen->task ? seen->task : "");
}

/* Ages. Each also counts towards the scheduler's. */

static lnw_ns age_of_job(struct survey *survey, struct stripe *stripe, int64_t position)
{
    /* A job that ran on its caller has no date, and as unsigned its position is beyond them all. */
    lnw_ns age = timeline_age(&stripe->arrivals, (uint64_t)position, survey->now);
    survey->oldest_job = MAX_OF(survey->oldest_job, age);
    return age;
}

static lnw_ns time_since(const struct survey *survey, lnw_ns time)
{
    return MAX_OF(survey->now - MAX_OF(time, 0), 0);
}

/* For a timer that waits in the stripe. 0 if it is not going to run. */
static lnw_ns age_of_timer(struct survey *survey, struct timer *timer)
{
    uint64_t word = timer_read(timer);
    if (word & (TIMER_DECIDED | TIMER_RESET | TIMER_BARRIER) || !timer_try_lock(timer, word))
        return 0;
    lnw_ns age = time_since(survey, timer_late_since(timer, word));
    timer_unlock(timer, word & ~(uint64_t)TIMER_BUSY);
    survey->overdue_timer = MAX_OF(survey->overdue_timer, age);
    return age;
}

/* Describing. */

static void describe_run(struct survey *survey, struct stripe *stripe, struct run *run,
                         struct sighting *seen)
{
    /* Acquire: pairs with task_tally_switch(). */
    unsigned number = atomic_load_explicit(&run->tasks.number, memory_order_acquire);
    int64_t position = atomic_load_explicit(&run->shown.position, memory_order_relaxed);
    seen->task = number == TASK_UNNAMED ? NULL : stripe->shared->task_names.texts[number];
    seen->key.attempt = atomic_load_explicit(&run->shown.attempt, memory_order_relaxed);
    if (position == SHOWS_TIMER) {
        seen->key.age =
            time_since(survey, atomic_load_explicit(&run->shown.due, memory_order_relaxed));
    } else {
        seen->key.age = age_of_job(survey, stripe, position);
        seen->key.backlog++;
    }
}

/* The frame of the lane's callback in progress. NULL if there is none, or it is a submitter's. */
static struct run *run_in(struct exec *exec, const struct lane *lane)
{
    if (!lane->is_running || lane->runner == 0)
        return NULL;
    if (!exec->shared.has_threads)
        return &exec->driver.run;
    return &workers_at(&exec->workers, lane->runner - 1U)->dispatcher.run;
}

static lnw_key_state state_of(const struct lane *lane, bool is_retrying)
{
    if (lane->is_paused)
        return LNW_KEY_PAUSED;
    if (lane->is_running && lane->was_blocked)
        return LNW_KEY_BLOCKED;
    if (lane->wait == WAIT_PENDING)
        return LNW_KEY_PENDING;
    if (lane->wait == WAIT_LIMIT)
        return LNW_KEY_LIMITED;
    return is_retrying ? LNW_KEY_RETRYING : LNW_KEY_BUSY;
}

static void describe_timers(struct survey *survey, const struct line *timers, struct sighting *seen)
{
    const struct entry *entry = line_first(timers);
    lnw_ns age = 0;
    for (int i = 0; i < TIMERS_LOOKED_AT && entry && age == 0; i++) {
        age = age_of_timer(survey, entry->job.record.arg);
        entry = line_after(timers, entry);
    }
    seen->key.age = MAX_OF(seen->key.age, age);
}

static void visit_lane(struct survey *survey, struct stripe *stripe, struct lane *lane)
{
    struct sighting seen = {
        .key = {.key = lane->is_unordered ? 0 : lane->node.key, .unordered = lane->is_unordered}};
    struct run *run = run_in(survey->exec, lane);
    if (run)
        describe_run(survey, stripe, run, &seen);
    bool runs_job = seen.key.backlog > 0;
    bool is_retrying = runs_job && seen.key.attempt > 1;
    /* While a job runs, those in the line may have ended in its turn, and freed their tasks. */
    const struct job *head = runs_job ? NULL : lane_head(lane);
    if (head) {
        bool is_first = head == &lane->first;
        lnw_ns age = age_of_job(survey, stripe, head->position);
        seen.key.age = MAX_OF(seen.key.age, age);
        seen.key.backlog = is_first;
        is_retrying =
            is_first && lane->progress.attempts > 0 && lane->progress.why == WHY_UNDECIDED;
        if (!lane->is_running) {
            seen.task = head->record.task->name;
            seen.key.attempt = is_first ? lane->progress.attempts : 0;
        }
    }
    seen.key.backlog += lane->flow.jobs;
    seen.key.state = state_of(lane, is_retrying);
    describe_timers(survey, &lane->timers, &seen);
    record(survey, &seen);
}

/* The work that is in no lane. */
static void visit_queues(struct survey *survey, struct stripe *stripe)
{
    struct run *direct = stripe_direct(stripe);
    if (direct) {
        struct sighting seen = {.key = {.key = record_user_key(&direct->job.record),
                                        .unordered = record_is_unordered(&direct->job.record),
                                        .state = LNW_KEY_BUSY}};
        run_show(direct, 1);
        describe_run(survey, stripe, direct, &seen);
        record(survey, &seen);
    }
    if (run_queue_unread_jobs(&stripe->run_queue) > 0)
        age_of_job(survey, stripe, (int64_t)run_queue_position(&stripe->run_queue));
    const struct job *unordered = run_queue_first_unordered(&stripe->run_queue);
    if (unordered)
        age_of_job(survey, stripe, unordered->position);

    struct queue_cursor timers = queue_cursor_at_head(due_timers_reader(&stripe->due_timers));
    const struct record *timer;
    for (int i = 0; i < TIMERS_LOOKED_AT && (timer = queue_cursor_next(&timers, sizeof *timer));
         i++)
        if (age_of_timer(survey, timer->arg) > 0)
            break;
}

/* Only letting go would not do. A spin lock is not fair, and a waiter that has yielded its CPU to
 * this thread would not have it back for a whole time slice. */
static void give_way(struct stripe *stripe)
{
    stripe_unlock(stripe);
    thread_sleep(NAP);
    stripe_lock(stripe);
}

static void visit_stripe(struct survey *survey, struct stripe *stripe)
{
    struct lane_cursor cursor;
    stripe_lock(stripe);
    lane_cursor_open(&stripe->lanes, &cursor);
    visit_queues(survey, stripe);
    unsigned visited = 0;
    for (struct lane *lane; (lane = lane_cursor_next(&stripe->lanes, &cursor));) {
        visit_lane(survey, stripe, lane);
        if (++visited % LANES_PER_HOLD == 0)
            give_way(stripe);
    }
    lane_cursor_close(&cursor);
    stripe_unlock(stripe);
}

static void take_survey(struct survey *survey)
{
    struct shared *shared = &survey->exec->shared;
    stripes_date_jobs(shared);
    survey->now = timers_now(shared->timers);
    for (unsigned i = 0; i < shared->stripe_count; i++)
        visit_stripe(survey, &shared->stripes[i]);
}

void survey_report(struct exec *exec, lnw_stats *stats)
{
    struct survey survey = {.exec = exec};
    take_survey(&survey);
    stats->oldest_job = stats->jobs > 0 ? survey.oldest_job : 0;
    stats->overdue_timer = survey.overdue_timer;
    stats->retrying_keys = survey.in_state[LNW_KEY_RETRYING];
    stats->pending_keys = survey.in_state[LNW_KEY_PENDING];
    stats->paused_keys = survey.in_state[LNW_KEY_PAUSED];
    stats->limited_keys = survey.in_state[LNW_KEY_LIMITED];
    stats->blocked_keys = survey.in_state[LNW_KEY_BLOCKED];

    /* Without threads, due timers stay in the wheel until the poll that the alarm asks for. */
    struct alarm *alarm = exec->shared.worker_pools->alarm;
    if (alarm && stats->timers > 0) {
        lnw_ns late = time_since(&survey, atomic_load_explicit(&alarm->when, memory_order_relaxed));
        stats->overdue_timer = MAX_OF(stats->overdue_timer, late);
    }
}

size_t survey_list(struct exec *exec, lnw_troubled_key *keys, size_t capacity)
{
    struct survey survey = {.exec = exec, .keys = keys, .capacity = capacity};
    take_survey(&survey);
    if (survey.count > 0)
        qsort(keys, survey.count, sizeof *keys, compare_trouble);
    return survey.count;
}

void survey_sum_tasks(struct exec *exec, struct task_totals *totals)
{
    task_totals_init(totals, &exec->shared.task_names);
    task_totals_add(totals, exec->driver.task_rows);
    for (unsigned i = 0; i < workers_count(&exec->workers); i++)
        task_totals_add(totals, workers_at(&exec->workers, i)->dispatcher.task_rows);
}
