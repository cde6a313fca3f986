/* A pool's entries: the idle ones on a lock-free stack, the limit on their number, and the line of
 * borrowers that wait for one.
 *
 * A closed stock is freed once it is empty and has no in_flight. So a thread may use it only while
 * it has an entry, the lock, or a visit. */
#ifndef RESOURCE_STOCK_H
#define RESOURCE_STOCK_H

#include <pthread.h>
#include <sys/queue.h>

#include "os/event.h"
#include "pool/reserve.h"
#include "resource/entry.h"

/* One borrow that could not be served at once. The stock's lock guards it while it is in line. */
struct borrower {
    lnw_ns since, deadline;
    lnw_ns create_after; /* it takes no vacant entry before then */
    struct entry *entry; /* what it was given */
    lnw_status status;   /* LNW_ETIMEDOUT until it has an answer */
    bool slept;
    struct event wake;
    TAILQ_ENTRY(borrower) link;
};

struct stock {
    _Atomic(bool) closed;             /* written under the lock */
    _Atomic(uint32_t) entry_count;    /* written under the lock */
    lnw_respool *pool;                /* fixed */
    const lnw_respool_config *config; /* fixed */

    pthread_mutex_t lock; /* guards this group */
    size_t size;          /* entries that are not vacant */
    size_t shedding;      /* of those, being destroyed to meet the limit */
    struct entry *vacant;
    TAILQ_HEAD(, borrower) line;
    lnw_respool_stats stats; /* the limits, and what is not read from the entries */
    struct event changed;    /* signalled once closed */
    struct reserve entries;

    /* Any thread. Last, to be far from `closed`, which every borrow reads. */
    struct stack idle;
    _Atomic(uint64_t) door; /* the in_flight, and whether to knock */
};

/* `stock` is all zero. */
void stock_init(struct stock *stock, lnw_respool *pool, const lnw_respool_config *config);
void stock_destroy(struct stock *stock);

void stock_lock(struct stock *stock);
void stock_unlock(struct stock *stock);

/* Unlocks after a change: first destroys idle resources beyond the limit and serves the line. */
void stock_settle(struct stock *stock);

void stock_visit(struct stock *stock);
void stock_leave(struct stock *stock);

static inline bool stock_is_closed(struct stock *stock)
{
    return atomic_load_explicit(&stock->closed, memory_order_relaxed);
}

/* Adds 1 to a field of `stock->stats`. */
void stock_count(struct stock *stock, uint64_t *counter);

/* Whether the stock was closed, or its limit lowered, under the entries that are out. */
bool stock_is_over_limit(struct stock *stock);

/* Entries are numbered from 1 to stock_entry_count(). Neither needs the lock. */
uint32_t stock_entry_count(struct stock *stock);
struct entry *stock_entry(struct stock *stock, uint32_t index);

/* Counts entries by state, and their loans, into `out`. Needs no lock. */
void stock_census(struct stock *stock, lnw_respool_stats *out);

/* Holds an idle entry, or returns NULL. Lock-free. */
struct entry *stock_take_idle(struct stock *stock);

/* Holds an entry with no resource, if the limit and memory allow. Needs the lock. */
struct entry *stock_take_vacant(struct stock *stock);

/* Waits in line until `borrower->entry` is held, with or without a resource. Needs a visit. */
lnw_status stock_wait(struct stock *stock, struct borrower *borrower);

/* Makes a held entry idle. Lock-free while nobody waits. */
void stock_shelve(struct stock *stock, struct entry *entry);

/* Destroys a held entry's resource, and counts it in `*why`, a field of `stock->stats`. */
void stock_empty(struct stock *stock, struct entry *entry, uint64_t *why);

/* Gives up a held entry that has no resource. */
void stock_vacate(struct stock *stock, struct entry *entry);

/* Both of those. */
void stock_retire(struct stock *stock, struct entry *entry, uint64_t *why);

/* Lowers the limit to 0 for good and dismisses the line. Needs the lock, then stock_settle(). */
void stock_close(struct stock *stock);

/* Waits until a closed stock is empty and has no in_flight. False at `deadline`. */
bool stock_await_empty(struct stock *stock, lnw_ns deadline);

#endif
