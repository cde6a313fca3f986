/* The executor as a whole: its making, tuning, stopping and statistics. */
#include "exec/exec.h"

#include "exec/crew.h"
#include "exec/serve.h"
#include "os/memory.h"

/* Short enough that a timer which falls due meanwhile waits for few jobs. */
enum { DRIVE_SLICE = 128 };

static bool stripe_init(struct exec *exec, unsigned index, uint64_t seed)
{
    struct stripe *stripe = &exec->stripes[index];
    stripe->exec = exec;
    stripe->index = index;
    stripe->lock.rank = RANK_INGRESS;
    stripe->gate.lock.rank = RANK_STRIPE;
    stripe->random = hash_of(seed + index);
    /* Each scheduler's tickets start elsewhere, so that one does not honour another's. */
    stripe->tickets = hash_of((uintptr_t)stripe) >> 16;
    struct list *lists[] = {&stripe->timed, &stripe->urgent, &stripe->ready, &stripe->flushes,
                            &stripe->registry.by_age};
    for (size_t i = 0; i < sizeof lists / sizeof(struct list *); i++)
        list_init(lists[i]);
    exec->admission.members[index] =
        (struct admission_member){.shard = &stripe->gate, .ended = &stripe->ended};
    stripe->spare = lnw_pool_get(exec->large_nodes);
    return stripe->spare && queue_init(&stripe->jobs_in, &stripe->jobs, exec->segments) &&
           queue_init(&stripe->fired_in, &stripe->fired, exec->segments);
}

static bool make_pool(struct pool_options options, size_t size, size_t align, lnw_pool **out)
{
    options.size = size;
    options.align = align;
    return pool_create(&options, out) == LNW_OK;
}

lnw_status exec_init(struct exec *exec, const lnw_config *config, struct pool_options pools)
{
    exec->virtual_time = config->mode == LNW_VIRTUAL;
    exec->hooks = config->hooks;
    exec->driver.random = hash_of(~config->seed);
    exec->driver.tally = &exec->driver_tally;
    room_init(&exec->room);
    exec->stripes = memory_alloc(config->stripes * sizeof *exec->stripes);
    if (!exec->stripes)
        return LNW_ENOMEM;
    exec->stripe_count = config->stripes;
    exec->driver.stripe = exec->stripes;
    bool made = admission_init(&exec->admission, config->stripes) &&
                make_pool(pools, SEGMENT_SIZE, CACHE_LINE, &exec->segments) &&
                make_pool(pools, SMALL_NODE, 0, &exec->small_nodes) &&
                make_pool(pools, LARGE_NODE, CACHE_LINE, &exec->large_nodes);
    for (unsigned i = 0; made && i < config->stripes; i++)
        made = stripe_init(exec, i, config->seed);
    return made ? LNW_OK : LNW_ENOMEM;
}

static void tune_door(struct stripe *stripe, const lnw_config *config)
{
    struct registry *registry = &stripe->registry;
    lock_acquire(&stripe->gate.lock);
    if (!registry->counting)
        registry->counting_since = stripe->jobs_in.written;
    registry->max_per_key = config->max_per_key;
    registry->counting = config->max_per_key || config->when_full == LNW_FULL_RUN_ON_CALLER;
    registry->ageing = config->when_full == LNW_FULL_DROP_OLDEST;
    stripe->registering = registry->counting || registry->ageing || stripe->exec->hooks.capture;
    lock_release(&stripe->gate.lock);
}

static void tune_admission(struct exec *exec, const lnw_config *config)
{
    for (unsigned i = 0; i < exec->stripe_count; i++)
        tune_door(&exec->stripes[i], config);
    atomic_store_explicit(&exec->when_full, config->when_full, memory_order_relaxed);
    atomic_store_explicit(&exec->placement, config->placement, memory_order_relaxed);
    atomic_store_explicit(&exec->full_timeout, config->full_timeout, memory_order_relaxed);
    atomic_store_explicit(&exec->urgent_reserve, config->urgent_reserve, memory_order_relaxed);
    admission_set_limit(&exec->admission, config->max_jobs, 0);
    event_signal(&exec->room.freed);
}

lnw_status exec_start(struct exec *exec, const lnw_config *config)
{
    tune_admission(exec, config);
    return config->mode == LNW_THREADED ? crew_start(exec, config) : LNW_OK;
}

lnw_status exec_tune(struct exec *exec, const lnw_config *config)
{
    lnw_status status = exec->crew ? crew_tune(exec->crew, config) : LNW_OK;
    if (status == LNW_OK)
        tune_admission(exec, config);
    return status;
}

void exec_stop(struct exec *exec, lnw_stop_mode mode)
{
    atomic_store_explicit(&exec->stopping, true, memory_order_relaxed);
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        struct stripe *stripe = &exec->stripes[i];
        lock_acquire(&stripe->lock);
        stripe->discarding |= mode == LNW_DISCARD;
        stripe_update_observed(stripe);
        lane_review_all(stripe);
        stripe_leave(stripe);
    }
    event_signal(&exec->room.freed);
}

void exec_end_naps(struct exec *exec)
{
    for (unsigned i = 0; i < exec->stripe_count; i++)
        event_signal(&exec->stripes[i].nap_end);
}

