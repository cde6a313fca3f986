/* Futex system calls, which glibc does not wrap. */
#include "os/futex.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/check.h"
#include "os/clock.h"

/* From the kernel's ABI, whose headers do not come with musl. */
enum { FUTEX_WAKE_PRIVATE = 129, FUTEX_WAIT_BITSET_PRIVATE = 137, FUTEX_BITSET_MATCH_ANY = -1 };

bool futex_wait(_Atomic(uint32_t) *word, uint32_t expected, lnw_ns deadline)
{
    ASSERT_MAY_BLOCK();
    struct timespec until = time_to_timespec(deadline);
    /* The bitset form takes an absolute monotonic time, so a signal handler does not extend it. */
    return syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                   deadline == LNW_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno != ETIMEDOUT;
}

void futex_wake_all(_Atomic(uint32_t) *word)
{
    ASSERT_MAY_BLOCK();
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
