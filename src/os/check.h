/* Checks of the library's own rules. Debug builds, sanitizer builds and the tests define
 * LANEWHEEL_CHECKS; in any other build they cost nothing and never abort. */
#ifndef OS_CHECK_H
#define OS_CHECK_H

#include <stdbool.h>

/* A thread takes locks in this order. docs/architecture.md says what each guards. */
enum lock_rank {
    RANK_LEAF, /* after all the others: the rank of a zeroed spin lock */

    /* Mutexes. */
    RANK_RESPOOL_SCHED,
    RANK_RESPOOL_PLAN,
    RANK_RESPOOL_SLOTS,
    RANK_TUNING,
    RANK_SPAWN,
    RANK_DROP,
    RANK_WAITERS,
    RANK_ADMISSION,
    RANK_POOL_REGISTRY,
    RANK_POOL_NODES,
    RANK_POOL_MAGAZINES,

    /* Spin locks. */
    RANK_UNIQUE_TIMERS,
    RANK_TIMER_NODE, /* its busy bit */
    RANK_INBOX,
    RANK_INGRESS,
    RANK_STRIPE,
    RANK_GROUP_JOIN,
    RANK_GROUP,
    RANK_GROUP_LIMIT,
    RANK_TASK_LIMIT,

    RANK_COUNT,
    RANK_FIRST_SPIN = RANK_UNIQUE_TIMERS
};

#ifdef LANEWHEEL_CHECKS

#define CHECKING true
#define ASSERT(condition) ((condition) ? (void)0 : check_fail(#condition, __FILE__, __LINE__))

__attribute__((noreturn)) void check_fail(const char *condition, const char *file, int line);

/* Keep the list of the locks that the calling thread holds. */
void check_lock_order(enum lock_rank rank);
void check_locked(const void *lock, enum lock_rank rank);
void check_unlocked(const void *lock);
bool check_holds(const void *lock);
bool check_holds_any_from(enum lock_rank first);

#else

#define CHECKING false
#define ASSERT(condition) ((void)sizeof(!(condition)))

#define check_lock_order(rank) ((void)0)
#define check_locked(lock, rank) ((void)0)
#define check_unlocked(lock) ((void)0)
#define check_holds(lock) ((lock) != 0)
#define check_holds_any_from(first) false

#endif

#define ASSERT_HELD(lock) ASSERT(check_holds(lock))

/* Before a sleep, a system call or a call of the allocator, which would keep others spinning. */
#define ASSERT_MAY_BLOCK() ASSERT(!check_holds_any_from(RANK_FIRST_SPIN))

/* Before user code, which may make any call of the library. */
#define ASSERT_NO_LOCKS() ASSERT(!check_holds_any_from(RANK_LEAF + 1))

#endif
