/* A model of a virtual scheduler: one list of work, sorted by acceptance and searched from end to
 * end. It is told each call, with its answer, and each callback, and aborts on any that the headers
 * rule out. Where they leave a choice, such as the order of two keys, it follows the library. */
#ifndef TESTS_STRESS_MODEL_H
#define TESTS_STRESS_MODEL_H

#include <lanewheel/lanewheel.h>

#include "require.h"

enum { MODEL_CAPACITY = 512 };

/* WAITING <-> RUNNING -> PENDING -> WAITING, and from any of them -> ENDED -> RELEASED */
enum stage { WAITING, RUNNING, PENDING, ENDED, RELEASED };

struct work {
    /* Set by the caller. */
    lnw_key key;
    const lnw_task *task;
    bool is_timer, unordered, urgent, grouped;
    lnw_ns period; /* 0: not periodic */
    lnw_timer timer;
    lnw_ticket ticket;

    enum stage stage;
    bool doomed; /* it starts no further run, and `why` says why */
    lnw_why why;
    unsigned other_whys; /* a bit for each later cause, which a job may report instead */
    uint32_t attempt, runs;
    lnw_ns due_min, due_max; /* they differ by the jitter */
    lnw_ns not_before;       /* the next tick, if a callback chose the deadline */

    /* Timers. */
    lnw_ns armed_at;
    lnw_ns beat;  /* the latest that was run, or the next if `starts_beat` */
    lnw_ns grace; /* it may be as late as this: see model_jump() */
    uint32_t beat_failures;
    bool starts_beat;
    bool was_reset; /* since its latest run began */

    /* Jobs. */
    bool counts_for_key, on_reserve;
    bool has_ticket, completed;
    lnw_next completion;
};

struct model {
    lnw_config config;
    lnw_ns now;
    bool stopped;
    struct work *calling; /* whose callback is in progress */
    size_t count;
    struct work list[MODEL_CAPACITY];
    size_t paused_count;
    lnw_key paused[MODEL_CAPACITY];
};

static inline struct work *model_end(struct model *model)
{
    return model->list + model->count;
}

lnw_ns saturating_add(lnw_ns time, lnw_ns delay);

/* The place for the next work. It joins the list if model_admit() sees it accepted. */
struct work *model_draft(struct model *model);
void model_admit(struct model *model, struct work *work, lnw_ns deadline, lnw_status answer);

/* The unique work that a new job or timer would match, or NULL. */
struct work *model_twin(struct model *model, const struct work *like);

void model_cancel(struct work *timer, lnw_status answer);
void model_reset(struct model *model, struct work *timer, lnw_ns deadline, lnw_status answer);
void model_remaining(struct model *model, struct work *timer, lnw_ns left, lnw_status answer);
void model_complete(struct model *model, struct work *job, lnw_next result, lnw_status answer);
void model_cancel_jobs(struct model *model, lnw_key key);
void model_pause(struct model *model, lnw_key key, lnw_status answer);
void model_resume(struct model *model, lnw_key key);
void model_stop(struct model *model, lnw_stop_mode mode);
void model_stats(struct model *model, const lnw_stats *stats);

void model_run_begins(struct model *model, struct work *work, const lnw_call *call);
void model_run_returns(struct model *model, lnw_next result);
void model_release_begins(struct model *model, struct work *work, const lnw_end *end);
void model_release_returns(struct model *model);

/* The library moved the clock, which must not have passed any callback that was owed. */
void model_clock_reads(struct model *model, lnw_ns now);

void model_jump(struct model *model, lnw_ns by);

/* The time by which the next callback is owed, or LNW_NEVER. */
lnw_ns model_next_callback(struct model *model);

#endif
