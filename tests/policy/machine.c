/* The simulated kernel, workers and monitor. */
#include "machine.h"

#include <stdlib.h>
#include <string.h>

#define KEEP_ALIVE LNW_SEC(1)
#define KERNEL_SLICE LNW_US(1500)

enum { SPAWNS_PER_LOOK = 16 };

struct machine *machine_create(int cpus, bool has_proc, struct rng rng)
{
    struct machine *machine = aligned_alloc(CACHE_LINE, sizeof *machine);
    memset(machine, 0, sizeof *machine);
    machine->cpus = machine->live = cpus;
    machine->has_proc = has_proc;
    machine->rng = rng;
    machine->now = LNW_SEC(1);
    machine->look_at = LNW_NEVER;
    machine->pool.words = 1;
    fair_queue_init(&machine->queue);
    pool_configure(&machine->pool, cpus, MAX_WORKERS, TIMER_RESERVE);
    for (int i = 0; i < cpus; i++)
        machine->threads[i] = (struct thread){.is_live = true, .sample.habit = HABIT_UNKNOWN};
    return machine;
}

void machine_submit(struct machine *machine, struct key *key, uint64_t jobs)
{
    bool was_idle = key->jobs == 0 && (!key->is_running || key->load->is_unordered);
    key->jobs += jobs;
    if (was_idle && jobs > 0) {
        key->flow = (struct flow){.kind = key->flow.kind};
        fair_add(&machine->queue, &key->flow);
    }
}

void machine_abort(struct machine *machine, struct key *key)
{
    if (flow_is_queued(&key->flow))
        fair_remove(&machine->queue, &key->flow);
    key->jobs = 0;
    for (struct thread *thread = machine->threads; thread < machine->threads + MAX_WORKERS;
         thread++)
        if (thread->key == key)
            thread->left = thread->wakes_at = 0;
}

int machine_count(const struct machine *machine, enum activity activity)
{
    int count = 0;
    for (int i = 0; i < MAX_WORKERS; i++)
        count += machine->threads[i].role == ROLE_JOBS && machine->threads[i].activity == activity;
    return count;
}

/* Workers. */

static void advertise(struct machine *machine)
{
    const bool is_ready[WORK_KINDS] = {machine->timers_due > 0, fair_has_new(&machine->queue),
                                       fair_has_backlog(&machine->queue, BACKLOG_COMMON),
                                       fair_has_backlog(&machine->queue, BACKLOG_COMPUTING)};
    for (enum work_kind kind = 0; kind < WORK_KINDS; kind++)
        atomic_store_explicit(&machine->pool.ready[0][kind], is_ready[kind], memory_order_relaxed);
}

static void set_lost(struct machine *machine, struct thread *thread, bool is_lost)
{
    if (thread->has_lost_slot != is_lost)
        pool_count_blocked(&machine->pool, thread->role, is_lost ? 1 : -1);
    thread->has_lost_slot = is_lost;
}

static void make_runnable(struct machine *machine, struct thread *thread, enum activity activity)
{
    thread->activity = activity;
    thread->virtual_runtime =
        MAX_OF(thread->virtual_runtime, machine->least_virtual_runtime - 2 * KERNEL_SLICE);
}

/* As dispatch() does, but that new work always goes before a backlog. WORK_KINDS if there is none.
 */
static enum work_kind choose_work(struct worker_pool *pool, struct thread *thread)
{
    if (pool_has(pool, WORK_NEW))
        return WORK_NEW;
    enum work_kind kind = pool_choose_backlog(pool, thread->computing_streak);
    if (kind != WORK_KINDS)
        thread->computing_streak = kind == WORK_COMPUTING ? thread->computing_streak + 1 : 0;
    thread->sample.has_compute_slot = kind == WORK_COMPUTING && pool_take_compute_slot(pool);
    return kind;
}

static void leave_compute_slot(struct machine *machine, struct thread *thread)
{
    if (thread->sample.has_compute_slot)
        pool_leave_compute_slot(&machine->pool);
    thread->sample.has_compute_slot = false;
}

