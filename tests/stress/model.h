/* A model of a virtual scheduler: one list of work, sorted by acceptance and searched from end to
 * end. It is told each call, with its answer, and each callback, and aborts on any that the headers
 * rule out. Where they leave a choice, such as the order of two keys, it follows the library. */
#ifndef TESTS_STRESS_MODEL_H
#define TESTS_STRESS_MODEL_H

#include <lanewheel/lanewheel.h>

#include "bucket.h"
#include "require.h"

enum { MODEL_CAPACITY = 512, MODEL_KEYS = 32 };

/* WAITING <-> RUNNING -> PENDING -> WAITING, and from any of them -> ENDED -> RELEASED */
enum stage { WAITING, RUNNING, PENDING, ENDED, RELEASED };

/* Whether a drain gives jobs up. A paused key may be resumed before the drain has come to them. */
enum hand_back { HAND_BACK_NO, HAND_BACK_MAYBE, HAND_BACK_SURELY };

struct work {
    /* Set by the caller. */
    lnw_key key;
    const lnw_task *task;
    bool is_timer, unordered, urgent;
    bool is_close;                           /* an lnw_close_key(): a job with only a release */
    struct bucket *task_limit, *group_limit; /* the second stands for its group, or is NULL */
    lnw_ns period;                           /* 0: not periodic */
    lnw_timer timer;
    lnw_ticket ticket;

    enum stage stage;
    bool doomed; /* it starts no further run, and `why` says why */
    lnw_why why;
    unsigned other_whys; /* a bit for each later cause, which a job may report instead */
    uint32_t attempt, runs, failures;
    bool was_told; /* to give up, by lnw_interrupted() or an interrupt */
    lnw_ns accepted_at;
    lnw_ns due_min, due_max; /* they differ by the jitter */
    lnw_ns not_before;       /* the next tick, if a callback chose the deadline */

    /* Timers. */
    lnw_ns beat;              /* the latest that was run, or the next if `starts_beat` */
    lnw_ns grace;             /* it may be as late as this: see model_jump() */
    const struct work *close; /* the first that must wait for its release */
    bool is_superseded;       /* a merging twin came during its run */
    bool starts_beat;
    bool was_reset; /* since its latest run began */

    /* Jobs. */
    bool counts_for_key, on_reserve;
    bool has_ticket, completed;
    lnw_next completion;
    bool was_told_of_stop, was_interrupted;
    bool has_submitted, has_passed_room;
    unsigned drain_depth;
    enum hand_back hand_back;
    lnw_ns attempt_began;
    uint64_t limited_since; /* the first quiet moment at which a limit held it back, or 0 */
};

struct key {
    bool is_paused;
    enum hand_back hand_back;
    bool wants_room, is_owed_room;
};

struct model {
    lnw_config config;
    lnw_ns now;
    bool stopped, discarding, jobs_finished;
    lnw_ns last_retry; /* the end of a shutdown's grace */
    bool wants_room;
    uint64_t quiet_moments;
    bool is_interrupting; /* `calling` is in its interrupt */
    struct work *calling; /* whose callback is in progress */
    size_t count;
    struct work list[MODEL_CAPACITY];
    struct key keys[MODEL_KEYS];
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
void model_retry_now(struct model *model, lnw_key key);
void model_close_key(struct model *model, struct work *close);
void model_cancel_group(struct model *model, const struct bucket *group_limit);
void model_stop(struct model *model, lnw_stop_mode mode);
void model_begin_shutdown(struct model *model, lnw_ns deadline);

/* The library says that it has nothing to do now. */
void model_is_quiet(struct model *model, const lnw_stats *stats);

void model_run_begins(struct model *model, struct work *work, const lnw_call *call);
void model_run_asks(struct model *model, bool is_interrupted);
void model_run_returns(struct model *model, lnw_next result);
void model_release_begins(struct model *model, struct work *work, const lnw_end *end);
void model_release_returns(struct model *model);
void model_interrupt_begins(struct model *model, struct work *job);
void model_interrupt_returns(struct model *model);
void model_room_hook(struct model *model, const lnw_key *key);

/* The library moved the clock, which must not have passed any callback that was owed. */
void model_clock_reads(struct model *model, lnw_ns now);

void model_jump(struct model *model, lnw_ns by);

/* The time by which the next callback is owed, or LNW_NEVER. */
lnw_ns model_owed_by(const struct model *model, const struct work *work);
lnw_ns model_next_callback(struct model *model);

#endif
