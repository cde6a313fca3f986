/* What the borrow workload needs from a resource pool. */
#ifndef BENCH_BORROW_ADAPTER_H
#define BENCH_BORROW_ADAPTER_H

#include "common/harness.h"

/* Makes all the resources beforehand. */
void resources_start(size_t count);
/* Borrows one, waiting if need be, passes it to resource_use() and returns it. */
void resources_cycle(void);

/* The workload's side. */
void *resource_make(void);
void resource_use(void *resource);

#endif
