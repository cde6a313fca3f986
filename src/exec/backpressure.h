/* What happens at max_jobs: waiting in line for room, dropping the oldest job, going beyond the
 * limit by a bounded amount, and telling those who were refused that there is room again.
 *
 *   submitter: ask in `shared->room_wanted`; see each stripe unlocked; try again
 *   worker:    lock; count an end; read `room_wanted`; unlock
 * The request and the locks are seq_cst, so the try finds the end or the worker finds the request.
 */
#ifndef EXEC_BACKPRESSURE_H
#define EXEC_BACKPRESSURE_H

#include "exec/stripe.h"

struct backpressure {
    /* Settings. */
    _Atomic(lnw_when_full) when_full;
    _Atomic(lnw_ns) full_timeout;
    _Atomic(size_t) urgent_reserve, highest_limit;
    _Atomic(bool) is_above_lowered_limit;

    /* Jobs that do not count against max_jobs. */
    alignas(CACHE_LINE) _Atomic(size_t) urgent_allowance;
    _Atomic(size_t) full_allowance; /* dropped jobs not yet released, and jobs run on the caller */

    struct mutex dropping;

    /* Only the first in line watches for room, so an ended job wakes one submitter and not a herd.
     */
    struct event freed;
    struct event freed_for_stuck; /* those wait apart, or they would hold up the line */
    struct mutex mutex;           /* guards the rest */
    struct list line;
    uint64_t waits;
    unsigned waiting;
    lnw_ns wait_total, wait_longest;
};

/* `backpressure` is zeroed. */
void backpressure_init(struct backpressure *backpressure);

/* `reserve` is the part of max_jobs that stuck keys may not use. */
void backpressure_configure(struct shared *shared, const lnw_config *config, size_t reserve);

/* Has every waiter try again. */
void backpressure_wake_all(struct backpressure *backpressure);

/* A submit that may be tried again. After LNW_EFULL, `is_stuck` says whether its key is. */
struct attempt {
    lnw_status (*admit)(struct attempt *attempt);
    bool is_stuck;
};

/* Sleeps until it answers anything but LNW_EFULL, or until the timeout. From another scheduler's
 * callback it answers LNW_EDEADLK if this one's callbacks wait for that one. */
lnw_status backpressure_wait(struct shared *shared, struct attempt *attempt);

/* Asks to hear of room. If true, nobody had: try once more, in case it has just come. */
bool backpressure_ask(struct shared *shared, unsigned who);

static inline bool backpressure_is_asked(struct shared *shared)
{
    return atomic_load_explicit(&shared->room_wanted, memory_order_seq_cst) &
           (ROOM_FOR_WAITER | ROOM_FOR_HOOK);
}

/* With no lock held, after a job's end if backpressure_is_asked(). It may call the hook. */
void backpressure_tell(struct shared *shared);

/* Likewise for stuck keys, now and then while jobs end. */
void backpressure_tell_stuck(struct shared *shared);

/* Takes one from an allowance. False if `most` are taken. */
bool allowance_take(_Atomic(size_t) *allowance, size_t most);
void allowance_give_back(_Atomic(size_t) *allowance);

/* Whether one more follow-up may be forced in. Only parents that stay on can make this false. */
bool backpressure_may_force(struct shared *shared);

/* Has `admit` force a job in, and if that succeeds, drops the oldest that has not started.
 * LNW_EFULL if none may be dropped. */
lnw_status backpressure_displace(struct shared *shared, struct attempt *attempt);

void backpressure_report(struct backpressure *backpressure, lnw_stats *stats);

#endif
