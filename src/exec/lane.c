/* Making, filling, listing and retiring lanes. */
#include "exec/lane.h"

_Static_assert(sizeof(struct lane) <= LARGE_NODE, "lanes come from the large pool");
_Static_assert(sizeof(struct waiting) <= SMALL_NODE, "their work comes from the small pool");

enum lane_list { LIST_NONE, LIST_READY, LIST_URGENT, LIST_TIMED };

static bool line_append(struct stripe *stripe, struct waiting **last, const struct job *job)
{
    struct waiting *waiting = lnw_pool_get(stripe->exec->small_nodes);
    if (!waiting)
        return false;
    waiting->job = *job;
    waiting->next = *last ? (*last)->next : waiting;
    if (*last)
        (*last)->next = waiting;
    *last = waiting;
    return true;
}

static struct job line_take(struct stripe *stripe, struct waiting **last)
{
    struct waiting *first = (*last)->next;
    struct job job = first->job;
    (*last)->next = first->next;
    __builtin_prefetch(first->next);
    if (first == *last)
        *last = NULL;
    lnw_pool_put(stripe->exec->small_nodes, first);
    return job;
}

static uint32_t line_length(const struct waiting *last)
{
    uint32_t length = 1;
    for (const struct waiting *waiting = last->next; waiting != last; waiting = waiting->next)
        length++;
    return length;
}

static struct lane *lane_init(struct stripe *stripe, struct lane *lane, lnw_key key, bool unordered)
{
    /* In parts: one initialiser would clear it all, with a slow string instruction. */
    lane->link = (struct list){NULL, NULL};
    lane->first.record.task = NULL;
    lane->jobs = lane->timers = NULL;
    lane->cancel_until = lane->urgent_jobs = lane->timer_turns = 0;
    lane->hold = HOLD_NOTHING;
    lane->list = LIST_NONE;
    lane->unordered = unordered;
    lane->running = lane->paused = lane->job_is_owed = lane->has_turn = false;
    keymap_add(&stripe->lanes, &lane->node, key);
    return lane;
}

struct lane *lane_of_run(struct run *run)
{
    struct stripe *stripe = run->stripe;
    if (!run->lane) {
        run->lane = lane_init(stripe, stripe->spare, run->work.key, run->unordered);
        run->lane->running = true;
        stripe->spare = NULL;
        stripe->direct = NULL;
    }
    return run->lane;
}

SLOW_PATH void lane_vacate_direct(struct stripe *stripe)
{
    if (!stripe->spare)
        stripe->spare = lnw_pool_get(stripe->exec->large_nodes);
    if (stripe->direct && stripe->spare) {
        lane_of_run(stripe->direct);
        stripe->spare = lnw_pool_get(stripe->exec->large_nodes);
    }
}

struct lane *lane_open(struct stripe *stripe, lnw_key key, bool unordered)
{
    /* Such a lane may last long, so it must not be the last that the stripe has to run on. */
    lane_prepare_direct(stripe);
    if (!stripe->spare)
        return NULL;
    struct lane *lane = lane_find(stripe, key, unordered);
    if (lane)
        return lane;
    lane = lnw_pool_get(stripe->exec->large_nodes);
    return lane ? lane_init(stripe, lane, key, unordered) : NULL;
}

static void retire(struct stripe *stripe, struct lane *lane)
{
    keymap_remove(&stripe->lanes, &lane->node);
    if (stripe->spare)
        lnw_pool_put(stripe->exec->large_nodes, lane);
    else
        stripe->spare = lane;
}

lnw_why lane_fate(const struct stripe *stripe, const struct lane *lane, const struct job *job)
{
    struct rider *rider = job->record.rider;
    lnw_why fate = rider ? atomic_load_explicit(&rider->fate, memory_order_relaxed) : WHY_UNDECIDED;
    if (fate != WHY_UNDECIDED)
        return fate;
    if (lane && lane->cancel_until && job->position < (int64_t)lane->cancel_until)
        return LNW_END_CANCELLED;
    return stripe->discarding ? LNW_END_SHUTDOWN : WHY_UNDECIDED;
}

static bool is_paused(const struct stripe *stripe, const struct lane *lane)
{
    return lane->paused && !atomic_load_explicit(&stripe->exec->stopping, memory_order_relaxed);
}

static bool job_can_go(const struct stripe *stripe, const struct lane *lane)
{
    bool has_first = lane->first.record.task != NULL;
    if (lane->hold != HOLD_NOTHING || (!has_first && !lane->jobs))
        return false;
    /* A pause holds attempts, not releases. */
    return !is_paused(stripe, lane) || (has_first && lane->why != WHY_UNDECIDED) ||
           lane_fate(stripe, lane, has_first ? &lane->first : &lane->jobs->next->job) !=
               WHY_UNDECIDED;
}

