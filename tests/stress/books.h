/* The storm's books: an entry for each job and timer, checked at each callback and in an audit.
 *
 * What only callbacks touch is plain memory, so that ThreadSanitizer checks each hand-over. There
 * is one set of books in a process. */
#ifndef TESTS_STRESS_BOOKS_H
#define TESTS_STRESS_BOOKS_H

#include <lanewheel/lanewheel.h>

#include "relaxed.h"
#include "support/rng.h"

enum { BOOKS_KEYS = 256, BOOKS_ENTRIES = 16384 };

/* The highest lnw_limit.running of the tenant, and of the one task that has any. */
enum { BOOKS_RUNNING = 2 };

struct entry {
    /* Written before the submit or arm. */
    struct target *target;
    lnw_key key;
    const lnw_task *task;
    bool is_timer, periodic, unordered;
    bool is_follow_up; /* it may be live beyond the limit */
    bool is_member, is_of_tenant;
    bool is_close; /* an lnw_close_key(): it stands in line, and has only a release */
    const struct entry *timer_ahead; /* was cancelled before this close */
    unsigned generation;             /* the jobs that it descends from */
    lnw_ns offered_at;
    const void *resetter; /* the one caller that resets it; NULL: anyone */
    lnw_timer timer;
    uint64_t submit_began; /* on its key's clock */

    /* Its callbacks, and whoever completes it. */
    struct rng rng;
    uint32_t attempt, failures; /* the second leaves out the latest result */
    bool was_told;              /* lnw_interrupted() answered true in the latest attempt */
    bool has_follow_up;
    bool is_overdue; /* it surely expired before its latest run returned */
    lnw_ns first_run_at;
    lnw_next result;
    lnw_ticket ticket;
    lnw_why why;
    uint64_t latest_submit_ahead; /* the latest `submit_began` that took its turn before this */

    /* Its interrupts. */
    uint32_t interrupts, interrupted_attempt;

    /* Anyone. */
    atomic_uint meetings, attempt_in_progress;
    atomic_bool is_ending;
    atomic_bool accepted, released; /* each publishes the fields above it */
    atomic_bool running;
    atomic_bool far_off; /* it may not end unless it is cancelled */
    _Atomic(uint64_t) submit_returned;
    _Atomic(lnw_ns) not_before;
    atomic_uint runs;
    atomic_uint cancels, runs_allowed; /* the cancels that won, and what the winner was promised */
};

/* Starts empty books. With `pinned`, each key must stay on one thread. */
void books_open(lnw_sched *sched, bool pinned);

/* A blank entry, or NULL once the books are full. */
struct entry *books_add(void);
size_t books_count(void);
struct entry *books_entry(size_t index);

/* Call these around the submit or arm. The second returns the entries of its kind that are surely
 * live. */
void books_offer(struct entry *entry);
long books_accept(struct entry *entry);

/* Takes what lnw_cancel() answered. */
void books_cancel(struct entry *timer, lnw_status answer);

/* Call it before any call that cancels the key's jobs. */
void books_cancel_jobs(lnw_key key);

void books_run_begins(struct entry *entry, const lnw_call *call);
void books_run_returns(struct entry *entry, lnw_next result);
/* Call it before a pending attempt is completed. */
void books_attempt_ends(struct entry *job);
/* The first returns the attempt that is surely the one interrupted, or 0. */
uint32_t books_interrupt_begins(struct entry *job);
void books_interrupt_returns(struct entry *job, uint32_t attempt);
void books_release_begins(struct entry *entry, const lnw_end *end);
void books_release_returns(struct entry *entry);

/* Whether all that was accepted has been released. */
bool books_balance(void);
/* The same but for closes, which no stop refuses. */
bool books_work_has_ended(void);

/* Call it once no call is in progress. Returns how many entries were accepted. */
size_t books_audit(void);

#endif
