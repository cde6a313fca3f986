/* The timers as a whole: their making, stopping and statistics. */
#include "timer/timers.h"

#include "os/cpus.h"
#include "os/memory.h"
#include "timer/inbox.h"
#include "timer/turn.h"
#include "timer/unique.h"

#define LONGEST_SLOT LNW_MS(1)

enum { MOST_SHARDS = 256 };

_Static_assert(sizeof(struct timer) == CACHE_LINE, "a timer is one cache line");

/* Neither all zeros nor all ones, the likeliest garbage. */
static uint16_t next_tag(void)
{
    static _Atomic(unsigned) made;
    return (uint16_t)(atomic_fetch_add_explicit(&made, 1, memory_order_relaxed) * 40503ULL % 65533 +
                      1);
}

/* Virtual time has one, so that the order of posts does not depend on the threads' numbers. */
static unsigned shards_for(lnw_mode mode)
{
    unsigned wanted = mode == LNW_VIRTUAL ? 1 : 4 * cpus_allowed();
    unsigned shards = 1;
    while (shards < MIN_OF(wanted, MOST_SHARDS))
        shards *= 2;
    return shards;
}

static bool make_pools(struct timers *timers, const lnw_config *config, struct pool_options options)
{
    options.align = CACHE_LINE;
    options.size = sizeof(struct wheel_chunk);
    if (pool_create(&options, &timers->chunks) != LNW_OK)
        return false;
    options.size = config->hooks.capture ? 2 * sizeof(struct timer) : sizeof(struct timer);
    options.stable = true;
    return pool_create(&options, &timers->nodes) == LNW_OK;
}

static bool make_inboxes(struct timers *timers)
{
    for (unsigned i = 0; i < timers->shard_count; i++) {
        struct inbox *inbox = &timers->inboxes[i];
        inbox->serial = i;
        timers->admission.members[i] = (struct admission_member){&inbox->admission, &inbox->ended};
        if (!queue_init(&inbox->posts_in, &inbox->posts, timers->exec->segments))
            return false;
    }
    return true;
}

lnw_status timers_init(struct timers *timers, struct exec *exec, const lnw_config *config,
                       struct pool_options pools)
{
    timers->exec = exec;
    timers->mode = config->mode;
    timers->arms_plainly = !config->hooks.capture && config->mode != LNW_VIRTUAL;
    timers->tag = next_tag();
    timers->tick_slots =
        config->mode == LNW_VIRTUAL ? 1 : (uint64_t)((config->tick - 1) / LONGEST_SLOT + 1);
    timers->slot = config->tick / (lnw_ns)timers->tick_slots;
    timers->slot_reciprocal = UINT64_MAX / (uint64_t)timers->slot;
    timers->shard_count = shards_for(config->mode);
    timers->inboxes = memory_alloc(timers->shard_count * sizeof *timers->inboxes);
    timers->uniques = memory_alloc(timers->shard_count * sizeof *timers->uniques);
    timers->crank = memory_alloc(sizeof *timers->crank);
    if (!timers->inboxes || !timers->uniques || !timers->crank ||
        !make_pools(timers, config, pools) ||
        !admission_init(&timers->admission, timers->shard_count) || !make_inboxes(timers))
        return LNW_ENOMEM;
    timers->crank->scan_at = LNW_NEVER;
    timers->crank->wheel.chunks = timers->chunks;
    timers->crank->wheel.cursor = (uint64_t)(timers_now(timers) / timers->slot);
    admission_set_limit(&timers->admission, config->max_timers);
    plan_sleep(timers, timers_now(timers), LNW_NEVER);
    return LNW_OK;
}

static lnw_ns keeper_now(void *timers)
{
    return timers_now(timers);
}

struct timekeeper timers_as_timekeeper(struct timers *timers)
{
    return (struct timekeeper){timers,
                               keeper_now,
                               timers_run,
                               timers_arm_wakeup,
                               timers_cancel_wakeup,
                               timers_take_wakeup};
}

/* A timer posted before its inbox closes is found by the scan; one posted later ends there. */
void timers_stop(struct timers *timers)
{
    atomic_store_explicit(&timers->stopped, true, memory_order_relaxed);
    admission_close(&timers->admission);
    /* Release: the scan sees the stop, and every node that was posted before it. */
    atomic_store_explicit(&timers->scan_wanted, true, memory_order_release);
}

void timers_halt(struct timers *timers)
{
    for (unsigned i = 0; i < timers->shard_count; i++) {
        lock_pass(&timers->uniques[i].lock);
        lock_pass(&timers->inboxes[i].admission.lock);
        in_flight_await(&timers->inboxes[i].in_flight);
    }
}

void timers_destroy(struct timers *timers)
{
    for (unsigned i = 0; timers->uniques && i < timers->shard_count; i++)
        keymap_destroy(&timers->uniques[i].entries);
    lnw_pool_destroy(timers->nodes);
    lnw_pool_destroy(timers->chunks);
    admission_destroy(&timers->admission);
    memory_free(timers->crank, sizeof *timers->crank);
    memory_free(timers->uniques, timers->shard_count * sizeof *timers->uniques);
    memory_free(timers->inboxes, timers->shard_count * sizeof *timers->inboxes);
}

/* A timer may end in another inbox than it began in. With the beginnings read first, the live count
 * is never above the truth, and so never above the limit. */
void timers_report(struct timers *timers, lnw_stats *stats)
{
    int64_t live = 0;
    int64_t periodic = 0;
    for (unsigned i = 0; i < timers->shard_count; i++) {
        struct inbox *inbox = &timers->inboxes[i];
        lock_acquire(&inbox->admission.lock);
        live += (int64_t)inbox->admission.admitted;
        stats->accepted += inbox->admission.admitted;
        lock_release(&inbox->admission.lock);
        stats->skipped += atomic_load_explicit(&inbox->skipped, memory_order_relaxed);
        stats->refused += atomic_load_explicit(&inbox->refused, memory_order_relaxed);
    }
    for (unsigned i = 0; i < timers->shard_count; i++) {
        struct inbox *inbox = &timers->inboxes[i];
        lock_acquire(&inbox->admission.lock);
        uint64_t ended = atomic_load_explicit(&inbox->ended, memory_order_relaxed);
        live -= (int64_t)ended;
        periodic += inbox->periodic;
        ends_report(ended, inbox->ended_as, stats);
        lock_release(&inbox->admission.lock);
        lock_acquire(&timers->uniques[i].lock);
        stats->unique_timers += timers->uniques[i].timers;
        lock_release(&timers->uniques[i].lock);
    }
    stats->timers = (uint64_t)MAX_OF(live, 0);
    stats->periodic_timers = (uint64_t)MAX_OF(periodic, 0);
}