static enum lane_list list_for(const struct stripe *stripe, const struct lane *lane)
{
    if (lane->running)
        return LIST_NONE;
    if (lane->timers)
        return LIST_TIMED;
    if (!job_can_go(stripe, lane))
        return LIST_NONE;
    return lane->urgent_jobs ? LIST_URGENT : LIST_READY;
}

/* Each of its timers takes a lane out of line. It keeps its turn, or they could starve its jobs. */
static bool is_overdue(const struct stripe *stripe, struct lane *lane)
{
    if (!lane->has_turn)
        lane->turn = stripe->lane_jobs + stripe->lane_work;
    lane->has_turn = true;
    return stripe->lane_jobs >= lane->turn;
}

static void move_to(struct stripe *stripe, struct lane *lane, enum lane_list list)
{
    if (lane->list == list)
        return;
    struct list *lists[] = {NULL, &stripe->ready, &stripe->urgent, &stripe->timed};
    stripe->lane_work -= lane->list != LIST_NONE;
    stripe->lane_work += list != LIST_NONE;
    list_remove(&lane->link);
    if ((list == LIST_READY || list == LIST_URGENT) && is_overdue(stripe, lane))
        list_prepend(lists[list], &lane->link);
    else if (list != LIST_NONE)
        list_append(lists[list], &lane->link);
    lane->list = (uint8_t)list;
}

void lane_review(struct stripe *stripe, struct lane *lane)
{
    if (lane_retries(lane) || lane->hold == HOLD_NO_DEADLINE)
        hold_review_retry(stripe, lane);
    move_to(stripe, lane, list_for(stripe, lane));
    bool is_empty = !lane->running && !lane->first.record.task && !lane->jobs && !lane->timers;
    if (is_empty && !is_paused(stripe, lane) && stripe->jobs.taken >= lane->cancel_until)
        retire(stripe, lane);
}

static void review_chain(struct stripe *stripe, struct keymap_node *node)
{
    for (struct keymap_node *next; node; node = next) {
        next = node->next;
        lane_review(stripe, (struct lane *)node);
    }
}

void lane_review_all(struct stripe *stripe)
{
    struct keymap *map = &stripe->lanes;
    review_chain(stripe, map->only_bucket);
    for (size_t i = 0; map->table.buckets && i <= map->table.mask; i++)
        review_chain(stripe, map->table.buckets[i]);
    for (size_t i = 0; i < map->unmoved; i++)
        review_chain(stripe, map->old.buckets[i]);
}

bool lane_add_job(struct stripe *stripe, struct lane *lane, const struct job *job)
{
    bool added = line_append(stripe, &lane->jobs, job);
    stripe->in_lanes += added;
    lane->urgent_jobs += added && record_is_urgent(&job->record);
    lane_review(stripe, lane);
    return added;
}

bool lane_add_timer(struct stripe *stripe, struct lane *lane, const struct record *timer)
{
    bool added = line_append(stripe, &lane->timers, &(struct job){.record = *timer});
    lane_review(stripe, lane);
    return added;
}

void lane_occupy(struct stripe *stripe, struct lane *lane, struct run *run)
{
    move_to(stripe, lane, LIST_NONE);
    lane->running = true;
    run->lane = lane;
}

static void take_job(struct stripe *stripe, struct lane *lane, struct run *run)
{
    if (!lane->first.record.task) {
        lane->first = line_take(stripe, &lane->jobs);
        lane->attempts = 0;
        lane->why = WHY_UNDECIDED;
        stripe->in_lanes--;
    }
    run_load_job(run, &lane->first.record, lane->first.position);
    run->attempts = lane->attempts;
    run->why = lane->why != WHY_UNDECIDED ? lane->why : lane_fate(stripe, lane, &lane->first);
    lane->urgent_jobs -= record_is_urgent(&lane->first.record);
    lane->first.record.task = NULL;
    lane->has_turn = false;
    stripe->lane_jobs++;
}

/* Timers go first, but only those that were waiting as their turn began: then one job may. */
void lane_take(struct stripe *stripe, struct list *list, struct run *run)
{
    struct lane *lane = CONTAINER_OF(list->next, struct lane, link);
    lane_occupy(stripe, lane, run);
    if (!lane->timers || (lane->job_is_owed && job_can_go(stripe, lane))) {
        lane->job_is_owed = false;
        take_job(stripe, lane, run);
        return;
    }
    if (lane->timer_turns == 0)
        lane->timer_turns = line_length(lane->timers);
    struct job timer = line_take(stripe, &lane->timers);
    lane->job_is_owed = --lane->timer_turns == 0 && lane->timers;
    run_load_timer(run, &timer.record);
}
