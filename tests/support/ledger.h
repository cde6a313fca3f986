/* A ledger of many jobs: per key, each must run in turn, alone, and be released once, in turn.
 *
 * A job's argument is its number in its key's line, so only one thread at a time may submit under
 * a key. The books are plain memory, so that ThreadSanitizer checks the hand-over between
 * callbacks. There is one ledger in a process. */
#ifndef TESTS_SUPPORT_LEDGER_H
#define TESTS_SUPPORT_LEDGER_H

#include <lanewheel/task.h>

/* Keys run from 0 to LEDGER_KEYS - 1. */
enum { LEDGER_KEYS = 1024 };

struct ledger_totals {
    uint64_t accepted, runs, releases;
    uint64_t faults; /* overlaps, and runs or releases out of turn */
};

void ledger_clear(void);

/* The argument for the key's next job. Pass what the submit answered to ledger_note(). */
void *ledger_next(lnw_key key);
lnw_status ledger_note(lnw_key key, lnw_status answer);

/* The callbacks, for tasks of your own. ledger_run() returns LNW_DONE. */
lnw_next ledger_run(const lnw_call *call, void *arg);
void ledger_release(const lnw_end *end, void *arg);
extern const lnw_task ledger_task;

/* Call it when the scheduler is quiet. */
struct ledger_totals ledger_totals(void);

#endif