void exec_retry_starved(struct exec *exec)
{
    atomic_exchange_explicit(&exec->starved, false, memory_order_acq_rel);
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        atomic_store_explicit(&exec->stripes[i].retry_starved, true, memory_order_relaxed);
        stripe_announce(&exec->stripes[i]);
    }
}

static bool sink_push(void *self, lnw_key key, const lnw_task *task, struct timer *timer)
{
    return stripe_fire(stripe_of(self, key), key, task, timer);
}

static void sink_publish(void *self)
{
    struct exec *exec = self;
    for (unsigned i = 0; i < exec->stripe_count; i++)
        stripe_publish_fired(&exec->stripes[i]);
}

static void sink_on_wake(void *self, lnw_ns now)
{
    struct exec *exec = self;
    (void)now;
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        if (atomic_exchange_explicit(&exec->stripes[i].wants_wake, false, memory_order_seq_cst)) {
            atomic_store_explicit(&exec->stripes[i].retry_starved, true, memory_order_relaxed);
            stripe_announce(&exec->stripes[i]);
        }
    }
}

static bool sink_refill(void *self, lnw_key key)
{
    return queue_refill(&stripe_of(self, key)->fired_in);
}

static bool sink_is_inside(void *self)
{
    return run_is_inside(((struct exec *)self)->sched);
}

struct timer_sink exec_timer_sink(struct exec *exec)
{
    return (struct timer_sink){exec,        sink_push,      sink_publish,   sink_on_wake,
                               sink_refill, sink_is_inside, &exec->progress};
}

bool exec_has_retries(struct exec *exec)
{
    uint64_t retrying = 0;
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        lock_acquire(&exec->stripes[i].lock);
        retrying += exec->stripes[i].retrying;
        lock_release(&exec->stripes[i].lock);
    }
    return retrying > 0;
}

void exec_attend(struct exec *exec)
{
    atomic_exchange_explicit(&exec->stripes->attended, true, memory_order_relaxed);
}

bool exec_drive(struct exec *exec)
{
    struct stripe *stripe = exec->stripes;
    lock_acquire(&stripe->lock);
    bool served = serve_slice(&exec->driver, DRIVE_SLICE) > 0;
    bool goes_on = served || !stripe_rest(stripe);
    lock_release(&stripe->lock);
    return goes_on;
}

void exec_halt(struct exec *exec)
{
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        lock_await_release(&exec->stripes[i].lock);
        lock_await_release(&exec->stripes[i].gate.lock);
        in_flight_await(&exec->stripes[i].in_flight);
    }
    if (exec->crew)
        crew_halt(exec->crew);
}

void exec_destroy(struct exec *exec)
{
    if (exec->crew)
        crew_free(exec->crew);
    for (unsigned i = 0; i < exec->stripe_count; i++) {
        keymap_destroy(&exec->stripes[i].lanes);
        keymap_destroy(&exec->stripes[i].registry.counts);
        keymap_destroy(&exec->stripes[i].registry.claims);
    }
    lnw_pool_destroy(exec->segments);
    lnw_pool_destroy(exec->small_nodes);
    lnw_pool_destroy(exec->large_nodes);
    admission_destroy(&exec->admission);
    memory_free(exec->stripes, exec->stripe_count * sizeof *exec->stripes);
}

/* Under the stripe's lock. */
static uint64_t depth_of(const struct stripe *stripe)
{
    uint64_t published = atomic_load_explicit(&stripe->jobs_in.published, memory_order_relaxed);
    return published - stripe->jobs.taken - stripe->markers + stripe->in_lanes;
}

uint64_t exec_stripe_depth(struct exec *exec, unsigned index)
{
    struct stripe *stripe = &exec->stripes[index];
    lock_acquire(&stripe->lock);
    uint64_t depth = depth_of(stripe);
    lock_release(&stripe->lock);
    return depth;
}

static void stripe_report(struct stripe *stripe, lnw_stats *stats)
{
    lock_acquire(&stripe->lock);
    lock_acquire(&stripe->gate.lock);
    uint64_t admitted = counter_read(&stripe->gate.admitted);
    stats->queued += depth_of(stripe);
    lock_release(&stripe->gate.lock);
    uint64_t ended = atomic_load_explicit(&stripe->ended, memory_order_relaxed);
    stats->accepted += admitted;
    stats->jobs += admitted - ended;
    stats->lanes += stripe->lanes.count;
    stats->retried += stripe->retried;
    stats->caller_runs += stripe->caller_runs;
    stats->skipped += atomic_load_explicit(&stripe->skipped, memory_order_relaxed);
    stats->refused += atomic_load_explicit(&stripe->refused, memory_order_relaxed);
    ends_report(ended, stripe->ended_as, stats);
    lock_release(&stripe->lock);
}

void exec_report(struct exec *exec, lnw_stats *stats)
{
    stats->stripes = exec->stripe_count;
    for (unsigned i = 0; i < exec->stripe_count; i++)
        stripe_report(&exec->stripes[i], stats);
    room_report(&exec->room, stats);
    tally_report(&exec->driver_tally, stats);
    if (exec->crew)
        crew_report(exec->crew, stats);
}
