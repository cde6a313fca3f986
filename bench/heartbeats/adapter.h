/* What the heartbeat workload needs: periodic timers, one to a key, whose callbacks may block. */
#ifndef BENCH_HEARTBEATS_ADAPTER_H
#define BENCH_HEARTBEATS_ADAPTER_H

#include "common/harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* 0 threads: the default, which is one per CPU unless the library has a single loop. */
void hearts_start(unsigned threads);
void heart_add(size_t key, int64_t first_delay, int64_t period);

/* The workload's side: one beat. False ends that key's beats. */
bool heart_beat(size_t key);

#ifdef __cplusplus
}
#endif

#endif
