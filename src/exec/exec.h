/* The striped executor: runs jobs in order per key, and fired timers ahead of them.
 *
 * A job's way: submit.c admits it to its stripe's queue; pick.c takes it out; serve.c runs it;
 * lane.c keeps it while its key is held. Locks nest in this order: the admission's mutex or a
 * stripe's lock, then its gate, then anything of the timers, a group or a pool. */
#ifndef EXEC_EXEC_H
#define EXEC_EXEC_H

#include <lanewheel/job.h>
#include <lanewheel/sched.h>

#include "exec/rider.h"
#include "exec/room.h"
#include "exec/run.h"
#include "os/alarm.h"
#include "pool/pool.h"
#include "timer/timers.h"
#include "util/admission.h"

enum { SMALL_NODE = 48, LARGE_NODE = 128, POOL_COUNT = 3 + TIMER_POOL_COUNT };

struct exec {
    /* Constant. */
    struct stripe *stripes;
    unsigned stripe_count;
    bool virtual_time;
    lnw_sched *sched;
    lnw_hooks hooks;
    struct timers *timers;
    struct crew *crew;   /* NULL without threads */
    struct alarm *alarm; /* wakes the timer thread, or the caller that drives */
    lnw_pool *segments, *small_nodes, *large_nodes;
    lnw_pool *pools[POOL_COUNT]; /* those three, and the timers' */

    /* Rarely written. */
    _Atomic(lnw_when_full) when_full;
    _Atomic(lnw_placement) placement;
    _Atomic(lnw_ns) full_timeout;
    _Atomic(size_t) urgent_reserve;
    _Atomic(bool) stopping;
    _Atomic(bool) has_surplus; /* the pools are being trimmed */
    _Atomic(bool) starved;     /* a stripe ran out of memory and waits for exec_retry_starved() */

    /* Written on slow paths only. */
    alignas(CACHE_LINE) struct admission admission;
    struct room room;
    struct event progress;                                /* a flush may be over, or a join */
    alignas(CACHE_LINE) _Atomic(size_t) urgent_overdraft; /* urgent jobs beyond max_jobs */
    _Atomic(size_t) full_overdraft; /* dropped jobs not yet released, and jobs run on the caller */

    /* The caller that drives, without threads. */
    alignas(CACHE_LINE) struct run driver;
    struct timer_tally driver_tally;
};

/* `exec` is zeroed but for `sched`, `timers` and `alarm`. `config` has its defaults filled in,
 * and outlives it. `pools` gives the surplus hook. Even after a failure, call exec_destroy(). */
lnw_status exec_init(struct exec *exec, const lnw_config *config, struct pool_options pools);
lnw_status exec_start(struct exec *exec, const lnw_config *config);
lnw_status exec_tune(struct exec *exec, const lnw_config *config);
/* After the admission is closed. */
void exec_stop(struct exec *exec, lnw_stop_mode mode);
/* Waits for the tails of calls, and ends the threads. */
void exec_halt(struct exec *exec);
void exec_destroy(struct exec *exec);

struct timer_sink exec_timer_sink(struct exec *exec);

/* control.c */
lnw_ticket exec_defer(struct run *run);
lnw_status exec_complete(struct exec *exec, lnw_ticket ticket, lnw_next result);
lnw_status exec_cancel_jobs(struct exec *exec, lnw_key key);
lnw_status exec_pause(struct exec *exec, lnw_key key);
void exec_resume(struct exec *exec, lnw_key key);
/* Has a held key notice that one of its jobs was replaced or dropped. */
void exec_review_key(struct stripe *stripe, lnw_key key);
/* Without threads: whether the first job of a record's key waits to retry. */
bool exec_key_retries(struct exec *exec, lnw_key key, bool unordered);
bool exec_job_is_doomed(struct run *run);
uint64_t exec_draw(struct run *run);

/* Before sleeping until jobs have ended: the workers need not nap for more from this thread. */
void exec_end_naps(struct exec *exec);

/* Wakes the stripes that ran out of memory, to try again. */
void exec_retry_starved(struct exec *exec);

/* Whether some job waits to retry. */
bool exec_has_retries(struct exec *exec);

/* Without threads: the driver is here, so new work rings no alarm until exec_drive() runs dry. */
void exec_attend(struct exec *exec);

/* Without threads: runs a slice of what is ready, within `exec->driver.budget`. False once dry. */
bool exec_drive(struct exec *exec);

void exec_report(struct exec *exec, lnw_stats *stats);
uint64_t exec_stripe_depth(struct exec *exec, unsigned index);

static inline unsigned exec_stripe_index(const struct exec *exec, lnw_key key)
{
    return (unsigned)hash_scale(hash_of(key), exec->stripe_count);
}

#endif