static struct key *take_key(struct machine *machine, struct thread *thread)
{
    for (enum work_kind kind; (kind = choose_work(&machine->pool, thread)) != WORK_KINDS;) {
        struct flow *flow = kind == WORK_NEW
                                ? fair_take_new(&machine->queue, machine->now,
                                                !pool_is_only_for_computing(&machine->pool))
                                : fair_take_backlogged(&machine->queue, class_of_work(kind));
        advertise(machine);
        if (flow)
            return CONTAINER_OF(flow, struct key, flow);
        leave_compute_slot(machine, thread);
    }
    return NULL;
}

/* False if there is nothing for it. Timers are so short that it runs all that are due. */
static bool begin_callback(struct machine *machine, struct thread *thread)
{
    machine->timers_due = 0;
    struct key *key = thread->role == ROLE_JOBS ? take_key(machine, thread) : NULL;
    if (!key)
        return false;
    key->jobs--;
    key->is_running = true;
    if (key->load->is_unordered && key->jobs > 0)
        fair_begin_shared_turn(&machine->queue, &key->flow);
    thread->key = key;
    thread->began = machine->now;
    thread->left = key->load->compute;
    thread->has_slept = false;
    thread->activity = COMPUTING;
    thread->sample.step++;
    return true;
}

static void end_callback(struct machine *machine, struct thread *thread)
{
    struct key *key = thread->key;
    lnw_ns time = MAX_OF(machine->now - thread->began, key->load->compute);
    key->load->ends++;
    key->load->longest = MAX_OF(key->load->longest, time);
    key->served += time;
    thread->computing_streak += thread->sample.has_compute_slot ? time : 0;
    key->is_running = false;
    enum turn_usage usage =
        thread->has_slept && key->load->compute < time / 2 ? TURN_SLEPT : TURN_COMPUTED;
    leave_compute_slot(machine, thread);
    if (!key->load->is_unordered) {
        fair_charge(&machine->queue, &key->flow, thread->has_lost_slot ? LNW_MS(8) : time, usage);
        if (key->jobs > 0)
            fair_add_again(&machine->queue, &key->flow);
    } else {
        fair_end_shared_turn(&machine->queue, &key->flow, time, usage);
    }
    if (time >= LONG_CALLBACK) {
        thread->sample.habit = habit_after(thread->sample.habit, thread->has_slept);
        thread->sample.sleeps_ended += thread->has_slept;
    }
    thread->sample.step++;
    thread->key = NULL;
    thread->activity = BETWEEN_CALLBACKS;
    set_lost(machine, thread, false);
}

static void fall_asleep(struct machine *machine, struct thread *thread)
{
    struct load *load = thread->key->load;
    load->in_use++;
    thread->activity = SLEEPING;
    /* Up to a fifth longer, so that sleepers do not stay in step. */
    thread->wakes_at =
        machine->now + load->sleep + (lnw_ns)rng_below(&machine->rng, (uint64_t)load->sleep / 5);
}

static void finish_computing(struct machine *machine, struct thread *thread)
{
    struct load *load = thread->key->load;
    if (!load->sleep || thread->has_slept) {
        end_callback(machine, thread);
        return;
    }
    thread->has_slept = true;
    if (!load->connections || load->in_use < load->connections) {
        fall_asleep(machine, thread);
    } else {
        thread->activity = AWAITING_CONNECTION;
        list_append(&load->waiters, &thread->waiting);
    }
}

static void wake_from_sleep(struct machine *machine, struct thread *thread)
{
    struct load *load = thread->key->load;
    make_runnable(machine, thread, COMPUTING);
    load->in_use--;
    if (list_is_empty(&load->waiters))
        return;
    struct thread *next = CONTAINER_OF(load->waiters.next, struct thread, waiting);
    list_remove(&next->waiting);
    fall_asleep(machine, next);
}

