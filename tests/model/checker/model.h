/* The checker, as C sees it. It runs a check many thousands of times under Relacy, which picks the
 * thread that takes each step and the store that each load sees.
 *
 * The library's own C files run in it unchanged. shim/stdatomic.h sends it their atomics, the
 * compiler's thread instrumentation sends it their plain accesses, and os.c and pool.c stand in for
 * what lies beneath them.
 *
 * The search is random, from fixed seeds, and not exhaustive. A load sees one of the three latest
 * stores, and never a later one. */
#ifndef MODEL_H
#define MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A place in the source. */
struct model_site {
    const char *function, *file;
    unsigned line;
    const char *text; /* the atomic object or the assertion, as written there */
};

#define MODEL_SITE(text)                                                                           \
    __extension__({                                                                                \
        static const struct model_site model_here = {__func__, __FILE__, __LINE__, text};          \
        &model_here;                                                                               \
    })

/* Ends the execution with Relacy's verdict of a failed assertion. */
__attribute__((noreturn)) void model_fail(const struct model_site *site);

#define REQUIRE(condition) ((condition) ? (void)0 : model_fail(MODEL_SITE(#condition)))

/* A number below `limit`, which differs between executions. */
unsigned model_choose(unsigned limit);

/* os.c: readies the system for a new execution. */
void model_reset_system(void);

/* os.c: a scheduler's monitor returns at once, so that it cannot make up for a lost wake-up. */
void model_disable_monitor(void);

/* os.c: moves the clock, as a long computation would. */
void model_spend(int64_t duration);

/* pool.c: each of the next `gets` from any pool fails, or not, at random. */
void model_make_nodes_scarce(unsigned gets);

/* Threads, numbered from 0. Only a start and a join order memory. */

enum { MODEL_THREADS = 8 };

unsigned model_spawn(void *(*main)(void *), void *arg);
void model_join(unsigned thread);
unsigned model_self(void);
unsigned model_thread_count(void);
bool model_has_returned(unsigned thread);

/* Lets any thread go next. */
void model_yield(void);

/* Sleeps until model_wake() names the same address. A nap may also end by itself: then false. */
void model_sleep(const void *address);
bool model_nap(const void *address);
void model_wake(const void *address);
bool model_is_asleep(unsigned thread);

/* Memory. A block is zeroed and never used again, so any access after its free is reported. */

void *model_alloc(size_t size);
void model_free(void *block, size_t size);
bool model_is_freed(const void *block);

enum model_order { MODEL_RELAXED, MODEL_ACQUIRE, MODEL_RELEASE, MODEL_ACQ_REL, MODEL_SEQ_CST };
enum model_operation {
    MODEL_LOAD,
    MODEL_STORE,
    MODEL_EXCHANGE,
    MODEL_ADD,
    MODEL_OR,
    MODEL_AND,
    MODEL_CAS
};

struct model_object {
    volatile const void *address;
    size_t size;
};

/* Any operation but MODEL_CAS. Returns the value that it read. */
uint64_t model_atomic(const struct model_site *site, struct model_object object,
                      enum model_operation operation, uint64_t operand, enum model_order order);

bool model_cas(const struct model_site *site, struct model_object object, void *expected,
               uint64_t desired, enum model_order success, enum model_order failure);

#ifdef __cplusplus
}
#endif

#endif
