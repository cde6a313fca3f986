/* Thin wrappers of the public calls, which count the probes that the scheduler has accepted. */
#include "steps.h"

#include "process.h"

const lnw_task thrice = PROBE_TASK(.retry = {.attempts = 3, .base = LNW_MS(10)});
const lnw_task keeping = PROBE_TASK(.unique = LNW_UNIQUE_KEEP);
const lnw_task replacing = PROBE_TASK(.unique = LNW_UNIQUE_REPLACE);

static lnw_status counted(int name, lnw_status answer)
{
    probe(name)->accepted += answer == LNW_OK;
    return answer;
}

lnw_status offer(lnw_key key, int name)
{
    return counted(name, lnw_submit(sched, key, probe_task(name), probe(name)));
}

lnw_status try_offer(lnw_key key, int name)
{
    return counted(name, lnw_try_submit(sched, key, probe_task(name), probe(name)));
}

lnw_status offer_job(int name, lnw_job job)
{
    job.task = probe_task(name);
    job.arg = probe(name);
    return counted(name, lnw_submit_job(sched, &job));
}

lnw_status offer_timer(lnw_key key, int name, lnw_ns delay)
{
    struct probe *self = probe(name);
    return counted(name, lnw_after(sched, key, probe_task(name), self, delay, &self->timer));
}

lnw_status offer_on_errand(size_t name)
{
    return offer(KEY, (int)name);
}

lnw_status flush_on_errand(size_t unused)
{
    (void)unused;
    return lnw_flush(sched, LNW_NEVER);
}

lnw_status join_on_errand(size_t unused)
{
    (void)unused;
    return lnw_join(sched, LNW_NEVER);
}

static lnw_next compute_and_go_again(const lnw_call *call, void *arg)
{
    (void)call;
    spin_for((lnw_ns)(intptr_t)arg);
    return lnw_again(0);
}

const lnw_task restless = {.run = compute_and_go_again};

lnw_next submit_itself(const lnw_call *call, struct probe *self)
{
    self->accepted += lnw_submit(sched, call->key, &thrice, self) == LNW_OK;
    return LNW_DONE;
}

lnw_next compute_until_x_has_run(const lnw_call *call, struct probe *self)
{
    (void)self;
    while (probe('x')->runs == 0 && !lnw_interrupted(call))
        continue;
    return LNW_DONE;
}

lnw_status offer_to_ledger(lnw_key key, const lnw_task *task)
{
    return ledger_note(key, lnw_submit(sched, key, task, ledger_next(key)));
}

void fill_ledger(const lnw_task *task, size_t keys, size_t jobs)
{
    for (size_t i = 0; i < keys * jobs; i++)
        assert_ok(offer_to_ledger(i % keys, task));
}

void expect_ledger_runs(uint64_t runs)
{
    flush();
    assert_int_equal(ledger_totals().runs, runs);
}

void submit(lnw_key key, const char *names)
{
    for (; *names; names++)
        assert_ok(offer(key, *names));
}

lnw_timer after(lnw_key key, int name, lnw_ns delay)
{
    assert_ok(offer_timer(key, name, delay));
    return probe(name)->timer;
}

lnw_timer at(lnw_key key, int name, lnw_ns when)
{
    struct probe *self = probe(name);
    assert_ok(counted(name, lnw_at(sched, key, probe_task(name), self, when, &self->timer)));
    return self->timer;
}

lnw_timer every(lnw_key key, int name, lnw_ns first_delay, lnw_ns period)
{
    struct probe *self = probe(name);
    const lnw_task *task = probe_task(name);
    assert_ok(counted(name, lnw_every(sched, key, task, self, first_delay, period, &self->timer)));
    return self->timer;
}

static void expect_first_attempt(int name)
{
    EXPECT(((char[]){(char)name, '1', '\0'}));
}

void block(lnw_key key, int name)
{
    probe(name)->script.blocks = true;
    assert_ok(offer(key, name));
    expect_first_attempt(name);
}

static void submit_with_result(lnw_key key, int name, lnw_next result)
{
    probe(name)->script.results[0] = result;
    assert_ok(offer(key, name));
    expect_first_attempt(name);
}

void pend(lnw_key key, int name)
{
    submit_with_result(key, name, LNW_PENDING);
}

void retry_later(lnw_key key, int name)
{
    uint64_t retried = stats().retried;
    submit_with_result(key, name, lnw_again(HOUR));
    AWAIT(stats().retried > retried);
}

lnw_timer block_timer(lnw_key key, int name, lnw_ns period)
{
    probe(name)->script.blocks = true;
    lnw_timer timer = period ? every(key, name, 0, period) : after(key, name, 0);
    expect_first_attempt(name);
    return timer;
}

lnw_timer fire_behind(int job, int timer)
{
    block(KEY, job);
    after(KEY, timer, 0);
    sleep_for(LNW_MS(5));
    EXPECT("");
    return probe(timer)->timer;
}

void unblock(int name)
{
    gate_open(&probe(name)->gate);
}

void complete(int name, lnw_next result)
{
    assert_ok(lnw_complete(sched, probe_ticket(name), result));
}

void flush(void)
{
    /* A finite timeout would let a virtual clock run on. */
    assert_ok(lnw_flush(sched, settings().mode == LNW_VIRTUAL ? LNW_NEVER : HANG));
}

void advance(lnw_ns by)
{
    assert_ok(lnw_advance(sched, by));
}

static bool sleeps_through(const char *name, lnw_ns duration)
{
    struct census before = process_census(name);
    sleep_for(duration);
    struct census later = process_census(name);
    return later.threads > 0 && later.asleep == later.threads && later.sleeps == before.sleeps;
}

size_t await_idle(void)
{
    const char *name = settings().name;
    AWAIT(sleeps_through(name, LNW_MS(20)) && sleeps_through(name, LNW_MS(130)));
    return process_census(name).sleeps;
}

lnw_key neighbour_of(lnw_key key)
{
    lnw_key other = key + 1;
    while (lnw_stripe_of(sched, other) != lnw_stripe_of(sched, key))
        other++;
    return other;
}

lnw_key stranger_to(lnw_key key)
{
    assert_true(stats().stripes > 1);
    lnw_key other = key + 1;
    while (lnw_stripe_of(sched, other) == lnw_stripe_of(sched, key))
        other++;
    return other;
}

void expect_runs_at_ms(int name, const lnw_ns *times, size_t count)
{
    assert_int_equal(probe(name)->runs, count);
    for (size_t run = 0; run < count; run++)
        assert_int_equal(probe(name)->seen[run].at, LNW_MS(times[run]));
}
