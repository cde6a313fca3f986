/* Jobs that may retry, on lanewheel. */
#include "common/subject.h"
#include "isolation/adapter.h"

struct job_kind {
    lnw_task task;
    uint64_t first_key;
    bool unordered;
};

/* A key's upper half finds its kind's function, which leaves the whole argument to the workload.
 * Unordered jobs have key 0. */
static attempt_function *functions[64];

static lnw_next run_attempt(const lnw_call *call, void *arg)
{
    int64_t wait = functions[call->key >> 32]((uintptr_t)arg, call->attempt);
    return wait ? lnw_again(wait) : LNW_DONE;
}

struct job_kind *job_kind_create(attempt_function *run, size_t keys)
{
    static uint64_t keyed_kinds;
    uint64_t number = keys ? ++keyed_kinds : 0;
    CHECK(number < COUNT_OF(functions) && (!functions[number] || functions[number] == run));
    functions[number] = run;
    struct job_kind *kind = allocate(1, sizeof *kind);
    *kind = (struct job_kind){{.run = run_attempt}, number << 32, .unordered = !keys};
    return kind;
}

void job_submit(struct job_kind *kind, size_t index, uint64_t arg)
{
    if (kind->unordered) {
        const lnw_job job = {.task = &kind->task, .arg = (void *)arg, .unordered = true};
        CHECK(lnw_submit_job(sched, &job) == LNW_OK);
    } else {
        CHECK(lnw_submit(sched, kind->first_key + index, &kind->task, (void *)arg) == LNW_OK);
    }
}
