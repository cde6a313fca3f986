/* What travels through a stripe's queues. */
#ifndef EXEC_RECORD_H
#define EXEC_RECORD_H

#include <lanewheel/task.h>

/* In the jobs' queue, a job; with no task, the marker of an lnw_cancel_jobs().
 * In the fired queue, a timer in `arg`; with no task, one that ends a job's wait to retry. */
struct record {
    lnw_key key; /* an unordered job has a number of its own here, apart from the real keys */
    const lnw_task *task;
    void *arg;
    struct rider *rider; /* NULL for a plain job */
};

#endif
