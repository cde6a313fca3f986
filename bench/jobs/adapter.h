/* What the job workloads need from an executor that keeps each key's order. */
#ifndef BENCH_JOBS_ADAPTER_H
#define BENCH_JOBS_ADAPTER_H

#include "common/harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Starts a thread per CPU. */
void executor_start(size_t keys);
/* Whatever makes the calling thread's submits fastest. */
void *executor_producer(void);
void executor_submit(void *producer, uint64_t key, void *arg);

/* The workload's side: the executor calls it for each job, through a pointer in its queue. */
void job_run(uint64_t key, void *arg);

#ifdef __cplusplus
}
#endif

#endif
