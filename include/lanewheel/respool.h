/** @file
 *  The resource pool: borrow and return things that are costly to make and can go bad.
 *
 *  A resource passes through its hooks in the same order on every path:
 *
 *      create, validate, passivate, then for each loan:
 *      activate, validate, (the loan), validate, passivate
 *
 *  A resource made for a borrower is lent after its first validate. Maintenance checks an idle one
 *  with activate, validate, passivate. One that fails any hook is destroyed at once. Hooks run with
 *  no lock held, one at a time for each resource: on the calling thread, or for maintenance in jobs
 *  of the pool's scheduler.
 *
 *  In a forked child, an inherited pool answers ::LNW_EFORKED.
 */
#ifndef LANEWHEEL_RESPOOL_H
#define LANEWHEEL_RESPOOL_H

#include <stdio.h>

#include <lanewheel/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A pool of resources. Any thread may call any function on it. */
typedef struct lnw_respool lnw_respool;

/** A copyable handle on one loan. It stays harmless for as long as the pool lives. */
typedef struct {
    void *resource; /**< What was borrowed. */
    void *entry;    /**< Private. */
    uint64_t id;    /**< Private. */
} lnw_lease;

/** Why a borrow timed out: see lnw_respool_timeout_cause(). */
typedef enum {
    LNW_TIMEOUT_NONE,      /**< It did not. */
    LNW_TIMEOUT_EXHAUSTED, /**< The pool was at its `max`, and its resources were in use. */
    /** No good resource could be made: creates were failing, most of the pool was waiting for one
     *  to return, or the time went on a check that failed. */
    LNW_TIMEOUT_UNAVAILABLE
} lnw_timeout_cause;

/** A lease held past lnw_respool_config.leak_after. Valid until the hook returns. */
typedef struct {
    /** Only to tell which one: its borrower may be using or discarding it right now. */
    const void *resource;
    lnw_ns age;          /**< At least how long it has been out. */
    const char *file;    /**< Of the borrow, or "" if unknown. */
    int line;            /**< Of the borrow. */
    void *const *frames; /**< The borrow's stack, for backtrace_symbols(). */
    int frame_count;     /**< 0 without lnw_respool_config.leak_backtrace, and on musl. */
} lnw_leak;

/** `create`, `destroy` and `max` are required; any other zero field means the default, or off.
 *  Settings marked "timed" need `sched`. They are judged by maintenance, so they act up to two of
 *  its periods late, whatever a resource's hooks do. Fields marked "live" are changed by
 *  lnw_respool_set_limits(). */
typedef struct {
    void *(*create)(void *user);                  /**< Makes a resource. NULL: it failed. */
    bool (*validate)(void *resource, void *user); /**< Optional. False: it has gone bad. */
    void (*destroy)(void *resource, void *user);  /**< Ends a resource. */
    void *user;                                   /**< Passed to every hook. */
    /** Live. Spares to keep ready, not above `max`. lnw_respool_create() tries to make them, and
     *  maintenance keeps them up. */
    size_t min_idle;
    size_t max; /**< Live. The most resources at once, from 1 to 2^30. */
    /** Runs the maintenance; may be NULL. Maintenance ends when it stops. Either may be destroyed
     *  first. */
    lnw_sched *sched;
    lnw_ns maintain_every; /**< Timed. The period of maintenance. Default 1 s. */
    lnw_ns idle_timeout;   /**< Timed. Evicts what was unused this long, except for the spares. */
    /** Timed. Each resource expires in the last quarter of this time, so that those made together
     *  are not replaced together. It is not lent again; one that is out is destroyed on its return.
     */
    lnw_ns max_lifetime;
    lnw_ns leak_after; /**< Timed. A lease this old is counted as a leak and reported, once. */

    bool (*activate)(void *resource, void *user);  /**< Optional. Wakes an idle resource. */
    bool (*passivate)(void *resource, void *user); /**< Optional. Readies one to lie idle. */
    /** Optional, and needs `leak_after`. Called for one leak at a time: by a timer, or by a waiting
     *  borrower when the scheduler is held up. The resource is left alone. */
    void (*on_leak)(const lnw_leak *leak, void *user);
    /** Record each borrow's stack, which takes about a microsecond. Needs `leak_after`. */
    bool leak_backtrace;
    /** Timed. Keeps this many times the peak concurrent use of the last `demand_window` in being,
     *  and evicts idle ones beyond that and the spares. At least 1, or 0 for off. */
    double demand_factor;
    lnw_ns demand_window; /**< Needs `demand_factor`. Default 1 minute. */
    const char *name;     /**< Labels the metrics. Its first 63 bytes are copied. Default "pool". */
} lnw_respool_config;

/** Makes a pool. `*out` is NULL after a failure. A spare that cannot be made is no failure.
 *  @return ::LNW_OK, ::LNW_EINVAL, ::LNW_ENOMEM, or the scheduler's refusal of a timer. */
LNW_API lnw_status lnw_respool_create(const lnw_respool_config *config, lnw_respool **out);

