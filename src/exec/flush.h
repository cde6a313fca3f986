/* Waiting for the jobs that were accepted before some moment, and not for later ones. */
#ifndef EXEC_FLUSH_H
#define EXEC_FLUSH_H

#include "exec/exec.h"

/* One flush's share of one stripe, guarded by that stripe's lock. */
struct flush_mark {
    struct list link;
    int64_t lowest, highest; /* the positions that it waits for */
    uint64_t jobs;           /* those of them that are live */
    int64_t retrying;        /* and that wait to retry */
};

/* `marks` has one for each stripe. exec->progress is signalled as each runs out of jobs. */
void flush_begin(struct exec *exec, struct flush_mark *marks);
bool flush_is_over(struct exec *exec, const struct flush_mark *marks);
bool flush_has_retries(struct exec *exec, const struct flush_mark *marks);
void flush_end(struct exec *exec, struct flush_mark *marks);

/* Under the stripe's lock. The first returns whether some mark ran out. */
bool flush_note_end(struct stripe *stripe, int64_t position);
void flush_note_retry(struct stripe *stripe, int64_t position, int change);

#endif
