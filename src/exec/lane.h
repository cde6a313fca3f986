/* Lanes: the private queues of a stripe's keys, and the table that holds them.
 *
 * A key has a lane only while it needs one: it runs beside others, waits for something, or has a
 * backlog that is being shared fairly. The stripe's lock guards everything here. */
#ifndef EXEC_LANE_H
#define EXEC_LANE_H

#include "exec/fair_queue.h"
#include "exec/job.h"
#include "util/free_list.h"
#include "util/result.h"

enum { LANE_NODE_SIZE = 192 };

/* A job or a due timer in a lane. */
struct entry {
    struct entry *next;
    struct job job;
};

/* A first-in, first-out ring of entries. Appending writes no link but the last one's. */
struct line {
    struct entry *last; /* NULL if it is empty */
};

static inline struct entry *line_first(const struct line *line)
{
    return line->last ? line->last->next : NULL;
}

static inline struct entry *line_after(const struct line *line, const struct entry *entry)
{
    return entry == line->last ? NULL : entry->next;
}

/* What the key's first job waits for.
 *
 *                lnw_defer            run returns PENDING
 *   +-> NOTHING ----------> DEFERRED --------------------> PENDING
 *   |    |   |                 | lnw_complete                 | lnw_complete
 *   |    |   |                 v                              |
 *   |    |   |             COMPLETED --- run returns ---+     |
 *   |    |   +------------ run returns -----------------+-----+--> its end is decided, or RETRY
 *   |    v a limit refuses                                                                  |
 *   +- LIMIT <-- a grant ends the wait                                                      |
 *   +---------------------------------- the backoff is over --------------------------------+ */
enum wait { WAIT_NOTHING, WAIT_DEFERRED, WAIT_COMPLETED, WAIT_PENDING, WAIT_RETRY, WAIT_LIMIT };

/* Of the attempt in progress: NONE -> ARMED -> QUEUED -> CALLING -> NONE. */
enum interrupt { INTERRUPT_NONE, INTERRUPT_ARMED, INTERRUPT_QUEUED, INTERRUPT_CALLING };

/* What a job's attempts have come to so far. */
struct progress {
    uint32_t attempts, failures;
    uint8_t why;           /* its end, or WHY_UNDECIDED */
    uint8_t told;          /* the reason that this attempt was told to give up for, or the same */
    bool has_passed_room;  /* to a follow-up */
    bool has_been_delayed; /* it has waited or blocked, so its key stays stuck */
};

#define PROGRESS_NONE ((struct progress){.why = WHY_UNDECIDED, .told = WHY_UNDECIDED})

/* key_state.c makes every change of its state. The queues that it is in keep their own links. */
struct lane {
    struct keymap_node node;
    struct flow flow; /* its link also serves the stripe's list of urgent lanes */
    bool is_unordered : 1;
    bool is_running : 1; /* a callback of the key is in progress */
    bool is_paused : 1;
    bool is_handed_back : 1; /* a drain has given one of its jobs up, so none may overtake it */
    bool is_urgent : 1;      /* it is in the list of urgent lanes */
    bool has_listed_timers : 1;
    bool missed_turn : 1; /* its timers had the key when its job's turn came */
    bool owes_job : 1;    /* so its timers wait a moment for that job */
    bool is_stuck : 1;    /* it is among the stripe's stuck keys */
    bool was_blocked : 1; /* the monitor found its callback so */
    uint8_t wait, interrupt;
    _Atomic(bool) ends_turn; /* read by the worker that has it, between jobs */
    uint16_t runner;         /* while it is running: that run's number */

    /* A job between attempts, in one that can be interrupted, or before its release. No task if
     * there is none. */
    struct job first;
    struct progress progress; /* of `first` */
    uint32_t urgent_jobs;     /* in `first` and `jobs` */
    struct line jobs, timers;
    union {
        uint64_t ticket;
        lnw_next completion;
        lnw_ns retry_at;
    };
    uint64_t cancelled_until; /* its jobs before this position are; the lane lasts until then */
    struct calendar_node deadline;
    struct lane *next_with_timers;
    struct list all;
};

