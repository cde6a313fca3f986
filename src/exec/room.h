/* What a submit does at max_jobs: wait in line, or make room. */
#ifndef EXEC_ROOM_H
#define EXEC_ROOM_H

#include <pthread.h>

#include <lanewheel/stats.h>

#include "os/event.h"
#include "util/list.h"

struct exec;

/* Only the first in line watches for room, so an ended job wakes one submitter and not a herd. */
struct room {
    struct event freed;    /* a job ended, the limit changed or the executor stopped */
    pthread_mutex_t mutex; /* guards the rest */
    struct list line;
    uint64_t waits;
    lnw_ns wait_total, wait_longest;
};

void room_init(struct room *room);

/* Sleeps until `admit` answers anything but LNW_EFULL, or until the timeout. */
lnw_status room_wait(struct exec *exec, lnw_status (*admit)(void *), void *context);

/* Takes one from an allowance beyond max_jobs. False if `most` are taken. */
bool room_overdraw(_Atomic(size_t) *overdraft, size_t most);

/* Dooms the oldest job that has not started. False if there is none, or if max_jobs of them await
 * their release already. */
bool room_drop_oldest(struct exec *exec);

void room_report(struct room *room, lnw_stats *stats);

#endif
