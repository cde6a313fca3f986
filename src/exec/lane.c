/* Making, filling, walking, checking and freeing lanes. */
#include "exec/lane.h"

_Static_assert(sizeof(struct lane) <= LANE_NODE_SIZE, "a lane fits its node");

bool lane_table_init(struct lane_table *table, lnw_pool *lanes, lnw_pool *entries)
{
    table->free_lanes.pool = lanes;
    table->free_entries.pool = entries;
    list_init(&table->all);
    list_init(&table->cursors);
    /* With one lane, a stripe can always run its next job. */
    void *lane = lnw_pool_get(lanes);
    if (lane)
        free_list_put(&table->free_lanes, lane);
    return lane != NULL;
}

void lane_table_destroy(struct lane_table *table)
{
    keymap_destroy(&table->by_key);
}

bool lane_table_maintain_relocking(struct lane_table *table, struct lock *lock)
{
    if (table->by_key.resize_due)
        keymap_resize_relocking(&table->by_key, lock);
    bool has_entries = free_list_balance_relocking(&table->free_entries, lock);
    return free_list_balance_relocking(&table->free_lanes, lock) && has_entries;
}

struct lane *lane_create(struct lane_table *table, lnw_key key, bool unordered)
{
    struct lane *lane = free_list_get(&table->free_lanes);
    /* In parts: one initialiser would clear it all, with a slow string instruction. */
    lane->flow = (struct flow){0};
    lane->is_unordered = unordered;
    lane->is_running = lane->is_paused = lane->is_handed_back = lane->is_urgent = false;
    lane->has_listed_timers = lane->missed_turn = lane->owes_job = false;
    lane->is_stuck = lane->was_blocked = false;
    lane->runner = 0;
    lane->wait = WAIT_NOTHING;
    lane->interrupt = INTERRUPT_NONE;
    atomic_init(&lane->ends_turn, false);
    lane->first.record.task = NULL;
    lane->urgent_jobs = 0;
    lane->jobs.last = lane->timers.last = NULL;
    lane->cancelled_until = 0;
    lane->deadline.link = (struct list){NULL, NULL};
    keymap_add(&table->by_key, &lane->node, key);
    /* At the front, so that a walk does not chase new lanes. */
    list_prepend(&table->all, &lane->all);
    return lane;
}

void lane_free(struct lane_table *table, struct lane *lane)
{
    ASSERT(!lane->is_stuck && !flow_is_queued(&lane->flow) && !lane->has_listed_timers);
    ASSERT(!list_is_linked(&lane->deadline.link));
    for (struct list *link = table->cursors.next; link != &table->cursors; link = link->next) {
        struct lane_cursor *cursor = CONTAINER_OF(link, struct lane_cursor, link);
        if (cursor->next == &lane->all)
            cursor->next = lane->all.next;
    }
    list_remove(&lane->all);
    keymap_remove(&table->by_key, &lane->node);
    free_list_put(&table->free_lanes, lane);
}

bool line_append(struct lane_table *table, struct line *line, const struct job *job)
{
    struct entry *entry = free_list_get(&table->free_entries);
    if (!entry)
        return false;
    *entry = (struct entry){line->last ? line->last->next : entry, *job};
    if (line->last)
        line->last->next = entry;
    line->last = entry;
    return true;
}

struct job line_take(struct lane_table *table, struct line *line)
{
    struct entry *first = line->last->next;
    struct job job = first->job;
    line->last->next = first->next;
    __builtin_prefetch(first->next);
    if (first == line->last)
        line->last = NULL;
    free_list_put(&table->free_entries, first);
    return job;
}

bool lane_append_job(struct lane_table *table, struct lane *lane, const struct job *job)
{
    bool is_added = line_append(table, &lane->jobs, job);
    table->jobs += is_added;
    lane->flow.jobs += is_added;
    return is_added;
}

struct job lane_take_job(struct lane_table *table, struct lane *lane)
{
    table->jobs--;
    lane->flow.jobs--;
    return line_take(table, &lane->jobs);
}

void lane_cursor_open(struct lane_table *table, struct lane_cursor *cursor)
{
    cursor->next = table->all.next;
    list_append(&table->cursors, &cursor->link);
}

struct lane *lane_cursor_next(struct lane_table *table, struct lane_cursor *cursor)
{
    if (cursor->next == &table->all)
        return NULL;
    struct lane *lane = CONTAINER_OF(cursor->next, struct lane, all);
    cursor->next = cursor->next->next;
    return lane;
}

void lane_cursor_close(struct lane_cursor *cursor)
{
    list_remove(&cursor->link);
}

struct line_counts line_check(const struct line *line)
{
    struct line_counts counts = {0, 0};
    for (const struct entry *entry = line_first(line); entry; entry = line_after(line, entry)) {
        ASSERT(entry == line->last || entry->job.position < entry->next->job.position);
        counts.jobs++;
        counts.urgent += record_is_urgent(&entry->job.record);
    }
    return counts;
}

void lane_check(const struct lane_table *table, struct lane *lane, uint64_t position)
{
    bool has_first = lane->first.record.task != NULL;
    bool is_in_run = lane->wait == WAIT_DEFERRED || lane->wait == WAIT_COMPLETED;
    ASSERT(lane_find(table, lane->node.key, lane->is_unordered) == lane);
    ASSERT(line_check(&lane->jobs).jobs == lane->flow.jobs);
    ASSERT(line_check(&lane->jobs).urgent + (has_first && record_is_urgent(&lane->first.record)) ==
           lane->urgent_jobs);
    ASSERT(is_in_run ? lane->is_running : has_first || lane->wait == WAIT_NOTHING);
    ASSERT(has_first || lane->interrupt == INTERRUPT_NONE);
    ASSERT(!flow_is_queued(&lane->flow) || (lane_head(lane) && lane->wait == WAIT_NOTHING));
    ASSERT(!lane->timers.last || lane->is_running || lane->has_listed_timers || lane->owes_job);
    ASSERT(lane->wait != WAIT_RETRY || lane->retry_at == LNW_NEVER ||
           (list_is_linked(&lane->deadline.link) && lane->deadline.time <= lane->retry_at));
    ASSERT(lane_head(lane) || lane->timers.last || lane->is_running || lane->is_paused ||
           lane->is_handed_back || lane->has_listed_timers || position < lane->cancelled_until);
}
