/* The storm's tasks. Their callbacks compute, block and make the calls of calls.h. */
#ifndef TESTS_STRESS_CALLBACKS_H
#define TESTS_STRESS_CALLBACKS_H

#include "caller.h"

const lnw_task *any_task(struct caller *caller);
const lnw_task *any_unique_task(struct caller *caller);
lnw_next any_result(struct caller *caller, const struct entry *entry);

/* Its runs only compute, so a key's backlog of them runs in turns. */
extern const lnw_task flood_task;

/* The `last` of lnw_close_key(). It takes the close's entry. */
void finish_close(void *arg);

#endif
