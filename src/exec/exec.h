/* The striped executor as a whole: runs jobs in order per key, and due timers ahead of them.
 *
 * A job's way: submit.c admits it to its stripe's ingress; dispatch.c brings a worker to the
 * stripe; pick.c takes the job out; serve.c runs it; key_state.c keeps it in its key's lane while
 * it waits.
 */
#ifndef EXEC_EXEC_H
#define EXEC_EXEC_H

#include <lanewheel/sched.h>

#include "exec/backpressure.h"
#include "exec/interrupter.h"
#include "exec/monitor.h"
#include "exec/stall.h"
#include "timer/timers.h"

struct exec {
    struct shared shared;
    struct backpressure backpressure;

    /* With threads. */
    struct workers workers;
    struct monitor monitor;
    struct stall_reporter stall_reporter;
    struct interrupter interrupter;

    /* Without threads: the caller that drives. */
    struct dispatcher driver;

    /* The timer thread: the stripes that it has pushed timers to and not yet published. */
    alignas(CACHE_LINE) uint64_t unpublished[READY_WORDS];
};

/* What an executor is made with. All of it outlives the executor. */
struct exec_parts {
    lnw_sched *sched;
    const lnw_config *config; /* with its defaults filled in */
    struct timers *timers;
    struct alarm *alarm;
    struct pool_options pools; /* gives the surplus hook */
};

/* `exec` is zeroed. Even after a failure, call exec_destroy(). */
lnw_status exec_init(struct exec *exec, struct exec_parts parts);
struct timer_sink exec_timer_sink(struct exec *exec);

/* `reserve` is the part of max_jobs that stuck keys may not use. */
lnw_status exec_configure(struct exec *exec, const lnw_config *config, size_t reserve);

/* Once the timers are made. Even after a failure, call exec_halt(). */
lnw_status exec_start(struct exec *exec, const lnw_config *config, size_t reserve);

/* Refuses all work from outside. A drain hands back the keys whose retry is after `last_retry`.
 * The timers stop when the last job has ended. */
void exec_stop(struct exec *exec, lnw_stop_mode mode, lnw_ns last_retry);
bool exec_is_finished(struct exec *exec);

/* Waits for the tails of calls, and ends the threads. */
void exec_halt(struct exec *exec);
void exec_destroy(struct exec *exec);

/* `marks` has one for each stripe. */
void exec_begin_flush(struct exec *exec, struct flush *flush, struct flush_mark *marks);
void exec_end_flush(struct exec *exec, struct flush_mark *marks);

/* Without threads, the driver's calls. Between the first and the last, new work rings no alarm. */

void exec_begin_drive(struct exec *exec, int64_t budget, jmp_buf *after_fork);
/* Serves a slice of what is ready, within the budget. */
void exec_drive(struct exec *exec);
bool exec_has_work(struct exec *exec);
/* Returns what is left of the budget. Ask exec_has_work() afterwards. */
int64_t exec_end_drive(struct exec *exec);

static inline int64_t exec_budget(const struct exec *exec)
{
    return exec->driver.run.budget;
}

/* Virtual time: whether some job that `is_awaited` waits for the clock, or behind a job that does.
 */
bool exec_waits_for_time(struct exec *exec,
                         bool (*is_awaited)(const struct job *job, void *context), void *context);
/* Whether work waits for a later look only because memory ran out. */
bool exec_lacks_memory(struct exec *exec);

/* While it is, a worker empties its caches before it sleeps. */
static inline void exec_set_trimming(struct exec *exec, bool is_trimming)
{
    atomic_store_explicit(&exec->shared.is_trimming, is_trimming, memory_order_relaxed);
}

void exec_report(struct exec *exec, lnw_stats *stats);

#endif