static void go_idle(struct machine *machine, struct thread *thread)
{
    pool_leave_slot(&machine->pool, thread->role);
    thread->activity = IDLE;
    thread->idle_since = machine->now;
}

static void run_for_a_step(struct machine *machine, struct thread *thread)
{
    for (lnw_ns time = STEP;
         time > 0 && thread->activity != IDLE && thread->activity <= COMPUTING;) {
        if (thread->activity == BETWEEN_CALLBACKS) {
            advertise(machine);
            if (pool_free_slots(&machine->pool, thread->role) < 0 ||
                !begin_callback(machine, thread))
                go_idle(machine, thread);
            continue;
        }
        lnw_ns used = MIN_OF(MAX_OF(thread->left, LNW_US(1)), time);
        time -= used;
        thread->left -= used;
        thread->cpu += used;
        thread->virtual_runtime += used;
        if (thread->left <= 0)
            finish_computing(machine, thread);
    }
}

/* The latest to have gone idle, as the idle list has it. */
static struct thread *idle_thread(struct machine *machine)
{
    struct thread *latest = NULL;
    for (struct thread *thread = machine->threads; thread < machine->threads + MAX_WORKERS;
         thread++)
        if (thread->is_live && thread->activity == IDLE &&
            (!latest || thread->idle_since > latest->idle_since))
            latest = thread;
    return latest;
}

static void wake_workers(struct machine *machine, enum role role)
{
    struct worker_pool *pool = &machine->pool;
    int wanted = role == ROLE_TIMERS ? 1 : (int)machine->queue.count;
    /* A compute slot stays free until a worker that was woken for it gets a CPU. */
    int coming = role == ROLE_JOBS && pool_has_compute_slots(pool)
                     ? machine_count(machine, BETWEEN_CALLBACKS)
                     : 0;
    wanted = MIN_OF(wanted, pool_free_slots(pool, role) - coming);
    for (struct thread *thread; wanted-- > 0 && pool_has_work_for(pool, role) &&
                                pool_free_slots(pool, role) > 0 &&
                                (thread = idle_thread(machine));) {
        pool_take_slot(pool, role);
        thread->role = role;
        make_runnable(machine, thread, BETWEEN_CALLBACKS);
    }
}

/* The monitor. */

static void observe(struct machine *machine, struct thread *thread, struct demand demand)
{
    struct worker_sample sample = thread->sample;
    if (policy_wants_cpu(&thread->history, &sample, demand, machine->now))
        sample.cpu = 1 + thread->cpu;
    if (machine->has_proc && policy_wants_state(&thread->history, &sample, machine->now))
        sample.state = thread->activity > COMPUTING ? THREAD_ASLEEP : THREAD_RUNNABLE;
    policy_observe(&machine->policies[thread->role], &thread->history, &sample, machine->now);
    set_lost(machine, thread, thread->history.blocked);
    if (thread->history.blocked)
        leave_compute_slot(machine, thread);
}

static void spawn(struct machine *machine, enum role role)
{
    int free_slots = pool_free_slots(&machine->pool, role);
    int backlog = role == ROLE_TIMERS ? 1 : (int)machine->queue.count;
    int idle = machine->live - machine->pool.slots[ROLE_JOBS].active -
               machine->pool.slots[ROLE_TIMERS].active;
    int wanted = MIN_OF(MIN_OF(free_slots, backlog) - idle, SPAWNS_PER_LOOK);
    for (int i = 0; i < MAX_WORKERS && wanted > 0; i++) {
        struct thread *thread = &machine->threads[i];
        if (thread->is_live)
            continue;
        thread->is_live = true;
        thread->idle_since = machine->now;
        thread->sample.habit = HABIT_UNKNOWN;
        machine->live++;
        wanted--;
    }
}