/** Lends an idle resource, at best the one that this thread last returned, or makes one, or waits
 *  for one. Waiters are served in order. Returns go straight to one that has waited a millisecond;
 *  until then a newcomer may pass it. If an idle resource fails its check, the borrow makes a new
 *  one and leaves the others to maintenance. While creates fail, the whole pool tries one at a
 *  time, with waits that double from 1 ms to 250 ms, less jitter.
 *
 *  The timeout is in real time, does not interrupt a hook, and leaves out the check of the first
 *  resource found. 0 tries each idle resource, and one create if the backoff allows; ::LNW_NEVER
 *  waits. After a failure `out->resource` is NULL and there is nothing to return.
 *  @return ::LNW_OK, ::LNW_ETIMEDOUT, ::LNW_ENOMEM, or ::LNW_ESTOPPED once the pool is closed. */
LNW_API lnw_status lnw_respool_borrow(lnw_respool *pool, lnw_ns timeout, lnw_lease *out);

/** As lnw_respool_borrow(), naming the place for leak reports. `file` must outlive the pool. */
LNW_API lnw_status lnw_respool_borrow_at(lnw_respool *pool, lnw_ns timeout, lnw_lease *out,
                                         const char *file, int line);

/** Makes each borrow record its own file and line. */
#define lnw_respool_borrow(...) lnw_respool_borrow_at(__VA_ARGS__, __FILE__, __LINE__)

/** Tells "the server is down" from "the pool is too small", given the lease that a borrow wrote
 *  when it answered ::LNW_ETIMEDOUT. For any other lease it is ::LNW_TIMEOUT_NONE. */
LNW_API lnw_timeout_cause lnw_respool_timeout_cause(lnw_lease lease);

/** Ends a loan, from any thread. Needs no memory.
 *  @return ::LNW_OK, also if the resource had gone bad; ::LNW_ESTALE for a used or zero lease;
 *  ::LNW_EINVAL for another pool's. */
LNW_API lnw_status lnw_respool_return(lnw_respool *pool, lnw_lease lease);

/** @cond PRIVATE
 *  A lease passed by value is copied through memory, which costs as much as the return itself. */
LNW_API lnw_status lnw_respool_return_parts(lnw_respool *pool, void *loan, uint64_t id);

static inline lnw_status lnw_respool_return_inline(lnw_respool *pool, lnw_lease lease)
{
    return lnw_respool_return_parts(pool, lease.entry, lease.id);
}

#define lnw_respool_return(...) lnw_respool_return_inline(__VA_ARGS__)
/** @endcond */

/** Ends a loan and destroys the resource. @return As lnw_respool_return(). */
LNW_API lnw_status lnw_respool_discard(lnw_respool *pool, lnw_lease lease);

/** Changes the limits and tries to make the spares. Resources beyond a lower `max` are destroyed
 *  once they are idle.
 *  @return ::LNW_OK, ::LNW_EINVAL or ::LNW_ESTOPPED. */
LNW_API lnw_status lnw_respool_set_limits(lnw_respool *pool, size_t min_idle, size_t max);

/** Closes the pool: wakes its waiters, refuses borrows, and destroys each resource once it is idle.
 *  Then waits, in real time, for the leases that are out, and frees the pool. Once it has begun,
 *  only the holder of a lease may start a call, until it has timed out. With no lease out, hooks
 *  in progress get at least a second to finish.
 *  @return ::LNW_OK, or ::LNW_ETIMEDOUT: the pool stays closed; call again.
 *  @note From a hook it waits for that hook, so it can only time out. */
LNW_API lnw_status lnw_respool_destroy(lnw_respool *pool, lnw_ns timeout);

/** What is live now, and totals since lnw_respool_create(). Exact when the pool is quiet. */
typedef struct {
    const char *name; /**< lnw_respool_config.name, for as long as the pool lives. */

    size_t idle;     /**< Now: resources ready to lend. */
    size_t borrowed; /**< Now: leases that are out. */
    size_t waiters;  /**< Now: borrowers that wait their turn. */
    size_t min_idle; /**< Now: that limit. */
    size_t max;      /**< Now: that limit. */
    size_t demand;   /**< Now: the peak concurrent use in the window, with a `demand_factor`. */

    uint64_t borrows;         /**< Leases given. */
    uint64_t waits;           /**< Borrows that slept. */
    lnw_ns wait_total;        /**< The sum of those waits. */
    uint64_t timeouts;        /**< Borrows answered with ::LNW_ETIMEDOUT. */
    uint64_t unavailable;     /**< Of those, with ::LNW_TIMEOUT_UNAVAILABLE. */
    uint64_t created;         /**< Resources made. */
    uint64_t create_failures; /**< Creates that returned NULL. */
    uint64_t destroyed;       /**< Resources destroyed, for any reason. */
    uint64_t invalid;         /**< Of those, for failing validate, activate or passivate. */
    uint64_t discarded;       /**< Of those, by lnw_respool_discard(). */
    uint64_t evicted;         /**< Of those, for idle time, lifetime, demand, a limit or closing. */
    uint64_t leaks;           /**< Leases held past lnw_respool_config.leak_after. */
} lnw_respool_stats;

/** Reads the statistics. It looks at every resource. */
LNW_API lnw_status lnw_respool_stats_get(lnw_respool *pool, lnw_respool_stats *out);

/** Writes the statistics in Prometheus text format, with the prefix `lanewheel_respool_`, and
 *  flushes. @return ::LNW_OK, or ::LNW_EIO if the stream failed. */
LNW_API lnw_status lnw_respool_metrics_write(lnw_respool *pool, FILE *stream);

#ifdef __cplusplus
}
#endif

#endif