/* A walk over a table that may let go of the lock between lanes. */
struct lane_cursor {
    struct list link;
    struct list *next;
};

struct lane_table {
    struct keymap by_key;
    struct free_list free_lanes, free_entries;
    struct list all, cursors;
    uint64_t jobs; /* in the lanes' lines */
};

/* `table` is zeroed. False if out of memory. The nodes are freed with their pools. */
bool lane_table_init(struct lane_table *table, lnw_pool *lanes, lnw_pool *entries);
void lane_table_destroy(struct lane_table *table);

static inline size_t lane_table_count(const struct lane_table *table)
{
    return table->by_key.count;
}

static inline uint64_t lane_table_jobs(const struct lane_table *table)
{
    return table->jobs;
}

/* The lanes that can be made without a lane_table_maintain_relocking(). */
static inline size_t lane_table_spares(const struct lane_table *table)
{
    return table->free_lanes.count;
}

/* The nodes of those lanes, for another use. One must be left. */
static inline struct free_list *lane_table_nodes(struct lane_table *table)
{
    return &table->free_lanes;
}

static inline bool lane_table_is_resizing(const struct lane_table *table)
{
    return table->by_key.resize_due;
}

static inline bool lane_table_needs_maintenance(const struct lane_table *table)
{
    return !free_list_is_balanced(&table->free_lanes) ||
           !free_list_is_balanced(&table->free_entries) || lane_table_is_resizing(table);
}

/* Trades nodes with the pools, and takes a step of a resize. False if out of memory. */
bool lane_table_maintain_relocking(struct lane_table *table, struct lock *lock);

static inline struct lane *lane_find(const struct lane_table *table, lnw_key key, bool unordered)
{
    struct keymap_node *node = keymap_find(&table->by_key, key);
    while (node && ((struct lane *)node)->is_unordered != unordered)
        node = keymap_find_next(node);
    return (struct lane *)node;
}

/* The table must have a free lane. */
struct lane *lane_create(struct lane_table *table, lnw_key key, bool unordered);
void lane_free(struct lane_table *table, struct lane *lane);

static inline void lane_start_running(struct lane *lane, uint16_t runner)
{
    lane->is_running = true;
    lane->runner = runner;
}

/* It depends on an address, so virtual time does without. */
static inline uint8_t flow_kind_of(const lnw_task *task)
{
    return (uint8_t)hash_scale(hash_of((uintptr_t)task), FLOW_KINDS);
}

/* The job that is next in the lane, or NULL. */
static inline struct job *lane_head(struct lane *lane)
{
    if (lane->first.record.task)
        return &lane->first;
    return lane->jobs.last ? &line_first(&lane->jobs)->job : NULL;
}

/* False if the table has no free entry. */
bool line_append(struct lane_table *table, struct line *line, const struct job *job);
struct job line_take(struct lane_table *table, struct line *line);

/* The same for a lane's line of jobs, which are counted. */
bool lane_append_job(struct lane_table *table, struct lane *lane, const struct job *job);
struct job lane_take_job(struct lane_table *table, struct lane *lane);

struct line_counts {
    uint64_t jobs, urgent;
};

/* Aborts unless the line is in order. */
struct line_counts line_check(const struct line *line);
/* Aborts unless the lane is in order. `position` is that of the ingress's head. */
void lane_check(const struct lane_table *table, struct lane *lane, uint64_t position);

/* A cursor meets each lane that lasts from its opening to its closing, and may meet newer ones. */
void lane_cursor_open(struct lane_table *table, struct lane_cursor *cursor);
struct lane *lane_cursor_next(struct lane_table *table, struct lane_cursor *cursor);
void lane_cursor_close(struct lane_cursor *cursor);

#endif
