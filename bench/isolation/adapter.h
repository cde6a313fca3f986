/* What the isolation workloads need from an executor whose keys wait for no other key. */
#ifndef BENCH_ISOLATION_ADAPTER_H
#define BENCH_ISOLATION_ADAPTER_H

#include "common/harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One attempt, counted from 1. Returns how long to wait before the next, or 0 if the job is done.
 */
typedef int64_t attempt_function(uint64_t arg, uint32_t attempt);

/* Describes jobs that call `run`, on keys that no other kind has.
 * With no keys they are unordered. They run on the threads of hearts_start(). */
struct job_kind *job_kind_create(attempt_function *run, size_t keys);
/* `index` says which of the kind's keys. */
void job_submit(struct job_kind *kind, size_t index, uint64_t arg);

#ifdef __cplusplus
}
#endif

#endif
