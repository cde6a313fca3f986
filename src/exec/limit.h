/* Limits on attempts: how many may be in progress, and a token bucket for how often they may start.
 *
 * A job needs a permit from its group's limit and from its task's, and takes both at once or
 * neither. One that is refused waits in that limit's line. When its turn comes the limit sets a
 * permit aside, a grant, and pokes it. A limit has no timer: while it lacks tokens, its first
 * waiter is told when to ask again. */
#ifndef EXEC_LIMIT_H
#define EXEC_LIMIT_H

#include "exec/job.h"
#include "util/free_list.h"

/* Its owner's lock guards it. */
struct limit {
    struct lock *lock;
    lnw_limit settings;
    unsigned running, granted;
    double tokens;
    lnw_ns refilled_at;
    lnw_ns short_at; /* when a waiter last lacked a token */
    /* Each is in the order that its jobs first began to wait. The second has those that another
     * limit has kept waiting before. */
    struct list waiting, returning;
    struct extras *refill_waiter; /* the waiter that knows when the next token comes */
};

struct task_limit {
    struct keymap_node node;
    struct list age;
    struct limit limit;
};

enum { TASK_LIMIT_SHARDS = 16 };

/* The limits of the tasks that one scheduler has seen lately. */
struct limits {
    lnw_ns slack; /* constant: how late a waiter may come for its tokens without losing them */
    struct timers *timers; /* constant */
    alignas(CACHE_LINE) _Atomic(uint64_t) waits;
    struct task_limit_shard {
        alignas(CACHE_LINE) struct lock lock;
        struct keymap by_task;
        struct list by_age;
        struct task_limit spare; /* without memory, tasks take turns with this, so their jobs end */
    } shards[TASK_LIMIT_SHARDS];
};

/* What must follow a call, once the caller holds no lock. */
struct limit_effects {
    bool poked;      /* wake the worker pools */
    bool resize_due; /* limits_resize() */
};

bool limit_is_valid(const lnw_limit *settings);

/* `limit` is zeroed. */
void limit_init(struct limit *limit, struct lock *lock);

/* Takes the limit's lock. Tokens that it has are kept, up to the new burst. */
struct limit_effects limit_set(struct limits *limits, struct limit *limit, lnw_limit settings);

/* `limits` is zeroed. The tasks' entries are freed with the pool of `nodes`, below. */
void limits_init(struct limits *limits, struct timers *timers, lnw_ns slack);
void limits_resize(struct limits *limits);
void limits_destroy(struct limits *limits);

/* One job's dealings with its limits. `group` is its group's limit, or NULL. All but the last call
 * are made under the stripe's lock. */
struct permit_request {
    struct limits *limits;
    struct extras *extras;
    struct limit *group;
    struct limit_effects effects;
};

enum permit_answer { PERMIT_TAKEN, PERMIT_REFUSED, PERMIT_NO_MEMORY };

/* Takes the permits for an attempt. If they are refused, a job that is watched joins the line. An
 * entry for the task may take one of `nodes`. */
enum permit_answer permit_take(struct permit_request *request, const lnw_task *task,
                               struct free_list *nodes);

/* For a job that was refused: 0 if it has a grant, else when to ask again, or LNW_NEVER. */
lnw_ns permit_poll(struct permit_request *request);

/* Leaves the line, and gives back any grant. */
void permit_withdraw(struct permit_request *request);

/* The attempt has ended. */
void permit_return(struct permit_request *request);

#endif
