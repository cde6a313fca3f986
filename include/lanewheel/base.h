/** @file
 *  Time, keys and statuses: the words that every other header uses.
 */
#ifndef LANEWHEEL_BASE_H
#define LANEWHEEL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Marks a function that the library exports. */
#define LNW_API __attribute__((visibility("default")))

/** @cond PRIVATE */
/* Initial-exec costs one load in a shared library too. But dlopen() has little room for it, and on
 * musl none, so lanewheel::plugin defines LNW_PLUGIN. */
#ifdef LNW_PLUGIN
#define LNW_TLS_MODEL
#else
#define LNW_TLS_MODEL __attribute__((tls_model("initial-exec")))
#endif
/** @endcond */

/** A time or a duration in nanoseconds. The library's arithmetic on it saturates. */
typedef int64_t lnw_ns;

#define LNW_US(n) ((lnw_ns)((n)*INT64_C(1000)))        /**< Microseconds as ::lnw_ns. */
#define LNW_MS(n) ((lnw_ns)((n)*INT64_C(1000000)))     /**< Milliseconds as ::lnw_ns. */
#define LNW_SEC(n) ((lnw_ns)((n)*INT64_C(1000000000))) /**< Seconds as ::lnw_ns. */

/** A deadline that never comes, or a timeout without end. It is INT64_MAX, written so that binding
 *  generators can read it. */
#define LNW_NEVER 0x7fffffffffffffffL

/** A task id, such as a connection or a customer. Every value is ordinary, 0 too. */
typedef uint64_t lnw_key;

/** A scheduler. Any thread may call any function on it, unless that function says otherwise. */
typedef struct lnw_sched lnw_sched;

/** What a call answers. A negative status means refused: no callback runs, and the argument is
 *  still the caller's. Any call that returns a status may answer ::LNW_EINVAL or ::LNW_EFORKED. */
typedef enum {
    LNW_OK = 0,         /**< Done. */
    LNW_RUNNING = 1,    /**< Done, and a run of that timer is in progress. */
    LNW_EINVAL = -1,    /**< A bad argument, or a call that this mode does not have. */
    LNW_ENOMEM = -2,    /**< Out of memory, threads or file descriptors. */
    LNW_EFULL = -3,     /**< At lnw_config.max_jobs or lnw_config.max_timers. */
    LNW_EKEYFULL = -4,  /**< At lnw_config.max_per_key. */
    LNW_EEXIST = -5,    /**< The same unique work is already there. */
    LNW_ESTALE = -6,    /**< The handle is zero, or what it named has ended. */
    LNW_ESTOPPED = -7,  /**< Stopped or closed: no new work. */
    LNW_ETIMEDOUT = -8, /**< The timeout passed first. */
    LNW_EDEADLK = -9,   /**< A callback tried to wait for, or drive, its own scheduler. */
    LNW_EFORKED = -10,  /**< The scheduler belongs to the parent of this forked process. */
    LNW_EIO = -11       /**< A stream could not be written. */
} lnw_status;

/** Describes a status in a static string. Never NULL. */
LNW_API const char *lnw_strerror(lnw_status status);

/** Hashes bytes, such as a customer's name, into a key. Names that collide share one line. */
LNW_API lnw_key lnw_key_of(const void *bytes, size_t length);

#ifdef __cplusplus
}
#endif

#endif