static void look(struct machine *machine)
{
    struct demand demands[ROLES];
    for (enum role role = 0; role < ROLES; role++)
        demands[role] = (struct demand){.has_work = pool_has_work_for(&machine->pool, role),
                                        .has_no_idle_worker = !idle_thread(machine)};
    demands[ROLE_JOBS].has_computing_backlog = pool_has(&machine->pool, WORK_COMPUTING);
    for (struct thread *thread = machine->threads; thread < machine->threads + MAX_WORKERS;
         thread++) {
        if (thread->activity != IDLE)
            observe(machine, thread, demands[thread->role]);
        else
            policy_observe_idle(&machine->policies[thread->role], &thread->history,
                                thread->sample.sleeps_ended);
    }
    machine->look_at = LNW_NEVER;
    for (enum role role = 0; role < ROLES; role++) {
        struct slots *slots = &machine->pool.slots[role];
        struct policy_settings settings = {machine->cpus, slots->most, machine->cpus, 0.4, 0.9};
        struct decision decision =
            policy_decide(&machine->policies[role], &settings, demands[role], machine->now);
        pool_set_slots(&machine->pool, role, decision.slots, decision.spare);
        if (role == ROLE_JOBS)
            pool_set_compute_slots(&machine->pool, decision.compute_slots);
        if (decision.wants_workers)
            spawn(machine, role);
        if (decision.pause != LNW_NEVER)
            machine->look_at = MIN_OF(machine->look_at, machine->now + decision.pause);
    }
}

/* The kernel. */

static lnw_ns priority_of(const struct thread *thread)
{
    return thread->virtual_runtime - (thread->is_on_cpu ? KERNEL_SLICE : 0);
}

static int by_priority(const void *one, const void *other)
{
    const struct thread *first = *(struct thread *const *)one;
    const struct thread *second = *(struct thread *const *)other;
    if (priority_of(first) != priority_of(second))
        return priority_of(first) < priority_of(second) ? -1 : 1;
    return first < second ? -1 : 1;
}

static void run_threads(struct machine *machine)
{
    struct thread *runnable[MAX_WORKERS];
    int count = 0;
    for (struct thread *thread = machine->threads; thread < machine->threads + MAX_WORKERS;
         thread++) {
        if (thread->activity == SLEEPING && thread->wakes_at <= machine->now)
            wake_from_sleep(machine, thread);
        if (thread->activity == BETWEEN_CALLBACKS || thread->activity == COMPUTING)
            runnable[count++] = thread;
        else
            thread->is_on_cpu = false;
        if (thread->is_live && thread->activity == IDLE && machine->live > machine->cpus &&
            machine->now - thread->idle_since >= KEEP_ALIVE) {
            thread->is_live = false;
            machine->live--;
        }
    }
    if (count > machine->cpus)
        qsort(runnable, (size_t)count, sizeof(struct thread *), by_priority);
    /* A thread that sleeps again within the step leaves its CPU to the next. */
    machine->computing = 0;
    for (int i = 0; i < count; i++) {
        struct thread *thread = runnable[i];
        thread->is_on_cpu = machine->computing < machine->cpus;
        if (!thread->is_on_cpu)
            continue;
        run_for_a_step(machine, thread);
        if (thread->activity != COMPUTING && thread->activity != BETWEEN_CALLBACKS)
            continue;
        machine->computing++;
        machine->least_virtual_runtime =
            MAX_OF(machine->least_virtual_runtime, thread->virtual_runtime);
    }
}

void machine_step(struct machine *machine)
{
    machine->now += STEP;
    advertise(machine);
    wake_workers(machine, ROLE_TIMERS);
    wake_workers(machine, ROLE_JOBS);
    run_threads(machine);
    advertise(machine);
    bool is_busy = pool_holders(&machine->pool, ROLE_JOBS) > 0 || machine->queue.count > 0 ||
                   machine->timers_due > 0;
    if (machine->now >= machine->look_at)
        look(machine);
    else if (machine->look_at == LNW_NEVER && is_busy)
        machine->look_at = machine->now + LNW_MS(1); /* the timer thread's look */
}
