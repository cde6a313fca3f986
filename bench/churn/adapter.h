/* What node churn needs from an allocator. */
#ifndef BENCH_CHURN_ADAPTER_H
#define BENCH_CHURN_ADAPTER_H

#include "common/harness.h"

/* Passed by value, so that the workload can keep it in registers. */
struct source {
    void *pool;
    size_t size;
};

struct source source_open(size_t size);
void *node_get(struct source source);
void node_put(struct source source, void *node);

#endif
