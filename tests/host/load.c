/* Keeps a scheduler busy. It asserts nothing, so that a forked child can use it too. */
#include "load.h"

#include "support/ledger.h"
#include "support/wait.h"

enum { ROOM = 64, JOBS_PER_ROUND = 4 * ROOM, KEYS = 37 };

static lnw_next beat(const lnw_call *call, void *arg)
{
    struct load *load = arg;
    load->faults += monotonic_now() < call->due;
    load->beats++;
    return LNW_DONE;
}

static const lnw_task heartbeat = {.run = beat};

static void expect_ok(struct load *load, lnw_status status)
{
    load->faults += status != LNW_OK;
}

static void produce_round(struct load *load)
{
    lnw_timer timer;
    expect_ok(load, lnw_after(load->sched, KEYS, &heartbeat, load, LNW_SEC(3600), &timer));
    for (unsigned job = 0; job < JOBS_PER_ROUND; job++) {
        lnw_key key = job % KEYS;
        lnw_status status = lnw_submit(load->sched, key, &ledger_task, ledger_next(key));
        expect_ok(load, ledger_note(key, status));
    }
    expect_ok(load, lnw_flush(load->sched, HANG));
    expect_ok(load, lnw_cancel_wait(load->sched, timer));
}

static void *produce(void *arg)
{
    struct load *load = arg;
    for (; !load->finishing; load->rounds++)
        produce_round(load);
    return NULL;
}

bool load_start(struct load *load)
{
    *load = (struct load){0};
    ledger_clear();
    return lnw_create(&(lnw_config){.workers = 2, .max_jobs = ROOM}, &load->sched) == LNW_OK &&
           lnw_every(load->sched, KEYS, &heartbeat, load, 0, LNW_MS(1), NULL) == LNW_OK &&
           pthread_create(&load->producer, NULL, produce, load) == 0;
}

void load_await_progress(struct load *load)
{
    unsigned long rounds = load->rounds;
    unsigned long beats = load->beats;
    WAIT_UNTIL(load->rounds > rounds && load->beats > beats);
}

bool load_finish(struct load *load)
{
    load->finishing = true;
    pthread_join(load->producer, NULL);
    expect_ok(load, lnw_destroy(load->sched));
    struct ledger_totals totals = ledger_totals();
    return load->faults == 0 && totals.faults == 0 && totals.runs == totals.accepted &&
           totals.releases == totals.accepted;
}
