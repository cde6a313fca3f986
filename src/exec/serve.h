/* Running a stripe's work. Both calls are made, and return, with the stripe's lock held. */
#ifndef EXEC_SERVE_H
#define EXEC_SERVE_H

#include "exec/lane.h"

/* Starts up to `most` pieces of work on `run->stripe` and returns how many. It stops short when the
 * known work or the budget runs out, after a spell of filling lanes, and when the watcher looks. */
unsigned serve_slice(struct run *run, unsigned most);

/* Whether a job of this key could run direct, with nothing to overlap. */
bool serve_is_free(struct stripe *stripe, lnw_key key, bool unordered);

/* Runs a job direct that was never queued. serve_is_free() has just said yes. */
void serve_on_caller(struct run *run, const struct job *job);

#endif
