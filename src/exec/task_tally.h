/* The statistics by task. A scheduler numbers the names that it meets, and each thread counts in
 * rows of its own, one for each number.
 *
 * A name may be freed with its task, and its address used again. So a thread trusts an address only
 * for one window of callbacks, whose work was all alive at once. */
#ifndef EXEC_TASK_TALLY_H
#define EXEC_TASK_TALLY_H

#include <lanewheel/stats.h>

#include "os/lock.h"
#include "util/counter.h"
#include "util/hash.h"
#include "util/result.h"

enum {
    TASK_UNNAMED,
    TASK_OTHER, /* every name that came after the table was full */
    TASK_NUMBERS = 2 + 64,
    TASK_BUCKETS = 14, /* their bounds grow fourfold, to 275 s. The last has none */
    TASK_BUCKET_SHIFT = 2,
    TASK_CACHE_SIZE = 32
};

/* A row is an array, so that one loop adds up all of its figures. */
enum task_figure {
    TASK_ENDS, /* by lnw_why */
    TASK_RETRIES = TASK_ENDS + LNW_END_EXPIRED + 1,
    TASK_WAITS, /* a histogram: its buckets, and then their sum */
    TASK_RUNS = TASK_WAITS + TASK_BUCKETS + 1,
    TASK_FIGURES = TASK_RUNS + TASK_BUCKETS + 1
};

struct task_row {
    _Atomic(uint64_t) figures[TASK_FIGURES];
    lnw_ns next_sample; /* its own thread */
};

struct task_names {
    struct lock lock; /* for adding one */
    _Atomic(unsigned) count;
    uint32_t hashes[TASK_NUMBERS];
    char texts[TASK_NUMBERS][LNW_TASK_NAME_SIZE];
    struct task_row caller_rows[TASK_NUMBERS]; /* any submitter that has run a job */
};

struct cached_name {
    const char *name;
    uint64_t window; /* in which the text was last compared */
    struct task_row *row;
    unsigned number;
};

/* One thread's. Others may read `number`, and the rows' figures. */
struct task_tally {
    const char *name; /* of the selected task */
    struct task_row *row;
    _Atomic(unsigned) number;
    lnw_ns now, began;
    uint64_t window;

    struct task_names *names;
    struct task_row *rows; /* NULL on a submitter, which runs one job and counts in `own_row` */
    struct cached_name cache[TASK_CACHE_SIZE];
    struct task_row own_row;
};

/* The sums over all threads. */
struct task_totals {
    unsigned count;
    struct task_total {
        const char *name; /* lasts as long as the scheduler */
        uint64_t figures[TASK_FIGURES];
    } tasks[TASK_NUMBERS];
};

/* `names` is zeroed. */
void task_names_init(struct task_names *names);

/* Copies as many whole characters of the name as fit. */
void task_name_copy(char text[LNW_TASK_NAME_SIZE], const char *name);

/* `now` decides which tasks are due for a sample. */
static inline void task_tally_begin_window(struct task_tally *tally, lnw_ns now)
{
    tally->name = (const char *)tally; /* no task's */
    tally->now = now;
    tally->window++;
}

/* Fills in a name's place in the cache, and selects it. True if its task is due for a sample. */
bool task_tally_look_up(struct task_tally *tally, struct cached_name *cached, const char *name);

static inline void task_tally_switch(struct task_tally *tally, const struct cached_name *cached)
{
    tally->name = cached->name;
    tally->row = cached->row;
    /* Release: whoever reads the number in survey.c sees its text. */
    atomic_store_explicit(&tally->number, cached->number, memory_order_release);
}

#ifndef LANEWHEEL_NO_STATS
enum { HAS_STATS = true };
#else
enum { HAS_STATS = false }; /* the benchmark's baseline for the cost of statistics */
#endif

/* Selects the row of a task. True if its next run should be timed. */
FAST_PATH bool task_tally_select(struct task_tally *tally, const lnw_task *task)
{
    const char *name = task->name;
    if (!HAS_STATS || LIKELY(name == tally->name))
        return false;
    struct cached_name *cached =
        &tally->cache[hash_scale((uintptr_t)name * UINT64_C(0x9E3779B97F4A7C15), TASK_CACHE_SIZE)];
    if (UNLIKELY(cached->name != name || cached->window != tally->window))
        return task_tally_look_up(tally, cached, name);
    task_tally_switch(tally, cached);
    return false;
}

/* The rest count for the selected task. */

FAST_PATH void task_tally_count(struct task_tally *tally, unsigned figure)
{
    if (HAS_STATS)
        counter_add(&tally->row->figures[figure], 1);
}

void task_tally_note_wait(struct task_tally *tally, lnw_ns wait);

static inline void task_tally_begin_sample(struct task_tally *tally, lnw_ns now)
{
    tally->began = now;
}

void task_tally_end_sample(struct task_tally *tally, lnw_ns now);

/* A submitter adds what it has counted to the scheduler's rows. */
void task_tally_hand_in(struct task_tally *tally);

/* Starts with the names so far, and the submitters' rows. */
void task_totals_init(struct task_totals *totals, struct task_names *names);
void task_totals_add(struct task_totals *totals, struct task_row rows[TASK_NUMBERS]);

/* Adds a histogram's sum or a count, saturating where an lnw_ns would. */
static inline uint64_t task_figure_sum(uint64_t first, uint64_t second)
{
    return MIN_OF(MIN_OF(first, (uint64_t)INT64_MAX) + MIN_OF(second, (uint64_t)INT64_MAX),
                  (uint64_t)INT64_MAX);
}

#endif
